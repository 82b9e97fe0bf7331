"""Models and settings that the torch backends refuse, each with its reason."""

import json
from contextlib import closing

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.generic import TransformersBackend
from rest_lsp.engine.torch.load import build_backend, checkpoint_reader, load_backend
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.models import save_tiny_model
from tests.support.trees import generate, read_config, reference_model


@pytest.fixture
def gpt2(tmp_path):
    return save_tiny_model(tmp_path, "gpt2")


def load(folder, settings=None, **changes):
    if changes:
        (folder / "config.json").write_text(json.dumps(read_config(folder) | changes))
    return load_backend(Model.load(folder), settings or Settings(device="cpu"))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "mamba"}, "mamba model: its recurrent state"),
        ({"model_type": "rwkv"}, "rwkv model: its recurrent state"),
        ({"model_type": "bloom"}, "bloom model: its ALiBi"),
        ({"model_type": "falcon", "alibi": True}, "falcon model: its ALiBi"),
        ({"model_type": "gpt_neo", "attention_layers": ["global", "local"]}, "local attention"),
        ({"quantization_config": {"quant_method": "gptq"}}, "already quantized"),
        ({"layer_types": ["full_attention", "linear_attention"]}, "linear_attention layers"),
        ({"model_type": "t5"}, "t5 model: transformers cannot load it"),
        ({"n_embd": 32}, "transformers cannot load it"),
    ],
)
def test_what_cannot_verify_a_tree_is_refused_by_name(gpt2, changes, reason):
    with pytest.raises(UserError, match=reason) as refusal:
        load(gpt2, **changes)
    assert "\n" not in str(refusal.value)


def test_code_that_comes_with_a_model_never_runs(gpt2):
    (gpt2 / "custom.py").write_text(f"open({str(gpt2 / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    assert load(gpt2, auto_map=classes).max_length == 2048
    with pytest.raises(UserError, match="runs no code"):
        load(gpt2, model_type="custom")
    assert not (gpt2 / "ran").exists()


def test_a_config_cannot_choose_kernels(gpt2):
    backend = load(gpt2, attn_implementation="eager", _attn_implementation="eager")
    assert backend._model.config._attn_implementation == "sdpa"
    assert not getattr(backend._model, "use_kernels", False)


def test_missing_weights_are_refused_instead_of_made_up(gpt2):
    weights = load_file(gpt2 / "model.safetensors")
    del weights["transformer.h.1.mlp.c_fc.weight"]
    save_file({name: weight.clone() for name, weight in weights.items()}, gpt2 / "new")
    (gpt2 / "new").replace(gpt2 / "model.safetensors")
    with pytest.raises(UserError, match=r"weights lack transformer\.h\.1"):
        load(gpt2)


def test_an_unlisted_model_that_ignores_positions_is_caught_at_start(gpt2):
    model = reference_model(gpt2)
    model.transformer.register_forward_pre_hook(
        lambda _, args, kwargs: (args, kwargs | {"position_ids": None}), with_kwargs=True
    )
    with pytest.raises(UserError, match="answers differently inside a tree"):
        TransformersBackend(model)


def test_an_unlisted_model_that_rejects_the_mask_is_caught_at_start():
    config = AutoConfig.for_model("bloom", vocab_size=64, hidden_size=16, n_layer=1, n_head=2)
    with pytest.raises(UserError, match="cannot verify a tree"):
        TransformersBackend(AutoModelForCausalLM.from_config(config))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(device="cuda:99"), "finds no device cuda:99"),
        (Settings(device="cpu", quantize="int4"), "cannot run as int4"),
        (Settings(device="cpu", quantize="int8"), "cannot run as int8"),
    ],
)
def test_settings_that_cannot_apply_are_refused(gpt2, settings, message):
    with pytest.raises(UserError, match=message):
        load(gpt2, settings)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_checkpoints_are_read_exactly(tmp_path, dtype):
    folder = save_tiny_model(tmp_path, dtype=dtype)
    assert torch.equal(load(folder).model.head.weight, reference_model(folder).lm_head.weight)


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs an MPS that does not work")
def test_an_mps_that_fails_its_check_gives_way_to_the_cpu(tiny_model, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with closing(load_engine(Model.load(tiny_model), Settings(device="mps", threads=1))) as engine:
        assert engine.description.startswith("cpu")
        assert engine.notice.startswith("The model runs on the CPU, because MPS failed its check")
        assert len(generate(engine, [1, 2, 3], 4)[0]) == 4


def test_caches_that_grow_take_memory_as_needed_and_give_the_same_tokens(tiny_model):
    model, cpu = Model.load(tiny_model), torch.device("cpu")
    shape, read = Shape.of(model.config), checkpoint_reader(tiny_model, cpu, torch.float32)
    outputs, sizes = [], []
    for grows in (False, True):
        backend = build_backend(shape, read, MemoryPlan(3, 2048, grows=grows))
        engine, prompt = Engine(backend), list(range(1, 400)) * 2
        steps = [it for end in (790, 300) for it in engine.generate(prompt[:end], max_tokens=9)]
        outputs.append([token for step in steps for token in step.tokens])
        sizes.append(sum(cache.nbytes for cache in backend.caches))
    assert outputs[0] == outputs[1] and sizes[1] < sizes[0] / 2


def test_a_model_too_large_for_a_macs_gpu_runs_on_its_cpu(tiny_model, monkeypatch):
    monkeypatch.setattr("rest_lsp.engine.load.likely_device", {"auto": "mps", "cpu": "cpu"}.get)
    monkeypatch.setattr("rest_lsp.engine.load._runs_on_cpu", "cpu".__eq__)
    monkeypatch.setattr("rest_lsp.engine.torch.load.open_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr("rest_lsp.engine.torch.load.free_bytes", lambda _: 1000)
    with closing(load_engine(Model.load(tiny_model), Settings(threads=1))) as engine:
        assert "runs on the CPU" in engine.notice
        assert next(engine.generate([1, 2], max_tokens=1)).tokens
