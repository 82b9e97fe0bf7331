"""One immutable file of documents, and the suffix array that searches them.

    header | starts uint32[documents + 1] | rows uint32[] | tokens uint16 or uint32[] | labels

`tokens` is every document with a separator on both sides, so no match crosses one. `rows` lists
each position that has a token before it in its document, sorted by the text *before* it, read
backwards. That order finds the longest matching suffix of a context in one binary search.
`labels` is the compressed JSON of each document's key and note.
"""

import hashlib
import json
import mmap
import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_datastore import disk
from rest_datastore.errors import DamagedStore, ForeignStore

VERSION = 1
MAX_TOKENS = 500_000_000  # Well within the 31 bits of a position.
LARGE_TOKENS = 8_000_000  # Above this, the faster sorter repays the time it takes to load.
_MAGIC = b"RESTSEG\0"
# magic, version, tokenizer, documents, rows, tokens, label bytes, body's CRC; its own CRC follows.
_HEADER = struct.Struct("<8sI28sIIIII")
_BODY = _HEADER.size + 4
_CHUNK = 1 << 20

Tokens = Sequence[int] | NDArray[np.integer[Any]]


class Document(NamedTuple):
    key: str
    tokens: Tokens
    note: str = ""  # The caller's own, such as a file's size and date.


def token_type(vocab_size: int) -> np.dtype[Any]:
    """The type's largest value is the separator, so it must not be a token."""
    return np.dtype("<u2" if vocab_size <= 0xFFFF else "<u4")


def packed(tokens: Tokens, vocab_size: int) -> NDArray[Any]:
    array = np.asarray(tokens)
    if len(array) and not (array.min() >= 0 and array.max() < vocab_size):
        raise ValueError(f"a token is outside the vocabulary of {vocab_size}")
    return array.astype(token_type(vocab_size), copy=False)


