"""A GGUF file's header, and its settings as a transformers config.

The `gguf` package's reader makes several numpy arrays for each token, which takes seconds and
hundreds of megabytes, and it follows whatever counts a header claims. So the header is read here.
"""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rest_lsp.errors import UserError

BLOCKS = {"F32": (1, 4), "F16": (1, 2), "BF16": (1, 2), "Q8_0": (32, 34), "Q6_K": (256, 210)}
BLOCKS |= {"Q5_0": (32, 22), "Q5_1": (32, 24), "Q5_K": (256, 176)}
BLOCKS |= {"Q4_0": (32, 18), "Q4_1": (32, 20), "Q4_K": (256, 144)}
"""The types that load, with the weights and the bytes in a block."""
ARCHITECTURES = {"llama": True, "granite": True, "qwen2": False, "qwen3": False}
"""With whether the file pairs neighbouring rotary dimensions, where transformers pairs halves."""

_MAX_HEADER_BYTES = 128 << 20
_MAX_ITEMS = 1 << 21  # Gemma has 262,144 tokens and twice as many merges
_MAX_ENTRIES = 1 << 16
_STRING, _ARRAY = 8, 9
_SCALARS = {kind: np.dtype(code) for kind, code in enumerate("BbHhIif?--Qqd") if code != "-"}

_SIZES = {
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_hidden_layers": "block_count",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "max_position_embeddings": "context_length",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}


@dataclass(frozen=True)
class StoredTensor:
    file: Path
    offset: int
    dtype: str  # as GGUF and safetensors both name it
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """In bytes."""
        values, size = BLOCKS[self.dtype]
        return math.prod(self.shape) // values * size


class GgufFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, Any] = {}
        self.tensors: dict[str, StoredTensor] = {}
        try:
            with path.open("rb") as stream:
                self._read(_Header(stream, path.stat().st_size))
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Check the file.") from None
        except EOFError:
            raise self.refusal("is cut short", "Download or copy it again") from None
        except (ValueError, KeyError, TypeError, ZeroDivisionError) as error:
            raise self.damaged(error) from None

    def refusal(self, cause: str, fix: str) -> UserError:
        return UserError(f"{self.path} {cause}. {fix}.")

    def damaged(self, error: Exception) -> UserError:
        cause = f"lacks {error!s:.60}" if isinstance(error, KeyError) else f"{error!s:.100}"
        return self.refusal(f"has a damaged header ({cause})", "Download it again")

    def config(self) -> dict[str, Any]:
        family = self.metadata["general.architecture"]
        own = {key.removeprefix(f"{family}."): value for key, value in self.metadata.items()}
        if family not in ARCHITECTURES or own.get("expert_count"):
            raise self.refusal(
                f"holds a {family!r:.40} model{' with experts' * bool(own.get('expert_count'))}",
                f"Choose a dense {', '.join(ARCHITECTURES)} model, or this one's safetensors",
            )
        config = {name: own[key] for name, key in _SIZES.items() if key in own}
        if config["num_hidden_layers"] > len(self.tensors):
            raise ValueError("more layers than tensors")
        width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        factor = own.get("rope.scaling.factor") or own.get("rope.scale_linear") or 1
        scaling = own.get("rope.scaling.type", "linear")
        if divisors := self.tensors.get("rope_freqs.weight"):  # Llama 3's scaling, worked out
            factor = np.fromfile(self.path, "<f4", width // 2, offset=divisors.offset).tolist()
        return config | {
            "model_type": family,
            "_name_or_path": " ".join(
                str(own.get(f"general.{k}", "")) for k in ("name", "finetune")
            ),
            "vocab_size": self.tensors["token_embd.weight"].shape[0],
            "tie_word_embeddings": "output.weight" not in self.tensors,
            "bos_token_id": own.get("tokenizer.ggml.bos_token_id"),
            "eos_token_id": own.get("tokenizer.ggml.eos_token_id"),
            "rope_parameters": {
                "rope_theta": own.get("rope.freq_base", 10000.0),
                "rope_type": "default" if scaling == "none" else scaling,
                "factor": factor,
                "partial_rotary_factor": own.get("rope.dimension_count", width) / width,
            },
        }

    def _read(self, header: "_Header") -> None:
        from gguf import GGMLQuantizationType

        if header.stream.read(4) != b"GGUF":
            raise self.refusal("is not a GGUF file", "Name a .gguf file or a model's folder")
        version, tensor_count, key_count = header.unpack("<IQQ")
        if version not in (2, 3):
            raise self.refusal(f"has GGUF version {version}", "Choose a file of version 2 or 3")
        for _ in range(_at_most(key_count, _MAX_ENTRIES)):
            key = header.string()
            self.metadata[key] = header.value(*header.unpack("<I"))
        if (parts := self.metadata.get("split.count", 1)) > 1:
            raise self.refusal(
                f"is one of {parts} parts", "Join them with llama-gguf-split --merge"
            )
        entries: list[tuple[Any, ...]] = []
        for _ in range(_at_most(tensor_count, _MAX_ENTRIES)):
            name, dimensions = header.string(), _at_most(header.unpack("<I")[0], 4)
            entries.append((name, header.unpack(f"<{dimensions}Q")[::-1], *header.unpack("<IQ")))
        start = header.stream.tell()
        start += -start % self.metadata.get("general.alignment", 32)
        names = {kind.value: kind.name for kind in GGMLQuantizationType}
        for name, shape, kind, offset in entries:
            if (dtype := names.get(kind, f"type {kind}")) not in BLOCKS:
                raise self.refusal(
                    f"has {dtype} weights, which rest-lsp cannot run",
                    "Choose its Q8_0, Q6_K, Q5_K_M, Q4_K_M or Q4_0 file",
                )
            for size in shape:
                _at_most(size, _MAX_ITEMS)
            if shape and shape[-1] % BLOCKS[dtype][0]:
                raise ValueError("a row of partial blocks")
            self.tensors[name] = tensor = StoredTensor(self.path, start + offset, dtype, shape)
            if tensor.offset + tensor.size > header.file_size:
                raise EOFError


class _Header:
    def __init__(self, stream: BinaryIO, file_size: int) -> None:
        self.stream, self.file_size = stream, file_size
        self._room = _MAX_HEADER_BYTES

    def unpack(self, form: str) -> tuple[Any, ...]:
        return struct.unpack(form, self._take(struct.calcsize(form)))

    def string(self) -> str:
        return self._take(int.from_bytes(self._take(8), "little")).decode(errors="replace")

    def value(self, kind: int) -> Any:
        if kind != _ARRAY:
            return self._values(kind, 1)[0]
        kind, count = self.unpack("<IQ")
        return self._values(kind, _at_most(count, _MAX_ITEMS))

    def _values(self, kind: Any, count: int) -> list[Any]:
        if kind == _STRING:
            return [self.string() for _ in range(count)]
        if kind not in _SCALARS:
            raise ValueError(f"a value of type {kind}")
        return np.frombuffer(self._take(count * _SCALARS[kind].itemsize), _SCALARS[kind]).tolist()

    def _take(self, size: int) -> bytes:
        self._room -= _at_most(size, self._room)
        data = self.stream.read(size)
        if len(data) < size:
            raise EOFError
        return data


def _at_most(size: int, limit: int) -> int:
    if size > limit:
        raise ValueError(f"a size of {size:,}")
    return size
