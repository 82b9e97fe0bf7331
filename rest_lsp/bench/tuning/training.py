"""Fits a `Scorer` so that a softmax over each set of candidates picks the true one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_BATCH, _EPOCHS, _FEWEST_STEPS = 128, 12, 500


class Choice(NamedTuple):
    inputs: NDArray[np.float32]  # a row for each candidate
    offsets: NDArray[np.float32]  # added to their scores
    truth: int
    weight: float = 1.0


def train(
    choices: Sequence[Choice], columns: Sequence[str], *, hidden: int, decay: float
) -> dict[str, Any]:
    """The weights, as `rest_lsp.fitted` keeps them. The same choices give the same weights."""
    if not choices:
        return {}
    import torch

    random, generator = np.random.default_rng(0), torch.Generator().manual_seed(0)
    order = random.permutation(len(choices))
    batches = [
        [torch.from_numpy(part) for part in _joined([choices[i] for i in order[at : at + _BATCH]])]
        for at in range(0, len(order), _BATCH)
    ]
    first = torch.randn(len(columns), hidden, generator=generator) / len(columns) ** 0.5
    weights = [torch.zeros(len(columns)), first, torch.zeros(hidden), torch.zeros(hidden)]
    linear, first, bias, output = (weight.requires_grad_() for weight in weights)
    steps = max(_EPOCHS * len(batches), _FEWEST_STEPS)
    optimizer = torch.optim.Adam(weights)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=steps)
    for batch in random.integers(len(batches), size=steps):
        inputs, offsets, owners, truths, shares = batches[batch]
        scores = offsets + inputs @ linear + torch.relu(inputs @ first + bias) @ output
        scores = (scores - scores[truths][owners]).clamp(max=60)
        losses = torch.zeros(len(truths)).index_add(0, owners, scores.exp()).log()
        penalty = first.square().sum() + output.square().sum() + linear.square().sum() / 10
        optimizer.zero_grad()
        ((losses * shares).sum() + decay * penalty).backward()
        optimizer.step()
        schedule.step()

    def rounded(weight: torch.Tensor) -> Any:
        return (weight.detach().double().round(decimals=3) + 0).tolist()

    return {
        "linear": dict(zip(columns, rounded(linear), strict=True)),
        "hidden": dict(zip(columns, rounded(first), strict=True)),
        "bias": rounded(bias),
        "output": rounded(output),
    }


def _joined(choices: Sequence[Choice]) -> list[NDArray[Any]]:
    inputs, offsets, truths, weights = zip(*choices, strict=True)
    sizes = np.array([len(rows) for rows in inputs])
    return [
        np.concatenate(inputs),
        np.concatenate(offsets),
        np.repeat(np.arange(len(sizes)), sizes),
        sizes.cumsum() - sizes + truths,
        np.array(weights, np.float32) / _BATCH,
    ]
