"""Reads Parquet and JSON Lines as a stream of rows, whatever their columns are called."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from rest_lsp.corpus.recipe import Recipe
from rest_lsp.errors import UserError, missing_extra
from rest_lsp.languages import canonical, language_of

_DATA_FILE = re.compile(r"\.(parquet|(jsonl?|ndjson)(\.(gz|bz2|xz|zstd?))?)$", re.IGNORECASE)
# By preference. UltraChat has a `prompt` too, and some chat sets a flattened `text`.
_TEXT_COLUMNS = ("content", "code", "messages", "conversations", "conversation", "text", "data")
_LANGUAGE_COLUMNS = ("lang", "language")
_LICENSE_COLUMNS = ("max_stars_repo_licenses", "licenses", "license", "detected_licenses")
_PATH_COLUMNS = ("max_stars_repo_path", "path", "file_path")
_MAX_LINE = 64_000_000
_BATCH_ROWS = 64
_SURVEYED_BYTES = 1 << 20


class Skipped(NamedTuple):
    reason: str


class Row(NamedTuple):
    value: object  # Text, bytes, a conversation, None, or Skipped.
    language: str = ""
    licenses: object = None
    share: float = 1  # How much of its input has been read.


class NoTextColumn(UserError):
    """The file is data of some other kind."""


def is_data_file(name: str) -> bool:
    return bool(_DATA_FILE.search(name))


def text_size(name: str, size: int) -> int:
    """A guess at the text in a data file: code compresses to about a quarter."""
    return size if name.lower().endswith(("json", "jsonl")) else 4 * size


def read_rows(file: IO[bytes], name: str, size: int, recipe: Recipe, start: int) -> Iterator[Row]:
    """The rows from number `start` on. `name` tells the format, and is what errors call it."""
    read = _parquet if name.lower().endswith(".parquet") else _json_lines
    try:
        yield from read(file, name, size, recipe, start)
    except (OSError, EOFError, ValueError, NotImplementedError, zlib.error, lzma.LZMAError) as why:
        raise UserError(
            f"{name} is damaged: {str(why).strip().rstrip('.')[:200]}. "
            "Replace it, or leave it out with --exclude."
        ) from None


class _Columns:
    """Which of a file's columns hold what."""

    def __init__(self, names: Sequence[str], file_name: str, recipe: Recipe) -> None:
        def first(*wanted: str) -> str:
            return next((name for name in wanted if name in names), "")

        self.text = first(recipe.column) if recipe.column else first(*_TEXT_COLUMNS)
        self.language, self.path = first(*_LANGUAGE_COLUMNS), first(*_PATH_COLUMNS)
        self.licenses = first(*_LICENSE_COLUMNS)
        self.used = sorted({self.text, self.language, self.path, self.licenses} - {""})
        self._assumed = recipe.languages[0] if len(recipe.languages) == 1 else ""
        if not self.text and "blob_id" in names and not recipe.column:
            raise NoTextColumn(
                f"{file_name} lists ids of files, without their contents. "
                "Use a dataset that has them, such as bigcode/the-stack-dedup."
            )
        if not self.text:
            wanted = f"column {recipe.column!r}" if recipe.column else "text column that we know"
            raise NoTextColumn(
                f"{file_name} has no {wanted}. Name one with --column: {', '.join(names)[:300]}."
            )
        if recipe.licenses and not self.licenses:
            raise UserError(f"{file_name} has no licence column. Build without --license.")

    def row(self, record: dict[str, Any], share: float) -> Row:
        named, path = record.get(self.language), record.get(self.path)
        value, language = record.get(self.text, Skipped("no text column")), self._assumed
        # Beside a conversation or prose, "language" is a human one.
        if isinstance(named, str) and named and not isinstance(value, list) and self.text != "text":
            language = canonical(named)
        elif isinstance(path, str):
            language = language_of(path) or language
        return Row(value, language, record.get(self.licenses), share)


def _parquet(file: IO[bytes], name: str, size: int, recipe: Recipe, start: int) -> Iterator[Row]:
    reader = _optional("pyarrow.parquet").ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    columns = _Columns(reader.schema_arrow.names, name, recipe)
    number, total = 0, reader.metadata.num_rows
    for group in range(reader.num_row_groups):
        if number + (count := reader.metadata.row_group(group).num_rows) <= start:
            number += count
            continue
        for batch in reader.iter_batches(_BATCH_ROWS, [group], columns.used, use_threads=False):
            for values in zip(*map(_values, batch.columns), strict=True):
                number += 1
                if number > start:
                    record = dict(zip(batch.schema.names, values, strict=True))
                    yield columns.row(record, number / total)


def _values(column: Any) -> Iterator[object]:
    for cell in column:
        try:
            yield cell.as_py()
        except UnicodeDecodeError:  # Parquet does not hold its writers to UTF-8.
            yield Skipped("not UTF-8")


def _json_lines(file: IO[bytes], name: str, size: int, recipe: Recipe, start: int) -> Iterator[Row]:
    stream = _decompressed(file, name)  # Kept, since dropping it may close the file.
    lines = _lines(stream)
    head, keys = _survey(lines)
    columns = _Columns(keys, name, recipe) if keys else None
    for number, line in islice(enumerate(chain(head, lines), 1), start, None):
        record, share = _record(line, number), file.tell() / max(size, 1)
        if isinstance(record, Skipped):
            yield Row(record, share=share)
        else:
            yield (columns or _Columns(list(record), name, recipe)).row(record, share)


def _survey(lines: Iterator[bytes | None]) -> tuple[list[bytes | None], list[str]]:
    """The first lines and all their keys: JSON has no schema, and any row may lack a key."""
    head, keys, size = [], dict[str, None](), 0
    for line in lines:
        head.append(line)
        with contextlib.suppress(ValueError):  # It is reported when its turn comes.
            if not isinstance(record := _record(line, 0), Skipped):
                keys |= dict.fromkeys(record)
        if (size := size + len(line or b"")) > _SURVEYED_BYTES:
            break
    return head, list(keys)


def _lines(stream: IO[bytes]) -> Iterator[bytes | None]:
    """None stands for a line that is too long to hold."""
    while line := stream.readline(_MAX_LINE):
        if len(line) < _MAX_LINE:
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = stream.readline(_MAX_LINE)
        yield None


def _record(line: bytes | None, number: int) -> dict[str, Any] | Skipped:
    if line is None or not line.strip():
        return Skipped("empty" if line else "too large")
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return Skipped("not UTF-8")
    except (ValueError, RecursionError):
        record = line
    if record is not None and not isinstance(record, dict):
        raise ValueError(f"line {number} is not a JSON object")
    return Skipped("null") if record is None else record


def _decompressed(file: IO[bytes], name: str) -> IO[bytes]:
    def zstd(file: IO[bytes]) -> IO[bytes]:
        return io.BufferedReader(_optional("pyarrow").CompressedInputStream(file, "zstd"))

    openers: dict[str, Callable[..., Any]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    opener = (openers | {"zst": zstd, "zstd": zstd}).get(name.lower().rpartition(".")[2])
    return opener(file) if opener else file


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra("Reading Parquet or zstd", "stack") from None
