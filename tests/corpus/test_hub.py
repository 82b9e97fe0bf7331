import gzip
import json
import os

import pytest

from rest_lsp.corpus.hub import HubFile
from rest_lsp.corpus.recipe import Recipe
from tests.corpus.hub_stand_in import COMMIT, STACK, parquet, stack_file
from tests.corpus.samples import code, json_lines, texts
from tests.support.commands import refusal, rest_lsp

CODE = [code(n) for n in range(60)]
NAME = "the-stack-dedup-python"


def path_of(number):
    return f"data/python/data-{number:05}-of-00003.parquet"


@pytest.fixture
def command(hub, words):
    python = {path_of(n): stack_file(CODE[20 * n : 20 * n + 20]) for n in range(3)}
    others = {
        f"data/{name}/data-00000-of-00001.parquet": stack_file([code(name)], name)
        for name in ("c", "c-sharp", "cpp", "rust")
    }
    hub.datasets[STACK] = {"README.md": b"", "licenses.json": b"[]", **python, **others}
    return "corpus", "build", "--model", words.folder, "--jobs", "1"


def listed():
    return json.loads(rest_lsp("corpus", "list", "--json").stdout)


def test_two_languages_from_a_paged_listing(hub, command, words):
    hub.page_size = 2
    rest_lsp(*command, "--stack", "python,C#")
    assert texts(words, NAME) == CODE
    assert texts(words, "the-stack-dedup-csharp") == [code("c-sharp")]
    about = [(corpus["languages"], corpus["revision"]) for corpus in listed()]
    assert about == [(["csharp"], COMMIT), (["python"], COMMIT)]
    assert any("cursor=" in url for url in hub.requests)
    assert all(COMMIT in url for url in hub.requests if "/resolve/" in url)


def test_a_size_limit_leaves_later_files_unfetched(hub, command, words):
    rest_lsp(*command, "--stack", "python", "--size", "8KB")
    [corpus] = listed()
    assert 5000 < corpus["bytes"] <= 8000
    assert texts(words, NAME) == CODE[: corpus["documents"]]
    assert not any(path_of(1) in url for url in hub.requests)


@pytest.mark.slow
def test_a_dropped_connection_and_a_rate_limit_are_ridden_out(hub, command, words):
    hub.faults = {path_of(1): ["drop"], path_of(2): [429], "/tree/": [429]}
    assert rest_lsp(*command, "--stack", "python").stderr == ""
    assert not any(hub.faults.values())
    assert texts(words, NAME) == CODE


@pytest.mark.slow
def test_a_lasting_rate_limit_says_to_resume_and_the_next_run_does(hub, command, words):
    hub.faults = {path_of(2): [429] * 6}
    arguments = *command, "--stack", "python", "--shard-size", "6KB"
    assert "rate limit" in (line := refusal(*arguments))
    assert "same command again" in line
    hub.requests.clear()
    rest_lsp(*arguments)
    assert texts(words, NAME) == CODE
    assert not any(path_of(0) in url for url in hub.requests)


@pytest.mark.parametrize(
    ("token", "advice"), [("", "hf auth login"), ("newcomer", "Log in and accept its terms at")]
)
def test_no_login_and_terms_not_accepted(command, token, advice):
    line = refusal(*command, "--stack", "python", env={"HF_TOKEN": token})
    assert advice in line
    assert f"/datasets/{STACK}" in line
    assert listed() == []


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--stack", "rust,pyhton"], "no language 'pyhton'. Try one of: python"),
        (["--stack", "python", "--revision", "v9"], "Check --revision"),
        (["--dataset", "nobody/nothing"], "Check the name"),
        (["--dataset", "a/b/c"], "OWNER/NAME"),
        (["--dataset", "bigcode/the-stack-v2"], f"Use a dataset that has them, such as {STACK}"),
    ],
)
def test_asking_for_what_is_not_there(hub, command, arguments, advice):
    ids = parquet(blob_id=["ab12"], path=["/a.py"], language=["Python"], content_id=["cd34"])
    hub.datasets["bigcode/the-stack-v2"] = {"data/Python/train-00000-of-00001.parquet": ids}
    assert advice in refusal(*command, *arguments)


def test_bad_rows_are_counted_and_a_damaged_file_is_named(hub, command, words):
    files = hub.datasets[STACK]
    files[path_of(0)] = stack_file([None, "", b"caf\xe9", CODE[0], CODE[0]])
    result = rest_lsp(*command, "--stack", "python")
    assert "Skipped: 1 duplicate, 1 empty, 1 not UTF-8, 1 null" in result.stdout
    before = texts(words, NAME)
    assert before == [CODE[0], *CODE[20:]]

    files[path_of(2)] = files[path_of(2)][:-30]
    assert f"{path_of(2)} is damaged" in refusal(*command, "--stack", "python")
    assert texts(words, NAME) == before


def test_another_dataset_with_mixed_languages_and_splits(hub, command, words):
    hub.datasets["someone/code"] = {
        "data/test-00000.jsonl": json_lines(CODE[:1]),
        "data/train-00000.parquet": parquet(code=CODE[1:3], language=["Python", "GO"]),
        "data/train-00001.jsonl.gz": gzip.compress(json_lines(CODE[3:5])),
    }
    rest_lsp(*command, "--dataset", "someone/code", "--language", "python", env={"HF_TOKEN": ""})
    assert texts(words, "code-python") == [CODE[1], *CODE[3:5]]


def test_a_long_file_is_fetched_about_once_and_resumed_in_the_middle(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", os.environ["HF_ENDPOINT"])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("rest_lsp.corpus.hub._BLOCK", 30_000)
    contents = [code(n, lines=200) for n in range(400)]
    data = stack_file(contents)
    hub.datasets[STACK] = {"a.parquet": data}
    file, blocks = HubFile(STACK, COMMIT, "a.parquet", len(data), "python"), len(data) / 30_000
    for start, most in ((0, 1.3 * blocks), (303, 0.5 * blocks)):
        hub.requests.clear()
        assert [row.value for row in file.rows(Recipe(), start)] == contents[start:]
        assert 5 < len(hub.requests) < most
