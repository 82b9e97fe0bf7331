"""Remakes docs/images from the real editors and model: python -m tests.editors.screenshots"""

import re
import tempfile
from pathlib import Path

from tests.editors.neovim import LOAD_FROM_CHECKOUT
from tests.editors.service import REPOSITORY, Service, find_tool, wait_for
from tests.editors.vscode import start_vscode

IMAGES = REPOSITORY / "docs" / "images"

LEDGER = """\
def record_payment(account, amount):
    account.entries.append(("payment", amount))


def record_refund(account, amount):
    account.entries.append(("refund", -amount))
"""

BILLING = """\
import ledger


def charge_order(order, account):
    if order.is_cancelled:
        raise ValueError(f"Cannot charge order {order.id}")
    amount = sum(item.price for item in order.items)
    ledger.record_payment(account, amount)
    return amount


def refund_order(order, account)"""
LAST_KEY = ":"

REPORT = """\
def summarize(items):
    if not items:
        return "Nothing was sold"
    total = sum(order.amount for order in items)
    return f"{len(items)} sales, {total} in all"
"""

INIT_LUA = f"""
{LOAD_FROM_CHECKOUT}
require("rest-lsp").setup()
vim.g.loaded_python3_provider = 0
vim.o.number, vim.o.termguicolors, vim.o.swapfile = true, true, false
vim.o.statusline = " %t %m%=%{{v:lua.require'rest-lsp'.statusline()}}  %l:%c "
"""

SETTINGS = {
    "security.workspace.trust.enabled": False,
    "workbench.colorTheme": "Dark Modern",
    "breadcrumbs.enabled": False,
    "editor.cursorBlinking": "solid",
    "terminal.integrated.defaultLocation": "editor",
    "terminal.integrated.gpuAcceleration": "off",  # so that the screen can be read
    "terminal.integrated.enableKittyKeyboardProtocol": False,  # it lowers Playwright's capitals
    "terminal.integrated.minimumContrastRatio": 1,
    "terminal.integrated.defaultProfile.linux": "nvim",
}


def shoot_vscode(vscode):
    vscode.open("billing.py", BILLING)
    vscode.type_for_suggestion(LAST_KEY)
    vscode.page.wait_for_timeout(1000)  # for syntax colours
    wait_for(lambda: "ready" in vscode.status())
    vscode.page.mouse.move(0, 0)
    vscode.page.screenshot(path=IMAGES / "vscode.png", caret="initial")
    vscode.run("View: Revert and Close Editor")


def shoot_next_edit(vscode):
    vscode.open("report.py", REPORT)
    vscode.rename_parameter("orders")
    wait_for(vscode.edit)
    vscode.press("Tab")
    wait_for(lambda: vscode.text().count("orders") == 2 and vscode.edit())
    vscode.page.wait_for_timeout(1000)  # for syntax colours
    clip = vscode.page.locator(".monaco-editor.focused").bounding_box() | {"height": 130}
    vscode.page.screenshot(path=IMAGES / "next-edit.png", clip=clip, caret="initial")
    vscode.run("View: Revert and Close Editor")


def shoot_neovim(vscode):
    """VS Code only lends its terminal, since a test machine has no screen for another."""
    vscode.run("Terminal: Create New Terminal")
    screen = vscode.page.locator(".xterm-screen")
    wait_for(lambda: "REST ready" in screen.inner_text())
    vscode.type("GA" + LAST_KEY)
    wait_for(lambda: re.search(r"refund_order.*:.*\n.*[a-z]", screen.inner_text()))
    wait_for(lambda: "REST ready" in screen.inner_text())
    screen.screenshot(path=IMAGES / "nvim.png", caret="initial")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project" / ".git").mkdir(parents=True)
        (folder / "project" / "ledger.py").write_text(LEDGER)
        (folder / "init.lua").write_text(INIT_LUA)
        nvim = {
            "path": find_tool("nvim"),
            "args": ["--clean", "-u", str(folder / "init.lua"), "billing.py"],
            "env": {"XDG_STATE_HOME": name},
        }
        settings = SETTINGS | {"terminal.integrated.profiles.linux": {"nvim": nvim}}
        programs = find_tool("code-server"), find_tool("chromium")
        service = Service(folder)
        try:
            with start_vscode(
                *programs, folder, service.environment, settings, size=(960, 500), scale=1.5
            ) as vscode:
                wait_for(lambda: "ready" in vscode.status())
                shoot_vscode(vscode)
                shoot_next_edit(vscode)
                shoot_neovim(vscode)
        finally:
            service.stop()


if __name__ == "__main__":
    main()
