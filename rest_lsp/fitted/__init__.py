"""Every constant that was fitted to data. `rest-lsp bench fit` remakes the files beside this."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FOLDER = Path(__file__).parent


@cache
def table(name: str) -> dict[str, Any]:
    return dict(json.loads((FOLDER / f"{name}.json").read_bytes()))


class Scorer:
    """Gives each row of inputs a score in log-odds: a weighted sum, plus one hidden layer."""

    def __init__(self, weights: dict[str, Any], inputs: Sequence[str]) -> None:
        self._linear = np.array([weights["linear"][name] for name in inputs], np.float32)
        self._hidden = np.array([weights["hidden"][name] for name in inputs], np.float32)
        self._bias = np.array(weights["bias"], np.float32)
        self._output = np.array(weights["output"], np.float32)

    def __call__(self, rows: ArrayLike) -> NDArray[np.float32]:
        rows = np.asarray(rows, np.float32)
        # Not `@`: BLAS would wake threads of its own, which then spin on the model's cores.
        hidden = np.maximum(np.einsum("ri,ih->rh", rows, self._hidden) + self._bias, 0)
        return np.einsum("ri,i->r", rows, self._linear) + np.einsum("rh,h->r", hidden, self._output)


@cache
def scorer(name: str, inputs: tuple[str, ...]) -> Scorer:
    return Scorer(table(name), inputs)


def softmax(scores: NDArray[Any]) -> NDArray[np.float64]:
    odds = np.exp(scores.astype(np.float64) - scores.max())
    return odds / odds.sum()
