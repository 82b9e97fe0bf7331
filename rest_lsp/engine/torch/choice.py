"""Chooses tokens where the logits are, and brings the answers to the host in one copy."""

import numpy as np
import torch
from torch import Tensor

from rest_lsp.engine.backend import TOP_K, Verdict
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.torch.device import upload
from rest_lsp.engine.tree import Floats


def make_verdict(logits: Tensor, sampling: Sampling, draws: Floats) -> Verdict:
    """Holds a step's one wait for the device."""
    # MPS has no float64, and its memory is the host's, so there the engine samples.
    samples = not sampling.greedy and logits.device.type != "mps"
    uniform = upload(draws, logits.device) if samples else None
    summary = summarize(logits, sampling, uniform).cpu().numpy()
    scores, ids, probabilities, rest = np.split(summary, [TOP_K, 2 * TOP_K, 3 * TOP_K], axis=1)

    # 16-bit logits often tie, and only argmax promises the lowest id.
    order = np.lexsort((ids, -scores))
    top_ids = np.take_along_axis(ids, order, 1).astype(np.int32)
    top_ids[:, 0] = rest[:, 0]
    return Verdict(
        top_ids,
        np.take_along_axis(probabilities, order, 1),
        lambda row: logits[row].cpu().numpy(),
        (rest[:, 1].astype(np.int32), rest[:, 2]) if samples else None,
    )


def summarize(logits: Tensor, sampling: Sampling, draws: Tensor | None) -> Tensor:
    """Float32 holds every id below 2**24 exactly."""
    probabilities = logits.softmax(-1)
    scores, ids = logits.topk(TOP_K, sorted=False)
    columns = [scores, ids, probabilities.gather(1, ids), logits.argmax(-1, keepdim=True)]
    if draws is not None:
        sampled = _sample(logits, sampling, draws)
        columns += [sampled, probabilities.gather(1, sampled)]
    return torch.cat([column.float() for column in columns], dim=1)


def _sample(logits: Tensor, sampling: Sampling, draws: Tensor) -> Tensor:
    """`sampling.choose` for every row at once."""
    scores = logits.double()
    weights = ((scores - scores.amax(-1, keepdim=True)) / sampling.temperature).exp()
    if sampling.top_p < 1:
        descending = weights.sort(descending=True).values
        totals = descending.cumsum(-1)
        last = (totals < sampling.top_p * totals[:, -1:]).sum(-1, keepdim=True)
        weights.masked_fill_(weights < descending.gather(1, last), 0)
    totals = weights.cumsum(-1)
    return (totals[:, :-1] <= draws[:, None] * totals[:, -1:]).sum(-1, keepdim=True)


def logits_match(logits: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """Whether two passes differ by no more than rounding in `dtype` explains. NaN never does."""
    error = (logits - expected).std() / expected.std()
    # For SmolLM2 in bfloat16, another attention kernel gives up to 0.06, and a wrong mask 0.6.
    return bool(error < (1e-3 if dtype == torch.float32 else 0.25))
