"""The drafter's file: its weights, the constants that give them meaning, and its target."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.state import home, write_atomically

FORMAT_VERSION = 1  # covers the constants below

DEPTH = 4
"""Tokens drafted in a row, and so the most that the target's cache lags behind."""
WINDOW = 512
"""How far back both attentions read."""
NORM_EPS = 1e-6

# Each head's scores fall by its slope for every token of distance. Learning to find the latest
# tokens through rotary positions alone would take most of a short training.
OWN_SLOPES = (2, 0.25, 0, 1, 0.12, 0, 0.5, 0.06, 0)
CROSS_SLOPES = (4, 0.3, 0)

Weights = dict[str, NDArray[Any]]


@dataclass
class Effort:
    """What training has cost, over all runs."""

    target_tokens: int = 0
    trained_tokens: int = 0  # counting replays
    seconds: float = 0
    cpu_seconds: float = 0


@dataclass(frozen=True)
class DrafterFile:
    weights: Weights
    effort: Effort


def target_shape(model: Model) -> Shape:
    shape = Shape.of(model.config)
    if shape is None:
        raise UserError(f"A drafter needs a Llama-shaped model. {model.name} is not one.")
    return shape


def drafter_path(model: Model, *, cross_attention: bool = True) -> Path:
    kind = "" if cross_attention else ".ablation"
    return home() / "drafters" / f"{model.fingerprint}{kind}.safetensors"


def save(path: Path, model: Model, stored: DrafterFile) -> None:
    weights = {
        name: weight.astype(np.float16 if weight.dtype.kind == "f" else np.int32)
        for name, weight in stored.weights.items()
    }
    metadata = {
        "version": str(FORMAT_VERSION),
        "model": model.name,
        "fingerprint": model.fingerprint,
        "effort": json.dumps(asdict(stored.effort)),
        "checksum": _checksum(weights),
    }
    try:
        write_atomically(path, safetensors.numpy.save(weights, metadata))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Make room for it.") from None


def load(path: Path, model: Model) -> DrafterFile:
    def refusal(cause: str) -> UserError:
        fix = "Delete it, or run rest-lsp train-drafter --restart."
        return UserError(f"The drafter {path} {cause}. {fix}")

    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            if int(metadata["version"]) != FORMAT_VERSION:
                raise refusal(f"has format {int(metadata['version'])}, not {FORMAT_VERSION}")
            if metadata["fingerprint"] != model.fingerprint:
                raise refusal(f"was trained for another model, {metadata['model'][:200]!r}")
            names = file.keys()
            weights = {name: file.get_tensor(name) for name in names}
        if metadata["checksum"] != _checksum(weights) or not _fits(weights, target_shape(model)):
            raise ValueError("wrong weights")
        return DrafterFile(weights, Effort(**json.loads(metadata["effort"])))
    except OSError as error:
        raise refusal(f"cannot be read ({error.strerror or error})") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise refusal("is damaged") from None


def _fits(weights: Weights, shape: Shape) -> bool:
    """The compiled chain checks no bounds."""
    vocabulary, hidden, width = weights["vocabulary"], shape.hidden, shape.heads * shape.head_dim
    size, per_head = len(vocabulary), (shape.kv_heads, 1, shape.head_dim)
    sizes = {
        "vocabulary": (size,),
        "embedding": (size + 1, hidden),
        "norms": (4, hidden),
        "qkv": (width + 2 * shape.kv_heads * shape.head_dim, hidden),
        "own_out": (hidden, width),
        "gate_up": (2 * hidden, hidden),
        "down": (hidden, hidden),
        "head": (size, hidden),
        "head_bias": (size,),
    }
    if "cross_query" in weights:
        sizes |= {"cross_query": (width, hidden), "cross_out": (hidden, width)}
        sizes |= {"lag": (DEPTH, hidden), "value_mean": per_head, "value_scale": per_head}
    found = {name: weight.shape for name, weight in weights.items()}
    return found == sizes and 0 <= vocabulary.min() <= vocabulary.max() < shape.vocab


def _checksum(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name, weight in sorted(weights.items()):
        digest.update(f"{name} {weight.dtype} {weight.shape}".encode())
        digest.update(weight.tobytes())
    return digest.hexdigest()
