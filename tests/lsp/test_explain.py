"""`rest-lsp explain`, and the same for an editor's last request."""

import secrets

import pytest

from tests.support.commands import rest_lsp
from tests.support.service import texts, write_project

CUE = "total_price = round("
LIBRARY = "def basket_total(prices):\n    return sum(prices)\n"


@pytest.fixture
def editor(scripted, editors, tmp_path):
    scripted.script[CUE] = "basket_total(prices), 2) + tip"
    editor = editors([write_project(tmp_path, {"library.py": LIBRARY})])
    editor.wait_until_ready()
    return editor


def sections(text):
    parts = (part.partition("\n") for part in text.split("\n\n"))
    return {title: body for title, _, body in parts}


def explained(editor):
    return editor.request("rest-lsp/explain", {})["text"]


def test_the_command_shows_each_stage(editor, tmp_path):
    key = "sk-" + secrets.token_hex(24)
    text = f'from library import basket_total\nAPI_KEY = "{key}"\n{CUE})\n'
    (tmp_path / "shop.py").write_text(text)

    printed = rest_lsp("explain", f"{tmp_path / 'shop.py'}:3:{len(CUE) + 1}").stdout

    found = sections(printed)
    assert found["Suggestion"] == "  │basket_total(prices), 2"
    assert "basket_total(prices), 2)" in found["What the model wrote"]
    assert "Fitting kept 'basket_total(prices), 2': the " in found["Why it ends there"]
    assert "from library.py" in found["Parts of the prompt"]
    assert "from shop.py, before the cursor" in found["Parts of the prompt"]
    assert "│def basket_total(prices):" in found["Prompt"] and "API_KEY" in found["Prompt"]
    assert "ms  in all" in found["Time"] and key not in printed


def test_an_editor_hears_of_its_last_request_even_if_that_was_cached(editor, tmp_path):
    assert "No suggestion has been asked for" in explained(editor)
    uri = editor.open(tmp_path / "shop.py", CUE)
    assert texts(editor.complete(uri, len(CUE)))
    editor.wait_until_ready()  # a prefetch has been decoded since
    assert texts(editor.complete(uri, editor.insert(uri, len(CUE), "bas")))

    found = sections(explained(editor))

    assert found["Suggestion"].startswith("  │ket_total(") and "kept from" in found["Suggestion"]
    assert "basket_total(prices)" in found["What the model wrote"]


def test_a_silence_has_its_cause(editor, scripted, tmp_path):
    scripted.script[text := "the_last_line = 1\n"] = ""
    editor.complete(editor.open(tmp_path / "a.py", text), len(text))
    assert "the model ended its text" in sections(explained(editor))["Why"]

    editor.complete(editor.open(tmp_path / ".env", CUE), len(CUE))
    assert "secret or excluded" in explained(editor)

    editor.configure({"disabled_languages": ["lua"]})
    editor.complete(editor.open(tmp_path / "a.lua", CUE, "lua"), len(CUE))
    assert "off for lua" in explained(editor)
