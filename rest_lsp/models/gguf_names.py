"""Which of a repository's GGUF files the TAG of OWNER/REPO:TAG means."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from rest_lsp.errors import UserError

_PART = re.compile(r"-\d{5}(-of-\d{5}\.gguf)$")
_QUANTIZATION = re.compile(r"(?<![a-z\d])(?:[it]?q\d\w*|b?f\d\d|(?:mx)?fp\d+)(?=[-.])", re.I)


def first_part(path: str) -> str:
    """Stands for all the parts of a split file."""
    return _PART.sub(r"-00001\1", path)


def is_split(path: str) -> bool:
    return _PART.search(path) is not None


def meanings(tag: str, paths: Iterable[str]) -> list[str]:
    """A tag is a file's path, its name, or a word of its name such as the quantization."""
    paths = [path for path in paths if path.endswith(".gguf")]
    word = re.compile(rf"(^|[-._]){re.escape(tag)}[-.]", re.IGNORECASE)
    names = {path: PurePosixPath(path).name for path in paths}
    found = (
        [path for path in paths if path == tag]
        or [path for path in paths if names[path].lower() == tag.lower()]
        # A projector for images carries its model's quantization, and is no model.
        or [path for path in paths if word.search(names[path]) and "mmproj" not in names[path]]
    )
    return sorted(set(map(first_part, found)))


def tags(paths: Iterable[str]) -> dict[str, str]:
    """Each model's first part, with the shortest tag that means it alone."""
    models = sorted({first_part(path) for path in paths if path.endswith(".gguf")})
    found = {}
    for path in models:
        name = PurePosixPath(path).name
        short = [*reversed(_QUANTIZATION.findall(name)), name]
        found[path] = next((tag for tag in short if meanings(tag, models) == [path]), path)
    return found


def to_load(name: str, paths: Iterable[str]) -> str | None:
    """The one whole file that `name` means."""
    whole = [path for path in meanings(name.partition(":")[2], paths) if not is_split(path)]
    if len(whole) > 1:
        raise ambiguous(name, [f"{name.partition(':')[0]}:{path}" for path in whole])
    return whole[0] if whole else None


def ambiguous(name: str, choices: list[str]) -> UserError:
    return UserError(f"{name} means several models. Name one of: {', '.join(choices)}.")
