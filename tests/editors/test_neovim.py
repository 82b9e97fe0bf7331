"""Suggestions under real keys in Neovim, against the real server and model."""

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
    WEATHER,
    WEATHER_HEAD,
)
from tests.editors.service import servers_under, wait_for


def test_tab_accepts_after_non_ascii_text_and_undo_takes_back_only_that(suggesting, service):
    nvim, accepted = suggesting, service.statistics()["accepted"]
    assert nvim.line() == GREETING_HEAD
    nvim.type("<Tab>")
    wait_for(nvim.text, GREETINGS + GREETING_HEAD + GREETING_REST)
    wait_for(lambda: service.statistics()["accepted"], accepted + 1)
    nvim.type("<Esc>u")
    wait_for(nvim.line, GREETING_HEAD)


def test_a_crlf_file_takes_a_word_a_line_and_the_rest(nvim, service):
    nvim.setup()
    path = nvim.open(LOADERS.replace("\n", "\r\n"))
    nvim.type("o" + LOADER_HEAD)
    wait_for(nvim.ghost, LOADER_BODY)
    nvim.type("<M-Right>")
    wait_for(nvim.line, "    with")
    assert nvim.ghost() == LOADER_BODY.removeprefix("\n    with")
    nvim.type("<M-C-Right>")
    wait_for(nvim.line, "    with open(path) as file:")
    nvim.type("<Tab><Esc>:write<CR>")
    wait_for(
        path.read_bytes, f"{LOADERS}{LOADER_HEAD}{LOADER_BODY}\n".replace("\n", "\r\n").encode()
    )
    wait_for(service.sent_commands, ["rest-lsp.accepted"] * 3)


def test_a_closing_bracket_is_not_doubled(nvim):
    nvim.setup()
    nvim.open(GREETINGS + GREETING_HEAD + ")\n")
    nvim.type("$i")
    wait_for(nvim.ghost)
    nvim.type("<Tab>")
    wait_for(nvim.line, GREETING_HEAD + GREETING_REST)


def test_a_dedent_is_drawn_accepted_and_repeated_at_its_own_depth(nvim):
    nvim.setup()
    nvim.open(GUARDS)
    nvim.api.command("setlocal noautoindent indentexpr=")
    nvim.type("o" + GUARD_HEAD.replace("\n", "<CR>"))
    wait_for(lambda: nvim.screen().count("\nexcept OSError:"), 5)
    nvim.type("<M-Right>")
    wait_for(nvim.line, "except")
    nvim.type("<M-C-Right><Esc>.")
    wait_for(nvim.text, f"{GUARDS}{GUARD_DEDENTED}\n{GUARD_DEDENTED}")


def test_dot_repeats_the_typed_keys_and_the_accepted_text(suggesting):
    suggesting.type("<Tab>;<Esc>.")
    line = f"{GREETING_HEAD}{GREETING_REST};"
    wait_for(suggesting.text, f"{GREETINGS}{line}\n{line}")


def test_a_word_of_japanese_is_one_word(nvim):
    nvim.setup()
    nvim.open(WEATHER)
    nvim.type("o" + WEATHER_HEAD)
    wait_for(lambda: nvim.ghost().startswith("は晴れです。明日は雨です。"))
    nvim.type("<M-Right>")
    wait_for(nvim.line, WEATHER_HEAD + "は")


def test_all_of_a_suggestion_shows_in_a_small_window(nvim):
    def packed(text):
        return "".join(text.split())

    nvim.setup()
    nvim.open(LOADERS)
    nvim.api.command("set columns=30 lines=10 number")
    nvim.type("o" + LOADER_HEAD)
    for option in ("wrap", "nowrap"):
        nvim.api.command(f"set {option}")
        wait_for(lambda: packed(LOADER_HEAD + LOADER_BODY) in packed(nvim.screen()))
    nvim.type("<Tab>")
    wait_for(nvim.text, LOADERS + LOADER_HEAD + LOADER_BODY)


def test_unnamed_and_acwrite_buffers_each_get_their_own_suggestions(nvim):
    nvim.setup()
    for command, text, head, ghost in [
        ("enew", GREETINGS, GREETING_HEAD, GREETING_REST),
        ("enew", LOADERS, LOADER_HEAD, LOADER_BODY),
        ("edit host://sample.py | set buftype=acwrite", GREETINGS, GREETING_HEAD, GREETING_REST),
    ]:
        nvim.api.command(f"{command} | set filetype=python")
        nvim.api.current.buffer[:] = text.splitlines()
        nvim.type("Go" + head)
        wait_for(nvim.ghost, ghost)
        nvim.type("<Esc>")
        wait_for(nvim.ghost, "")


def test_the_servers_copy_follows_every_kind_of_edit(nvim, service):
    def servers_copy():
        lines = service.sent("textDocument/didOpen")[-1]["textDocument"]["text"].splitlines()
        for params in service.sent("textDocument/didChange"):
            (change,) = params["contentChanges"]
            first, last = (change["range"][end]["line"] for end in ("start", "end"))
            lines[first:last] = change["text"].splitlines()
        return "\n".join(lines)

    nvim.setup()
    nvim.open(LOADERS)
    wait_for(lambda: service.sent("textDocument/didOpen"))
    for keys in ["ggdd", "yyP", "3J", "ggdG", "u", ":g/def/d<CR>", "Gox<CR>y<Esc>", ":e!<CR>"]:
        before = nvim.text()
        nvim.type(keys + "i")
        wait_for(lambda before=before: before != nvim.text() == servers_copy())
        nvim.type("<Esc>")


