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
from rest_lsp.engine.tree import Tree

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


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


def test_interpreted_kernels_equal_stock_attention():
    # Triton reads the variable when it is imported, which torch may already have done here.
    root = Path(__file__).parents[2]
    env = {
        **os.environ,
        "TRITON_INTERPRET": "1",
        "PYTHONPATH": os.pathsep.join(map(str, [root, *sys.path])),
    }
    result = subprocess.run([sys.executable, __file__], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("capability", "heads", "kv_heads", "count"), [(90, 32, 32, 16), (86, 12, 2, 65)]
)
def test_kernels_compile_within_the_shared_memory_of_a_card(
    monkeypatch, tmp_path, capability, heads, kv_heads, count
):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import JITFunction, create_function_from_signature

    from rest_lsp.engine.torch.kernels import split_attention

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
    model, cache, rows, qkv = attention_inputs(heads, kv_heads, 128, torch.bfloat16, 5, 1, count)
    split_attention(model, cache, rows, 132)(0, qkv)
    assert len(compiled) == 3
    assert all(kernel.asm["cubin"] for kernel in compiled)
    assert "mma" in compiled[1].asm["ptx"]
    assert compiled[1].metadata.shared <= 99 * 1024  # the least that Ampere or newer offers


if __name__ == "__main__":
    compare_with_stock_attention()
