"""Every type of weight, against the `gguf` package's own reading of its blocks."""

import gguf
import numpy as np
import pytest
from numba import njit

from rest_lsp.engine.cpu.encodings import BFLOAT16_ROWS, ENCODINGS, INT8_ROWS, PANEL
from rest_lsp.engine.cpu.packing import PackedMatrix
from rest_lsp.engine.cpu.steps import halve_row, quantize_row
from rest_lsp.engine.cpu.tiles import multiply
from rest_lsp.engine.quantized import GROUP, Weight
from rest_lsp.models.gguf_file import BLOCKS
from tests.support.gguf_files import random_weight

OUTPUTS, DEPTH = 70, 512


@njit
def multiply_panels(table, forms, out):
    _, rows, depth = forms.shape
    for row in range(rows):
        quantize_row(forms[0, row].ctypes.data, forms[INT8_ROWS, row].ctypes.data, depth)
        halve_row(forms[0, row].ctypes.data, forms[BFLOAT16_ROWS, row].ctypes.data, depth)
    for number, (panel, function, takes) in enumerate(table):
        x, at = forms[takes].ctypes.data, out[0, PANEL * number :]
        multiply(function, rows, x, 4 * depth, panel, depth, at.ctypes.data, out.strides[0], 0, x)


def product(matrix, inputs):
    out = np.zeros((len(inputs), len(matrix.panels) * PANEL), np.float32)
    multiply_panels(matrix.table(), np.stack([inputs] * 3), out)
    return out[:, :OUTPUTS]


def whole_inputs(random, values):
    """With a peak of 127 in each group, whole numbers become int8 or bfloat16 without rounding."""
    inputs = random.choice(values, (13, DEPTH)).astype(np.float32)
    inputs[:, ::GROUP] = 127
    return inputs


@pytest.mark.parametrize("dtype", BLOCKS)
def test_packed_weights_are_those_of_the_file_at_about_its_size(dtype):
    weight = random_weight(np.random.default_rng(0), dtype, OUTPUTS, DEPTH)
    expected = gguf.dequantize(weight.data.view(np.uint8), gguf.GGMLQuantizationType[dtype])
    matrix = PackedMatrix(weight)
    error = np.abs(matrix.rows(np.arange(OUTPUTS)) - expected).max() / np.abs(expected).max()
    assert error <= (1e-3 if dtype.endswith("_K") else 0)
    assert matrix.panels[0].nbytes <= 1.12 * weight[:PANEL].data.nbytes


@pytest.mark.parametrize("dtype", BLOCKS)
def test_products_are_right_and_a_row_ignores_the_others(dtype):
    random = np.random.default_rng(1)
    matrix = PackedMatrix(random_weight(random, dtype, OUTPUTS, DEPTH))
    inputs = whole_inputs(random, np.arange(-127, 128))
    expected = inputs.astype(np.float64) @ matrix.rows(np.arange(OUTPUTS)).T
    together = product(matrix, inputs)
    assert np.abs(together - expected).max() < 1e-5 * expected.std()
    for rows in range(1, len(inputs)):
        assert np.array_equal(product(matrix, inputs[-rows:]), together[-rows:])


@pytest.mark.parametrize("byte", [0xFF, 0x80, 0x7F])
@pytest.mark.parametrize("dtype", [name for name, each in ENCODINGS.items() if each.scales])
def test_the_largest_products_do_not_overflow(dtype, byte):
    matrix = PackedMatrix(random_weight(np.random.default_rng(2), dtype, OUTPUTS, DEPTH))
    matrix.panels["words"] = 0x01010101 * (byte ^ 0x80 if dtype == "Q8_0" else byte)
    inputs = np.repeat(np.float32([[127], [-127]]), DEPTH, 1)
    weights = matrix.rows(np.arange(OUTPUTS))
    limit = 1e-5 * 127 * np.abs(weights).sum(1)
    assert (np.abs(product(matrix, inputs) - inputs @ weights.T) <= limit).all()


@pytest.mark.parametrize("dtype", ["Q8_0", "Q4_0"])
def test_rounding_loses_no_more_than_the_reference_does(dtype):
    values = np.random.default_rng(3).standard_normal((OUTPUTS, DEPTH), np.float32)
    values[0] = 0
    kind = gguf.GGMLQuantizationType[dtype]
    ours = PackedMatrix(Weight("F32", values), dtype).rows(np.arange(OUTPUTS))
    reference = gguf.dequantize(gguf.quantize(values, kind), kind)
    assert np.linalg.norm(ours - values) < 1.01 * np.linalg.norm(reference - values)


def test_float16_becomes_bfloat16_only_if_no_value_changes():
    # The smallest are below float16's normal numbers, as some of a real model's are.
    values = np.random.default_rng(4).standard_normal((OUTPUTS, DEPTH), np.float32)
    values *= np.geomspace(1e-9, 10, DEPTH, dtype=np.float32)
    converted = Weight("BF16", (values.view(np.uint32) >> 16).astype(np.uint16)).float32()
    weight = Weight("F16", converted.astype(np.float16))
    assert weight.as_published().dtype == "BF16"
    assert np.array_equal(weight.as_published().float32(), weight.float32())
    weight.data[-1, -1] = 1 + 2**-10
    assert weight.as_published() is weight
