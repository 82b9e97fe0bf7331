import json
from dataclasses import replace

import pytest

from rest_lsp.bench.footprint import save_random_weights
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.progress import silent
from tests.support.commands import rest_lsp
from tests.support.surface import released_json
from tests.support.trees import reference_model


@pytest.mark.slow
def test_serve_answers_from_a_random_checkpoint(tiny_model, tmp_path):
    report = tmp_path / "report.json"
    rest_lsp("bench", "footprint", "--shape", "tiny", "--tokenizer", tiny_model, "--json", report)
    row = released_json("bench footprint --json", report.read_text())
    assert row["passes"] > 0
    assert row["peak GB"] > row["checkpoint GB"] > 0


def test_transformers_reads_every_random_weight(tmp_path):
    config, shape = named_shape("tiny")
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "qwen2"}))
    save_random_weights(tmp_path, replace(shape, qkv_bias=True), silent)
    for name, weight in reference_model(tmp_path).requires_grad_(False).named_parameters():
        assert weight.bfloat16().float().equal(weight), name  # so not initialized by transformers
        assert float(weight.std()) == pytest.approx(0 if "norm" in name else 0.02, abs=0.008), name


def test_the_7b_shape_is_codellamas(shared_data):
    real = json.loads((shared_data / "tokenizers/codellama/config.json").read_text())
    assert named_shape("codellama-7b")[0].items() <= real.items()
