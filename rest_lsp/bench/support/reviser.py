"""Plays a user who makes the authors' changes from the top down, and is offered next edits."""

import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.hunks import Revision
from rest_lsp.bench.support.name_cases import NOT_CODE
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.edits.history import History
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.languages import language_of

_LONGEST_FILE = 40_000  # characters; generated files would outweigh the rest

Offering = Callable[[Situation, Revision], Proposal | None]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    offer_ms: list[float] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts, self.offer_ms + other.offer_ms)


def changed_files(project: Versions, count: int) -> list[str]:
    """A fixed sample of the source files that both versions have, and that differ."""
    paths = [
        path
        for path, text in sorted(project.old.items())
        if project.new.get(path, text) != text
        and len(text) < _LONGEST_FILE
        and language_of(path) not in NOT_CODE
    ]
    random.Random(0).shuffle(paths)
    return paths[:count]


def revise(project: Versions, path: str, offering: Offering) -> Tally:
    """Takes each offer that the authors made too. After any other, makes their next change."""
    old, tally = project.old[path], Tally()
    revision, history, counts = Revision(old, project.new[path]), History(old), tally.counts
    changes = [hunk for hunk in revision.hunks if hunk.text != hunk.target]
    times = Counter(swap for hunk in changes for swap in hunk.swaps)
    buffer = Buffer(path, Path(path), language_of(path), old)
    made: set[tuple[str, str]] = set()
    for hunk in changes:
        if hunk.text == hunk.target:
            continue
        counts["repeated"] += bool(hunk.swaps) and hunk.swaps <= made
        made |= hunk.swaps
        is_unrelated = bool(hunk.swaps) and all(times[swap] == 1 for swap in hunk.swaps)
        cursor = revision.make(hunk)
        while True:
            history.record(text := revision.text)
            began = time.perf_counter()
            buffer = buffer.edited(TextEdit(0, len(buffer.text), text))
            offer = offering(Situation(buffer, cursor, history.past), revision)
            counts["unrelated"] += is_unrelated
            counts["silent"] += is_unrelated and not offer
            if not offer:
                break
            tally.offer_ms.append((time.perf_counter() - began) * 1000)
            counts.update(["offered", f"offered {offer.kind}"])
            if not revision.agrees(offer.edit):
                history.dismiss(offer.edit, history.text_hash)
                history.end_offers()
                break
            history.offer(offer.edit, offer.kind)
            counts.update(["right", f"right {offer.kind}"])
            for finished in revision.accept(offer.edit):
                if finished.swaps and finished.swaps <= made:
                    counts.update(["repeated", "found"])
                made |= finished.swaps
            cursor, is_unrelated = offer.edit.start + len(offer.edit.text), False
    return tally
