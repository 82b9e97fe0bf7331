import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.numpy
import torch

from rest_lsp.errors import UserError
from rest_lsp.glide import stored
from rest_lsp.glide.network import Masks, Network
from rest_lsp.glide.source import load_learned
from rest_lsp.models.model import Model
from tests.support.drafters import install, random_weights
from tests.support.models import save_tiny_model

FIXTURE = Path(__file__).parent / "format-1.safetensors"
# `install(TARGET, random_weights(TARGET, 16))` wrote the fixture.
SIZES = {"vocab_size": 32, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1}
TARGET = SimpleNamespace(
    name="fixture", fingerprint="0" * 32, config={"model_type": "llama", **SIZES, **HEADS}
)


def test_format_1_still_gives_the_same_drafts():
    shape = stored.target_shape(TARGET)
    network = Network.of(shape, stored.load(FIXTURE, TARGET).weights)
    cache = torch.arange(48.0).sin().view(1, 1, 12, 4)
    masks = Masks.in_blocks(shape, torch.arange(12), 0, torch.float32)
    best = network(torch.arange(12)[None], cache, cache.flip(2), masks)[0].max(-1)
    assert network.vocabulary[best.indices].tolist() == [
        22,
        6,
        24,
        22,
        12,
        24,
        24,
        19,
        24,
        19,
        4,
        22,
    ]
    assert best.values.sum().item() == pytest.approx(28.5746, abs=1e-3)


@pytest.fixture
def model(tiny_model):
    return Model.load(tiny_model)


def refusal(model):
    with pytest.raises(UserError) as caught:
        load_learned(model, engine=None)
    assert str(stored.drafter_path(model)) in str(caught.value)
    return str(caught.value)


def test_no_drafter_is_no_error(model):
    assert load_learned(model, engine=None) is None


def test_another_models_drafter_is_refused_by_name(model, tmp_path):
    sibling = replace(Model.load(save_tiny_model(tmp_path, seed=1)), name="the/sibling")
    shutil.move(install(sibling, random_weights(sibling)), stored.drafter_path(model))
    assert "trained for another model, 'the/sibling'" in refusal(model)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: bytes(64) + data[64:],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: safetensors.numpy.save(safetensors.numpy.load(data)),
    ],
    ids=["empty", "cut short", "header", "one bit", "no metadata"],
)
def test_a_damaged_drafter_is_refused(model, damage):
    path = install(model, random_weights(model))
    path.write_bytes(damage(path.read_bytes()))
    assert "is damaged" in refusal(model)


@pytest.mark.parametrize(
    ("name", "change"), [("qkv", lambda w: w[:-1]), ("vocabulary", lambda w: w + 400)]
)
def test_weights_that_do_not_fit_the_model_are_refused(model, name, change):
    weights = random_weights(model)
    install(model, weights | {name: change(weights[name])})
    assert "is damaged" in refusal(model)


def test_a_later_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stored, "FORMAT_VERSION", 2)
        install(model, random_weights(model))
    assert "has format 2, not 1" in refusal(model)
