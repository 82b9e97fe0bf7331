"""How each type of weight is stored in a panel: PANEL outputs side by side, a step at a time."""

from typing import NamedTuple

import numpy as np

from rest_lsp.engine.cpu.machine import AVX512, BFLOAT16_DOT
from rest_lsp.engine.quantized import GROUP

PANEL = 32 if AVX512 else 16
FLOAT32_ROWS, INT8_ROWS, BFLOAT16_ROWS = 0, 1, 2  # bits, so that a matrix can ask for several


class Encoding(NamedTuple):
    name: str
    bits: int
    scales: int = 0  # in a group of integers; none for floats
    has_offset: bool = False

    @property
    def zero(self) -> int:
        """An integer weight is (code - zero) * scale + offset."""
        return 0 if self.has_offset else 1 << self.bits - 1

    @property
    def inputs(self) -> int:
        """In one step. Two bfloat16 share a lane."""
        return GROUP if self.scales else 2 if self.name == "bfloat16" else 1

    @property
    def takes(self) -> int:
        """The form of the rows that it multiplies."""
        if self.scales:
            return INT8_ROWS
        return BFLOAT16_ROWS if BFLOAT16_DOT and self.name == "bfloat16" else FLOAT32_ROWS

    @property
    def step(self) -> np.dtype:
        if not self.scales:
            return np.dtype([("words", f"u{self.bits * self.inputs // 8}", (PANEL,))])
        factors = (self.scales + self.has_offset, PANEL)
        return np.dtype([("words", "u4", (self.bits, PANEL)), ("factors", "f2", factors)])

    def fields(self, quad: int) -> list[tuple[int, int, int, int]]:
        """Where a lane keeps the codes of four inputs, one in each byte of a word.

        A field is a word, a shift, a width, and its place in the code. Codes of 5 and 6 bits have
        their low 4 in one field and the rest in another.
        """
        widths = {8: [8], 6: [4, 2], 5: [4, 1], 4: [4]}[self.bits]
        return [
            (place + quad * width // 8, quad * width % 8, width, place)
            for place, width in zip((0, 4), widths, strict=False)
        ]


ENCODINGS = {
    "F32": Encoding("float32", 32),
    "F16": Encoding("float16", 16),
    "BF16": Encoding("bfloat16", 16),
    "Q8_0": Encoding("int8", 8, 1),
    "Q6_K": Encoding("int6", 6, 2),
    "Q5_0": Encoding("int5", 5, 1),
    "Q4_0": Encoding("int4", 4, 1),
    **dict.fromkeys(("Q5_1", "Q5_K"), Encoding("int5", 5, 1, has_offset=True)),
    **dict.fromkeys(("Q4_1", "Q4_K"), Encoding("int4", 4, 1, has_offset=True)),
}

INPUT_SCALE, INPUT_SUM, INPUT_NEGATED_SUM, INPUT_NEGATED_HALF, INPUT_GROUP_BYTES = range(
    GROUP, GROUP + 20, 4
)
"""Integer weights multiply int8 rows. A group of one has GROUP codes, then their float32 scale and
sum, then minus the int32 sum of all the codes, and of the first half."""
