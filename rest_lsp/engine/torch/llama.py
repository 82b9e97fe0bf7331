"""The weights and the forward pass of a Llama-shaped model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.shape import Parts, Shape
from rest_lsp.engine.torch.linear import FourBitLinear, Linear
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.progress import Progress, silent

ReadWeight = Callable[[str, tuple[int, ...]], Tensor]
"""Given a tensor's name and shape in a transformers checkpoint, that tensor on the device."""

Attend = Callable[[int, Tensor], Tensor]
"""Given a layer's number and its fused, unrotated QKV, caches K and V and returns attention."""


@dataclass(frozen=True)
class Layer:
    attention_norm: Tensor
    qkv: Linear
    out: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear
    qk_norm: Tensor | None = None  # [heads + kv_heads, head_dim]


class Llama:
    def __init__(
        self, shape: Shape, read: ReadWeight, plan: MemoryPlan, progress: Progress = silent
    ) -> None:
        """Reads one layer at a time, so neither the host nor the device holds a second copy."""
        self.shape = shape
        outer = _stacked(shape.outer_weights(), read)
        self.embedding, self.norm = outer["embedding"], outer["final_norm"] * shape.logit_scale
        self.head = Linear(outer.get("head", self.embedding))
        self.device, self.dtype = self.embedding.device, self.embedding.dtype
        self.layers = []
        linear = FourBitLinear if plan.four_bit else Linear
        for index in range(shape.layers):
            weights = _stacked(shape.layer_weights(index), read)
            qkv = linear(weights.pop("qkv"), weights.pop("qkv_bias", None))
            rest: dict[str, Any] = {n: linear(w) if w.ndim == 2 else w for n, w in weights.items()}
            if "qk_norm" in rest:
                queries, keys = rest["qk_norm"].chunk(2)
                rest["qk_norm"] = torch.stack([queries] * shape.heads + [keys] * shape.kv_heads)
            self.layers.append(Layer(qkv=qkv, **rest))
            progress("Loading the model", index + 1, shape.layers)
        # With the sines signed, a rotation is x * cos + (x with its halves swapped) * sin.
        cos, sin = shape.rotary_tables(plan.max_length)
        self.cos = torch.from_numpy(np.hstack([cos, cos])).to(self.device)
        self.sin = torch.from_numpy(np.hstack([-sin, sin])).to(self.device)

    def hidden(self, tokens: Tensor, attend: Attend) -> Tensor:
        x = functional.embedding(tokens, self.embedding)  # [rows, hidden]
        if self.shape.embedding_scale != 1:
            x *= self.shape.embedding_scale
        for index, layer in enumerate(self.layers):
            qkv = layer.qkv(self._normed(x, layer.attention_norm))
            if layer.qk_norm is not None:
                dim = self.shape.head_dim
                heads = qkv.unflatten(1, (-1, dim))[:, : len(layer.qk_norm)]
                torch.mul(
                    functional.rms_norm(heads, (dim,), None, self.shape.norm_eps),
                    layer.qk_norm,
                    out=heads,
                )
            layer.out.add_to(x, attend(index, qkv))
            gate, up = layer.gate_up(self._normed(x, layer.mlp_norm)).chunk(2, dim=-1)
            layer.down.add_to(x, functional.silu(gate) * up)
        return x

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head(self.final_norm(hidden))

    def final_norm(self, hidden: Tensor) -> Tensor:
        return self._normed(hidden, self.norm)

    def _normed(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, weight.shape, weight, self.shape.norm_eps)


def _stacked(weights: dict[str, Parts], read: ReadWeight) -> dict[str, Tensor]:
    def stack(parts: Parts) -> Tensor:
        tensors = [read(name, size) for name, size in parts.items()]
        return torch.cat(tensors) if len(tensors) > 1 else tensors[0]

    return {name: stack(parts) for name, parts in weights.items()}
