"""code-server on loopback with the packaged extension, driven through Chromium."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.editors.samples import GREETING_HEAD, GREETING_REST, GREETINGS
from tests.editors.service import DEADLINE_S, REPOSITORY, wait_for

VSIX = REPOSITORY / "editors" / "vscode" / "rest-lsp.vsix"

RETYPE_S = 4

# Nothing here changes how typing, menus or suggestions behave.
USER_SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "json.schemaDownload.enable": False,
    "workbench.enableExperiments": False,
    "workbench.settings.enableNaturalLanguageSearch": False,
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "security.workspace.trust.startupPrompt": "never",
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
}

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

# Lines are drawn in any order, and a suggestion's later lines are drawn apart from the text.
READ_LINES = """(editor, ghost) => {
  const GHOST = "[class*=ghost-text]";
  const top = (line) => line.getBoundingClientRect().top;
  return [...editor.querySelectorAll(".view-line")]
    .sort((a, b) => top(a) - top(b))
    .flatMap((line) => {
      const isExtra = line.closest(".view-zones") !== null;
      const spans = [...line.querySelectorAll("span:not(:has(span))")];
      const wanted = spans.filter((span) => (isExtra || span.matches(GHOST)) === ghost);
      const text = wanted.map((span) => span.textContent).join("").replaceAll("\\u00a0", " ");
      return (ghost ? isExtra || wanted.length > 0 : !isExtra) ? [[isExtra, text]] : [];
    })
    .map(([isExtra, text], index) => (isExtra && index === 0 ? "\\n" : "") + text)
    .join("\\n");
}"""

GHOST_COLUMN = """(editor) => {
  const ghost = editor.querySelector(".view-lines [class*=ghost-text]");
  const box = ghost?.getBoundingClientRect();
  const edge = ghost?.closest(".view-line").getBoundingClientRect().left;
  return ghost && Math.round(((box.left - edge) * ghost.textContent.length) / box.width);
}"""

CURSOR_COLUMN = """(editor) => {
  const first = editor.querySelector(".view-lines .view-line > span");
  const box = first.getBoundingClientRect();
  const cursor = editor.querySelector(".cursor").getBoundingClientRect();
  return Math.round(((cursor.left - box.left) * first.textContent.length) / box.width);
}"""

# Decorations draw their text from a style sheet.
READ_DECORATIONS = """(editor) => [...editor.querySelectorAll(".view-line span[class*=ced-]")]
  .map((span) => getComputedStyle(span).textDecorationLine === "line-through"
    ? span.textContent
    : getComputedStyle(span, "::after").content.match(/^"(.*)"$/)?.[1])
  .filter(Boolean)
  .map((text) => text.replaceAll("\\u00a0", " "))"""


class VSCode:
    def __init__(self, page, pid, folder):
        self.page = page
        self.pid = pid
        self.project = folder / "project"
        self.status_item = page.locator('[id="rest-lsp.rest-lsp"]')
        self._machine_settings = folder / "data" / "Machine" / "settings.json"
        self._logs = folder / "data" / "logs"
        self.menu = page.locator(".suggest-widget.visible")
        self.notifications = page.locator(".notification-toast")
        self._editor = page.locator(".monaco-editor.focused")

    def configure(self, **settings):
        """Replaces the user's rest-lsp settings on the machine that runs the extension."""
        named = {f"rest-lsp.{name}": value for name, value in settings.items()}
        self._machine_settings.write_text(json.dumps(named))

    def _pick(self, text, label):
        """Again if an editor that is still opening takes the focus, which closes the box."""
        from playwright.sync_api import TimeoutError

        def attempt():
            self.press("F1")
            rows = self.page.locator(".quick-input-list .monaco-list-row .label-name")
            row = rows.filter(has_text=re.compile(f"^{re.escape(label)}$")).first
            with suppress(TimeoutError):
                self.page.locator(".quick-input-box input").fill(text, timeout=RETYPE_S * 1000)
                row.wait_for(timeout=RETYPE_S * 1000)
                return row

        wait_for(attempt).click()

    def run(self, command):
        self._pick(f">{command}", command)

    def open(self, name, text):
        """Leaves the cursor at the end."""
        path = self.project / name
        path.write_bytes(text.encode())
        self._pick(str(path), name)
        self.page.locator(".tab.active", has_text=name).wait_for()
        if path.suffix != ".ipynb":
            self.page.locator(f'.monaco-editor.focused[data-uri$="/{name}"]').wait_for()
            self.press("Control+End")
        return path

    def type(self, text):
        self.page.keyboard.type(text)

    def type_for_suggestion(self, character, opens_menu=True):
        """Returns the ghost text. A new editor ignores keys until it loads inline suggestions."""

        def attempt():
            with suppress(AssertionError):
                if opens_menu:
                    self.type_past_menu(character, RETYPE_S)
                else:
                    self.type(character)
                return wait_for(self.ghost, seconds=RETYPE_S)
            self.press("Backspace")

        return wait_for(attempt)

    def ask(self):
        """Like `type_for_suggestion`, with the key that asks."""

        def attempt():
            self.press("Alt+\\")
            with suppress(AssertionError):
                return wait_for(self.ghost, seconds=RETYPE_S)

        return wait_for(attempt)

    def type_past_menu(self, character, seconds=None):
        """A letter opens the IntelliSense menu, which has Tab and Escape until it is closed."""
        self.type(character)
        if character.isalpha():
            wait_for(self.menu.count, seconds=seconds)
            self.press("Escape")
            wait_for(self.menu.count, 0)

    def rename_parameter(self, name):
        """Types over the last one of the function on the first line."""
        for key in ("Control+Home", "End", "ArrowLeft", "ArrowLeft", "Control+Shift+ArrowLeft"):
            self.press(key)
        self.type(name)

    def log(self):
        (path,) = self._logs.glob("*/exthost*/rest-lsp.rest-lsp/rest-lsp.log")
        return path.read_text()

    def ghost_column(self):
        """Where the suggestion is drawn, in characters from the text's left edge."""
        return self._editor.evaluate(GHOST_COLUMN)

    def cursor_column(self):
        return self._editor.evaluate(CURSOR_COLUMN)

    def press(self, key):
        self.page.keyboard.press(key)

    def start_greeting(self, name):
        path = self.open(name, GREETINGS + GREETING_HEAD[:-1])
        self.type_for_suggestion(GREETING_HEAD[-1])
        wait_for(self.ghost, GREETING_REST)
        return path

    def ghost(self):
        return self._editor.evaluate(READ_LINES, True)

    def edit(self):
        """What is struck out and what is drawn for a next edit."""
        return self._editor.evaluate(READ_DECORATIONS)

    def text(self):
        return self._editor.evaluate(READ_LINES, False)

    def line(self):
        return self.text().split("\n")[-1]

    def status(self):
        return self.status_item.get_attribute("aria-label")


