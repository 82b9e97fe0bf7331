import errno
import hashlib
import json
import os
import shutil
import stat

import numpy as np
import pytest

from rest_lsp.errors import UserError
from rest_lsp.indexing import update, workspace
from rest_lsp.indexing.roots import find_root
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models.tokenizer import Tokenizer
from tests.support.models import tiny_tokenizer
from tests.support.workspaces import PRIVATE_KEY, fake_key, indexed_texts, text_on_disk, write

FILES = {"a.py": "def a():\n    return 1\n", "src/b.py": "b = 2\n", "src/deep/c.py": "c = 3\n"}


def stored_texts(index):
    return text_on_disk(index.store.folder, index.tokenizer)


def test_only_changed_files_are_tokenized(root, index, tokenizer):
    write(root, FILES)
    assert index.update().tokenized == list(FILES)
    write(root, {"a.py": "a = 9\n", "src/b.py": FILES["src/b.py"]})
    (root / "src/deep").rename(root / "moved")
    reopened, events = WorkspaceIndex(root, tokenizer), []
    reopened.subscribe(lambda *event: events.append(event))
    report = reopened.update()
    assert (report.tokenized, report.removed) == (["a.py"], ["src/deep/c.py"])
    assert events == [([], ["src/deep/c.py"]), (["a.py", "moved/c.py"], [])]
    expected = {"a.py": "a = 9\n", "moved/c.py": "c = 3\n", "src/b.py": "b = 2\n"}
    assert indexed_texts(reopened) == expected
    assert index.update().tokenized == [] and indexed_texts(index) == expected


def test_a_run_with_no_changes_reads_and_writes_nothing(root, index, monkeypatch):
    monkeypatch.setattr(update, "_has_settled", lambda status: True)
    write(root, FILES | {"blob": bytes(100)})
    index.update()
    snapshot = index.snapshot()
    monkeypatch.setattr(update, "load", None)
    assert index.update().skipped == {"blob": "binary"}
    assert index.snapshot() is snapshot


def test_a_save_lists_no_folder_and_rewrites_no_segment(root, index, monkeypatch):
    write(root, FILES)
    index.update()
    first = index.snapshot().parts[0].segment
    write(root, {"src/b.py": "b = 4\n"})
    real, listed = os.listdir, []
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(str(path)) or real(path))
    assert index.update([root / "src/b.py", root / "src/b.py.tmp"]).tokenized == ["src/b.py"]
    assert index.snapshot().parts[0].segment is first
    assert not [path for path in listed if path.startswith(str(root))]


