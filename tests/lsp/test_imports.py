"""Accepting a suggestion adds its import, through plain LSP."""

import pytest

from rest_lsp.bench.support.editor import Editor
from tests.support.service import DEADLINE_S, texts, write_project

FILES = {
    "money.py": "def format_cents(cents, currency):\n    return f'{cents / 100:.2f} {currency}'\n",
    "cart.py": "from money import format_cents\n\ndef show(cart):\n    format_cents(cart.total)\n",
}
IMPORT = "from money import format_cents"
BEFORE, CALL = "def show(invoice):\n    print(form", "at_cents(invoice.total, 'EUR')"


class EditingEditor(Editor):
    """Applies the server's edits, unless they are for an older version."""

    keys_before_edits = ""

    def send(self, message):
        params = message.get("params") or {}
        if message.get("method") == "initialize":
            edits = {"applyEdit": True, "workspaceEdit": {"documentChanges": True}}
            params["capabilities"]["workspace"] = edits
        super().send(message)

    def _take(self, message):
        if message.get("method") != "workspace/applyEdit":
            return super()._take(message)
        self.received.append(message)
        [change] = message["params"]["edit"]["documentChanges"]
        uri = change["textDocument"]["uri"]
        if self.keys_before_edits:
            self.insert(uri, 0, self.keys_before_edits)
            self.keys_before_edits = ""
        applied = change["textDocument"]["version"] == self.versions[uri]
        for edit in change["edits"] if applied else ():
            start, end = (self.offset(uri, edit["range"][edge]) for edge in ("start", "end"))
            self.replace(uri, start, end, edit["newText"])
        self.send({"id": message["id"], "result": {"applied": applied}})


@pytest.fixture
def editor(scripted, tmp_path):
    scripted.script["    print(form"] = CALL + ")"
    with EditingEditor([write_project(tmp_path, FILES)], timeout=DEADLINE_S) as editor:
        editor.wait_until_ready()
        yield editor


def offer(editor, path, before=BEFORE, after=")\n"):
    uri = editor.open(path, before + after)
    [item] = editor.complete(uri, len(before))
    return uri, item


def report_accept(editor):
    return editor.start("workspace/executeCommand", {"command": "rest-lsp.accepted"})


def test_a_call_gets_its_import_and_a_missing_one_is_suggested(editor, tmp_path):
    uri, item = offer(editor, tmp_path / "invoice.py")
    editor.accept(uri, item)
    assert editor.texts[uri] == f"{IMPORT}\n\n\n{BEFORE}{CALL})\n"

    editor.replace(uri, 0, len(IMPORT), "")
    editor.result(report_accept(editor))
    assert IMPORT not in editor.texts[uri], "an import that was taken out stays out"
    assert texts(editor.complete(uri, 0)) == [IMPORT]

    head = '\ufeff"""Bills in 💶."""\r\n'
    before = head + BEFORE.replace("\n", "\r\n")
    uri, item = offer(editor, tmp_path / "windows.py", before, ")\r\n")
    editor.accept(uri, item)
    assert editor.texts[uri].startswith(f"{head}\r\n{IMPORT}\r\n\r\n\r\ndef show")

    editor.configure({"auto_import": False})
    uri, item = offer(editor, tmp_path / "off.py")
    editor.accept(uri, item)
    assert editor.texts[uri] == f"{BEFORE}{CALL})\n"


def test_word_by_word_and_with_keys_in_between_the_import_comes_once(editor, tmp_path):
    uri, _ = offer(editor, tmp_path / "invoice.py")
    cursor = editor.insert(uri, len(BEFORE), "at")
    editor.result(report_accept(editor))
    assert not editor.notifications("workspace/applyEdit")

    editor.keys_before_edits = "import os\n\n\n"
    editor.insert(uri, cursor, "_cents")
    for command in [report_accept(editor), report_accept(editor)]:
        editor.result(command)
    assert editor.texts[uri] == f"import os\n\n{IMPORT}\n\n\n{BEFORE}at_cents)\n"
    assert len(editor.notifications("workspace/applyEdit")) == 2, "one was for an older version"