def write_segment(
    path: Path, documents: Iterable[Document], fingerprint: str, vocab_size: int
) -> int:
    """Builds a segment file, whole or not at all, and returns its number of tokens.

    Needs no store and no lock, and equal documents give equal bytes. Memory peaks near 14 bytes
    a token, or 16 with a vocabulary above 65,535.
    """
    dtype = token_type(vocab_size)
    separator = np.iinfo(dtype).max.to_bytes(dtype.itemsize, "little")
    text, starts, labels = bytearray(separator), [1], []
    for key, document, note in documents:
        text += packed(document, vocab_size).tobytes() + separator
        starts.append(len(text) // dtype.itemsize)
        labels.append((key, note))
        if starts[-1] > MAX_TOKENS:
            raise ValueError(f"a segment holds at most {MAX_TOKENS:,} tokens")
    tokens = np.frombuffer(text, dtype)
    rows = _sorted_rows(tokens, vocab_size)
    table = zlib.compress(json.dumps(labels).encode())
    body = [np.array(starts, "<u4").data, rows.data, tokens.data, memoryview(table)]
    checksum = 0
    for part in body:
        checksum = zlib.crc32(part, checksum)
    counts = len(labels), len(rows), len(tokens), len(table)
    header = _HEADER.pack(_MAGIC, VERSION, _stamp(fingerprint, vocab_size), *counts, checksum)
    disk.publish(path, [header, _crc(header), *(part for part in body if part.nbytes)])
    return len(tokens) - len(starts)


def _sorted_rows(tokens: NDArray[Any], vocab_size: int) -> NDArray[Any]:
    sort = _sort_tokens if len(tokens) > LARGE_TOKENS else _sort_bytes
    order, width = sort(tokens, vocab_size)
    separator, kept = np.iinfo(tokens.dtype).max, 0
    separators = np.flatnonzero(tokens == separator)
    usable = np.ones(len(tokens) + 1, bool)
    usable[separators] = usable[separators + 1] = False
    for start in range(0, len(order), _CHUNK):  # In place: a second array would add a third.
        offsets = order[start : start + _CHUNK]
        whole = offsets // width
        positions = len(tokens) - np.compress(whole * width == offsets, whole)
        positions = positions[usable[positions]]
        order[kept : kept + len(positions)] = positions
        kept += len(positions)
    return order[:kept]


def _sort_tokens(tokens: NDArray[Any], vocab_size: int) -> tuple[NDArray[np.int32], int]:
    """The suffix array of the reversed text, and how many of its units make a token."""
    from rest_datastore.sorting import suffix_array

    text = tokens[::-1].astype(np.uint32)
    np.minimum(text, vocab_size, out=text)  # The separator is just the next value.
    return suffix_array(text.view(np.int32), vocab_size + 1), 1


def _sort_bytes(tokens: NDArray[Any], vocab_size: int) -> tuple[NDArray[np.int32], int]:
    """As `_sort_tokens`, at half the speed but with no compiler to load."""
    from pydivsufsort import divsufsort
    from pydivsufsort.dll import libdivsufsort as library

    # Big-endian bytes sort as their tokens do; a top byte that no token uses is left out. Given
    # an array rather than bytes, ctypes would keep a new type for every length, for good.
    width = max(2, (vocab_size.bit_length() + 7) // 8)
    data = tokens.view(np.uint8).reshape(-1, tokens.itemsize)[::-1, width - 1 :: -1].tobytes()
    if hasattr(library, "omp_set_num_threads"):
        # Its own copy of OpenMP would spin against the model's, and hang in a forked child.
        threads = library.omp_get_max_threads()
        library.omp_set_num_threads(1)
        try:
            return divsufsort(data), width
        finally:
            library.omp_set_num_threads(threads)
    return divsufsort(data), width


def _stamp(fingerprint: str, vocab_size: int) -> bytes:
    return hashlib.sha224(f"{vocab_size} {fingerprint}".encode()).digest()


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


class Segment:
    """An open segment. Opening reads the header and nothing else."""

    def __init__(self, path: Path, fingerprint: str, vocab_size: int) -> None:
        self.path, self.vocab_size = path, vocab_size
        try:
            with disk.patiently(lambda: path.open("rb", buffering=0)) as file:
                self._header = file.read(_BODY)
                if self._header[_HEADER.size :] != _crc(self._header[: _HEADER.size]):
                    raise DamagedStore(f"{path} has a damaged header")
                self.map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise DamagedStore(f"{path} is missing") from None
        magic, version, stamp, *counts, self._checksum = _HEADER.unpack_from(self._header)
        if (magic, version) != (_MAGIC, VERSION):
            raise ForeignStore(f"{path} has format version {version}, not {VERSION}")
        if stamp != _stamp(fingerprint, vocab_size):
            raise ForeignStore(f"{path} was made with another tokenizer")
        documents, rows, tokens, label_bytes = map(int, counts)
        dtype = token_type(vocab_size)
        rows_at = _BODY + 4 * (documents + 1)
        tokens_at = rows_at + 4 * rows
        self._labels_at = tokens_at + dtype.itemsize * tokens
        self.document_count, self.size = documents, self._labels_at + label_bytes
        self._require_whole()
        self.starts = np.frombuffer(self.map, "<u4", documents + 1, _BODY)
        self.rows = np.frombuffer(self.map, "<u4", rows, rows_at)
        self.tokens = np.frombuffer(self.map, dtype, tokens, tokens_at)

    def is_whole(self) -> bool:
        """Reading a mapping past the end of its file kills the process, so readers ask first."""
        return self.map.size() == self.size

    def _require_whole(self) -> None:
        if not self.is_whole():
            raise DamagedStore(f"{self.path} has {self.map.size():,} bytes, not {self.size:,}")

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        self._require_whole()
        try:
            return list(map(tuple, json.loads(zlib.decompress(self.map[self._labels_at :]))))
        except (zlib.error, ValueError):
            raise DamagedStore(f"{self.path} has a damaged list of documents") from None

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {key: number for number, (key, _) in enumerate(self.labels)}

    def lengths(self) -> NDArray[np.int64]:
        self._require_whole()
        return (np.diff(self.starts) - 1).astype(np.int64)

    def document(self, number: int) -> Document:
        key, note = self.labels[number]
        self._require_whole()
        start, end = self.starts[number : number + 2].tolist()
        tokens = self.tokens[start : end - 1].astype(np.int64)
        if len(tokens) and tokens.max() >= self.vocab_size:
            raise DamagedStore(f"{self.path} holds a token outside the vocabulary")
        return Document(key, tokens.astype(np.int32), note)

    def verify(self) -> None:
        """Reads the whole file, and raises `DamagedStore` unless it is as it was written."""
        self._require_whole()
        checksum = 0
        try:
            with self.path.open("rb") as file:
                header = file.read(_BODY)
                while chunk := file.read(_CHUNK):
                    checksum = zlib.crc32(chunk, checksum)
        except FileNotFoundError:
            raise DamagedStore(f"{self.path} is missing") from None
        if (header, checksum) != (self._header, self._checksum):
            raise DamagedStore(f"{self.path} fails its checksum")
