"""The frozen target, whose cache and likeliest tokens the drafter learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.load import checkpoint_reader
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.glide.network import attend
from rest_lsp.glide.stored import WINDOW, target_shape
from rest_lsp.models.model import Model

_KEPT_TOKENS = 16
# Drafts are mostly checked against the greedy choice, so the target's distribution is sharpened.
_TEMPERATURE = 0.7


class TeacherOutput(NamedTuple):
    tokens: Tensor  # [length + 1]
    keys: Tensor  # [kv_heads, length, head_dim], of the last layer
    values: Tensor
    likely_rows: Tensor  # [length, _KEPT_TOKENS], rows of the drafter's vocabulary
    probabilities: Tensor
    choices: Tensor  # [length], the greedy token of the whole vocabulary; empty unless with_choices

    @staticmethod
    def stack(outputs: Sequence["TeacherOutput"]) -> "TeacherOutput":
        return TeacherOutput(*map(torch.stack, zip(*outputs, strict=True)))


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


class Teacher:
    def __init__(self, model: Model, vocabulary: Tensor, device: torch.device) -> None:
        self.dtype = fastest_dtype(device)
        read = checkpoint_reader(model.path, device, self.dtype)
        self._target = Llama(target_shape(model), read, MemoryPlan(1, 2 * WINDOW))
        self.head = self._target.head.weight[vocabulary.to(device)]

    def run(self, example: Sequence[int], *, with_choices: bool = False) -> TeacherOutput:
        target, shape, length = self._target, self._target.shape, len(example) - 1
        tokens, cache = torch.tensor(example, device=target.device), list[Tensor]()
        causal = self.head.new_full((1, length, length), -torch.inf).triu(1)

        def attend_causally(layer: int, qkv: Tensor) -> Tensor:
            heads = qkv.view(1, length, -1, shape.head_dim).transpose(1, 2)
            turning, values = heads.split([shape.heads + shape.kv_heads, shape.kv_heads], 1)
            swapped = turning.roll(shape.head_dim // 2, -1)
            rotated = (turning * target.cos[:length] + swapped * target.sin[:length]).to(self.dtype)
            queries, keys = rotated.split([shape.heads, shape.kv_heads], 1)
            cache[:] = keys, values
            return attend(queries, keys, values, causal)[0]

        hidden = target.final_norm(target.hidden(tokens[:-1], attend_causally))
        logits, rows = (hidden @ self.head.T).float().topk(min(_KEPT_TOKENS, len(self.head)))
        choices = target.head(hidden).argmax(-1) if with_choices else tokens[:0]
        probabilities = (logits / _TEMPERATURE).softmax(-1)
        # A copy lets go of the fused tensor that a cache entry is a view of.
        keys, values = (each[0].clone() for each in cache)
        return TeacherOutput(tokens, keys, values, rows, probabilities, choices)
