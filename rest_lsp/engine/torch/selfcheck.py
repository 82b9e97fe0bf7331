"""Compares a device with the CPU on a miniature of the model, before any weight is read."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rest_lsp.engine.backend import MAX_ROWS
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.backend import TorchBackend, random_tree
from rest_lsp.engine.torch.choice import logits_match
from rest_lsp.engine.torch.device import first_line, running
from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.memory import MemoryPlan

_SIZES = {"vocab_size": 512, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
_PLAN = MemoryPlan(slots=2, max_length=512)


def device_fault(shape: Shape | None, device: torch.device, dtype: torch.dtype) -> str | None:
    """What is wrong with the device. The miniature has the model's heads, which choose kernels."""
    small = Shape.of({"model_type": "llama", "num_attention_heads": 2, **_SIZES})
    assert small is not None
    if shape is not None:
        small = replace(small, heads=shape.heads, kv_heads=shape.kv_heads, head_dim=shape.head_dim)
    expected = _exercise(small, torch.device("cpu"), torch.float32)
    try:
        found = _exercise(small, device, dtype)
    except Exception as error:  # Drivers fail in more ways than one can list.
        return first_line(error)
    same = all(logits_match(*pair, dtype) for pair in zip(found, expected, strict=True))
    return None if same else "its results differ from the CPU's"


@running()
def _exercise(shape: Shape, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    """The logits of passes that depend on every operation of a backend."""
    generator = torch.Generator().manual_seed(0)

    def read(name: str, size: tuple[int, ...]) -> Tensor:
        # This spread makes attention sharp enough for a wrong mask or cache entry to show.
        weight = torch.randn(size, generator=generator)
        weight = 1.5 * weight / size[-1] ** 0.5 if len(size) > 1 else 1 + weight / 10
        return weight.to(dtype).to(device)

    backend = TorchBackend(Llama(shape, read, _PLAN), _PLAN)
    random, logits = np.random.default_rng(0), []
    for length in (3, 300):
        backend.read(0, 0, random.integers(shape.vocab, size=length).tolist())
        backend.copy(0, 1, length)
        for rows in (MAX_ROWS, 8, 1):
            tree = random_tree(random, rows, shape.vocab)
            verdict = backend.verify(1, length, tree, GREEDY, np.zeros(rows, np.float32))
            scores = np.stack([verdict.logits(row) for row in range(rows)])
            if (verdict.top_ids[:, 0] != scores.argmax(1)).any():
                raise ArithmeticError("it chooses other tokens than its logits do")
            logits.append(torch.from_numpy(scores))
            path = np.flatnonzero(tree.visibility()[-1]).tolist()
            backend.keep(1, length, path)
            length += len(path)
    return logits
