"""The Lua functions, key actions and commands of release 0.1."""

import json
import os
import subprocess

from tests.editors.service import REPOSITORY
from tests.support.surface import assert_kept

LIST = """
vim.opt.runtimepath:append(arg[1])
local plugin = require("rest-lsp")
plugin.setup({ path = "true", settings = {}, keys = {} })
io.write(vim.json.encode({
  functions = vim.tbl_filter(function(name) return vim.is_callable(plugin[name]) end,
    vim.tbl_keys(plugin)),
  keys = vim.tbl_keys(require("rest-lsp.config").keys),
  commands = vim.fn.getcompletion("RestLsp ", "cmdline"),
}))
"""


def test_released_names_are_kept(nvim_program, tmp_path):
    (tmp_path / "list.lua").write_text(LIST)
    command = [nvim_program, "--clean", "-l", tmp_path / "list.lua", REPOSITORY]
    found = subprocess.check_output(command, env=os.environ | {"XDG_STATE_HOME": str(tmp_path)})
    found = json.loads(found)
    for kind in ("functions", "keys", "commands"):
        assert_kept(f"Neovim {kind}", found[kind])
