"""Cuts the inputs into shards of text, keeping a journal from which a build can resume.

One process reads, in a fixed order, so that what counts as a duplicate and where each shard ends
depend on neither the number of workers nor interruptions.
"""

import hashlib
import itertools
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from rest_datastore import StoreError
from rest_datastore.segment import Segment
from rest_lsp import __version__
from rest_lsp.corpus.job import Shard
from rest_lsp.corpus.recipe import Recipe
from rest_lsp.corpus.rows import Row, Skipped
from rest_lsp.corpus.sieve import sift
from rest_lsp.corpus.sources import Input
from rest_lsp.indexing.credentials import RULES_VERSION
from rest_lsp.models.tokenizer import Tokenizer

_TABLES = """
CREATE TABLE IF NOT EXISTS seen (digest BLOB PRIMARY KEY, shard INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS cuts (shard INTEGER PRIMARY KEY, cut TEXT);
"""


@dataclass
class Cut:
    """The state of reading at the end of a shard."""

    text: int = 0  # Bytes in this shard. Every other field counts from the start.
    input: int = 0
    row: int = 0
    share: float = 0
    history: str = ""  # A digest of this version, the recipe and every input so far.
    skipped: dict[str, int] = field(default_factory=dict)
    languages: dict[str, int] = field(default_factory=dict)  # Bytes of text.


class Cutter:
    def __init__(
        self, journal: Path, work: Path, inputs: Sequence[Input], recipe: Recipe, words: Tokenizer
    ) -> None:
        self._work, self._inputs, self._recipe, self._tokenizer = work, inputs, recipe, words
        method = f"{__version__} {RULES_VERSION} {recipe} {words.fingerprint}"
        stamps = [method, *(i.stamp for i in inputs), ""]
        self._history = list(itertools.accumulate(stamps, _chained))[1:]
        # The digests live on disk, so that memory does not grow with the corpus.
        self._journal = sqlite3.connect(journal)
        try:
            self.cuts = self._resume()
        except sqlite3.DatabaseError:
            self._journal.close()
            journal.unlink()
            self._journal = sqlite3.connect(journal)
            self.cuts = self._resume()
        self._now = replace(self.cuts[-1]) if self.cuts else Cut()
        self._rows = self._read()

    @property
    def finished(self) -> bool:
        return bool(self.cuts) and self._now.input == len(self._inputs)

    def cut(self, tick: Callable[[], None]) -> None:
        """Writes the next shard's text. Only the last can be empty."""
        now, number = self._now, len(self.cuts)
        skipped, languages = Counter(now.skipped), Counter(now.languages)
        limit = min(self._recipe.segment_text, self._recipe.size or self._recipe.segment_text)
        now.text = 0
        with Shard(self._work, number).text.open("wb") as file:
            for row in self._rows:
                tick()
                if isinstance(kept := sift(row, self._recipe), Skipped):
                    skipped[kept.reason] += 1
                    continue
                line = json.dumps(kept).encode() + b"\n"
                if not self._is_new(line, number):
                    skipped["duplicate"] += 1
                    continue
                now.text += file.write(line)
                languages[row.language] += len(line)
                if now.text >= limit:
                    break
            file.flush()
            os.fsync(file.fileno())
        now.skipped, now.languages = dict(skipped), dict(languages)
        now.history = self._history[now.input]
        self._journal.execute("INSERT INTO cuts VALUES (?, ?)", (number, json.dumps(asdict(now))))
        self._journal.commit()
        self.cuts.append(replace(now))

    def close(self) -> None:
        self._journal.close()

    def _is_new(self, line: bytes, shard: int) -> bool:
        values = hashlib.sha256(line).digest()[:16], shard
        return bool(
            self._journal.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", values).rowcount
        )

    def _read(self) -> Iterator[Row]:
        now, total = self._now, max(sum(i.size for i in self._inputs), 1)
        before = sum(i.size for i in self._inputs[: now.input])
        for source in self._inputs[now.input :]:
            for row in source.rows(self._recipe, now.row):
                now.row, now.share = now.row + 1, (before + row.share * source.size) / total
                yield row
            now.input, now.row, before = now.input + 1, 0, before + source.size
        now.share = 1

    def _resume(self) -> list[Cut]:
        """Keeps the shards up to the first whose inputs have changed or whose files are lost."""
        self._journal.executescript(_TABLES)
        cuts: list[Cut] = []
        for (saved,) in self._journal.execute("SELECT cut FROM cuts ORDER BY shard").fetchall():
            fields = json.loads(saved)
            if self._history[fields["input"] :][:1] != [fields["history"]]:
                break
            if not self._is_usable(Shard(self._work, len(cuts)), fields["text"]):
                break
            cuts.append(Cut(**fields))
        self._journal.execute("DELETE FROM seen WHERE shard >= ?", (len(cuts),))
        self._journal.execute("DELETE FROM cuts WHERE shard >= ?", (len(cuts),))
        self._journal.commit()
        for path in self._work.glob("*.*"):
            if not path.stem.isdigit() or int(path.stem) >= len(cuts) or path.suffix == ".tmp":
                path.unlink()
        return cuts

    def _is_usable(self, shard: Shard, text: int) -> bool:
        try:
            Segment(shard.segment, self._tokenizer.fingerprint, self._tokenizer.size).verify()
        except StoreError:
            shard.segment.unlink(missing_ok=True)
            return shard.text.is_file() and shard.text.stat().st_size == text
        return True


def _chained(digest: str, stamp: str) -> str:
    return hashlib.sha256(ascii((digest, stamp)).encode()).hexdigest()[:24]
