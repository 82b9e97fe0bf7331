import json

from tests.support.commands import refusal, rest_lsp
from tests.support.data import save_published_tokenizer


def test_fitting_loses_no_right_answer_of_a_real_model(shared_data, tmp_path):
    save_published_tokenizer("qwen", tmp_path)
    (tmp_path / "config.json").write_text("{}")
    files, report = sorted((shared_data / "recorded").glob("*.gz")), tmp_path / "report.json"
    rest_lsp("bench", "recorded", *files, "--model", tmp_path, "--json", report)
    results = json.loads(report.read_text())
    deepseek, qwen = results["rows"]
    assert results["lost"] == []
    assert (deepseek["exact as written"], qwen["exact as written"]) == (532, 36)
    assert deepseek["exact as shown"] >= 637
    assert qwen["tokens a pass"] > 1


def test_a_file_of_something_else_is_refused_with_the_keys(tmp_path):
    (file := tmp_path / "rows.jsonl").write_text('{"prompt": "x"}\n')
    assert "model_says" in refusal("bench", "recorded", file)
