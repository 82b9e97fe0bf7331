"""`complete` and `generate` with no daemon running."""

import json
import os

import pytest

from rest_lsp.daemon.address import Address
from rest_lsp.models.tokenizer import Tokenizer
from tests.support.commands import refusal, rest_lsp
from tests.support.service import write_project

KEYS = {"text", "prompt_token_ids", "token_ids", "steps", "prefill_ms", "decode_ms"}


@pytest.fixture(autouse=True)
def model(tiny_model, monkeypatch, home):
    monkeypatch.setenv("REST_LSP_MODEL", str(tiny_model))
    monkeypatch.setenv("REST_LSP_THREADS", "1")


def test_complete_indexes_the_workspace_first(tiny_model, tmp_path):
    main = "from library import grand_total\nprint(grand_total())\n"
    library = "def grand_total(prices):\n    return sum(prices)\n"
    name = "a:b.py" if os.name == "posix" else "a.py"
    write_project(tmp_path, {name: main, "library.py": library, "datastore/__init__.py": "1/0"})

    answer = json.loads(rest_lsp("complete", f"{name}:2:19", "--json", cwd=tmp_path).stdout)

    prompt = Tokenizer.load(tiny_model).decode(answer["prompt_token_ids"])
    assert set(answer) == KEYS and answer["steps"] > 0
    assert "def grand_total(prices)" in prompt and "\nprint(grand_tota" in prompt
    assert "total())" not in prompt
    assert Address.all() == []


def test_generate_continues_its_input_and_drafts_change_nothing(tiny_model):
    def generate(*flags):
        output = rest_lsp("generate", "--json", "--max-tokens", 12, *flags, stdin="def é(").stdout
        return json.loads(output)

    sampling = ["--temperature", 1, "--top-p", 0.9, "--seed", 7]
    plain = generate(*sampling, "--draft", "none")
    drafted = generate(*sampling, "--draft", "buffer,recycle", "--tree-size", 8)

    tokenizer = Tokenizer.load(tiny_model)
    assert set(plain) == KEYS and plain["steps"] == len(plain["token_ids"]) == 12
    assert tokenizer.decode(plain["prompt_token_ids"]) == "def é("
    assert plain["text"] == tokenizer.decode(plain["token_ids"]) == drafted["text"]
    assert generate()["token_ids"] != plain["token_ids"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["complete", "missing.py:1"], "no file missing.py"),
        (["complete", "a.py"], "FILE:LINE"),
        (["complete", "a.py:0"], "no line 0"),
        (["complete", "a.py:3"], "no line 3"),
        (["complete", "a.py:1:7"], "no column 7. Use 1 to 6"),
        (["complete", ".env:1"], "secret"),
        (["complete", "a.py:1", "--model", "unknown/model"], "does not serve the model"),
        (["complete", "a.py:1", "--model", "someone/gated"], "is gated"),
        (["generate", "--top-p", "2"], "top-p"),
        (["generate", "--draft", "guesses"], "draft cannot be"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, hub, arguments, expected):
    write_project(tmp_path, {"a.py": "x = 1\n", ".env": "A=1"})
    assert expected in refusal(*arguments, cwd=tmp_path)


@pytest.mark.parametrize("command", [["complete", "a.py:1"], ["serve"]])
def test_broken_settings_and_an_unwritable_home_get_one_line(tmp_path, home, command):
    write_project(tmp_path, {"a.py": "x = 1\n"})
    below_a_file = {"REST_LSP_HOME": str(tmp_path / "a.py" / "home")}
    assert "Cannot write to" in refusal(*command, cwd=tmp_path, env=below_a_file)
    (home / "settings.toml").write_text("model = ")
    assert "settings.toml" in refusal(*command, cwd=tmp_path)
