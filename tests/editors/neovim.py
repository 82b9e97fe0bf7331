"""A headless Neovim, driven by real keys and read from its screen marks."""

import subprocess

import pynvim

from tests.editors.samples import GREETING_HEAD, GREETING_REST
from tests.editors.service import REPOSITORY, wait_for

LOAD_FROM_CHECKOUT = f"vim.opt.runtimepath:append([[{REPOSITORY}]])"

GHOST_TEXT = """
local ours = vim.api.nvim_create_namespace("rest-lsp")
local marks = vim.api.nvim_buf_get_extmarks(0, ours, 0, -1, { details = true })
local lines = {}
for _, mark in ipairs(marks) do
  for _, chunks in ipairs({ mark[4].virt_text, unpack(mark[4].virt_lines or {}) }) do
    table.insert(lines, chunks[1] and chunks[1][1] or "")
  end
end
return table.concat(lines, "\\n")
"""

SCREEN = """
vim.cmd.redraw()
local rows = {}
for row = 1, vim.fn.winheight(0) do
  rows[row] = ""
  for column = 1, vim.o.columns do
    rows[row] = rows[row] .. vim.fn.screenstring(row, column)
  end
end
return table.concat(rows, "\\n")
"""


class Neovim:
    def __init__(self, program, folder, environment):
        self.project = folder / "project"
        (self.project / ".git").mkdir(parents=True)
        # Only Neovim's own folders move: the server must still find the downloaded model.
        private = [
            f"let $XDG_{kind}_HOME = '{folder / kind.lower()}'"
            for kind in ("CONFIG", "DATA", "STATE")
        ]
        private.append("let g:loaded_python3_provider = 0")  # seeking one takes seconds
        socket = folder / "nvim.sock"
        options = ["--clean", "--headless", "-n", "--listen", socket]
        self.process = subprocess.Popen(
            [program, *options, "--cmd", " | ".join(private)],
            cwd=folder,
            env=environment | {"NVIM_LOG_FILE": str(folder / "nvim.log")},
            stdin=subprocess.DEVNULL,
        )
        wait_for(socket.exists)
        self.api = pynvim.attach("socket", path=str(socket))

    def close(self):
        self.api.close()
        self.process.terminate()
        self.process.wait()

    def lua(self, code, *arguments):
        return self.api.exec_lua(code, *arguments)

    def setup(self, **options):
        self.lua(LOAD_FROM_CHECKOUT)
        self.lua("require('rest-lsp').setup(...)", options or [])

    def open(self, text, name="sample.py"):
        """Leaves the cursor on the last line."""
        path = self.project / name
        path.write_bytes(text.encode())
        self.api.command(f"edit {path} | $")
        return path

    def type(self, keys):
        self.api.input(keys)

    def start_greeting(self):
        self.type("Go" + GREETING_HEAD)
        wait_for(self.ghost, GREETING_REST)

    def ghost(self):
        return self.lua(GHOST_TEXT)

    def screen(self):
        return self.lua(SCREEN)

    def text(self):
        return "\n".join(self.api.current.buffer[:])

    def line(self):
        return self.api.current.line

    def status(self):
        return self.lua("return require('rest-lsp').statusline()")

    def details(self):
        return self.api.command_output("RestLsp")

    def messages(self):
        return self.api.command_output("messages")
