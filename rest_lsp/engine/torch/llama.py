"""The weights and the forward pass of a Llama-shaped model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.shape import Shape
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
    output: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear


class Llama:
    def __init__(
        self, shape: Shape, read: ReadWeight, plan: MemoryPlan, progress: Progress = silent
    ) -> None:
        """Reads one tensor at a time, so neither the host nor the device holds a second copy."""
        self.shape = shape
        table = (shape.vocab, shape.hidden)
        self.embedding = read("model.embed_tokens.weight", table)
        self.head = Linear(self.embedding if shape.tied_head else read("lm_head.weight", table))
        self.norm = read("model.norm.weight", (shape.hidden,))
        self.device, self.dtype = self.embedding.device, self.embedding.dtype
        self.layers = []
        for index in range(shape.layers):
            self.layers.append(_read_layer(shape, read, index, plan.four_bit))
            progress("Loading the model", index + 1, shape.layers)
        # With the sines signed, a rotation is x * cos + (x with its halves swapped) * sin.
        cos, sin = shape.rotary_tables(plan.max_length)
        self.cos = torch.from_numpy(np.hstack([cos, cos])).to(self.device)
        self.sin = torch.from_numpy(np.hstack([-sin, sin])).to(self.device)

    def hidden(self, tokens: Tensor, attend: Attend) -> Tensor:
        x = functional.embedding(tokens, self.embedding)  # [rows, hidden]
        for index, layer in enumerate(self.layers):
            qkv = layer.qkv(self._normed(x, layer.attention_norm))
            layer.output.add_to(x, attend(index, qkv))
            gate, up = layer.gate_up(self._normed(x, layer.mlp_norm)).chunk(2, dim=-1)
            layer.down.add_to(x, functional.silu(gate) * up)
        return x

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head(self._normed(hidden, self.norm))

    def _normed(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, weight.shape, weight, self.shape.norm_eps)


def _read_layer(shape: Shape, read: ReadWeight, index: int, four_bit: bool) -> Layer:
    def stacked(heights: dict[str, int], suffix: str, *width: int) -> Tensor:
        parts = [
            read(f"model.layers.{index}.{name}.{suffix}", (height, *width))
            for name, height in heights.items()
        ]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def linear(heights: dict[str, int], width: int, bias: bool = False) -> Linear:
        kind = FourBitLinear if four_bit else Linear
        return kind(stacked(heights, "weight", width), stacked(heights, "bias") if bias else None)

    hidden, inner = shape.hidden, shape.intermediate
    queries, keys = shape.heads * shape.head_dim, shape.kv_heads * shape.head_dim
    qkv = {"self_attn.q_proj": queries, "self_attn.k_proj": keys, "self_attn.v_proj": keys}
    return Layer(
        attention_norm=stacked({"input_layernorm": hidden}, "weight"),
        qkv=linear(qkv, hidden, shape.qkv_bias),
        output=linear({"self_attn.o_proj": hidden}, queries),
        mlp_norm=stacked({"post_attention_layernorm": hidden}, "weight"),
        gate_up=linear({"mlp.gate_proj": inner, "mlp.up_proj": inner}, hidden),
        down=linear({"mlp.down_proj": hidden}, inner),
    )
