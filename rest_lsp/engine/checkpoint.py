"""Reads a model's tensors one at a time, by their names in transformers, from either kind of file.

The safetensors library maps whole files, which counts a second copy of the weights against the
process, and it has no bfloat16 without torch.
"""

import json
from pathlib import Path

import numpy as np

from rest_lsp.engine.quantized import FLOAT_TYPES, Weight
from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError
from rest_lsp.models.gguf_file import ARCHITECTURES, BLOCKS, GgufFile, StoredTensor

_MAX_HEADER_BYTES = 100_000_000


class Checkpoint:
    """`path` is a folder of safetensors, or a GGUF file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tensors: dict[str, StoredTensor] = {}
        self._interleaved_head_dim = 0
        if path.is_file():
            self._read_gguf_header(GgufFile(path))
        for file in sorted(path.glob("model*.safetensors")):
            try:
                self._read_safetensors_header(file)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise UserError(f"{file} is damaged. Download the model again.") from None

    def find(self, name: str, shape: tuple[int, ...]) -> StoredTensor:
        stored = self._tensors.get(name)
        if stored is None or stored.dtype not in BLOCKS or shape != stored.shape:
            raise UserError(
                f"The weights in {self._path} have no {name} that fits their config. "
                "Download the model again."
            )
        return stored

    def read(self, name: str, shape: tuple[int, ...]) -> Weight:
        stored = self.find(name, shape)
        data = np.fromfile(stored.file, np.uint8, stored.size, offset=stored.offset)
        data = data.view(FLOAT_TYPES.get(stored.dtype, np.uint8)).reshape(*shape[:-1], -1)
        if self._interleaved_head_dim and name.endswith(("q_proj.weight", "k_proj.weight")):
            pairs = data.reshape(-1, self._interleaved_head_dim // 2, 2, data.shape[1])
            data = pairs.swapaxes(1, 2).reshape(data.shape)
        return Weight(stored.dtype, data)

    def _read_safetensors_header(self, file: Path) -> None:
        with file.open("rb") as stream:
            size = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(min(size, _MAX_HEADER_BYTES)))
        header.pop("__metadata__", None)
        data_bytes = file.stat().st_size - 8 - size
        for name, tensor in header.items():
            begin, end = tensor["data_offsets"]
            if end > data_bytes:
                raise ValueError("truncated")
            shape = tuple(tensor["shape"])
            self._tensors[name] = StoredTensor(file, 8 + size + begin, tensor["dtype"], shape)

    def _read_gguf_header(self, file: GgufFile) -> None:
        import gguf

        config = file.config()
        if (shape := Shape.of(config)) is None:
            raise file.refusal("has rotary positions of an unknown kind", "Use its safetensors")
        if ARCHITECTURES[config["model_type"]]:
            self._interleaved_head_dim = shape.head_dim
        architecture = gguf.MODEL_ARCH[config["model_type"].upper()]
        names = gguf.get_tensor_name_map(architecture, shape.layers)
        unused = dict(file.tensors)
        for name in shape.tensors():
            if stored := unused.pop(names.get_name(name, (".weight", ".bias")) or "", None):
                self._tensors[name] = stored
        # Leaving out a bias or a norm would give wrong text without a word.
        if unknown := unused.keys() - {"rope_freqs.weight"}:
            raise file.refusal(
                f"has an unknown weight, {min(unknown)!r:.60}", "Use its safetensors"
            )
