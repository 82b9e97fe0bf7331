"""Four numbers of one model, which move from the shipped prior toward what the grades favour.

Each may take the values of a grid. A grade says how likely the user's text was under each value,
and only the fading sum of that is kept.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_lsp.learning.stored import Stored

Evidence = NDArray[np.float64]  # a log-likelihood for each value of a grid

_FADE = 0.998  # at each grade
_TRUST = 0.5  # Neighbouring keys are graded by much the same text.
_STEP = 0.01  # of a grid's span: the most that one grade moves a number
_STALE = 5  # times the change in sharpness: how fast that fades what was graded before it


class Knob(NamedTuple):
    grid: NDArray[np.float64]
    prior: float
    spread: float


KNOBS = {
    "sharpness": Knob(np.linspace(-1.1, 1.1, 23), 0, 0.2),  # the log of a factor on the logits
    "guidance": Knob(np.linspace(0, 1, 11), 1, 0.3),  # a factor on the project's votes
    "chance": Knob(np.linspace(-1, 1, 11), 0, 0.2),  # log-odds that a suggestion is right
    "edits": Knob(np.linspace(-1.5, 1.5, 13), 0, 0.5),  # log-odds that a next edit is wanted
}


@dataclass(frozen=True)
class Learned:
    sharpness: float = 1
    guidance: float = 1
    chance: float = 0
    edits: float = 0


PRIOR = Learned()


def evidence_of_a_shift(knob: str, log_odds: float, came_true: bool) -> Evidence:
    shifted = log_odds + KNOBS[knob].grid
    return -np.logaddexp(0, -shifted if came_true else shifted)


class Learner:
    def __init__(self, model: str) -> None:
        self.stored = Stored("model", model)
        self._content: object = None
        self._numbers = _numbers_in({})

    @property
    def learned(self) -> Learned:
        values = {name: value for name, (value, _) in self._current().items()}
        return Learned(**values | {"sharpness": float(np.exp(values["sharpness"]))})

    @property
    def grades(self) -> int:
        count = self.stored.read().get("grades")
        return count if isinstance(count, int) else 0

    def take(self, grade: Mapping[str, Evidence]) -> None:
        numbers = self._current()
        for name, evidence in grade.items():
            (grid, prior, spread), (value, total) = KNOBS[name], numbers[name]
            total = _FADE * total + evidence - evidence.max()
            fine = np.linspace(grid[0], grid[-1], 20 * len(grid) - 19)
            best = fine[
                np.argmax(
                    _TRUST * _smoothed(total, grid, fine) - ((fine - prior) / spread) ** 2 / 2
                )
            ]
            most = _STEP * (grid[-1] - grid[0])
            step = float(np.clip(best - value, -most, most))
            numbers[name] = value + step, total
            if name == "sharpness" and abs(best - value) > most:  # The others made up for it.
                for other in ("guidance", "chance"):
                    numbers[other] = numbers[other][0], numbers[other][1] * (1 - _STALE * most)
        content: dict[str, Any] = {"grades": self.grades + 1}
        content |= {
            name: [value, *total.round(3).tolist()] for name, (value, total) in numbers.items()
        }
        self._content = content
        self.stored.write(content)

    def _current(self) -> dict[str, tuple[float, Evidence]]:
        if (content := self.stored.read()) is not self._content:
            self._content, self._numbers = content, _numbers_in(content)
        return self._numbers


def _smoothed(total: Evidence, grid: Evidence, fine: Evidence) -> Evidence:
    """Between the values of a grid, by its slopes, which for a parabola is exact."""
    slopes = np.interp(fine, (grid[1:] + grid[:-1]) / 2, np.diff(total) / np.diff(grid))
    return np.cumsum(slopes) * (fine[1] - fine[0])


def _numbers_in(content: Mapping[str, Any]) -> dict[str, tuple[float, Evidence]]:
    """The prior, unless all is sound."""
    try:
        found = {
            name: np.array(content[name], np.float64).reshape(len(it.grid) + 1)
            for name, it in KNOBS.items()
        }
    except (KeyError, TypeError, ValueError):
        found = {}
    if not (found and all(np.isfinite(it).all() for it in found.values())):
        found = {name: np.append(it.prior, 0 * it.grid) for name, it in KNOBS.items()}
    return {
        name: (float(np.clip(it[0], *KNOBS[name].grid[[0, -1]])), it[1:])
        for name, it in found.items()
    }
