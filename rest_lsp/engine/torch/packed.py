"""A quantized matrix on a device: codes of 4 or 8 bits, and a scale for each group of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rest_lsp.engine.quantized import GROUP, Weight, split_blocks

_SLICE_VALUES = 1 << 23  # that are floats at one time


class Form(NamedTuple):
    """A weight is (code - zero) * scale. With no zero, it is code * scale + offset."""

    bits: int
    group: int
    zero: int

    @property
    def bytes_each(self) -> float:
        return self.bits / 8 + (2 if self.zero else 4) / self.group


INT4 = Form(4, GROUP, 8)
_FORMS = {"Q4_0": INT4, "Q5_0": Form(8, GROUP, 16), "Q8_0": Form(8, GROUP, 128)}
_FORMS |= dict.fromkeys(("Q4_1", "Q4_K"), Form(4, GROUP, 0))
_FORMS |= dict.fromkeys(("Q5_1", "Q5_K"), Form(8, GROUP, 0))
_FORMS["Q6_K"] = Form(8, GROUP // 2, 32)


def form_of(stored: str, columns: int) -> Form | None:
    """For a GGUF type. Each half of a row must hold whole groups for two codes to share a byte."""
    form = _FORMS.get(stored) if columns % GROUP == 0 else None
    return form._replace(bits=8) if form and columns % (2 * GROUP) else form


@dataclass(frozen=True)
class Packed:
    """With 4 bits, a row's first half is in the low bits of its bytes, and its second above."""

    form: Form
    codes: Tensor  # [rows, bytes]
    factors: Tensor  # float16 [1 or 2, rows, groups]: scales, then any offsets

    @classmethod
    def of(cls, weight: Weight, device: torch.device) -> "Packed":
        """The file's own codes, so nothing is rounded again."""
        form = form_of(weight.dtype, weight.columns)
        assert form
        codes, factors = map(torch.from_numpy, split_blocks(weight))
        factors = factors.reshape(len(weight), weight.columns // form.group, -1).permute(2, 0, 1)
        return cls(form, _bytes(codes.flatten(1), form).to(device), factors.contiguous().to(device))

    @classmethod
    def rounded(cls, weight: Tensor) -> "Packed":
        """To Q4_0, as `round_groups` does on a CPU."""
        (rows, columns), form = weight.shape, form_of("Q4_0", weight.shape[1])
        assert form
        codes = weight.new_empty(rows, columns * form.bits // 8, dtype=torch.uint8)
        factors = weight.new_empty(1, rows, columns // GROUP, dtype=torch.float16)
        for part in _slices(rows, columns):
            groups = weight[part].float().unflatten(1, (-1, GROUP))
            scales = (groups.gather(2, groups.abs().argmax(2, keepdim=True)) / -8).half()
            steps = groups / scales.masked_fill(scales == 0, 1) + 8.5
            codes[part] = _bytes(steps.clamp_(0, 15).to(torch.uint8).flatten(1), form)
            factors[0, part] = scales[..., 0]
        return cls(form, codes, factors)

    @classmethod
    def stacked(cls, parts: Sequence["Packed"]) -> "Packed":
        if len(parts) == 1:
            return parts[0]
        codes, factors = zip(*((it.codes, it.factors) for it in parts), strict=True)
        return cls(parts[0].form, torch.cat(codes), torch.cat(factors, dim=1))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.factors.shape[2] * self.form.group

    def whole_codes(self, rows: slice = slice(None)) -> Tensor:
        codes = self.codes[rows]
        return torch.cat([codes & 15, codes >> 4], dim=1) if self.form.bits == 4 else codes

    def floats(self, dtype: torch.dtype) -> Iterator[Tensor]:
        """Some rows at a time."""
        for rows in _slices(*self.shape):
            groups = self.whole_codes(rows).unflatten(1, (-1, self.form.group)).to(dtype)
            scales, *offsets = self.factors[:, rows, :, None]
            groups = groups.sub_(self.form.zero).mul_(scales)
            yield (groups.add_(offsets[0]) if offsets else groups).flatten(1)


def _bytes(codes: Tensor, form: Form) -> Tensor:
    if form.bits == 8:
        return codes
    low, high = codes.chunk(2, dim=1)
    return low | high << 4


def _slices(rows: int, columns: int) -> Iterator[slice]:
    step = _SLICE_VALUES // columns + 1
    return (slice(first, first + step) for first in range(0, rows, step))
