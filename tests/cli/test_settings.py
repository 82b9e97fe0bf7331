import re
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from rest_lsp.errors import UserError
from rest_lsp.settings import FIELDS, Settings, load_settings

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_format_1_opens_whole(home, encoding):
    text = (TESTS / "fixtures/settings-1.toml").read_text()
    (home / "settings.toml").write_text(text, encoding=encoding, newline="\r\n")
    stored = tomllib.loads(text) | {
        "draft": "buffer,repository",
        "disabled_languages": ("markdown",),
    }
    assert stored.items() <= (asdict(load_settings()) | {"version": 1}).items()


def test_flags_beat_variables_which_beat_the_file(home, monkeypatch):
    (home / "settings.toml").write_text("threads = 1\ntree_size = 1\nmax_tokens = 1")
    monkeypatch.setenv("REST_LSP_TREE_SIZE", "2")
    monkeypatch.setenv("REST_LSP_MAX_TOKENS", "2")
    settings = load_settings({"max_tokens": "3", "tree_size": None})
    assert (settings.threads, settings.tree_size, settings.max_tokens) == (1, 2, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model = ", "Cannot read the settings"),
        ("modle = 'x'", "Did you mean model"),
        ("tree_size = 65", "from 0 to 64"),
        ("tree_size = 1.5", "whole number"),
        ("threads = true", "whole number"),
        ("min_confidence = nan", "from 0 to 1"),
        ("enabled = 'maybe'", "true or false"),
        ("draft = 'bufer'", "buffer,repository"),
        ("device = 'gpu'", "cuda"),
        ("model = 3", "a name"),
        ("version = 2", "Upgrade"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(home, content, message):
    (home / "settings.toml").write_text(content)
    with pytest.raises(UserError, match=message) as raised:
        load_settings()
    assert str(home / "settings.toml") in str(raised.value)


def test_the_docs_list_every_setting_with_its_default():
    page = (TESTS.parent / "docs/settings.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", page, re.MULTILINE)
    defaults = tomllib.loads("\n".join(f"{name} = {value}" for name, value in listed))
    assert set(defaults) == set(FIELDS)
    assert load_settings(defaults) == Settings()