@pytest.mark.posix  # Windows has no date of the last change of status.
def test_an_edit_that_keeps_the_size_and_date_is_seen(root, index):
    write(root, {"a.py": "a = 1\n"})
    index.update()
    before = (root / "a.py").stat()
    write(root, {"a.py": "a = 2\n"})
    os.utime(root / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    index.update()
    assert indexed_texts(index) == {"a.py": "a = 2\n"}


def test_odd_files_stop_nothing(root, index):
    odd = ["with space.py", "-dash", "東京.py", "a !b"]
    odd += ["line\nbreak", os.fsdecode(b"caf\xe9.py")] if os.name == "posix" else []
    texts = dict.fromkeys(odd, "x = '<|endoftext|>'\n") | {"empty.py": ""}
    encodings = {"utf-16": "é = 1\n", "latin-1": "größe = 2\n", "shift_jis": "# こんにちは\n"}
    write(root, texts | {name: text.encode(name) for name, text in encodings.items()})
    index.update()
    assert indexed_texts(index) == texts | encodings
    assert {path: index.text(path) for path in index.paths()} == texts | encodings


def test_secrets_reach_no_index(root, index):
    write(root, {".env": "TOKEN=hunter2\n", "id_rsa": "hunter2", "notes.txt": PRIVATE_KEY, **FILES})
    report = index.update()
    index.update([root / ".env", root / "notes.txt", root.parent / "outside.py"])
    assert report.skipped == dict.fromkeys([".env", "id_rsa", "notes.txt"], "secret")
    assert "hunter2" not in stored_texts(index) and "MadeUp" not in stored_texts(index)
    assert index.text(".env") is index.text("notes.txt") is index.text("../outside.py") is None


@pytest.mark.posix
def test_the_index_is_private(root, index, home):
    write(root, FILES)
    index.update()
    assert not [path for path in home.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_file_that_becomes_excluded_is_erased_from_the_disk(root, index):
    write(root, {"big.py": "x = 1\n" * 500, "legal/terms.md": "hunter2\n"})
    index.update()
    assert "hunter2" in stored_texts(index)
    write(root, {".rest-lsp-ignore": "legal/\n"})
    assert index.update([root / ".rest-lsp-ignore"]).removed == ["legal/terms.md"]
    assert "hunter2" not in stored_texts(index)


def test_projects_and_tokenizers_have_their_own_indexes(root, index, tmp_path, tokenizer):
    write(root, FILES)
    index.update()
    other = WorkspaceIndex(write(tmp_path / "other", {"z.py": "z = 0\n"}), tokenizer)
    other.update()
    assert (index.paths(), other.paths()) == (list(FILES), ["z.py"])
    assert find_root(root / "src/b.py") == root
    smaller = WorkspaceIndex(root, Tokenizer(json.loads(tiny_tokenizer(300).to_str())))
    assert smaller.paths() == [] and smaller.update().tokenized == list(FILES)
    assert indexed_texts(smaller) == indexed_texts(index) == FILES


# Windows lets nobody harm a file that is mapped.
@pytest.mark.parametrize("reopen", [True, pytest.param(False, marks=pytest.mark.posix)])
@pytest.mark.parametrize("name", ["*.seg", "manifest.json"])
@pytest.mark.parametrize("harm", ["cut", "flip", "remove"])
def test_a_damaged_index_rebuilds_itself(root, tokenizer, home, harm, name, reopen):
    index = WorkspaceIndex(write(root, FILES), tokenizer)
    index.update()
    if reopen:
        del index
    path = next(home.rglob(name))
    data = path.read_bytes()
    path.write_bytes(data[:80] if harm == "cut" else data[:80] + bytes([data[80] ^ 4]) + data[81:])
    if harm == "remove":
        path.unlink()
    if reopen:
        index = WorkspaceIndex(root, tokenizer)
    else:
        assert index.text("a.py") == FILES["a.py"]
    index.update()
    assert indexed_texts(index) == FILES and index.store.check() == []


@pytest.mark.posix  # Windows keeps a mapped file.
def test_a_deleted_state_folder_is_rebuilt_at_the_next_save(root, index, home):
    write(root, FILES)
    index.update()
    shutil.rmtree(home)
    index.update([root / "a.py"])
    assert indexed_texts(index) == FILES


def test_a_full_disk_is_one_clear_error_and_the_old_index_still_serves(root, index, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(root, FILES)
    index.update()
    write(root, {"a.py": "a = 9\n"})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"No space left on device\. Check that disk"):
        index.update()
    assert indexed_texts(index) == FILES


def test_a_workspace_over_the_limit_is_indexed_in_part(root, index, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_BYTES", 25)
    write(root, FILES)
    assert index.update().skipped == {"src/deep/": "over the workspace limit"}
    assert index.paths() == ["a.py", "src/b.py"]


def test_a_home_folder_is_not_crawled(user, tokenizer):
    for folder in (user, user.parent):
        with pytest.raises(UserError, match="home folder"):
            WorkspaceIndex(folder, tokenizer)


@pytest.mark.parametrize("target", [".env", "legal/env.txt", "../elsewhere.txt"])
def test_a_file_moved_out_of_use_is_erased_from_the_disk(root, index, target):
    write(root, {"big.py": "x = 1\n" * 500, "env.txt": "hunter2\n", "legal/terms.md": ""})
    write(root, {".rest-lsp-ignore": "legal/\n"})
    index.update()
    assert "hunter2" in stored_texts(index)
    (root / "env.txt").rename(root / target)
    index.update([root / "env.txt"])  # Nothing watches where it went.
    assert "hunter2" not in stored_texts(index) and "big.py" in index.paths()


@pytest.mark.parametrize("rules", ["", "1/"])
def test_an_index_of_earlier_rules_is_not_used_until_its_keys_are_gone(root, tokenizer, rules):
    key, index = fake_key(), WorkspaceIndex(root, tokenizer)
    files = {"config.py": f'client = OpenAI("{key}")\n', "big.py": "x = 1\n" * 500}
    write(root, files)
    with index.store.writer() as writer:
        for name, text in files.items():
            status, digest = (root / name).stat(), hashlib.sha256(text.encode()).hexdigest()[:20]
            note = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns} {digest}"
            writer.add(name, tokenizer.encode(text), rules + note)
    del writer  # Its segment would stay mapped.
    assert key in stored_texts(index)
    index = WorkspaceIndex(root, tokenizer)
    assert index.snapshot().document_count == 0
    assert sorted(index.outdated_paths()) == sorted(files)
    assert index.update().tokenized == ["config.py"]
    assert index.paths() == sorted(files)
    assert "OpenAI(" in stored_texts(index) and key[8:20] not in stored_texts(index)


def test_an_exclusion_holds_while_the_index_cannot_be_written(root, index, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(root, FILES | {"legal.md": "hunter2\n"})
    index.update()
    context = np.array(index.tokenizer.encode("hunter2"), np.int32)
    assert index.snapshot().lookup(context, min_suffix=3).total == 1
    write(root, {".rest-lsp-ignore": "legal.md\n"})
    with monkeypatch.context() as patch, pytest.raises(UserError):
        patch.setattr(os, "fsync", full)
        index.update()
    assert index.paths() == list(FILES) and index.text("legal.md") is None
    assert index.snapshot().lookup(context, min_suffix=3).total == 0
    assert "hunter2" in stored_texts(index)
    index.update()
    assert "hunter2" not in stored_texts(index)


def test_data_files_leave_the_room_to_code(root, index, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_BYTES", 30)
    write(root, FILES | {"0.csv": "1,2\n" * 100})
    assert index.update().skipped == {"0.csv": "over the workspace limit"}


def test_rows_added_to_a_large_table_change_nothing(root, index):
    write(root, {"rows.csv": "id,price\n" + "1,2\n" * 200_000})
    index.update()
    events = []
    index.subscribe(lambda *event: events.append(event))
    write(root, {"rows.csv": "id,price\n" + "1,2\n" * 200_001})
    assert index.update([root / "rows.csv"]).tokenized == events == []
    assert index.text("rows.csv").startswith("id,price\n") and index.snapshot().size < 200_000


def test_a_rename_that_changes_only_the_case_leaves_one_file(root, index):
    write(root, FILES)
    index.update()
    renames = {"a.py": "A.py", "src/deep": "src/Deep"}
    for old, new in renames.items():
        (root / old).rename(root / "between").rename(root / new)  # Wine needs both steps
        index.update([root / old, root / new])
    assert index.paths() == ["A.py", "src/Deep/c.py", "src/b.py"]
