"""Next edits and imports in code-server, against the real server and model."""

import re

from tests.editors.samples import (
    CALL_HEAD,
    CALL_IMPORTED,
    CALL_REST,
    with_parameter,
)
from tests.editors.service import servers_under, wait_for


def start_rename(vscode, name, text, drawn=("items", "rows", "Tab")):
    vscode.open(name, text)
    vscode.rename_parameter("rows")
    wait_for(vscode.edit, list(drawn))


def test_tab_alone_finishes_a_rename_and_each_undo_takes_back_one_use(vscode, service):
    start_rename(vscode, "rename.py", with_parameter("items"))
    for uses in (1, 2):
        wait_for(lambda uses=uses: len(service.sent("textDocument/didShowInlineEdit")) >= uses)
        wait_for(vscode.edit, ["items", "rows", "Tab"])
        vscode.press("Tab")
        wait_for(vscode.text, with_parameter("rows", uses))
    wait_for(service.sent_commands, ["rest-lsp.editAccepted"] * 2)
    wait_for(vscode.cursor_column, len("    return sum(rows"))
    assert vscode.edit() == []
    for uses in (1, 0):
        vscode.press("Control+z")
        wait_for(vscode.text, with_parameter("rows", uses))


def test_escape_dismisses_an_edit_that_is_out_of_sight(vscode, service):
    text = "def total(items):\n" + "    # more\n" * 90 + "    return sum(items)"
    start_rename(vscode, "far.py", text, ["Tab: line 92, items → rows"])
    vscode.press("Escape")
    wait_for(service.sent_commands, ["rest-lsp.editDismissed"])
    wait_for(vscode.edit, [])
    vscode.press("Tab")
    wait_for(lambda: re.match(r"def total\(rows +\):", vscode.text()))


def test_an_edit_for_an_older_version_is_not_applied(vscode):
    start_rename(vscode, "older.py", with_parameter("items"))
    (server,) = servers_under(vscode.pid)
    server.suspend()  # so that no newer edit can come
    try:
        vscode.type(",\t")
        wait_for(lambda: re.match(r"def total\(rows, +\):", vscode.text()))
        assert vscode.text().count("items") == with_parameter("rows").count("items")
    finally:
        server.resume()


def test_an_accepted_call_gets_its_import_and_typing_goes_on(vscode, service):
    wait_for(lambda: service.has_indexed(vscode.project))
    vscode.open("invoice.py", CALL_HEAD[:-1])
    vscode.type_for_suggestion(CALL_HEAD[-1], opens_menu=False)
    wait_for(vscode.ghost, CALL_REST)
    vscode.press("Tab")
    wait_for(vscode.text, CALL_IMPORTED)
    vscode.type("!")
    wait_for(vscode.text, CALL_IMPORTED + "!")


def test_a_typed_call_is_offered_its_import_and_the_cursor_stays(vscode, service):
    wait_for(lambda: service.has_indexed(vscode.project))
    vscode.open("receipt.py", CALL_HEAD)
    vscode.type(CALL_REST)
    wait_for(vscode.line, CALL_IMPORTED.split("\n")[-1])
    wait_for(lambda: "from money import format_currency" in "".join(vscode.edit()))
    vscode.press("Tab")
    wait_for(vscode.text, CALL_IMPORTED)
    vscode.type("!")
    wait_for(vscode.text, CALL_IMPORTED + "!")