def _end_process_tree(process):
    family = psutil.Process(process.pid).children(recursive=True)
    for member in [*family, psutil.Process(process.pid)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


@contextmanager
def _code_server(program, folder, environment, settings):
    for scope, values in {"User": USER_SETTINGS | settings, "Machine": {}}.items():
        (folder / "data" / scope).mkdir(parents=True)
        (folder / "data" / scope / "settings.json").write_text(json.dumps(values))
    (folder / "config.yaml").write_text("auth: none\nbind-addr: 127.0.0.1:0\n")
    command = [program, "--config", folder / "config.yaml", "--user-data-dir", folder / "data"]
    command += ["--extensions-dir", folder / "extensions"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
    environment = environment | {
        "PATH": f"{Path(program).parent}{os.pathsep}{environment['PATH']}",  # for its own Node
        "EXTENSIONS_GALLERY": "{}",
        "VSCODE_CLI": "1",  # keeps this PATH, instead of asking a login shell for one
    }
    subprocess.run([*command, "--install-extension", VSIX], env=environment, check=True)
    log = folder / "code-server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        address = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))
        yield address[0], process.pid
    finally:
        _end_process_tree(process)


@contextmanager
def start_vscode(
    code_server, chromium, folder, environment, settings=None, size=(1280, 900), scale=1
):
    """Opens `folder`/project."""
    from playwright.sync_api import sync_playwright

    with (
        _code_server(code_server, folder, environment, settings or {}) as (address, pid),
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as browser,
    ):
        viewport = {"width": size[0], "height": size[1]}
        page = browser.new_page(viewport=viewport, device_scale_factor=scale)
        page.set_default_timeout(DEADLINE_S * 1000)
        page.goto(f"{address}/?folder={folder / 'project'}")
        editor = VSCode(page, pid, folder)
        editor.status_item.wait_for()
        yield editor
