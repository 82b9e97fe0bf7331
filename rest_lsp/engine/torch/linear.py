"""The ways to multiply by a weight matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.torch.packed import Packed


class Linear:
    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def add_to(self, residual: Tensor, x: Tensor) -> None:
        residual += self(x)


class Dense(Linear):
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight = weight
        self.bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)

    def add_to(self, residual: Tensor, x: Tensor) -> None:
        """The sum is part of the product, which saves a kernel. Only for a matrix with no bias."""
        residual.addmm_(x, self.weight.T)


class Joined(Linear):
    """Matrices of several types side by side, as a GGUF file's queries and values may be."""

    def __init__(self, parts: Sequence[Linear], bias: Tensor | None) -> None:
        self.parts, self.bias = parts, bias

    def __call__(self, x: Tensor) -> Tensor:
        found = [part(x) for part in self.parts]
        out = torch.cat(found, dim=1) if found[1:] else found[0]
        return out if self.bias is None else out.add_(self.bias)


class Unpacking(Linear):
    """The plain product, which runs anywhere and takes several times as long."""

    def __init__(self, packed: Packed) -> None:
        self.packed = packed

    def __call__(self, x: Tensor) -> Tensor:
        return torch.cat([functional.linear(x, it) for it in self.packed.floats(x.dtype)], dim=1)


class Tiles(NamedTuple):
    outputs: int
    depth: int  # bytes of codes
    blocks_each: int  # that a multiprocessor should get


class Fused(Linear):
    """Our Triton kernel."""

    def __init__(self, packed: Packed, tiles: Tiles, processors: int) -> None:
        from rest_lsp.engine.torch.packed_kernels import product

        self.packed, self._how, self._product = packed, (tiles, processors), product

    def __call__(self, x: Tensor) -> Tensor:
        out: Tensor = self._product(x, self.packed, *self._how)
        return out

    def add_to(self, residual: Tensor, x: Tensor) -> None:
        self._product(x, self.packed, *self._how, residual)


class TorchInt4(Linear):
    """torch's kernel for Ampere and MPS. It wants (code - 8) * scale + offset, in its own order."""

    BYTES_EACH = 0.5 + 4 / 32

    def __init__(self, packed: Packed, dtype: torch.dtype) -> None:
        codes, (scales, *offsets) = packed.whole_codes(), packed.factors.float()
        tiles = next(it for it in (8, 4, 2) if codes.shape[1] % (16 * it) == 0)
        self.codes = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], tiles)
        middles = offsets[0] + 8 * scales if offsets else torch.zeros_like(scales)
        self.factors = torch.stack([scales.T, middles.T], dim=2).to(dtype)

    def __call__(self, x: Tensor) -> Tensor:
        return torch._weight_int4pack_mm(x.contiguous(), self.codes, 32, self.factors)
