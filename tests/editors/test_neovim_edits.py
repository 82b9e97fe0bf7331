"""Next edits and imports in Neovim, against the real server and model."""

import pytest

from tests.editors.neovim import LOAD_FROM_CHECKOUT
from tests.editors.samples import CALL_HEAD, CALL_IMPORTED, CALL_REST, LIBRARY, with_parameter
from tests.editors.service import find_tool, servers_under, wait_for

RENAME = "ggf(lcwrows"


@pytest.fixture
def renaming(nvim, service):
    nvim.setup()
    nvim.open(with_parameter("items"))
    wait_for(nvim.status, "REST ready")
    return nvim


def wait_for_edit(nvim, drawing):
    wait_for(lambda: drawing in nvim.screen())


def test_tab_alone_finishes_a_rename_and_each_undo_takes_back_one_use(renaming, service):
    nvim = renaming
    nvim.type(RENAME + "<Esc>")
    wait_for_edit(nvim, "len(itemsrows))")
    nvim.type("<Tab>")
    wait_for_edit(nvim, "sum(itemsrows)")
    assert nvim.text() == with_parameter("rows", uses=1)
    nvim.type("<Tab>")
    wait_for(nvim.text, with_parameter("rows", uses=2))
    assert nvim.api.current.window.cursor == (3, len("    return sum(row"))
    wait_for(lambda: nvim.api.funcs.maparg("<Tab>", "n"), "")
    wait_for(service.sent_commands, ["rest-lsp.editAccepted"] * 2)
    assert len(service.sent("textDocument/didShowInlineEdit")) == 2
    for uses in (1, 0):
        nvim.type("u")
        wait_for(nvim.text, with_parameter("rows", uses))


def test_tab_also_finishes_it_in_insert_mode(renaming):
    nvim = renaming
    nvim.type(RENAME)
    wait_for(lambda: nvim.lua("return require('rest-lsp').is_visible()"))
    if nvim.ghost():
        assert "itemsrows" not in nvim.screen()
        nvim.type("<C-]>")
    for drawing in ("len(itemsrows))", "sum(itemsrows)"):
        wait_for_edit(nvim, drawing)
        nvim.type("<Tab>")
    wait_for(nvim.text, with_parameter("rows", uses=2))
    nvim.type("_2<Esc>")
    wait_for(lambda: "sum(rows_2)" in nvim.text())
    nvim.type("uu")
    wait_for(nvim.text, with_parameter("rows", uses=1))


def test_escape_dismisses_and_gives_the_keys_back(renaming, service):
    nvim = renaming
    nvim.api.command("nnoremap <buffer> <Tab> Amine<Esc>")
    nvim.api.command("nnoremap <Esc> <Cmd>let g:escaped = 1<CR>")
    nvim.type(RENAME + "<Esc>")
    wait_for_edit(nvim, "itemsrows")
    nvim.type("<Esc>")
    wait_for(service.sent_commands, ["rest-lsp.editDismissed"])
    assert "itemsrows" not in nvim.screen()
    assert "escaped" not in nvim.api.vars
    nvim.type("<Esc><Tab>")
    wait_for(nvim.line, "def total(rows):mine")
    assert "escaped" in nvim.api.vars


def test_an_edit_outlives_a_save_but_not_a_change(renaming):
    nvim = renaming
    nvim.api.command("nnoremap <Tab> A  # mine<Esc>")
    nvim.type(RENAME + "<Esc>")
    wait_for_edit(nvim, "itemsrows")
    (server,) = servers_under(nvim.process.pid)
    server.suspend()  # so that no newer edit can come
    try:
        nvim.api.command("write")
        assert nvim.lua("return require('rest-lsp').is_visible()")
        nvim.type("yyP<Tab>")  # in one burst, so that Tab comes before any event
        wait_for(nvim.text, "def total(rows):  # mine\n" + with_parameter("rows"))
    finally:
        server.resume()


def test_an_edit_out_of_sight_is_told_at_the_cursor(nvim):
    nvim.setup()
    nvim.open("def total(items):\n" + "    # more\n" * 60 + "    return sum(items)\n")
    wait_for(nvim.status, "REST ready")
    nvim.type(RENAME + "<Esc>")
    wait_for_edit(nvim, "def total(rows): <Tab>: line 62, items → rows")
    nvim.type("<Tab>")
    wait_for(nvim.line, "    return sum(rows)")
    nvim.type("<C-o>")
    wait_for(nvim.line, "def total(rows):")


