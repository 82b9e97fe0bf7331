"""The frozen target, whose cache and likeliest tokens the drafter learns from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionInterface, AutoModelForCausalLM
from transformers.utils import logging

from rest_lsp.errors import UserError
from rest_lsp.glide.network import attend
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
        logging.disable_progress_bar()
        AttentionInterface.register("causal_blocks", _causal_attention)
        self.dtype = fastest_dtype(device)
        self._device = device
        try:
            target: Any = AutoModelForCausalLM.from_pretrained(
                model.folder,
                dtype=self.dtype,
                attn_implementation="causal_blocks" if device.type == "cpu" else "sdpa",
                use_kernels=False,
            )
        except OSError:
            raise UserError(f"Cannot read {model.name}'s weights. Download it again.") from None
        self._target = target.requires_grad_(False).to(device)
        self.head: Tensor = self._target.lm_head.weight[vocabulary.to(device)]

    def run(self, example: Sequence[int], *, with_choices: bool = False) -> TeacherOutput:
        tokens = torch.tensor(example, device=self._device)
        output = self._target.model(tokens[None, :-1], use_cache=True)
        hidden, last = output.last_hidden_state[0], output.cache.layers[-1]
        logits, rows = (hidden @ self.head.T).float().topk(min(_KEPT_TOKENS, len(self.head)))
        choices = self._target.lm_head(hidden).argmax(-1) if with_choices else tokens[:0]
        probabilities = (logits / _TEMPERATURE).softmax(-1)
        # A copy lets go of the fused tensor that a cache entry may be a view of.
        keys, values = last.keys[0].clone(), last.values[0].clone()
        return TeacherOutput(tokens, keys, values, rows, probabilities, choices)


def _causal_attention(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *_: Any, **__: Any
) -> tuple[Tensor, None]:
    length = queries.shape[2]
    bias = queries.new_full((1, length, length), -torch.inf).triu(1)
    return attend(queries, keys, values, bias), None
