"""A Llama-shaped model as both backends see it: its family, its dimensions and its weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rest_lsp.engine.tree import Floats

Parts = dict[str, tuple[int, ...]]
"""The names and sizes of the checkpoint's tensors that are stacked into one weight."""


@dataclass(frozen=True)
class Family:
    """How a `model_type` differs from Llama."""

    extras: tuple[str, ...] = ()  # more weights in each layer
    has_multipliers: bool = False
    shared_mlp: bool = False  # the MLP is stored as a mixture's shared expert, gate and up in one
    needs: Mapping[str, Any] = field(default_factory=dict)  # in its config


FAMILIES = {
    "llama": Family(),
    "qwen2": Family(extras=("qkv_bias",)),
    "qwen3": Family(extras=("qk_norm",)),
    "granite": Family(has_multipliers=True),
    "granitemoehybrid": Family(  # Granite 4
        has_multipliers=True,
        shared_mlp=True,
        needs={"num_local_experts": 0, "position_embedding_type": "rope"},
    ),
}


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
    family: Family
    tied_head: bool
    # Granite's four multipliers cost no step in a pass. The residual's is divided out of the whole
    # stream, the logits' goes into the final norm, and attention's into the rotary tables.
    embedding_scale: float = 1
    logit_scale: float = 1
    score_scale: float = 1  # beyond the usual 1 / sqrt(head_dim)

    def __post_init__(self) -> None:
        """The compiled pass checks no bounds."""
        widths = (self.vocab, self.hidden, self.intermediate, self.head_dim)
        sizes = (*widths, self.heads, self.kv_heads, self.max_positions)
        scales = (self.norm_eps, self.rope["rope_theta"], self.embedding_scale, self.score_scale)
        whole = all(type(size) is int and size > 0 for size in sizes)
        if not whole or self.heads % self.kv_heads or self.head_dim % 2 or min(scales) <= 0:
            raise ValueError("impossible sizes")

    @staticmethod
    def of(config: Mapping[str, Any]) -> "Shape | None":
        """None when the project's own forward pass would not compute this model."""
        rope = {"rope_theta": config.get("rope_theta") or 10000.0}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        rope.setdefault("rope_type", rope.get("type", "default"))
        unusual = ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config")
        if (
            (family := FAMILIES.get(config.get("model_type", ""))) is None
            or any(config.get(key) != value for key, value in family.needs.items())
            or not set(config.get("layer_types") or ()) <= {"attention", "full_attention"}
            or config.get("hidden_act", "silu") != "silu"
            or rope["rope_type"] not in ("default", "linear", "llama3")
            or rope.get("partial_rotary_factor", 1) != 1
            or any(config.get(key) for key in unusual)
        ):
            return None
        heads = config["num_attention_heads"]
        head_dim = config.get("head_dim") or config["hidden_size"] // heads
        given = config if family.has_multipliers else {}
        residual = given.get("residual_multiplier", 1)
        attention = given.get("attention_multiplier", 1) if given else None
        return Shape(
            vocab=config["vocab_size"],
            hidden=config["hidden_size"],
            intermediate=config[f"{'shared_' * family.shared_mlp}intermediate_size"],
            layers=config["num_hidden_layers"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_dim=head_dim,
            norm_eps=config.get("rms_norm_eps", 1e-6) / residual**2,
            rope=rope,
            max_positions=config.get("max_position_embeddings", 2048),
            family=family,
            tied_head=config.get("tie_word_embeddings", False),
            embedding_scale=given.get("embedding_multiplier", 1) / residual,
            logit_scale=1 / given.get("logits_scaling", 1),
            score_scale=attention * head_dim**0.5 if attention else 1,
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
        extras: dict[str, Parts] = {
            "qkv_bias": {f"{name}.bias": (rows,) for name, rows in qkv},
            "qk_norm": {f"{at}.self_attn.{x}_norm.weight": (self.head_dim,) for x in "qk"},
        }
        weights: dict[str, Parts] = {
            "attention_norm": {f"{at}.input_layernorm.weight": (hidden,)},
            "qkv": {f"{name}.weight": (rows, hidden) for name, rows in qkv},
            "out": {f"{at}.self_attn.o_proj.weight": (hidden, queries)},
            "mlp_norm": {f"{at}.post_attention_layernorm.weight": (hidden,)},
            "gate_up": {f"{at}.mlp.{x}_proj.weight": (inner, hidden) for x in ("gate", "up")},
            "down": {f"{at}.mlp.down_proj.weight": (hidden, inner)},
        }
        if self.family.shared_mlp:
            weights["gate_up"] = {f"{at}.shared_mlp.input_linear.weight": (2 * inner, hidden)}
            weights["down"] = {f"{at}.shared_mlp.output_linear.weight": (hidden, inner)}
        return weights | {name: extras[name] for name in self.family.extras}

    def tensors(self) -> Parts:
        weights = (self.outer_weights(), *map(self.layer_weights, range(self.layers)))
        return {n: size for each in weights for parts in each.values() for n, size in parts.items()}

    def rotary_tables(self, length: int) -> tuple[Floats, Floats]:
        """Cosines and sines, [length, head_dim / 2]. Dimension i pairs with i + head_dim / 2."""
        exponents = np.arange(0, self.head_dim, 2, dtype=np.float32) / self.head_dim
        frequencies = 1 / np.float32(self.rope["rope_theta"]) ** exponents
        if self.rope["rope_type"] == "linear":
            frequencies /= np.float32(self.rope["factor"])  # one factor, or from GGUF one for each
        elif self.rope["rope_type"] == "llama3":
            turns = self.rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
            low, high = self.rope["low_freq_factor"], self.rope["high_freq_factor"]
            kept = np.clip((turns - low) / (high - low), 0, 1)
            frequencies *= kept + (1 - kept) / self.rope["factor"]
        angles = np.outer(np.arange(length, dtype=np.float32), frequencies)
        gain = np.float32(self.score_scale**0.5)  # queries and keys each take half
        return np.cos(angles) * gain, np.sin(angles) * gain
