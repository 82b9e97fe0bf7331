"""Reads the code to train on, from folders or built corpora."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rest_lsp.engine.tree import Ids
from rest_lsp.errors import UserError
from rest_lsp.indexing.selection import FileSelector, load
from rest_lsp.languages import language_of
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress, silent

MAX_TOKENS = 200_000_000
"""They are held in memory. Each source may fill an equal share, and the rest of it is not read."""


def read_documents(
    sources: Sequence[str], tokenizer: Tokenizer, progress: Progress = silent
) -> list[Ids]:
    # Every source is found before any is read, so that a mistyped one fails at once.
    opened = [(source, _open(source, tokenizer)) for source in sources]
    documents = []
    for source, found in opened:
        tokens = 0
        for document in found:
            documents.append(document)
            tokens += len(document)
            progress(f"Reading {source}", tokens, 0)
            if tokens >= MAX_TOKENS // len(sources):
                break
        if not tokens:
            raise UserError(f"{source} has no source files. Name a folder of code.")
    return documents


def _open(source: str, tokenizer: Tokenizer) -> Iterator[Ids]:
    if source and Path(source).is_dir():
        return _read_folder(Path(source), tokenizer)
    from rest_lsp.corpus.library import Corpora

    corpora = Corpora(tokenizer)
    if source not in corpora.snapshots:
        raise UserError(
            f"{source!r} is neither a folder nor a corpus of this model. See rest-lsp corpus list."
        )
    return corpora.documents(source)


def _read_folder(folder: Path, tokenizer: Tokenizer) -> Iterator[Ids]:
    """The index's rules apply, so ignored, generated and secret files are left out."""
    for name in FileSelector(folder).walk().files:
        if language_of(name) and (text := load(str(folder / name))[0]):
            yield np.array(tokenizer.encode(text, start=True), np.int32)
