"""The files of some repositories, by language, for benchmarks that cut them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Annotated

from typer import Option

from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.indexing.selection import FileSelector
from rest_lsp.languages import language_of

Languages = Annotated[str, Option(help="Their names or extensions, as in go,tsx.")]


def sources_in(repositories: Sequence[Path], languages: str) -> dict[str, list[str]]:
    """The texts that an index would take, with no space at the ends of their lines."""
    names, sources = languages.replace(",", " ").split(), defaultdict(list)
    for root in repositories:
        for path in sorted(FileSelector(root.resolve()).walk().files):
            own = (Path(path).suffix[1:], language_of(path))
            name = next((it for it in own if it in names), None)
            with suppress(UserError):
                if name and (text := read_source(root / path).rstrip()):
                    sources[name].append("".join(f"{it.rstrip()}\n" for it in text.splitlines()))
    if not sources:
        raise UserError(f"No file there is in {languages}. Name others with --languages.")
    return dict(sorted(sources.items()))


def sample(texts: Sequence[str], count: int, random: Random) -> list[str]:
    """Weighted so that neither one huge file nor many tiny ones are most of it."""
    return random.choices(texts, [len(text) ** 0.5 for text in texts], k=count)
