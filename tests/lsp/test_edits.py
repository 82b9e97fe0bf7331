"""Next edits, as an editor sees them."""

import random
import re
import threading

import pytest

from tests.support.service import DEADLINE_S, eventually, texts, write_project

DISMISSED = "rest-lsp.editDismissed"
TOTAL = "def total(items):\n    first = items[0]\n    return sum(items)\n"


@pytest.fixture
def editor(scripted, editors, tmp_path):
    editor = editors([write_project(tmp_path, {})], {"draft": "none"})
    editor.wait_until_ready()
    return editor


def retype(editor, uri, old, new):
    """Replaces the first `old`, key by key, and returns the cursor."""
    start = editor.texts[uri].index(old)
    cursor = editor.replace(uri, start, start + len(old), "")
    for key in new:
        cursor = editor.insert(uri, cursor, key)
    return cursor


def test_a_rename_is_finished_one_edit_at_a_time(editor, tmp_path):
    uri = editor.open(tmp_path / "shop.py", TOTAL)
    assert editor.next_edit(uri, 0) is None

    edit = editor.next_edit(uri, retype(editor, uri, "items", "rows"))

    assert edit == {
        "text": "rows",
        "textDocument": {"uri": uri, "version": editor.versions[uri]},
        "range": {"start": {"line": 1, "character": 12}, "end": {"line": 1, "character": 17}},
        "command": {
            "title": "Accept the edit",
            "command": "rest-lsp.editAccepted",
            "arguments": [1],
        },
        "keepCursor": False,
    }
    while edit:
        editor.notify("textDocument/didShowInlineEdit", {"item": edit})
        edit = editor.next_edit(uri, editor.accept_edit(uri, edit))
    assert editor.texts[uri] == TOTAL.replace("items", "rows")


def test_a_dismissal_ends_the_rename(editor, tmp_path):
    uri = editor.open(tmp_path / "shop.py", TOTAL + "x = 1\n")
    cursor = retype(editor, uri, "items", "rows")
    first = editor.next_edit(uri, cursor)
    editor.request("workspace/executeCommand", first["command"] | {"command": DISMISSED})

    assert editor.next_edit(uri, cursor) is None
    assert editor.next_edit(uri, retype(editor, uri, "= 1", "= 2")) is None


def test_an_edit_that_was_undone_or_passed_over_does_not_come_back(editor, tmp_path):
    uri = editor.open(tmp_path / "shop.py", TOTAL + "x = 1\n")
    cursor = retype(editor, uri, "items", "rows")
    first = editor.next_edit(uri, cursor)
    end = editor.accept_edit(uri, first)
    editor.replace(uri, end - len("rows"), end, "items")

    second = editor.next_edit(uri, cursor)
    assert [tuple(it["range"]["start"].values()) for it in (first, second)] == [(1, 12), (2, 15)]
    editor.notify("textDocument/didShowInlineEdit", {"item": second})
    assert editor.next_edit(uri, retype(editor, uri, "= 1", "= 2")) is None


def test_a_name_that_is_typed_and_not_imported_gets_its_import(scripted, editors, tmp_path):
    money = "def format_cents(cents):\n    pass\n\n\ndef parse_cents(text):\n    pass\n"
    editor = editors([write_project(tmp_path, {"money.py": money})], {"draft": "none"})
    editor.wait_until_ready()
    uri = editor.open(tmp_path / "shop.py", "import os\n\n" + TOTAL)
    assert editor.next_edit(uri, retype(editor, uri, "sum", "format_cents")) is None

    edit = editor.next_edit(uri, len(editor.texts[uri]))
    cursor = editor.accept_edit(uri, edit)
    header = "import os\n\nfrom money import format_cents\n\n"
    assert editor.texts[uri] == header + TOTAL.replace("sum", "format_cents")
    assert editor.next_edit(uri, cursor) is None

    cursor = retype(editor, uri, "items[0]", "parse_cents(items)")
    edit = editor.next_edit(uri, cursor)
    assert "parse_cents" in edit["text"]
    editor.request("workspace/executeCommand", edit["command"] | {"command": DISMISSED})
    assert editor.next_edit(uri, editor.insert(uri, cursor, " + 1")) is None


def test_a_reload_from_disk_is_no_edit(editor, tmp_path):
    uri = editor.open(file := tmp_path / "shop.py", TOTAL)
    file.write_text(changed := TOTAL.replace("items", "rows", 1))
    assert editor.next_edit(uri, editor.replace(uri, 0, len(TOTAL), changed)) is None


