"""Next edits and imports in code-server, against the real server and model."""

import re
import time

from tests.editors.samples import (
    CALL_HEAD,
    CALL_IMPORTED,
    CALL_REST,
    with_parameter,
)
from tests.editors.service import servers_under, wait_for


def wait_for_edit(vscode, drawn):
    """Quick keys may open the menu, on a word of an earlier test. It has Tab until Escape."""

    def read():
        if vscode.menu.count() or vscode.ghost():
            vscode.press("Escape")
        return vscode.edit()

    wait_for(read, list(drawn))


def start_rename(vscode, name, text, drawn=("items", "rows", "Tab")):
    vscode.open(name, text)
    vscode.rename_parameter("rows")
    wait_for_edit(vscode, drawn)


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


def test_an_accepted_call_gets_its_import_and_one_undo_takes_back_both(vscode, service):
    wait_for(lambda: service.has_indexed(vscode.project))
    vscode.open("invoice.py", CALL_HEAD[:-1])
    vscode.type_for_suggestion(CALL_HEAD[-1], opens_menu=False)
    wait_for(vscode.ghost, CALL_REST)
    vscode.press("Tab")
    wait_for(vscode.text, CALL_IMPORTED)
    vscode.type("!")
    wait_for(vscode.text, CALL_IMPORTED + "!")
    for text in (CALL_IMPORTED, CALL_HEAD):
        vscode.press("Control+z")
        wait_for(vscode.text, text)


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


def test_quick_tabs_each_take_an_edit_and_none_indents(vscode):
    start_rename(vscode, "quick.py", with_parameter("items"))
    for _ in range(2):
        vscode.press("Tab")
    wait_for(vscode.text, with_parameter("rows", 2))


def test_an_edit_is_there_again_after_a_look_at_another_file(vscode):
    start_rename(vscode, "kept.py", with_parameter("items"))
    vscode.open("glance.py", "x = 1")
    vscode.run("View: Revert and Close Editor")
    wait_for(vscode.edit, ["items", "rows", "Tab"])


def test_tab_leads_to_the_next_file_and_shows_the_edit_first(vscode, service):
    user = "import { sniff } from './mime';\nsniff();"
    (vscode.project / "user.ts").write_text(user)
    vscode.open("mime.ts", "export function sniff() {}")
    wait_for(lambda: service.has_indexed(vscode.project))
    for key in ["ArrowLeft"] * len("() {}") + ["Control+Shift+ArrowLeft"]:
        vscode.press(key)
    vscode.type("zork")
    wait_for_edit(vscode, ["Tab: go to user.ts:1"])
    vscode.press("Tab")
    wait_for(vscode.edit, ["sniff", "zork", "Tab"])
    assert vscode.text() == user
    for _ in range(2):
        vscode.press("Tab")
    wait_for(vscode.text, user.replace("sniff", "zork"))
    vscode.run("View: Revert and Close Editor")


def test_typescripts_error_shows_a_member_through_any_receiver(vscode):
    text = "const all = () => [new Till()];\nall().map((it) => it.coins);\nclass Till { coins = 1 }"
    vscode.open("till.ts", text)
    for key in ["ArrowLeft"] * len(" = 1 }") + ["Control+Shift+ArrowLeft"]:
        vscode.press(key)
    vscode.type("zork")
    wait_for_edit(vscode, ["coins", "zork", "Tab"])
    vscode.press("Tab")
    wait_for(vscode.text, text.replace("coins", "zork"))


def test_an_edit_is_not_drawn_while_the_menu_has_tab(vscode):
    vscode.open("menu.py", "def total(items):\n    return items\nrows_seen = 1")
    vscode.rename_parameter("rows")
    wait_for(vscode.menu.count)
    time.sleep(1)  # three times the pause before an edit is asked for
    assert vscode.edit() == []
    vscode.press("Escape")
    if wait_for(lambda: vscode.ghost() or vscode.edit()) == vscode.ghost():
        vscode.press("Escape")
    wait_for(vscode.edit, ["items", "rows", "Tab"])


def test_the_menus_except_is_dedented(vscode):
    head = "try:\n    g(x)\nexcept ValueError:\n    pass\ntry:\n    h(x)\n"
    vscode.open("dedent.py", f"{head}    ex")
    vscode.type_for_suggestion("c", opens_menu=False)
    wait_for(lambda: vscode.menu.count() and vscode.ghost().startswith("ept "))
    vscode.press("Tab")
    wait_for(vscode.text, f"{head}except")
