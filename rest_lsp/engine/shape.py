"""A Llama-shaped model as both backends see it: its family, its dimensions and its weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rest_lsp.engine.tree import Floats

Parts = dict[str, tuple[int, ...]]
"""The names and sizes of the checkpoint's tensors that are stacked into one weight."""

FAMILIES: dict[str, tuple[str, ...]] = {"llama": (), "qwen2": ("qkv_bias",)}
"""Each `model_type`, with the weights that its layers have beyond Llama's."""


@dataclass(frozen=True)
class Shape:
    vocab: int
    hidden: int
    intermediate: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    norm_eps: float
    rope: Mapping[str, Any]
    max_positions: int
    extras: tuple[str, ...]
    tied_head: bool

    @staticmethod
    def of(config: Mapping[str, Any]) -> "Shape | None":
        """None when the project's own forward pass would not compute this model."""
        rope = {"rope_theta": config.get("rope_theta") or 10000.0}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        rope.setdefault("rope_type", rope.get("type", "default"))
        unusual = ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config")
        if (
            config.get("model_type") not in FAMILIES
            or config.get("hidden_act", "silu") != "silu"
            or rope["rope_type"] not in ("default", "linear", "llama3")
            or rope.get("partial_rotary_factor", 1) != 1
            or any(config.get(key) for key in unusual)
        ):
            return None
        heads = config["num_attention_heads"]
        return Shape(
            vocab=config["vocab_size"],
            hidden=config["hidden_size"],
            intermediate=config["intermediate_size"],
            layers=config["num_hidden_layers"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_dim=config.get("head_dim") or config["hidden_size"] // heads,
            norm_eps=config.get("rms_norm_eps", 1e-6),
            rope=rope,
            max_positions=config.get("max_position_embeddings", 2048),
            extras=FAMILIES[config["model_type"]],
            tied_head=config.get("tie_word_embeddings", False),
        )

    def outer_weights(self) -> dict[str, Parts]:
        """Without a `head`, the embedding is the head too."""
        table = (self.vocab, self.hidden)
        weights: dict[str, Parts] = {
            "embedding": {"model.embed_tokens.weight": table},
            "final_norm": {"model.norm.weight": (self.hidden,)},
        }
        return weights if self.tied_head else weights | {"head": {"lm_head.weight": table}}

    def layer_weights(self, index: int) -> dict[str, Parts]:
        hidden, inner, at = self.hidden, self.intermediate, f"model.layers.{index}"
        queries, keys = self.heads * self.head_dim, self.kv_heads * self.head_dim
        qkv = [(f"{at}.self_attn.{x}_proj", queries if x == "q" else keys) for x in "qkv"]
        extras: dict[str, Parts] = {"qkv_bias": {f"{name}.bias": (rows,) for name, rows in qkv}}
        weights: dict[str, Parts] = {
            "attention_norm": {f"{at}.input_layernorm.weight": (hidden,)},
            "qkv": {f"{name}.weight": (rows, hidden) for name, rows in qkv},
            "out": {f"{at}.self_attn.o_proj.weight": (hidden, queries)},
            "mlp_norm": {f"{at}.post_attention_layernorm.weight": (hidden,)},
            "gate_up": {f"{at}.mlp.{x}_proj.weight": (inner, hidden) for x in ("gate", "up")},
            "down": {f"{at}.mlp.down_proj.weight": (hidden, inner)},
        }
        return weights | {name: extras[name] for name in self.extras}

    def rotary_tables(self, length: int) -> tuple[Floats, Floats]:
        """Cosines and sines, [length, head_dim / 2]. Dimension i pairs with i + head_dim / 2."""
        exponents = np.arange(0, self.head_dim, 2, dtype=np.float32) / self.head_dim
        frequencies = 1 / np.float32(self.rope["rope_theta"]) ** exponents
        if self.rope["rope_type"] == "linear":
            frequencies /= self.rope["factor"]
        elif self.rope["rope_type"] == "llama3":
            turns = self.rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
            low, high = self.rope["low_freq_factor"], self.rope["high_freq_factor"]
            kept = np.clip((turns - low) / (high - low), 0, 1)
            frequencies *= kept + (1 - kept) / self.rope["factor"]
        angles = np.outer(np.arange(length, dtype=np.float32), frequencies)
        return np.cos(angles), np.sin(angles)
