"""Reads safetensors files one tensor at a time.

The safetensors library maps whole files, which counts a second copy of the weights against the
process, and it has no bfloat16 without torch.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rest_lsp.errors import UserError

# numpy has no bfloat16, so its bits travel as uint16.
_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}
_MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True)
class _Location:
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


def as_float32(tensor: NDArray[Any]) -> NDArray[np.float32]:
    if tensor.dtype == np.uint16:
        return (tensor.astype(np.uint32) << 16).view(np.float32)
    return tensor.astype(np.float32, copy=False)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locations: dict[str, _Location] = {}
        for file in sorted(folder.glob("model*.safetensors")):
            try:
                self._read_header(file)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise UserError(f"{file} is damaged. Download the model again.") from None

    def read(self, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        """The tensor as stored: float32, float16, or uint16 for bfloat16."""
        found = self._locations.get(name)
        if found is None or found.dtype not in _TYPES or shape != found.shape:
            raise UserError(
                f"The weights in {self.folder} have no {name} that fits their config.json. "
                "Download the model again."
            )
        count = math.prod(found.shape)
        values = np.fromfile(found.file, _TYPES[found.dtype], count, offset=found.offset)
        return values.reshape(found.shape)

    def _read_header(self, file: Path) -> None:
        with file.open("rb") as stream:
            size = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(min(size, _MAX_HEADER_BYTES)))
        header.pop("__metadata__", None)
        data_bytes = file.stat().st_size - 8 - size
        for name, tensor in header.items():
            begin, end = tensor["data_offsets"]
            if end > data_bytes:
                raise ValueError("truncated")
            found = _Location(file, 8 + size + begin, tensor["dtype"], tuple(tensor["shape"]))
            self._locations[name] = found
