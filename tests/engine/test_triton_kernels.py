"""The Triton kernels without a GPU: run by Triton's interpreter, and compiled for real cards."""

import importlib.util
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.torch.attention import Rows, stock_attention
from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.engine.torch.packed import Packed, form_of
from rest_lsp.engine.torch.products import TILES, random_packed
from rest_lsp.engine.tree import Tree
from tests.support.gguf_files import random_weight

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
QUANTIZED = ("Q4_0", "Q4_1", "Q4_K", "Q5_0", "Q5_1", "Q5_K", "Q6_K", "Q8_0")


def attention_inputs(heads, kv_heads, dim, dtype, start, real, count):
    shape = replace(named_shape("tiny")[1], layers=0, heads=heads, kv_heads=kv_heads, head_dim=dim)
    model = Llama(shape, lambda name, size: torch.empty(size, dtype=dtype), MemoryPlan(1, 400))
    random = np.random.default_rng(start)
    tree = Tree.of([0] * real, [-1, *(random.integers(row) for row in range(1, real))])
    torch.manual_seed(start)
    cache = torch.randn(2, 2, kv_heads, 432, dim, dtype=dtype)
    qkv = torch.randn(count, (heads + 2 * kv_heads) * dim, dtype=dtype)
    return model, cache, Rows(torch.from_numpy(Rows.pack(start, tree, count)), count), qkv


def compare_with_stock_attention():
    from rest_lsp.engine.torch.kernels import split_attention

    for heads, kv_heads, dim, dtype, start, real, count, processors in [
        (2, 2, 128, torch.float32, 0, 1, 1, 8),  # most splits are empty
        (2, 2, 16, torch.float32, 300, 13, 16, 4),  # several blocks of keys in a split
        (1, 1, 16, torch.float32, 120, 8, 8, 2),  # the keys end with a split
        (1, 1, 16, torch.float32, 60, 65, 65, 4),  # a split in which early rows see nothing
        (7, 1, 32, torch.float32, 57, 9, 16, 8),  # a group that straddles blocks of queries
        (6, 2, 64, torch.float16, 200, 3, 4, 1),  # one split
    ]:
        model, cache, rows, qkv = attention_inputs(heads, kv_heads, dim, dtype, start, real, count)
        expected_cache = cache.clone()
        expected = stock_attention(model, expected_cache, rows, start + count)(1, qkv)
        for each in (cache, expected_cache):
            each[..., start + count :, :] = torch.nan  # Nothing past the live length may be read.
        output = split_attention(model, cache, rows, processors)(1, qkv)
        tolerance = {"atol": 1e-5 if dtype == torch.float32 else 4e-3, "rtol": 0}
        torch.testing.assert_close(output, expected, **tolerance)
        torch.testing.assert_close(cache, expected_cache, equal_nan=True, **tolerance)


def compare_with_the_plain_product():
    from rest_lsp.engine.torch.packed_kernels import product

    random = np.random.default_rng(0)
    cases = [(it, 40, 768, 3, TILES[at % 4]) for at, it in enumerate(QUANTIZED)]
    cases += [("Q4_0", 33, 96, 1, TILES[0]), ("Q4_1", 70, 320, 65, TILES[1])]
    for stored, rows, columns, count, tiles in cases:
        weight, x = random_weight(random, stored, rows, columns), torch.randn(count, columns)
        packed, expected = Packed.of(weight, x.device), x @ torch.from_numpy(weight.float32()).T
        tolerance = {"atol": 3e-3 * expected.std(), "rtol": 0}
        torch.testing.assert_close(product(x, packed, tiles, 0), expected, **tolerance)
        residual = torch.ones_like(expected)
        product(x, packed, tiles, 8, residual)  # with its sum split
        torch.testing.assert_close(residual - 1, expected, **tolerance)


def test_interpreted_kernels_equal_the_plain_ones():
    # Triton reads the variable when it is imported, which torch may already have done here.
    root = Path(__file__).parents[2]
    env = {
        **os.environ,
        "TRITON_INTERPRET": "1",
        "PYTHONPATH": os.pathsep.join(map(str, [root, *sys.path])),
    }
    result = subprocess.run([sys.executable, __file__], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def compiling(monkeypatch, tmp_path, capability):
    """The list that launches now add their compiled kernels to."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import JITFunction, create_function_from_signature

    target, compiled = GPUTarget("cuda", capability, 32), []

    def compile_instead(kernel, *args, grid, warmup, **kwargs):
        """What a launch does before it needs a driver, so with the same specializations."""
        backend = triton.compiler.make_backend(target)
        bind = create_function_from_signature(kernel.signature, kernel.params, backend)
        options, *source = kernel._pack_args(backend, kwargs, *bind(*args, **kwargs))
        source = triton.compiler.ASTSource(kernel, *source)
        compiled.append(triton.compile(source, target=target, options=options.__dict__))

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(JITFunction, "run", compile_instead)
    return compiled


@pytest.mark.parametrize(
    ("capability", "stored", "tiles", "count"),
    [
        (90, "Q4_0", 0, 16),
        (89, "Q4_K", 1, 1),
        (86, "Q6_K", 2, 16),
        (86, "Q8_0", 3, 64),
        (86, "Q4_0", 0, 256),
    ],
)
def test_products_compile_for_the_matrix_units(
    monkeypatch, tmp_path, capability, stored, tiles, count
):
    from rest_lsp.engine.torch.packed_kernels import product

    compiled = compiling(monkeypatch, tmp_path, capability)
    packed = random_packed(form_of(stored, 4096), 4096, 4096, torch.device("cpu"))
    x = torch.empty(count, 4096, dtype=torch.bfloat16)
    product(x, packed, TILES[tiles], 132, residual=x)
    assert [bool(kernel.asm["cubin"]) for kernel in compiled] == [True, True]
    assert "mma" in compiled[0].asm["ptx"]
    assert compiled[0].metadata.shared <= 99 * 1024


@pytest.mark.parametrize(
    ("capability", "heads", "kv_heads", "count"), [(90, 32, 32, 16), (86, 12, 2, 65)]
)
def test_attention_compiles_within_the_shared_memory_of_a_card(
    monkeypatch, tmp_path, capability, heads, kv_heads, count
):
    from rest_lsp.engine.torch.kernels import split_attention

    compiled = compiling(monkeypatch, tmp_path, capability)
    model, cache, rows, qkv = attention_inputs(heads, kv_heads, 128, torch.bfloat16, 5, 1, count)
    split_attention(model, cache, rows, 132)(0, qkv)
    assert len(compiled) == 3
    assert all(kernel.asm["cubin"] for kernel in compiled)
    assert "mma" in compiled[1].asm["ptx"]
    assert compiled[1].metadata.shared <= 99 * 1024  # the least that Ampere or newer offers


if __name__ == "__main__":
    compare_with_stock_attention()
    compare_with_the_plain_product()
