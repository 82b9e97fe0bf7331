"""Keys and excluded files, from the editor to the model. Each search first finds what is there."""

import errno
import os

import pytest

from rest_lsp.daemon import buffers
from rest_lsp.drafting.drafter import Drafter
from tests.support.service import eventually, texts, write_project
from tests.support.workspaces import fake_key, text_on_disk, write

KEY = fake_key()
CONFIG = f'def client():\n    return OpenAI(api_key="{KEY}", timeout=30)\n'
CUE, ANSWER = "total_price = ", "sum(prices)"
MAIN = f"from library import hunter2\n\n{CUE}"
LIBRARY = "def hunter2(prices):\n    return sum(prices)\n"


@pytest.fixture
def drafts(scripted, monkeypatch):
    """For each suggestion, the tokens of all that its drafts could come from, as text."""
    sources, create = [], Drafter.__init__

    def recording(drafter, memory, names, *, buffers=(), repository=None, **options):
        create(drafter, memory, names, buffers=buffers, repository=repository, **options)
        stored = [it.tokens for it in repository.documents()] if repository else []
        ids = [int(i) for it in (*buffers, *stored, memory.history.last(10**6)) for i in it]
        sources.append(scripted.tokenizer.decode([i for i in ids if i >= 0]))

    monkeypatch.setattr(Drafter, "__init__", recording)
    scripted.script[CUE] = ANSWER
    return sources


@pytest.mark.parametrize("holder", ["saved", "open", "typed", "this file"])
def test_a_key_is_in_no_index_prompt_or_draft(scripted, drafts, editors, tmp_path, home, holder):
    editor = editors([write_project(tmp_path, {"config.py": CONFIG} if holder == "saved" else {})])
    if holder == "open":
        editor.open(tmp_path / "config.py", CONFIG)
    if holder == "typed":
        uri, offset = editor.open(tmp_path / "config.py", CONFIG.replace(KEY, "")), CONFIG.find(KEY)
        for piece in (KEY[:4], KEY[4:12], KEY[12:]):
            offset = editor.insert(uri, offset, piece)
            editor.statistics()
    editor.wait_until_ready()
    text = CONFIG * (holder == "this file") + "from config import client\n\nother = OpenAI("
    editor.complete(editor.open(tmp_path / "main.py", text), len(text), invoked=True)

    places = {"prompt": "".join(scripted.seen)}
    if holder != "this file":
        places["drafts"] = "".join(drafts)
    if holder == "saved":
        places["disk"] = text_on_disk(home, scripted.tokenizer)
    for place, found in places.items():
        assert "OpenAI(api_key=" in found and KEY[8:20] not in found, place


def test_a_key_that_the_model_makes_up_is_not_suggested(scripted, editors):
    editor = editors(settings={"min_confidence": 0})
    for value, shown in (("from the vault", True), (KEY, False), ("<secret>****", False)):
        scripted.script["other = OpenAI("] = answer = f'api_key="{value}")'
        uri = editor.open(f"untitled:{len(value)}", "other = OpenAI(")
        assert texts(editor.complete(uri, len("other = OpenAI("))) == [answer] * shown
        assert any(value in seen for seen in scripted.seen)


@pytest.mark.parametrize("case", ["above the workspace", "full disk", "open", "open, by git"])
def test_a_new_exclusion_reaches_prompts_and_drafts(
    scripted, drafts, editors, tmp_path, monkeypatch, case
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def used():
        editor.complete(uri, len(MAIN), invoked=True)
        prompt = next(seen for seen in reversed(scripted.seen) if CUE[:5] in seen)
        return ["def hunter2" in prompt, "def hunter2" in drafts[-1], "remembered" in drafts[-1]]

    monkeypatch.setattr(buffers, "RECHECK_S", 0.1)
    root = write_project(tmp_path / "project", {} if "open" in case else {"library.py": LIBRARY})
    editor = editors([root])
    if "open" in case:
        editor.open(root / "library.py", LIBRARY)
    editor.wait_until_ready()
    scripted.script["copied_line = "] = "remembered"
    assert editor.complete(editor.open(root / "notes.js", "copied_line = ", "javascript"), 14)
    uri = editor.open(root / "main.py", MAIN)
    assert used() == [True] * 3

    if case == "full disk":
        monkeypatch.setattr(os, "fsync", full)
    name = ".gitignore" if "git" in case else ".rest-lsp-ignore"
    write(tmp_path if "above" in case else root, {name: "library.py\n"})
    eventually(lambda: used() == [False] * 3)


def test_changes_to_unrelated_files_leave_typing_its_cache(scripted, drafts, editors, tmp_path):
    files = {"library.py": LIBRARY, "rows.csv": "id,price\n", "other.py": "x = 1\n"}
    editor = editors([write_project(tmp_path, files)])
    uri = editor.open(tmp_path / "main.py", MAIN)
    editor.wait_until_ready()
    assert texts(editor.complete(uri, len(MAIN))) == [ANSWER]
    before, offset = editor.wait_until_ready(), len(MAIN)
    index = scripted.service._projects[tmp_path].index

    for number, name in enumerate(["rows.csv", "rows.csv", "other.py", "rows.csv"]):
        write(tmp_path, {name: f"{files[name]}{number},9\n"})
        index.update([tmp_path / name])
        assert texts(editor.complete(uri, offset)) == [ANSWER[number:]]
        offset = editor.insert(uri, offset, ANSWER[number])

    after = editor.statistics()
    assert after["cache_hits"] == before["cache_hits"] + 4
    assert after["prompt_tokens_read"] == before["prompt_tokens_read"]
