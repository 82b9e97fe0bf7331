"""Packed weights and the choice of their product, as far as a CPU can show."""

import time

import numpy as np
import pytest
import torch

from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.quantized import round_groups
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch import products
from rest_lsp.engine.torch.linear import Joined, TorchInt4, Unpacking
from rest_lsp.engine.torch.load import build_backend, checkpoint_reader
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.engine.torch.packed import INT4, Packed, form_of
from rest_lsp.engine.tree import Tree
from rest_lsp.models.model import Model
from tests.support.gguf_files import random_weight, save_gguf
from tests.support.models import FAMILIES, save_tiny_model

CPU = torch.device("cpu")


def test_rounding_gives_the_codes_that_a_cpu_runs():
    weight = torch.randn(5, 128)
    weight[0, :32] = 0
    packed, (codes, scales) = Packed.rounded(weight), round_groups(weight.numpy(), 4)
    assert np.array_equal(packed.whole_codes(), codes.reshape(5, -1))
    assert np.array_equal(packed.factors[0], scales[..., 0])


@pytest.mark.parametrize("stored", ["Q4_0", "Q4_K"])
def test_torchs_kernel_is_given_the_same_weights(monkeypatch, stored):
    """Its CPU twin takes whole codes where the others take two in a byte, the even one above."""

    def convert(pairs, tiles):
        codes = torch.stack([pairs >> 4, pairs & 15], dim=2).flatten(1)
        return torch._convert_weight_to_int4pack_for_cpu(codes.int(), tiles)

    monkeypatch.setattr(torch, "_convert_weight_to_int4pack", convert)
    monkeypatch.setattr(torch, "_weight_int4pack_mm", torch._weight_int4pack_mm_for_cpu)
    weight, x = random_weight(np.random.default_rng(0), stored, 64, 256), torch.randn(3, 256)
    expected = x @ torch.from_numpy(weight.float32()).T
    found = TorchInt4(Packed.of(weight, CPU), torch.float32)(x)
    torch.testing.assert_close(found, expected, atol=3e-3 * expected.std(), rtol=0)


def test_a_file_of_mixed_types_gives_the_same_logits_packed(tmp_path):
    architecture, config = FAMILIES["qwen2"]
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "head_dim": 32}
    folder = save_tiny_model(tmp_path / "m", architecture, **config | sizes)
    types = {"attn_q": ("Q4_K", 128), "attn_k": ("Q4_K", 64), "attn_v": ("Q6_K", 64)}
    types |= {"ffn_up": ("Q8_0", 256), "ffn_down": ("Q5_1", 256)}
    random = np.random.default_rng(0)
    tensors = {
        f"blk.0.{name}.weight": random_weight(random, *how, 256) for name, how in types.items()
    }
    path = save_gguf(folder, tmp_path / "m.gguf", tensors=tensors)
    shape, logits = Shape.of(Model.load(path).config), []
    for kept in (set(), {form_of(stored, 256) for stored, _ in types.values()}):
        read = checkpoint_reader(path, CPU, torch.float32, kept)
        backend = build_backend(shape, read, MemoryPlan(1, 64))
        logits.append(backend.model.logits(backend.plain(0, 0, Tree.chain([*range(9)]))))
    assert isinstance(backend.model.layers[0].qkv, Joined) and {*backend.model.forms} == kept
    assert (logits[0] - logits[1]).std() < 5e-3 * logits[0].std()


class Slow(Unpacking):
    def __call__(self, x):
        time.sleep(0.003)
        return super().__call__(x)


class Wrong(Unpacking):
    def __call__(self, x):
        return super().__call__(x) * (1 if len(x) < 65 else 1.2)


@pytest.mark.parametrize(
    ("kinds", "best"), [([Slow, Wrong, Unpacking], "Unpacking"), ([Wrong, int], "unpacking")]
)
def test_the_fastest_product_that_is_right_is_chosen(monkeypatch, kinds, best):
    listed = [products.Product(kind.__name__, kind) for kind in kinds]
    monkeypatch.setattr(products, "candidates", lambda *_: listed)
    choice = products.Products(named_shape("tiny")[1], CPU, torch.float32)
    assert choice.best(INT4).name == best
    assert choice.failures[INT4][0] == "Wrong: 65 rows differ from the plain product"
