"""Turns the files that changed into documents of the store, keyed by relative path.

A document's note is "<rules>/<size and dates> <hash of the text>", where <rules> is the version of
the masking that it had; the first release wrote none. A file skipped for its contents is an empty
document with "!<reason>" in place of the hash, so that it is not read again until it changes.
"""

import hashlib
import os
import time
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rest_datastore import Snapshot, Writer
from rest_lsp.indexing.credentials import RULES_VERSION
from rest_lsp.indexing.selection import UNREADABLE, FileListing, load
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress

BATCH_CHARACTERS = 2 << 20  # Enough for the tokenizer to use every core.
COMMIT_TOKENS = 3_000_000  # A long first run is searchable, and survives a kill, in such steps.
_RULES = f"{RULES_VERSION}/"


@dataclass
class Report:
    """What one update did, and what it skipped among the paths it looked at."""

    tokenized: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    repaired: list[str] = field(default_factory=list)


class Update:
    """The difference between a selection of files and the store, written in one or more commits.

    `known` is the stored paths that the selection should cover, `named` those to read whatever
    their dates say, and `notes` the store's notes, which the caller keeps current.
    """

    def __init__(
        self,
        root: Path,
        selection: FileListing,
        known: set[str],
        named: Collection[str],
        notes: Mapping[str, str],
        before: Snapshot,
    ) -> None:
        self._root, self._files, self._notes, self._before = root, selection.files, notes, before
        self._gone = sorted(known - selection.files.keys())
        self._stale = deque(
            path
            for path, status in selection.files.items()
            if path in named or not notes.get(path, "").startswith(_signature(status) + " ")
        )
        self._total = len(self._stale)
        replaced = [path for path in (*self._gone, *self._stale) if digest(notes.get(path))]
        # A file that was only renamed or touched keeps its tokens.
        self._reusable = {digest(notes[path]): path for path in replaced}
        removed = [path for path in self._gone if digest(notes[path])]
        self.report = Report(removed=removed, skipped=selection.skipped)

    @property
    def is_done(self) -> bool:
        return not (self._gone or self._stale)

    def write_some(self, writer: Writer, tokenizer: Tokenizer, progress: Progress) -> None:
        while self._gone:
            writer.delete(self._gone.pop())
        written = 0
        while self._stale and written < COMMIT_TOKENS:
            progress("Indexing", self._total - len(self._stale), self._total)
            written += self._write_batch(writer, tokenizer)

    def finish(self, progress: Progress) -> Report:
        for path in self._files:
            if reason := self._notes.get(path, "").partition(" !")[2]:
                self.report.skipped[path] = reason
        if self._total:
            progress("Indexing", self._total, self._total)
        return self.report

    def _write_batch(self, writer: Writer, tokenizer: Tokenizer) -> int:
        written, size, texts, notes = 0, 0, [], {}
        while self._stale and size < BATCH_CHARACTERS:
            path = self._stale.popleft()
            status = self._files[path]
            signature = _signature(status) if _has_settled(status) else f"{_RULES}unsettled"
            text, reason = load(f"{self._root}/{path}")
            size += len(text) + 1000
            outcome = f"!{reason}" if reason else hashlib.sha256(text.encode()).hexdigest()[:20]
            if (note := f"{signature} {outcome}") == self._notes.get(path):
                continue
            if reason == UNREADABLE:  # Perhaps only for now, so it is not remembered.
                self.report.skipped[path] = reason
                writer.delete(path)
            elif reason:
                writer.add(path, [], note)
            elif outcome in self._reusable and (twin := self._before.get(self._reusable[outcome])):
                writer.add(path, twin.tokens, note)
                written += len(twin.tokens)
            else:
                texts.append(text)
                notes[path] = note
        for path, tokens in zip(notes, tokenizer.encode_batch(texts) if texts else [], strict=True):
            writer.add(path, tokens, notes[path])
            written += len(tokens)
        self.report.tokenized += notes
        return written


def digest(note: str | None) -> str:
    """The hash in a note; empty if there is no note or the file is skipped."""
    outcome = note.partition(" ")[2] if note else ""
    return "" if outcome.startswith("!") else outcome


def is_masked(note: str) -> bool:
    return note.startswith(_RULES)


def _signature(status: os.stat_result) -> str:
    return f"{_RULES}{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _has_settled(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the dates alone."""
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    tick = 15_000_000 if changed % 10**9 else 2 * 10**9
    return abs(time.time_ns() - changed) > tick