def test_an_accepted_call_gets_its_import_and_typing_goes_on(nvim, service):
    (nvim.project / "money.py").write_text(LIBRARY)
    nvim.setup()
    nvim.open(CALL_HEAD)
    wait_for(lambda: service.has_indexed(nvim.project))
    nvim.type("A")
    wait_for(nvim.ghost, CALL_REST)
    nvim.type("<Tab>")
    wait_for(nvim.text, CALL_IMPORTED)
    nvim.type("!")
    wait_for(nvim.text, CALL_IMPORTED + "!")
    nvim.type("<Esc>u")
    wait_for(nvim.text, CALL_HEAD)


def test_a_typed_call_is_offered_its_import_and_the_cursor_stays(nvim, service):
    (nvim.project / "money.py").write_text(LIBRARY)
    nvim.setup()
    nvim.open(CALL_HEAD)
    wait_for(lambda: service.has_indexed(nvim.project))
    nvim.type(f"A{CALL_REST}<Esc>")
    wait_for_edit(nvim, "from money import format_currency")
    nvim.type("<Tab>a!")
    wait_for(nvim.text, CALL_IMPORTED + "!")


@pytest.mark.parametrize(
    ("start", "end", "text", "drawn", "result"),
    [
        ((0, 0), (0, 0), "import os\n", ["import os", "one <Tab>", "two"], "import os\none\ntwo"),
        ((0, 3), (0, 3), "(\n  x)", ["one( <Tab>", "  x)", "two"], "one(\n  x)\ntwo"),
        ((2, 0), (2, 0), "three\n", ["one", "two <Tab>", "three"], "one\ntwo\nthree"),
        ((0, 0), (1, 0), "", ["one <Tab>", "two"], "two"),
        ((1, 0), (2, 0), "", ["one <Tab>", "two"], "one"),
    ],
)
def test_edits_of_lines_are_drawn_and_applied(nvim, start, end, text, drawn, result):
    def position(line, character):
        return {"line": line, "character": character}

    nvim.lua(
        f"{LOAD_FROM_CHECKOUT}; require('rest-lsp')"
    )  # no setup(), whose events would erase it
    nvim.open("one\ntwo\n")
    nvim.lua(
        """
        local documents = require("rest-lsp.documents")
        local client = { offset_encoding = "utf-8", notify = function() end }
        client.is_stopped, edit = client.notify, ...
        documents.send(client, 1)
        edit = documents.edit_in(1, edit, client)
        require("rest-lsp.edit_view").draw(edit, "<Tab>")""",
        {"range": {"start": position(*start), "end": position(*end)}, "text": text},
    )
    assert [row.rstrip() for row in nvim.screen().split("\n")[: len(drawn)]] == drawn
    nvim.lua("require('rest-lsp.insertion').go_and_apply(edit)")
    assert nvim.text() == result


def test_quick_tabs_each_take_an_edit_and_none_indents(renaming):
    nvim = renaming
    nvim.type(RENAME + "<Esc>")
    wait_for_edit(nvim, "itemsrows")
    nvim.type("<Tab><Tab><Tab>")
    wait_for(nvim.text, with_parameter("rows", uses=2))


def test_tab_leads_to_the_next_file_and_escape_ends_the_rename(nvim, service):
    user = "from mime import sniff\nsniff()\nsniff()\n"
    (nvim.project / "user.py").write_text(user)
    nvim.setup()
    nvim.open("def sniff(): ...\n", "mime.py")
    wait_for(lambda: service.has_indexed(nvim.project))
    nvim.api.command(f"cd {nvim.project}")
    nvim.type("ggwcwzork<Esc>")
    wait_for_edit(nvim, "<Tab>: go to user.py:1")
    nvim.type("<Tab>")
    wait_for_edit(nvim, "import sniffzork")
    nvim.type("<Tab>")
    wait_for_edit(nvim, "sniffzork()")
    nvim.type("<Esc>Go# done<Esc>")
    wait_for(lambda: service.sent("textDocument/copilotInlineEdit")[-1]["position"]["line"], 3)
    assert "sniffzork" not in nvim.screen()
    assert (nvim.project / "user.py").read_text() == user


def test_pyrights_error_shows_a_member_through_any_receiver(nvim):
    pyright = find_tool("pyright-langserver") or pytest.skip(".ci/editors installs pyright")
    text = "class Till:\n    coins = 1\n\n\nprint([it.coins for it in [Till()]])"
    nvim.setup()
    nvim.open(text)
    nvim.lua("vim.lsp.start({ name = 'pyright', cmd = { ..., '--stdio' } })", pyright)
    wait_for(nvim.status, "REST ready")
    nvim.type("2G^cwcents<Esc>")
    wait_for_edit(nvim, "it.coinscents")
    nvim.type("<Tab>")
    wait_for(nvim.text, text.replace("coins", "cents"))
