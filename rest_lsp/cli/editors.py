"""Which editors are installed, and what each still needs."""

import json
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rest_lsp.errors import command_line

OLDEST_NEOVIM = (0, 12)
NEOVIM_TOO_OLD = "This Neovim has no inline completion. Install 0.12 or later."
_VSCODES = ("code", "code-insiders", "codium", "code-server")


def neovim_version() -> tuple[int, ...] | None:
    if not (nvim := shutil.which("nvim")):
        return None
    output = subprocess.run([nvim, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", output)[:2]))


def vscode_has_extension() -> bool | None:
    """None without VS Code."""
    folders = [*Path.home().glob(".vscode*/extensions")]
    folders += Path.home().glob(".local/share/code-server/extensions")
    if not folders and not any(map(shutil.which, _VSCODES)):
        return None
    return any(any(folder.glob("rest-lsp.rest-lsp-*")) for folder in folders)


def neovim_step() -> str | None:
    if (version := neovim_version()) is None:
        return None
    if version < OLDEST_NEOVIM:
        return NEOVIM_TOO_OLD
    lines = f'vim.pack.add({{ "{_checkout().as_uri()}" }})', 'require("rest-lsp").setup()'
    return "\n  ".join(["Neovim: add this to init.lua, then open a project and type.", *lines])


def vscode_step() -> str | None:
    if (installed := vscode_has_extension()) is not False:
        return "VS Code has the extension. Open a project and type." if installed else None
    program = next(filter(shutil.which, _VSCODES), "code")
    enter = command_line(["cd", str(_checkout() / "editors" / "vscode")])
    lines = enter, "npm ci", "npm run package", f"{program} --install-extension rest-lsp.vsix"
    return "\n  ".join(["VS Code: run these, then open a project and type.", *lines])


def _checkout() -> Path:
    """The clone that rest-lsp was installed from, which pip records."""
    record = metadata.distribution("rest-lsp").read_text("direct_url.json")
    url = urlsplit(json.loads(record)["url"] if record else "")
    return Path(url2pathname(url.path) if url.scheme == "file" else "/path/to/rest-lsp").absolute()
