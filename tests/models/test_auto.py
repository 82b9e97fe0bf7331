"""What `model = "auto"` picks. Scripts stand in for the driver and for torch on a card."""

import shutil
import sys
from pathlib import Path

import pytest

from rest_lsp.engine.load import load_engine
from rest_lsp.models import auto, hardware
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.commands import rest_lsp

FIXTURES = Path(__file__).parents[1] / "fixtures"
TORCH = """
class Ones:
    def sum(self): return self
    def item(self): {kernel}
ones = lambda *_, **__: Ones()
class cuda:
    is_available = lambda: True
    mem_get_info = lambda device: ({free}, 0)
"""
DRIVER = """#!/bin/sh
case "$2" in *memory*) echo {mib};; *compute_cap) echo {capability};; *) echo {driver};; esac
"""


@pytest.fixture
def card(tmp_path, monkeypatch):
    def plug_in(gb, *, used_gib=2, capability="8.6", driver="580.65"):
        mib, too_old = gb * 1024 - 8, float(capability) < 7.5 or driver < "580"
        kernel = "raise RuntimeError('CUDA error: no kernel image')" if too_old else "return 8"
        free = (mib - used_gib * 1024) * 2**20
        (tmp_path / "torch.py").write_text(TORCH.format(kernel=kernel, free=free))
        (tmp_path / "nvidia-smi").write_text(
            DRIVER.format(mib=mib, capability=capability, driver=driver)
        )
        (tmp_path / "nvidia-smi").chmod(0o755)
        hardware.free_gpu_memory_gib.cache_clear()

    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield plug_in
    hardware.free_gpu_memory_gib.cache_clear()


@pytest.fixture
def processor(monkeypatch):
    def measure(gb_per_s, gflops):
        monkeypatch.setattr(hardware, "cpu_rates", lambda: (gb_per_s * 1e9, gflops * 1e9))
        monkeypatch.setattr(hardware, "memory_gib", lambda: 16)
        monkeypatch.setattr(hardware, "cores", lambda: 8)

    return measure


@pytest.mark.parametrize(
    ("gb", "used_gib", "expected"),
    [(3, 1, "0.5B"), (6, 1, "1.5B"), (8, 3, "1.5B"), (8, 2, "7b"), (12, 2, "7b"), (24, 2, "7b")],
)
def test_a_card_that_is_partly_in_use(card, gb, used_gib, expected):
    card(gb, used_gib=used_gib)
    names, remarks = auto.candidates(Settings())
    assert expected in names[0]
    assert (f"Using {names[0]}" in " ".join(remarks)) == (expected != "7b")


@pytest.mark.parametrize(("capability", "expected"), [("7.5", "1.5B"), ("8.6", "7b")])
def test_without_triton_4_bits_are_chosen_from_ampere_on(card, monkeypatch, capability, expected):
    monkeypatch.setitem(sys.modules, "triton", None)
    card(8, capability=capability)
    assert expected in auto.candidates(Settings())[0][0]


def test_the_choice_stays_when_the_card_fills(card):
    card(24)
    auto.remember(Settings(), *auto.candidates(Settings())[0][:1] * 2)
    card(24, used_gib=22)
    assert auto.candidates(Settings()) == (auto.BY_SIZE, ())


def test_a_card_that_was_full_gets_its_model_once_it_is_free(card):
    card(24, used_gib=20)
    small = auto.candidates(Settings())[0][0]
    auto.remember(Settings(), small, small)
    card(24, used_gib=23)
    assert auto.candidates(Settings())[0][0] == small != auto.BY_SIZE[0]
    card(24)
    assert auto.candidates(Settings()) == (auto.BY_SIZE, ())


def test_a_card_too_new_for_its_driver_is_told_to_update_that(card, tiny_model):
    card(16, capability="12.0", driver="576.02")
    report = rest_lsp("doctor", "--model", tiny_model, check=False).stdout
    assert "update the NVIDIA driver" in report and "cu126" not in report


def test_a_card_too_old_for_the_build_gets_a_cpu_model_and_the_cure(card, processor, tiny_model):
    card(24, capability="6.1")
    processor(20, 200)
    names, (remark,) = auto.candidates(Settings())
    assert "0.5B" in names[0] and "cannot use the GPU" in remark
    report = rest_lsp("doctor", "--model", tiny_model, check=False).stdout
    assert "torch cannot use the GPU" in report and "whl/cu126" in report


def test_the_needs_in_the_table_are_what_the_memory_plan_asks_for():
    from rest_lsp.engine.shape import Shape
    from rest_lsp.engine.torch.memory import GIB, Precision, plan_memory
    from rest_lsp.engine.torch.packed import INT4
    from rest_lsp.errors import UserError

    config = {"model_type": "llama", "hidden_size": 4096, "intermediate_size": 11008}
    config |= {"num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 32016}
    shape = Shape.of({**config, "max_position_embeddings": 16384, "rms_norm_eps": 1e-5})
    needs = auto.MODELS["codellama/CodeLlama-7b-hf"]
    for bytes_each, gib in ((2, needs.gpu_gib), (INT4.bytes_each, needs.gpu_gib_int4)):
        ways = [Precision(bytes_each)]
        assert plan_memory(shape, 2, int(gib * GIB), ways).max_length >= 2048
        with pytest.raises(UserError):
            plan_memory(shape, 2, int((gib - 0.2) * GIB), ways)


@pytest.mark.parametrize(
    ("gb_per_s", "gflops", "expected", "quantize"),
    [(20, 200, "0.5B", "int8"), (45, 900, "0.5B", "none"), (80, 1500, "1.5B", "int8")],
)
def test_a_cpu_gets_what_it_sustains(processor, gb_per_s, gflops, expected, quantize):
    settings = Settings(device="cpu")
    processor(gb_per_s, gflops)
    name = auto.candidates(settings)[0][0]
    auto.remember(settings, name, name)
    processor(1, 1)
    assert expected in name and auto.candidates(settings)[0][0] == name
    assert auto.cpu_quantization(settings, name) == quantize
    assert auto.cpu_quantization(Settings(model=name), name) == "auto"


def test_the_measured_precision_is_what_loads(processor, tiny_model):
    settings, name = Settings(device="cpu", threads=1), auto.BY_SIZE[-1]
    processor(1, 1)
    auto.remember(settings, name, name)
    engine = load_engine(Model.load(tiny_model, name), settings)
    engine.close()
    assert "int8" in engine.description


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_choice_keeps_its_model_and_precision(processor, home, version):
    (home / "models").mkdir(parents=True)
    shutil.copy(FIXTURES / f"models-{version}/measured.json", home / "models/auto.json")
    settings, name = Settings(device="cpu"), "Qwen/Qwen2.5-Coder-1.5B"
    processor(5, 50)  # as if it were busy today
    assert auto.candidates(settings)[0][0] == name
    auto.remember(settings, name, name)
    assert auto.cpu_quantization(settings, name) == "none"


def test_this_machine_can_be_measured():
    bytes_per_s, flops = hardware.cpu_rates()
    assert 1e7 < bytes_per_s < 1e13 and 1e8 < flops < 1e15
