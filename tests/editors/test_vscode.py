"""Suggestions from the packaged extension in code-server, with the real server and model."""

import json

import pytest

from tests.editors.samples import (
    GREETING_HEAD,
    GREETING_REST,
    GREETINGS,
    GUARD_DEDENTED,
    GUARD_HEAD,
    GUARDS,
    LOADER_BODY,
    LOADER_HEAD,
    LOADERS,
)
from tests.editors.service import MODEL, wait_for


def test_tab_accepts_after_non_ascii_text(vscode, service):
    accepted = service.statistics()["accepted"]
    path = vscode.start_greeting("accept.py")
    assert vscode.line() == GREETING_HEAD
    vscode.press("Tab")
    wait_for(lambda: service.statistics()["accepted"], accepted + 1)
    vscode.press("Control+s")
    wait_for(path.read_bytes, (GREETINGS + GREETING_HEAD + GREETING_REST).encode())
    assert MODEL in vscode.status()
    wait_for(lambda: "Latency: " in vscode.status())


def test_a_crlf_file_takes_a_word_a_line_and_the_rest(vscode, service):
    path = vscode.open("crlf.py", f"{LOADERS}{LOADER_HEAD}\n    ".replace("\n", "\r\n"))
    vscode.type_for_suggestion("w")
    wait_for(vscode.ghost, LOADER_BODY.removeprefix("\n    w"))
    for key, taken in [
        ("Control+ArrowRight", "\n    with"),
        ("Control+Alt+ArrowRight", "\n    with open(path) as file:\n"),
        ("Control+ArrowRight", "\n    with open(path) as file:\n        "),
        ("Control+ArrowRight", "\n    with open(path) as file:\n        return"),
    ]:
        vscode.press(key)
        wait_for(vscode.text, LOADERS + LOADER_HEAD + taken)
        wait_for(vscode.ghost, LOADER_BODY.removeprefix(taken))
    vscode.press("Tab")
    wait_for(vscode.text, LOADERS + LOADER_HEAD + LOADER_BODY)
    vscode.press("Control+s")
    wait_for(path.read_bytes, (LOADERS + LOADER_HEAD + LOADER_BODY).replace("\n", "\r\n").encode())
    wait_for(service.sent_commands, ["rest-lsp.accepted"] * 4)  # indentation is not counted


def test_without_a_suggestion_tab_does_what_it_did_before(vscode, service):
    vscode.start_greeting("dismiss.py")
    vscode.type_past_menu("n")
    wait_for(vscode.ghost, GREETING_REST[1:])
    vscode.press("Escape")
    wait_for(vscode.ghost, "")
    vscode.press("Tab")
    wait_for(lambda: vscode.line() != GREETING_HEAD + "n")
    assert vscode.line().rstrip(" ") == GREETING_HEAD + "n"
    assert service.sent_commands() == []


def test_one_tab_accepts_the_rest_after_a_line(vscode):
    vscode.open("lines.py", f"{LOADERS}{LOADER_HEAD}\n    ")
    vscode.type_for_suggestion("w")
    wait_for(vscode.ghost, LOADER_BODY.removeprefix("\n    w"))
    vscode.press("Control+Alt+ArrowRight")
    wait_for(vscode.ghost, LOADER_BODY.split("\n")[-1])
    vscode.press("Tab")
    wait_for(vscode.text, LOADERS + LOADER_HEAD + LOADER_BODY)


def test_with_the_menu_open_tab_takes_its_item_and_then_the_rest(vscode, service):
    vscode.start_greeting("menu.py")
    vscode.type("n")
    wait_for(vscode.menu.count)
    wait_for(lambda: "selectedCompletionInfo" in str(service.sent("textDocument/inlineCompletion")))
    wait_for(vscode.ghost, GREETING_REST[1:])
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + "nel_name")
    wait_for(vscode.ghost, GREETING_REST.removeprefix("nel_name"))
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + GREETING_REST)


def start_dedent(vscode):
    """Always in one file: a copy in the project would be context, and change the suggestion."""
    vscode.open("guards.py", GUARDS + GUARD_HEAD[:-1])
    vscode.type_for_suggestion(" ")
    wait_for(vscode.ghost_column, 0)


@pytest.mark.parametrize(
    ("key", "taken"),
    [
        ("Tab", "except OSError:"),
        ("Control+ArrowRight", "except"),
        ("Control+Alt+ArrowRight", "except OSError:"),
    ],
)
def test_a_dedent_is_drawn_and_inserted_at_its_own_depth(vscode, key, taken):
    start_dedent(vscode)
    vscode.press(key)
    wait_for(lambda: vscode.text().startswith(GUARDS + GUARD_HEAD.rstrip(" ") + taken))
    if key == "Control+ArrowRight":
        wait_for(lambda: vscode.ghost().startswith(" OSError:"))
        vscode.press("Tab")
        wait_for(lambda: vscode.text().startswith(GUARDS + GUARD_DEDENTED))


def test_a_dedent_that_is_not_accepted_leaves_the_indentation(vscode):
    start_dedent(vscode)
    vscode.press("Escape")
    wait_for(vscode.cursor_column, 4)
    vscode.press("Alt+\\")
    wait_for(vscode.ghost_column, 0)
    vscode.type_past_menu("e")
    vscode.type("0")
    wait_for(vscode.cursor_column, 6)
    assert vscode.line() == "    e0"


def test_alternatives(vscode):
    vscode.open("imports.py", "import json\nimport os\nimport ")
    first = vscode.ask()  # too unsure to show unasked
    vscode.press("Alt+]")
    wait_for(lambda: vscode.ghost() not in ("", first))
    vscode.press("Alt+[")
    wait_for(vscode.ghost, first)


def test_an_untitled_file_keeps_one_closing_bracket(vscode):
    vscode.run("File: New Untitled Text File")
    vscode.page.locator('.monaco-editor.focused[data-uri^="untitled:"]').wait_for()
    vscode.page.keyboard.insert_text(GREETINGS + GREETING_HEAD[:-1])  # which closes the bracket
    vscode.type_for_suggestion(GREETING_HEAD[-1])
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + GREETING_REST)


def test_a_notebook_cell_continues_the_cell_before(vscode):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"source": text} for text in (GREETINGS, GREETING_HEAD[:-1])]
    metadata = {"language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    vscode.open("cells.ipynb", json.dumps(notebook))
    vscode.page.locator(".notebook-editor .view-line", has_text='6",').click()
    vscode.press("End")
    vscode.type_for_suggestion(GREETING_HEAD[-1])
    wait_for(vscode.ghost, GREETING_REST)
    vscode.press("Tab")
    wait_for(vscode.text, GREETING_HEAD + GREETING_REST)
