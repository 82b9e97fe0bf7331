import json

import pytest

from rest_lsp.bench.support.random_models import save_random_weights
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.shape import Shape
from rest_lsp.progress import silent
from tests.support.commands import rest_lsp
from tests.support.trees import reference_model


@pytest.mark.slow
def test_serve_answers_from_a_random_checkpoint(tiny_model, tmp_path):
    report = tmp_path / "report.json"
    rest_lsp("bench", "footprint", "--shape", "tiny", "--tokenizer", tiny_model, "--json", report)
    row = json.loads(report.read_text())
    assert row["passes"] > 0
    assert row["peak GB"] > row["checkpoint GB"] > 0


def test_transformers_reads_every_random_weight(tmp_path):
    config = named_shape("tiny")[0] | {"model_type": "qwen2"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_random_weights(tmp_path, Shape.of(config), silent)
    for name, weight in reference_model(tmp_path).requires_grad_(False).named_parameters():
        assert weight.bfloat16().float().equal(weight), name  # so not initialized by transformers
        assert float(weight.std()) == pytest.approx(0 if "norm" in name else 0.02, abs=0.008), name


def test_the_7b_shape_is_codellamas(shared_data):
    real = json.loads((shared_data / "tokenizers/codellama/config.json").read_text())
    assert named_shape("codellama-7b")[0].items() <= real.items()


@pytest.mark.slow
def test_bench_step_times_the_fused_backend_on_a_cpu(tmp_path):
    flags = ("--shape", "tiny", "--device", "cpu", "--quantize", "int8", "--threads", 1)
    rest_lsp("bench", "step", *flags, "--context", 40, "--repeats", 1, "--json", tmp_path / "out")
    results = json.loads((tmp_path / "out").read_text())
    assert results["backend"].startswith("cpu, ")
    assert all(row["rest-lsp ms"] > 0 < row["floor ms"] for row in results["rows"])
    assert results["agreement"] == 1
