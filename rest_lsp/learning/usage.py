"""Counts of suggestions by week and language, and their report."""

import threading
from bisect import bisect_left
from datetime import date
from itertools import accumulate

from rest_lsp.languages import language_for
from rest_lsp.learning.stored import Stored

_WEEKS = 26
_BOUNDS_MS = (5, 10, 20, 35, 50, 75, 100, 150, 250, 500, 1000, 2500)
_SHOWN, _TAKEN, _KEYS, _WAITS = range(4)  # the columns of a row; the waits have one for each bound
_COLUMNS = _WAITS + len(_BOUNDS_MS) + 1
_BAR = 24

Rows = dict[str, list[int]]  # by week and language, with a space between


class Usage:
    def __init__(self) -> None:
        self.stored, self._lock = Stored("usage"), threading.Lock()

    def answered(self, language: str, milliseconds: float, *, is_new: bool) -> None:
        self._add(language, {_SHOWN: is_new, _WAITS + bisect_left(_BOUNDS_MS, milliseconds): 1})

    def accepted(self, language: str, keys: int) -> None:
        self._add(language, {_TAKEN: 1, _KEYS: keys})

    def report(self) -> str:
        if not (rows := self._rows()):
            return "No suggestions have been counted yet.\n"
        return "\n".join(_table(rows, *it) for it in (("Week", 0), ("Language", 1)))

    def _add(self, language: str, counts: dict[int, int]) -> None:
        known = language_for(None, language)  # An editor's own id could be any text.
        key = f"{date.today():%G-W%V} {known.name if known.extensions else 'other'}"
        with self._lock:
            rows = self._rows()
            row = rows.get(key, [0] * _COLUMNS)
            rows[key] = [count + counts.get(column, 0) for column, count in enumerate(row)]
            weeks = sorted({it.split()[0] for it in rows})[-_WEEKS:]
            self.stored.write({"rows": {k: it for k, it in rows.items() if k >= weeks[0]}})

    def _rows(self) -> Rows:
        rows = self.stored.read().get("rows")
        return {
            key: row
            for key, row in (rows.items() if isinstance(rows, dict) else ())
            if len(key.split()) == 2
            and isinstance(row, list)
            and [*map(type, row)] == [int] * _COLUMNS
        }


def _table(rows: Rows, heading: str, part: int) -> str:
    totals: Rows = {}
    for key, row in sorted(rows.items()):
        name = key.split()[part]
        totals[name] = [*map(sum, zip(row, totals.get(name, [0] * _COLUMNS), strict=True))]
    most = max(1, *(row[_KEYS] for row in totals.values()))
    lines = [f"{heading:<12} {'Shown':>7} {'Taken':>7} {'Typical wait':>13} {'Keys saved':>11}"]
    for name, row in totals.items():
        counts = (
            f"{row[_SHOWN]:>7,} {row[_TAKEN]:>7,} {_median(row[_WAITS:]):>13} {row[_KEYS]:>11,}"
        )
        lines.append(f"{name:<12} {counts} {'█' * round(_BAR * row[_KEYS] / most)}".rstrip())
    return "\n".join(lines) + "\n"


def _median(waits: list[int]) -> str:
    at = bisect_left([*accumulate(waits)], sum(waits) / 2)
    bound = f"≤ {_BOUNDS_MS[at]} ms" if at < len(_BOUNDS_MS) else f"> {_BOUNDS_MS[-1]} ms"
    return bound if any(waits) else "-"
