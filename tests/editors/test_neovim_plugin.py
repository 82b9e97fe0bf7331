"""Installing and setting up the Neovim plugin, and its rules about text."""

import shutil
import subprocess

import pytest

from tests.editors.neovim import LOAD_FROM_CHECKOUT
from tests.editors.samples import GREETING_HEAD, GREETING_REST, GREETINGS
from tests.editors.service import REPOSITORY, wait_for


def test_vim_pack_installs_it_from_a_git_url(nvim, tmp_path):
    origin = tmp_path / "rest-lsp"
    for folder in ("lua", "editors/nvim"):
        shutil.copytree(REPOSITORY / folder, origin / folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Plugin"]):
        subprocess.run(["git", *identity, *arguments], cwd=origin, check=True)

    nvim.lua("vim.opt.packpath:append(vim.fn.stdpath('data') .. '/site')")  # --clean drops it
    nvim.lua("vim.pack.add({ ... }, { confirm = false })", origin.as_uri())
    nvim.lua("require('rest-lsp').setup()")
    nvim.open(GREETINGS)
    nvim.type("o" + GREETING_HEAD)
    wait_for(nvim.ghost, GREETING_REST)
    nvim.api.command("help :RestLsp")
    assert "/site/pack/" in nvim.api.current.buffer.name


def test_the_root_has_one_module_for_lazy_nvim_to_find():
    """lazy.nvim calls setup() on a plugin's only module, whatever the clone is named."""
    assert [path.name for path in (REPOSITORY / "lua").iterdir()] == ["rest-lsp.lua"]


def test_the_committed_help_tags_are_current(nvim, tmp_path):
    """Plugin managers make tags only for a doc folder at a repository's root."""
    doc = REPOSITORY / "editors" / "nvim" / "doc"
    shutil.copy(doc / "rest-lsp.txt", tmp_path)
    nvim.api.command(f"helptags {tmp_path}")
    assert (doc / "tags").read_text() == (tmp_path / "tags").read_text()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("vim.fn.has = function() return 0 end; setup()", "needs Neovim 0.12"),
        ("setup({ model = 'x' })", "unknown option `model`"),
        ("setup({ path = 1 })", "`path` must be a string"),
        ("setup({ keys = { acept = '<C-j>' } })", "unknown action `keys.acept`"),
        ("setup({ settings = { disabled_languages = 'lua' } })", "must be a list"),
    ],
)
def test_a_setup_that_cannot_work_says_why_and_changes_nothing(nvim, code, message):
    nvim.lua(LOAD_FROM_CHECKOUT)
    nvim.lua(f"local setup = require('rest-lsp').setup; vim.schedule(function() {code} end)")
    wait_for(lambda: message in nvim.messages())
    assert nvim.api.funcs.exists(":RestLsp") == 0
    assert nvim.lua("return require('rest-lsp').accept()") is False


def test_a_plugin_that_wraps_a_borrowed_key_can_still_fall_back(nvim):
    nvim.setup()
    nvim.open(GREETINGS)
    nvim.type("o" + GREETING_HEAD)
    wait_for(nvim.ghost, GREETING_REST)
    nvim.lua("""
        local fallback = vim.fn.maparg("<Tab>", "i", false, true).callback
        vim.keymap.set("i", "<Tab>", function() fallback() end, { buffer = true })""")
    nvim.type("<C-]><Tab>!")
    wait_for(lambda: nvim.line().endswith(" !"))


def test_a_trigger_key_in_use_is_left_alone(nvim):
    nvim.api.command("inoremap <C-g> mine")
    nvim.setup(keys={"trigger": "<C-g>"})
    assert nvim.api.funcs.maparg("<C-g>", "i") == "mine"


@pytest.mark.parametrize(
    ("text", "piece", "gone"),
    [
        ("x):\n    pass", "x", ""),
        ("x):\n    pass", "x):", ")"),
        ("g(x), y):\n    pass", "g(x)", ""),
        ("\n    a,\n):", "\n    a,", ""),
        ("x):", "x):", ")"),
    ],
)
def test_accepting_part_neither_doubles_nor_loses_a_bracket(nvim, text, piece, gone):
    nvim.setup()
    superseded = "return require('rest-lsp.suggestion').superseded(...)"
    assert nvim.lua(superseded, {"text": text, "replaced": ")"}, piece) == gone
