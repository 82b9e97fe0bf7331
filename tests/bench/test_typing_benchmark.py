import json

import pytest

from rest_lsp.bench.support.typist import Key, Typist, exercises
from rest_lsp.bench.typing import cut_copy
from tests.support.commands import refusal, rest_lsp

PYTHON = 'def area(w, h):\n    """Area."""\n    a = w * h\n    a += 1\n    return a\n\n\nx = 1\n'
GO = "package m\n\nfunc Sum(a int) (int, error) {\n\tb := a\n\tb++\n\treturn b, nil\n}\n"


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (root / "area.py").write_text(PYTHON)
    (root / "sum.go").write_text(GO)
    return root


def test_the_bodies_to_be_typed_are_in_no_file(repository, tmp_path):
    chosen = cut_copy(repository, tmp_path / "copy", 5, seed=0)
    assert sorted(it.body for it in chosen) == [
        "a = w * h\n    a += 1\n    return a",
        "b := a\n\tb++\n\treturn b, nil",
    ]
    for it in chosen:
        assert it.before + it.body + it.after == (repository / it.path).read_text()
        assert (tmp_path / "copy" / it.path).read_text() == it.before + it.after
    assert exercises({"a.py": PYTHON, "twin.py": PYTHON}, 5, seed=0) == []


def test_the_typist_accepts_only_what_is_right():
    typist = Typist("1 + 2\n    3 + 4\n    5", seed=0)
    assert typist.press("1 + 3") == Key(0, "1")
    assert typist.press(" + 2\n    3 - 4") == Key(0, " + 2")
    assert typist.press("") == Key(0, "\n    ")
    assert typist.press("3 + 4\n    5") == Key(0, "3 + 4\n    5")
    assert (typist.finished, typist.keys, typist.keys_unaided) == (True, 4, 13)


@pytest.mark.slow
def test_keys_go_through_the_server_and_to_the_peer(repository, tiny_model, stand_in):
    peer, weights, report = stand_in
    printed = rest_lsp(
        *("bench", "typing", repository, "--model", tiny_model, "--threads", 1, "--keys", 10),
        *("--interval-ms", 0, "--llama-server", peer, "--gguf", weights, "--json", report),
    ).stdout
    assert "keys saved" in printed
    results = json.loads(report.read_text())
    assert results["work"]["keys"] == 20
    assert 1 <= results["work"]["re-read median"] <= 4
    ours, *peers = (
        [press["typed"] for run in runs for press in run["presses"]]
        for runs in results["runs"].values()
    )
    assert peers and all(typed == ours for typed in peers)
    asked = list(map(json.loads, weights.with_suffix(".gguf.log").read_text().splitlines()))
    assert len(asked) == len(peers) * 22
    assert all(request["cache_prompt"] for request in asked)


@pytest.mark.slow
def test_a_shape_that_infills_is_sent_to_the_peer_as_llama_vim_would(
    repository, shared_data, stand_in
):
    peer, weights, report = stand_in
    (repository / "sum.go").unlink()
    rest_lsp(
        *("bench", "typing", repository, "--shape", "tiny", "--threads", 1, "--keys", 12),
        *("--tokenizer", shared_data / "tokenizers/codellama", "--interval-ms", 0),
        *("--llama-server", peer, "--gguf", weights, "--json", report),
    )
    ours = json.loads(report.read_text())["latency_ms"][0]
    assert 0 < ours["tokens read, p95"] <= 8
    asked = list(map(json.loads, weights.with_suffix(".gguf.log").read_text().splitlines()))
    assert {(it["input_suffix"], it["n_predict"]) for it in asked} == {("\n\n\nx = 1\n", 1)}
    ends = [(it["input_prefix"].splitlines()[-1], it["prompt"]) for it in asked]
    assert ends[:2] == [('    """Area."""', ""), ('    """Area."""', "    a")]
    assert ("    a = w * h", "") in ends


def test_bad_arguments_are_refused(repository, tiny_model, tmp_path):
    command = ("bench", "typing", "--model", tiny_model)
    assert "not a folder" in refusal(*command, tmp_path / "missing")
    assert "--gguf" in refusal(*command, repository, "--llama-server", "llama-server")
    assert "qwen2.5-coder-0.5b" in refusal(*command, repository, "--shape", "round")
    (tmp_path / "empty").mkdir()
    assert "no functions" in refusal(*command, tmp_path / "empty")


@pytest.mark.slow
def test_the_same_keys_go_over_http(repository, tiny_model, tmp_path):
    rest_lsp(
        *("bench", "typing", repository, "--model", tiny_model, "--threads", 1, "--keys", 4),
        *("--interval-ms", 0, "--http", 2, "--json", tmp_path / "report.json"),
    )
    ours, over_http = (
        [press["typed"] for run in runs for press in run["presses"]]
        for runs in json.loads((tmp_path / "report.json").read_text())["runs"].values()
    )
    assert over_http == ours and len(ours) == 8