def test_the_setting_and_a_secret_file_get_none(editor, tmp_path):
    secret = editor.open(tmp_path / ".env", TOTAL)
    assert editor.next_edit(secret, retype(editor, secret, "items", "rows")) is None

    uri = editor.open(tmp_path / "shop.py", TOTAL)
    cursor = retype(editor, uri, "items", "rows")
    assert editor.next_edit(uri, cursor)
    editor.configure({"next_edit": False})
    assert editor.next_edit(uri, cursor) is None


def test_an_edit_never_spreads_a_credential(editor, tmp_path):
    calls = "".join(f"{name} = connect(host, token=None)\n" for name in "abc")
    for value, is_offered in (("token", True), ('"ghp_' + "x7Kq9ZpL2mW4" * 3 + '"', False)):
        uri = editor.open(tmp_path / f"{is_offered}.py", calls)
        retype(editor, uri, "None", value)
        assert bool(editor.next_edit(uri, retype(editor, uri, "None", value))) == is_offered


def test_a_suggestion_goes_before_an_edit_that_was_asked_for_earlier(editor, scripted, tmp_path):
    scripted.script["price = "] = "sum(prices)"
    uri = editor.open(tmp_path / "shop.py", TOTAL + "price = ")
    cursor, end = retype(editor, uri, "items", "lines"), len(editor.texts[uri])
    editor.wait_until_ready()
    scripted.hold()
    passes = scripted.passes
    editor.jump(uri, end)
    eventually(lambda: scripted.passes > passes)  # the model is busy, so both requests wait
    edit, suggestion = editor.ask_for_edit(uri, cursor), editor.ask(uri, end)
    editor.statistics()
    scripted.release()

    assert editor.result(edit)["edits"]
    assert texts(editor._replies[suggestion]["result"]["items"]) == ["sum(prices)"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_an_edit_is_never_for_an_older_version(encoding, scripted, editors, tmp_path):
    """Changes race with requests. Every edit must fit the text as it is on arrival."""
    editor = editors([write_project(tmp_path, {})], encoding=encoding)
    editor.wait_until_ready()
    chance, applied, outrun = random.Random(encoding), 0, 0
    for number in range(15):
        line_end, mark = chance.choice(["\n", "\r\n", "\r"]), chance.choice(["", "\ufeff"])
        uses = [f"    {it}('{it}{'μ😀東'[: chance.randrange(4)]}', größe)" for it in "pqrs"]
        text = mark + line_end.join(["def f(größe): show('😀', größe)", *uses, ""])
        uri = editor.open(tmp_path / f"{number}.py", text)
        cursor = retype(editor, uri, "größe", "東京")
        for _ in range(3):
            asked, is_raced = editor.versions[uri], chance.random() < 0.5
            if is_raced:
                scripted.service.scheduler.call((gate := Gate()).wait)
                gate.reached.wait()
            request = editor.ask_for_edit(uri, cursor)
            if is_raced:
                # Only spaces, which move the places and are no change to repeat.
                quote = chance.choice(
                    [it.end() for it in re.finditer(r"\('", editor.texts[uri])][1:]
                )
                editor.insert(uri, quote, chance.choice([" ", "\u3000", "\xa0", ""]))
                editor.statistics()  # so the server has the change before the edit is found
                gate.open()
                stale = {
                    "textDocument": {"uri": uri, "version": asked},
                    "position": editor.position(uri, cursor),
                }
                assert editor.request("textDocument/copilotInlineEdit", stale) == {"edits": []}
                outrun += 1
            for edit in editor.result(request)["edits"]:
                assert edit["textDocument"]["version"] == editor.versions[uri]
                start, end = (editor.offset(uri, edit["range"][edge]) for edge in ("start", "end"))
                assert (editor.texts[uri][start:end], edit["text"]) == ("größe", "東京")
                cursor, applied = editor.accept_edit(uri, edit), applied + 1
        editor.close_document(uri)
    assert min(applied, outrun) > 10


class Gate:
    """Keeps the model's thread busy."""

    def __init__(self):
        self.reached, self._opened = threading.Event(), threading.Event()
        self.open = self._opened.set

    def wait(self):
        self.reached.set()
        self._opened.wait(DEADLINE_S)
