import json

import pytest

from rest_lsp.bench.support.cases import hole_cases
from rest_lsp.bench.support.holes import answer_length, function_holes
from rest_lsp.models.model import Model
from tests.support.commands import refusal, rest_lsp
from tests.support.gguf_files import save_gguf

BODY = "    total = first + second\n    total *= 17\n    return total\n"
TWIN = "    a = 1\n    b = 2\n    return a + b\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "one.py").write_text(
        f'def f(first, second):\n    """Doc."""\n{BODY}\n\ndef g():\n{TWIN}'
    )
    (tmp_path / "two.py").write_text(f"def h():\n{TWIN}" + "value = other(1, 2)\n" * 100)
    return tmp_path


def test_no_index_or_buffer_holds_the_answer(project, tiny_model):
    model = Model.load(tiny_model)
    assert [hole.answer for hole in function_holes(project, 9)] == [BODY]
    for case in hole_cases(model, project, 9):
        assert "17" not in model.tokenizer.decode(
            [*case.prompt, *case.buffers[0], *case.buffers[1]]
        )
        ending = case.prompt[-6:]
        [row] = case.repository.lookup(ending, min_suffix=len(ending), depth=8).continuations
        assert model.tokenizer.decode(row[row >= 0]).lstrip().startswith("def g")


@pytest.mark.parametrize(
    ("counted", "rest"),
    [
        ("\n    return 1", "\ndef next"),
        ("\n    x.add(1)", "\n    x.add(2)\n"),
        ("\n    y = (q,z,", "q,z,q,z,q,z,q,z,"),
        ("\n    y = 123456789 in (1,", "2,3,4,5,6,"),
    ],
)
def test_an_answer_ends_with_its_function_or_at_a_loop(tiny_model, counted, rest):
    model = Model.load(tiny_model)
    tokens = model.tokenizer.encode(counted)
    assert answer_length(model, tokens) is None
    assert answer_length(model, tokens + model.tokenizer.encode(rest)) == len(tokens)


@pytest.mark.parametrize("benchmark", ["speed", "glide", "overhead", "int8", "names", "index"])
def test_a_report_that_cannot_be_written_is_refused_before_the_run(benchmark, tmp_path):
    arguments = tmp_path, "--model", "./no-such-model", "--json", tmp_path / "missing" / "out.json"
    assert "Cannot write" in refusal("bench", benchmark, *arguments)


@pytest.mark.slow
def test_both_engines_can_run_the_same_file(project, tiny_model, stand_in):
    peer, weights, report = stand_in
    command = "bench", "speed", project, "--model", tiny_model, "--same-files", "--threads", 1
    assert "Add --gguf" in refusal(*command)
    save_gguf(tiny_model, weights)
    files = "--llama-server", peer, "--ik-server", peer, "--gguf", weights, "--json", report
    rest_lsp(*command, *files, "--transformers", "none")
    [rows] = json.loads(report.read_text())["suites"].values()
    assert [row["engine"] for row in rows] == [
        *("rest-lsp weights, no drafts", "rest-lsp weights"),
        *("llama.cpp weights", "llama.cpp weights, n-grams"),
        *("ik_llama.cpp weights", "ik_llama.cpp weights, n-grams"),
    ]


def test_the_benchmarks_run(project, smollm, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")

    def bench(*arguments):
        rest_lsp("bench", *arguments, project, "--model", smollm, "--json", out / "result.json")
        return json.loads((out / "result.json").read_text())

    [rows] = bench("speed", "--transformers", "float32", "--plot", out / "plot.png")[
        "suites"
    ].values()
    assert [row["same as undrafted"] for row in rows] == ["1/1"] * 4
    assert rows[0]["tokens/pass"] == 1
    assert (out / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert bench("overhead")["tokens/pass"] < 1.1
    exact, int8, int4 = (float(row["perplexity"]) for row in bench("int8", "--int4"))
    assert exact != int8 == pytest.approx(exact, rel=0.1)
    assert int8 != int4 == pytest.approx(exact, rel=0.5)
