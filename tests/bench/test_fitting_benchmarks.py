import json
from pathlib import Path
from random import Random

import pytest

from rest_lsp.bench.fitting import measure
from rest_lsp.bench.parsing import ends_statement, parses, requests
from rest_lsp.bench.support import oracle
from rest_lsp.bench.support.sources import sources_in
from rest_lsp.completion.cursor import Insertion
from tests.support.commands import refusal, rest_lsp

SAMPLES = Path(__file__).parents[1] / "fixtures" / "languages"
CODE = "def total(prices):\n    result = sum(prices)\n    return round(result, 2)\n"


def test_accepting_the_true_text_rebuilds_files_in_ten_languages():
    sources = sources_in([SAMPLES], "python,tsx,go,rust,c,lua,ruby,shellscript,html,makefile")
    records = [it for name, texts in sources.items() for it in measure(texts, name, 20, seed=0)]
    results = [record["result"] for record in records]
    assert len(sources) == 10 and len(results) == 800
    assert results.count("rebuilt") >= 0.95 * len(results)
    assert results.count("wrong") <= 0.005 * len(results)


@pytest.mark.parametrize(("says", "result"), [("", "stuck"), ("prices)", "wrong")])
def test_the_oracle_notices_a_fitter_that_fails(monkeypatch, says, result):
    holes = oracle.auto_closed(CODE, CODE.index("prices)\n"), Random(0))
    assert oracle.rebuild(CODE, holes, "python", infills=False).result == "rebuilt"
    monkeypatch.setattr(oracle.Fitter, "fit", lambda *_: Insertion(says))
    assert oracle.rebuild(CODE, holes, "python", infills=False).result == result


def test_cursors_are_only_on_lines_that_the_file_can_do_without():
    found = list(requests([CODE], "python", 2, Random(0)))
    assert {place for place, _ in found} >= {"blank line", "finished line", "auto-closed"}
    assert all(request.buffer.text.startswith("def total(prices):\n") for _, request in found)


def test_a_statement_ends_where_the_model_ends_its_line():
    assert ends_statement("a + b", " a + b\nc", "\n") and ends_statement("a", "(a)", ")")
    assert not ends_statement("a", " a + b\n", "\n") and not ends_statement("a:", "a:\n", "\n")
    assert parses("a = 1\n", "python") and not parses("a = (\n", "python")


def test_the_commands_report_on_a_project(tmp_path, tiny_model):
    (tmp_path / "shop.py").write_text(CODE)
    (tmp_path / "a.c").write_text("int a;\n")
    report = tmp_path / "report.json"
    rest_lsp("bench", "fitting", tmp_path, "--languages", "py", "--cuts", 2, "--json", report)
    assert json.loads(report.read_text())["tables"]["By language"][-1]["cuts"] == 8
    rest_lsp("bench", "parsing", tmp_path, "--model", tiny_model, "--cursors", 3, "--json", report)
    assert len(json.loads(report.read_text())["cursors"]) == 3
    assert "--languages" in refusal("bench", "fitting", tmp_path, "--languages", "go")
    assert "no parser" in refusal("bench", "parsing", tmp_path, "--languages", "c")
