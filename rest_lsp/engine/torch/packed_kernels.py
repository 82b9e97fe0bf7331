# mypy: ignore-errors
# Triton's decorator and compile-time annotations mean nothing to a type checker.
"""The product of a few rows and a packed matrix, which is unpacked in registers.

The matrix units take 16 rows as they take one, so a pass costs the time to read the codes. Where
a matrix has too few outputs to occupy the card, its sum is split. The parts are added in a fixed
order, since atomic additions would make the same pass give different logits.
"""

import torch
import triton
import triton.language as tl


@triton.jit
def _part(
    x, codes, factors, outputs, rows, first, count, height, width,
    ZERO: tl.constexpr, GROUP: tl.constexpr, OUTPUTS: tl.constexpr, DEPTH: tl.constexpr, end,
):  # fmt: skip
    """A tile of codes, [OUTPUTS, DEPTH], times the columns of `x` from `first` up to `end`."""
    groups = first // GROUP + tl.arange(0, DEPTH // GROUP)
    places = factors + outputs[:, None] * (width // GROUP) + groups[None, :]
    inside = groups[None, :] * GROUP < end
    weights = tl.reshape(codes.to(tl.float32) - ZERO, (OUTPUTS, DEPTH // GROUP, GROUP))
    weights *= tl.load(places, mask=inside, other=0.0).to(tl.float32)[:, :, None]
    if ZERO == 0:
        offsets = tl.load(places + height * (width // GROUP), mask=inside, other=0.0)
        weights += offsets.to(tl.float32)[:, :, None]
    columns = first + tl.arange(0, DEPTH)
    live = (columns[:, None] < end) & (rows[None, :] < count)
    inputs = tl.load(x + rows[None, :] * width + columns[:, None], mask=live, other=0.0)
    weights = tl.reshape(weights, (OUTPUTS, DEPTH)).to(inputs.dtype)
    return tl.dot(weights, inputs, input_precision="ieee")


@triton.jit(do_not_specialize=["count"])
def multiply(
    x, codes, factors, sums, count, height, width,
    BITS: tl.constexpr, ZERO: tl.constexpr, GROUP: tl.constexpr,
    ROWS: tl.constexpr, OUTPUTS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """One share of the sum, for a block of outputs and a block of rows."""
    wanted = tl.program_id(0) * OUTPUTS + tl.arange(0, OUTPUTS)
    outputs = wanted % height
    rows = tl.program_id(2) * ROWS + tl.arange(0, ROWS)
    size = tl.multiple_of(width * BITS // 8, 32)  # bytes in a row
    share = tl.cdiv(size, tl.num_programs(1) * DEPTH) * DEPTH
    start = tl.program_id(1) * share
    total = tl.zeros([OUTPUTS, ROWS], tl.float32)
    for first in range(start, tl.minimum(start + share, size), DEPTH):
        at = first + tl.arange(0, DEPTH)[None, :]
        tile = tl.load(codes + outputs[:, None] * size + at, mask=at < size, other=0)
        low = tile & 15 if BITS == 4 else tile
        total += _part(
            x, low, factors, outputs, rows, first, count, height, width,
            ZERO, GROUP, OUTPUTS, DEPTH, size,
        )  # fmt: skip
        if BITS == 4:
            total += _part(
                x, tile >> 4, factors, outputs, rows, size + first, count, height, width,
                ZERO, GROUP, OUTPUTS, DEPTH, width,
            )  # fmt: skip
    places = sums + (tl.program_id(1) * count + rows[None, :]) * height + wanted[:, None]
    tl.store(places, total, mask=(wanted[:, None] < height) & (rows[None, :] < count))


@triton.jit(do_not_specialize=["splits"])
def add_shares(sums, out, size, splits, ADDS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    if ADDS:
        total += tl.load(out + at, mask=at < size, other=0.0).to(tl.float32)
    for split in range(splits):
        total += tl.load(sums + split * size + at, mask=at < size, other=0.0)
    tl.store(out + at, total, mask=at < size)


def product(x, packed, tiles, processors, residual=None):
    """Added to `residual` in place, if there is one."""
    count, (height, width), form = len(x), packed.shape, packed.form
    rows = min(max(triton.next_power_of_2(count), 16), 64)  # tl.dot needs 16.
    blocks, row_blocks = triton.cdiv(height, tiles.outputs), triton.cdiv(count, rows)
    splits = tiles.blocks_each * processors // (blocks * row_blocks)
    splits = max(1, min(splits, packed.codes.shape[1] // (2 * tiles.depth)))
    out = x.new_empty(count, height) if residual is None else residual
    is_direct = splits == 1 and residual is None
    sums = out if is_direct else x.new_empty(splits, count, height, dtype=torch.float32)
    multiply[blocks, splits, row_blocks](
        x.contiguous(), packed.codes, packed.factors, sums, count, height, width,
        BITS=form.bits, ZERO=form.zero, GROUP=form.group,
        ROWS=rows, OUTPUTS=tiles.outputs, DEPTH=tiles.depth, num_stages=3 if rows == 16 else 2,
    )  # fmt: skip
    if not is_direct:
        size = out.numel()
        add_shares[(triton.cdiv(size, 512),)](
            sums, out, size, splits, ADDS=residual is not None, BLOCK=512
        )
    return out
