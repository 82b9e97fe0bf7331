"""Which text reaches the model, the index and the disk."""

import os

import numpy as np
import pytest

from tests.support.service import eventually, texts, write_project

CUE, ANSWER = "total_price = ", "sum(prices)"
KEY = "-----BEGIN PRIVATE KEY-----\nhunter2" + "A" * 60


@pytest.fixture
def model(scripted):
    scripted.script[CUE] = ANSWER
    return scripted


def library(name):
    return f"def {name}(prices):\n    return sum(prices)\n"


def prompt_for(editor, model, path, imported="*"):
    """The prompt of a newly opened file that imports from `library`."""
    text = f"from library import {imported}\n\n{CUE}"
    uri = editor.open(path, text)
    assert texts(editor.complete(uri, len(text))) == [ANSWER]
    editor.close_document(uri)
    editor.wait_until_ready()
    return next(seen for seen in reversed(model.seen) if text in seen)


def is_stored(word, model, home):
    """Whether any file of the state folder has the word, as text or as token ids."""
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    spellings = [model.tokenizer.encode(before + word) for before in ("", " ")]
    packed = [np.array(ids, kind).tobytes() for ids in spellings for kind in ("<u2", ">u2", "<u4")]
    return any(it in stored for it in [word.encode(), *packed])


def indexed(model):
    """The text of every index that the service has open."""
    snapshots = [project.index.snapshot() for project in model.service._projects.values()]
    documents = [document for snapshot in snapshots for document in snapshot.documents()]
    return "".join(model.tokenizer.decode(list(document.tokens)) for document in documents)


def test_every_folder_counts_and_none_sees_another(model, editors, tmp_path):
    names = ["apple_total", "berry_total", "cherry_total"]
    roots = [write_project(tmp_path / name, {"library.py": library(name)}) for name in names]
    editor = editors(roots[:2])
    folder = [{"uri": root.as_uri(), "name": root.name} for root in roots]
    event = {"added": [folder[2]], "removed": []}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": event})
    for name, root in zip(names, roots, strict=True):
        editor.open(root / "library.py", library(name))
    editor.wait_until_ready()

    for name, root in zip(names, roots, strict=True):
        prompt = prompt_for(editor, model, root / "main.py", ", ".join(names))
        assert [other for other in names if f"def {other}" in prompt] == [name]

    event = {"added": [], "removed": [folder[0]]}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": event})
    workspaces = editor.statistics()["workspaces"]
    assert sorted(workspace["root"] for workspace in workspaces) == list(map(str, roots[1:]))


def test_saved_files_and_unsaved_buffers_are_used_at_once(model, editors, tmp_path, home):
    editor = editors([write_project(tmp_path, {"other.py": "x = 1\n"})])
    editor.wait_until_ready()
    (tmp_path / "library.py").write_text(library("saved_total"))
    eventually(
        lambda: "def saved_total" in prompt_for(editor, model, tmp_path / "a.py", "saved_total")
    )

    uri = editor.open(tmp_path / "library.py", library("saved_total"))
    editor.insert(uri, 0, library("fresh_total"))

    assert "def fresh_total" in prompt_for(editor, model, tmp_path / "b.py", "fresh_total")
    assert "saved_total" in indexed(model) and "fresh_total" not in indexed(model)
    assert is_stored("saved_total", model, home) and not is_stored("fresh_total", model, home)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "library.py", "other.py"]


def test_a_secret_reaches_no_prompt_index_cache_or_log(model, editors, tmp_path, home, capfd):
    secret = f"def hunter2(prices):\n    return 'hunter2'\n{CUE}"
    private = {".env": secret, "id_rsa": secret, "vault/library.py": secret, "keys.py": KEY + CUE}
    write_project(tmp_path, {**private, ".rest-lsp-ignore": "vault/\n", "plain.py": "shown = 1\n"})
    if os.name == "posix":  # on Windows, making a link takes a privilege
        (tmp_path / "link.py").symlink_to(tmp_path / ".env")
        private["link.py"] = secret
    editor = editors([tmp_path])
    for name, text in private.items():
        uri = editor.open(tmp_path / name, text)
        editor.jump(uri, len(text))
        assert editor.complete(uri, len(text), invoked=True) == []
    old_side = editor.open(f"git:{tmp_path}/.env?ref=HEAD", secret)
    assert editor.complete(old_side, len(secret)) == []
    assert editor.wait_until_ready()["idle_passes"] == 0

    prompt_for(editor, model, tmp_path / "a.py")

    assert not any("hunter2" in seen for seen in model.seen)
    assert "shown" in indexed(model) and "hunter2" not in indexed(model)
    assert is_stored("shown", model, home) and not is_stored("hunter2", model, home)
    assert "hunter2" not in capfd.readouterr().err

    uri = editor.open(tmp_path / "later.py", CUE)
    assert editor.complete(uri, len(CUE))
    (tmp_path / ".rest-lsp-ignore").write_text("later.py\n")
    eventually(lambda: editor.complete(uri, len(CUE)) == [])


def test_a_key_pasted_into_a_long_file_silences_it_until_it_is_cut(model, editors):
    editor, padding = editors(), "x = 1\n" * 1000
    uri = editor.open("untitled:1", f"{CUE}\n{padding}{padding}")
    middle = len(CUE) + 1 + len(padding)
    assert editor.complete(uri, len(CUE))
    end = editor.insert(uri, middle, KEY)
    assert editor.complete(uri, len(CUE)) == []
    editor.replace(uri, middle, end, "")
    assert editor.complete(uri, len(CUE))


def test_lone_files_and_a_home_folder_are_not_crawled(model, editors, tmp_path, home, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path))
    for name in "one", "two":
        write_project(tmp_path / name, {"library.py": library("saved_total")})
    editor = editors([tmp_path])
    editor.open(tmp_path / "one" / "library.py", library("open_total"))

    assert "def open_total" in prompt_for(editor, model, tmp_path / "one" / "a.py", "open_total")
    assert "def " not in prompt_for(editor, model, tmp_path / "two" / "a.py", "open_total")

    assert editor.statistics()["workspaces"] == [] and not (home / "workspaces").exists()
    (warning,) = editor.notifications("window/showMessage")
    assert "home folder" in warning["message"]


def test_loading_and_indexing_show_as_progress(model, editors, tmp_path):
    write_project(tmp_path, {f"module_{number}.py": f"x = {number}\n" for number in range(60)})
    editor = editors([tmp_path])

    assert editor.wait_until_ready()["workspaces"][0]["files"] == 60

    def values(kind):
        reports = editor.notifications("$/progress")
        return [report["value"] for report in reports if report["value"]["kind"] == kind]

    editor.wait_for(lambda: len(values("end")) == len(values("begin")) >= 2)
    assert {it["title"] for it in values("begin")} == {
        "Loading the model",
        f"Indexing {tmp_path.name}",
    }
    states = [status["state"] for status in editor.notifications("rest-lsp/status")]
    assert (states[0], states[-1]) == ("loading", "ready")


def test_reindex_mends_a_damaged_index(model, editors, tmp_path):
    editor = editors([write_project(tmp_path, {"library.py": library("saved_total")})])
    editor.wait_until_ready()
    store = model.service._projects[tmp_path].index.store
    (store.folder / "manifest.json").write_text("{")
    assert store.check()

    editor.request("workspace/executeCommand", {"command": "rest-lsp.reindex"})

    assert editor.wait_until_ready()["workspaces"][0]["files"] == 1
    assert store.check() == []
