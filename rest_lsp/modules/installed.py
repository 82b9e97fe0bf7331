"""Whether an installed module gives a name. A file is parsed only if it has the word."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from rest_lsp.context.libraries import Module
from rest_lsp.context.packages import MOST_FILE_BYTES, Packages, Stamp
from rest_lsp.indexing.reading import read_regular_file

_MOST_FILES = 300  # that one module passes on
_STAR = re.compile(
    rb"""^(?:export \* from ['"]|from )([\w./@-]+)(?:['"]| import \*)""", re.MULTILINE
)


def gives(packages: Packages, module: str, name: str) -> bool:
    files = [*filter(None, [packages.locate(module, None)])]
    for file in files:
        data = b""
        with suppress(OSError):
            data = read_regular_file(file, MOST_FILE_BYTES, follow_link=True)
        if name.encode() in data and name in _names(file, packages.stamp(file), packages.family):
            return packages.may_read(file)
        stars = _STAR.findall(data) if b"t *" in data else []
        passed_on = (
            packages.locate(star.decode(), file) for star in stars[: _MOST_FILES - len(files)]
        )
        files += [it for it in passed_on if it and it not in files]
    return False


@lru_cache(maxsize=256)
def _names(file: Path, stamp: Stamp, family: str) -> frozenset[str]:
    module = Module(file, family)
    own = [name for name, definition in module.by_owner[""].items() if not definition.private]
    return frozenset([*own, *module.passed_on(), *module.links.exported])