def test_typing_along_keeps_the_rest_and_anything_else_removes_it_at_once(suggesting):
    nvim = suggesting
    (server,) = servers_under(nvim.process.pid)
    server.suspend()  # what follows cannot be the server's doing
    try:
        nvim.type("nel")
        wait_for(nvim.ghost, GREETING_REST.removeprefix("nel"))
        nvim.type("Z")
        wait_for(nvim.ghost, "")
        assert nvim.status() == "REST working"
        nvim.type("<BS>_na")
        wait_for(nvim.line, GREETING_HEAD + "nel_na")
    finally:
        server.resume()
    assert wait_for(nvim.ghost) == GREETING_REST.removeprefix("nel_na")


def test_a_request_is_out_before_any_timer_could_fire(suggesting):
    suggesting.lua("""
        vim.api.nvim_create_autocmd("TextChangedI", { callback = function()
          vim.g.status_at_key = require("rest-lsp").statusline()
        end })""")
    suggesting.type("Z")
    assert wait_for(lambda: suggesting.api.vars.get("status_at_key")) == "REST working"


@pytest.mark.parametrize(
    ("mapping", "inserted"),
    [
        ("", "\t"),
        ("inoremap <Tab> mine", "mine"),
        ("inoremap <buffer> <expr> <Tab> 'lo' . 'cal'", "local"),
        ("lua vim.keymap.set('i', '<Tab>', function() return 'lua' end, { expr = true })", "lua"),
    ],
)
def test_without_a_suggestion_tab_does_what_it_did_before(nvim, mapping, inserted):
    nvim.setup()
    nvim.open(GREETINGS)
    nvim.api.command(f"setlocal noexpandtab softtabstop=0 | {mapping}")
    nvim.start_greeting()
    nvim.type("<C-]><Tab>")
    wait_for(nvim.line, GREETING_HEAD + inserted)

    nvim.type("<Esc>dd")
    nvim.start_greeting()
    nvim.type("Z<Tab>!")  # in one burst, so that Tab meets a suggestion that is out of date
    wait_for(nvim.line, f"{GREETING_HEAD}Z{inserted}!")


def test_dismiss_then_trigger(suggesting, service):
    suggesting.type("<C-]>")
    wait_for(suggesting.ghost, "")
    suggesting.type("<M-\\>")
    wait_for(suggesting.ghost, GREETING_REST)
    assert service.sent("textDocument/inlineCompletion")[-1]["context"] == {"triggerKind": 1}


def test_next_and_previous_cycle_through_alternatives(nvim):
    nvim.setup()
    nvim.open("import json\nimport os\n")
    wait_for(nvim.status, "REST ready")
    nvim.type("oimport <M-\\>")  # too unsure to show unasked
    first = wait_for(nvim.ghost)
    nvim.type("<M-]>")
    wait_for(lambda: nvim.ghost() not in ("", first))
    second = nvim.ghost()
    nvim.type("<M-[>")
    wait_for(nvim.ghost, first)
    nvim.type("<M-]><Tab>")
    wait_for(nvim.line, "import " + second)


@pytest.mark.parametrize("key", ["<Esc>", "<C-c>"])
def test_leaving_insert_mode_removes_the_suggestion_and_its_keys(suggesting, key):
    suggesting.type(key)
    wait_for(suggesting.ghost, "")
    assert suggesting.api.current.buffer.api.get_keymap("i") == []


def test_beside_a_menu_a_suggestion_shows_and_tab_stays_the_menus(suggesting):
    def has_tab():  # Neovim has a mapping of its own, for snippets
        return suggesting.lua("return vim.fn.maparg('<Tab>', 'i', false, true).buffer == 1")

    suggesting.api.command("set completeopt=menuone,noselect")
    suggesting.type("<C-n>")
    wait_for(suggesting.api.funcs.pumvisible)
    wait_for(lambda: suggesting.ghost() == GREETING_REST and not has_tab())
    suggesting.type("<C-e>")
    wait_for(has_tab)


def test_a_completion_menu_can_have_the_screen_until_it_closes(suggesting):
    suggesting.setup(beside_menu=False)
    wait_for(suggesting.ghost, GREETING_REST)
    suggesting.api.command("set completeopt=menuone,noselect")
    suggesting.type("<C-n>")
    wait_for(suggesting.api.funcs.pumvisible)
    wait_for(suggesting.ghost, "")
    suggesting.type("<C-e>")
    wait_for(suggesting.ghost, GREETING_REST)


def test_beside_a_menu_only_the_line_that_shows_is_accepted(nvim):
    nvim.setup(beside_menu=True)
    nvim.open(f"{LOADERS}{LOADER_HEAD}\n    wi")
    nvim.api.command("set completeopt=menuone,noselect")
    nvim.type("A")
    wait_for(nvim.ghost, LOADER_BODY.removeprefix("\n    wi"))
    nvim.type("<C-n>")
    wait_for(nvim.ghost, "th open(path) as file:")
    assert nvim.api.funcs.pumvisible()
    nvim.type("<Tab>")
    wait_for(nvim.line, "    with open(path) as file:")
    assert not nvim.api.funcs.pumvisible()
    nvim.type("<Tab>")
    wait_for(nvim.text, LOADERS + LOADER_HEAD + LOADER_BODY)


def test_neovims_own_inline_completion_leaves_this_server_alone(nvim):
    nvim.lua("vim.lsp.inline_completion.enable()")
    nvim.setup()
    nvim.open(GREETINGS)
    nvim.start_greeting()
    assert nvim.lua("return vim.lsp.get_clients({ bufnr = 0 })") == []
