"""The weights and the forward pass of a Llama-shaped model."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.shape import Parts, Shape
from rest_lsp.engine.torch.linear import Dense, Joined, Linear
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.engine.torch.packed import Form, Packed, form_of
from rest_lsp.engine.torch.products import UNPACKING, Product
from rest_lsp.progress import Progress, silent

ReadWeight = Callable[[str, tuple[int, ...]], Tensor | Packed]
"""Given a tensor's name and shape in a transformers checkpoint, that tensor on the device.

Only the layers' matrices may be packed.
"""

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
        self,
        shape: Shape,
        read: ReadWeight,
        plan: MemoryPlan,
        progress: Progress = silent,
        product: Callable[[Form], Product] = lambda form: UNPACKING,
    ) -> None:
        """Reads one layer at a time, so neither the host nor the device holds a second copy."""
        self.shape = shape
        loader = _Loader(read, plan.four_bit, product)
        self.forms = loader.forms
        outer = {name: loader.floats(parts) for name, parts in shape.outer_weights().items()}
        self.embedding, self.norm = outer["embedding"], outer["final_norm"] * shape.logit_scale
        self.head = Dense(outer.get("head", self.embedding))
        self.device, self.dtype = self.embedding.device, self.embedding.dtype
        self.layers = []
        for index in range(shape.layers):
            weights = shape.layer_weights(index)
            bias = loader.floats(weights.pop("qkv_bias")) if "qkv_bias" in weights else None
            qkv = loader.linear(weights.pop("qkv"), bias)
            rest: dict[str, Any] = {
                name: loader.floats(parts) if name.endswith("norm") else loader.linear(parts)
                for name, parts in weights.items()
            }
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


class _Loader:
    def __init__(
        self, read: ReadWeight, four_bit: bool, product: Callable[[Form], Product]
    ) -> None:
        self._read, self._four_bit, self._product = read, four_bit, product
        self.forms: Counter[Form] = Counter()  # the weights that are packed

    def floats(self, parts: Parts) -> Tensor:
        return _stacked([self._read(name, size) for name, size in parts.items()])

    def linear(self, parts: Parts, bias: Tensor | None = None) -> Linear:
        matrices = (self._matrix(name, size) for name, size in parts.items())
        linears: list[Linear] = []
        for form, group in groupby(matrices, lambda it: getattr(it, "form", None)):
            alike = [*group]
            if form:
                packed = Packed.stacked([it for it in alike if isinstance(it, Packed)])
                self.forms[form] += math.prod(packed.shape)
            linears.append(self._product(form).make(packed) if form else Dense(_stacked(alike)))
        only, *more = linears
        if isinstance(only, Dense) and not more:
            return Dense(only.weight, bias)
        return Joined(linears, bias) if more or bias is not None else only

    def _matrix(self, name: str, size: tuple[int, ...]) -> Tensor | Packed:
        matrix = self._read(name, size)
        rounds = self._four_bit and form_of("Q4_0", size[1])
        return Packed.rounded(matrix) if rounds and isinstance(matrix, Tensor) else matrix


def _stacked(parts: list[Any]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]
