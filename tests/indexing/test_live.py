import errno
import gc
import os
import random
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

from rest_lsp.indexing import live as live_module
from rest_lsp.indexing import watching
from rest_lsp.indexing.backoff import Backoff
from rest_lsp.indexing.live import LiveIndex
from rest_lsp.indexing.workspace import WorkspaceIndex
from tests.support.workspaces import git, indexed_texts, text_on_disk, wait_until, write


def linux_only(test):
    needs_inotify = pytest.mark.skipif(sys.platform != "linux", reason="tests inotify")
    return pytest.mark.posix(needs_inotify(test))


@pytest.fixture
def notices():
    return []


@pytest.fixture
def live(index, notices):
    live = LiveIndex(index, notice=notices.append)
    yield live
    live.stop()


def start(live):
    live.start()
    assert live.wait_idle(60)


def follows(index, texts):
    def current():
        return {path: text for path, text in indexed_texts(index).items() if "ignore" not in path}

    wait_until(lambda: current() == texts)


def watched_inodes():
    lines = []
    for path in Path("/proc/self/fdinfo").iterdir():
        lines += path.read_text().splitlines() if path.exists() else []
    return {int(line.split()[2][4:], 16) for line in lines if line.startswith("inotify")}


@pytest.mark.posix  # Wine often reports nothing from inside a folder that was moved.
@pytest.mark.parametrize("watcher", ["this platform's", "whole tree"])
def test_every_kind_of_change_is_followed(root, index, live, notices, watcher, monkeypatch):
    if watcher == "whole tree":
        monkeypatch.setattr(live_module, "open_watcher", watching._TreeWatcher)
    write(root, {"a.py": "1"})
    start(live)
    write(root, {"a.py": "2", "new/deep/b.py": "3"})
    follows(index, {"a.py": "2", "new/deep/b.py": "3"})
    write(root, {"a.py.tmp": "4"})
    (root / "a.py.tmp").replace(root / "a.py")
    (root / "new").rename(root / "moved")
    follows(index, {"a.py": "4", "moved/deep/b.py": "3"})
    write(root, {"moved/deep/b.py": "5"})
    follows(index, {"a.py": "4", "moved/deep/b.py": "5"})
    write(root, {".gitignore": "deep/"})
    follows(index, {"a.py": "4"})
    (root / ".gitignore").unlink()
    (root / "a.py").unlink()
    write(root, {"a.py/now a folder": "6"})
    follows(index, {"a.py/now a folder": "6", "moved/deep/b.py": "5"})
    (root / "moved").rename(root.parent / "outside")
    follows(index, {"a.py/now a folder": "6"})
    assert notices == []


def test_outer_rules_and_a_replaced_root_are_followed(root, user, index, live):
    write(root, {"a.py": "1", "b.py": "2", ".git/info/exclude": ""})
    write(user, {".config/git/ignore": ""})
    start(live)
    write(root, {".git/info/exclude": "a.py"})
    follows(index, {"b.py": "2"})
    write(user, {".config/git/ignore": "b.py"})
    follows(index, {})
    shutil.rmtree(root)
    for text in "34":
        write(root, {"c.py": text})
        follows(index, {"c.py": text})


@linux_only
def test_nothing_under_an_ignored_folder_is_watched(root, index, live):
    write(root, {".gitignore": "node_modules/\nout/", "node_modules/a/b/c.js": "", "src/a.js": ""})
    start(live)
    threads = threading.active_count()
    write(root, {"src/node_modules/d/e.js": "", "out/f/g.js": "", "src/new/h.js": ""})
    wait_until(lambda: "src/new/h.js" in index.paths() and live.wait_idle(0))
    folders = {path.stat().st_ino: path for path in (root, *root.rglob("*/"))}
    watched = {folders[inode] for inode in watched_inodes() & folders.keys()}
    assert watched == {root, root / "src", root / "src/new"}
    assert threading.active_count() <= threads
    live.stop()
    assert not watched_inodes() & folders.keys()


@linux_only
@pytest.mark.parametrize("at_start", [True, False])
def test_an_exhausted_watch_limit_gives_one_notice_and_polling(
    root, index, live, notices, monkeypatch, at_start
):
    def exhausted(*arguments):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(live_module, "POLL_S", 0.05)
    if not at_start:
        start(live)
    monkeypatch.setattr("watchdog.observers.inotify_c.inotify_add_watch", exhausted)
    if at_start:
        start(live)
    for text in "123":
        write(root, {"new/a.py": text})
        follows(index, {"new/a.py": text})
    assert len(notices) == 1 and "max_user_watches" in notices[0]


def rows(index, context):
    matches = index.snapshot().lookup(context, limit=100_000, enough=20)
    return sorted(zip(matches.lengths.tolist(), matches.continuations.tolist(), strict=True))


@linux_only
@pytest.mark.parametrize("loss", ["none", "reported", "silent"])
def test_after_a_random_run_the_live_index_answers_as_a_fresh_one(
    root, index, live, notices, tokenizer, loss, monkeypatch, tmp_path
):
    from watchdog.observers.inotify_c import InotifyConstants, InotifyEvent, InotifyFD

    rng, dropping, dropped = random.Random(loss), random.Random(0), []
    deliver = InotifyFD.handle_event

    def lossy(inotify, event):
        if loss == "none" or event.is_ignored or dropping.random() < 0.7:
            return deliver(inotify, event)
        dropped.append(event)
        if loss == "reported":
            deliver(inotify, InotifyEvent(-1, InotifyConstants.IN_Q_OVERFLOW, 0, b""))

    def text():
        return " ".join(rng.choices(["def", "x", "=", "(", ")", "\n", "self"], k=rng.randrange(60)))

    def folder():
        return root / rng.choice(["", "a", "a/b", "c", "c/d"])

    monkeypatch.setattr(InotifyFD, "handle_event", lossy)
    git(root, "init", "-q")
    start(live)
    commits = []
    for step in range(120):
        files, action = sorted(root.glob("**/*.py")), rng.random()
        if action < 0.5 or not files:
            write(folder(), {f"{rng.randrange(6)}.py": text()})
        elif action < 0.6:
            rng.choice(files).unlink()
        elif action < 0.7:
            rng.choice(files).replace(rng.choice(files).with_name(f"{rng.randrange(6)}.py"))
        elif action < 0.75 and (parent := rng.choice(files).parent) != root:
            parent.rename(root / f"moved {step}")
        elif action < 0.85:
            write(folder(), {".gitignore": rng.choice(["", "b/", "[0-2].py", "!1.py", "d"])})
        else:
            git(root, "add", "-A")
            git(root, "commit", "-q", "--allow-empty", "-m", "Step")
            commits.append(git(root, "rev-parse", "HEAD").strip())
            git(root, "checkout", "-qf", "--detach", rng.choice(commits))
        if rng.random() < 0.4:
            threading.Event().wait(0.002)  # Lets events arrive, so that updates interleave.
            live.wait_idle(60)

    if loss == "silent":
        monkeypatch.setattr(live_module, "RESCAN_S", 0.5)
    monkeypatch.setenv("REST_LSP_HOME", str(tmp_path / "fresh"))
    fresh = WorkspaceIndex(root, tokenizer)
    fresh.update()
    wait_until(lambda: indexed_texts(index) == indexed_texts(fresh))
    assert len(fresh.paths()) > 3 and bool(dropped) == (loss != "none") and notices == []
    for _ in range(50):
        context = np.array(tokenizer.encode(text()), np.int32)
        assert rows(index, context) == rows(fresh, context)


@pytest.mark.posix  # Windows lets nobody cut a mapped file.
def test_a_segment_cut_short_under_a_running_server_is_rebuilt(root, index, live, notices):
    write(root, {"a.py": "x = 1\n" * 5000})
    start(live)
    context = np.array(index.tokenizer.encode("x ="), np.int32)
    answer = rows(index, context)
    os.truncate(next(index.store.folder.glob("*.seg")), 0)
    assert rows(index, context) == []
    wait_until(lambda: rows(index, context) == answer and notices)
    assert len(notices) == 1 and "rebuilt" in notices[0]


def test_a_failing_disk_gives_one_notice_and_no_change_is_lost(
    root, index, live, notices, monkeypatch
):
    failures = []

    def failing(descriptor):
        failures.append(descriptor)
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(live_module, "RETRY_S", 0.05)
    start(live)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        write(root, {"a.py": "1"})
        wait_until(lambda: len(failures) > 2)
    follows(index, {"a.py": "1"})
    assert len(notices) == 1 and "Input/output error" in notices[0]


def test_a_merge_in_progress_holds_up_no_reader(root, index, monkeypatch):
    merging, release, sync = threading.Event(), threading.Event(), os.fsync
    for number in range(4):
        index.update([write(root, {f"{number}.py": "x = 1\n"}) / f"{number}.py"])
    monkeypatch.setattr(os, "fsync", lambda file: (merging.set(), release.wait(60), sync(file)))
    thread = threading.Thread(target=index.merge)
    thread.start()
    assert merging.wait(60)
    assert len(rows(index, np.array(index.tokenizer.encode("x ="), np.int32))) == 4
    assert len(index.paths()) == 4 and index.text("0.py") and len(index.snapshot().parts) == 4
    release.set()
    thread.join()
    assert len(index.snapshot().parts) == 1


def test_an_idle_index_does_no_work(root, index, live, monkeypatch):
    write(root, {"a.py": "1"})
    start(live)
    updates, real = [], index.update
    monkeypatch.setattr(index, "update", lambda *a, **k: updates.append(a[0]) or real(*a, **k))
    assert index.text("a.py") == "1"  # Reading a file is an event too, if one asks for it.
    write(root, {"b.py": "2"})
    follows(index, {"a.py": "1", "b.py": "2"})
    assert set().union(*updates) == {str(root / "b.py")}


@pytest.mark.slow
@pytest.mark.posix
def test_segments_descriptors_and_objects_stay_flat_over_many_edits(root, index, monkeypatch):
    def soak(edits):
        for number in edits:
            name = f"{number % 20}.py"
            index.update([write(root, {name: "x = 1\n" * number}) / name])
            while index.merge():
                pass
        gc.collect()
        return len(gc.get_objects()), psutil.Process().num_fds()

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    objects, descriptors = soak(range(100))
    later_objects, later_descriptors = soak(range(100, 400))
    assert later_objects < objects + 300 and later_descriptors < descriptors + 8
    assert len(list(index.store.folder.iterdir())) < 12


def test_a_file_that_keeps_changing_waits_and_holds_up_no_other(root, index, request):
    live = LiveIndex(index, backoff=Backoff(burst_s=5))  # so a slow machine ends within the wait
    request.addfinalizer(live.stop)
    start(live)
    for number in range(4):
        write(root, {"busy.txt": "1 2\n" * 120_000 + str(number), "a.py": str(number)})
        wait_until(lambda: indexed_texts(index).get("a.py") == str(number))  # noqa: B023
    assert live.wait_idle(60) and not indexed_texts(index)["busy.txt"].endswith("3")


def test_a_file_that_a_reader_still_maps_is_erased_once_it_lets_go(root, index, live):
    write(root, {"big.py": "x = 1\n" * 500, "legal.md": "hunter2\n"})
    start(live)
    held = index.snapshot()
    assert "hunter2" in text_on_disk(index.store.folder, index.tokenizer)
    write(root, {".rest-lsp-ignore": "legal.md"})
    wait_until(lambda: "legal.md" not in index.paths() and live.wait_idle(0))
    assert len(held.get("legal.md").tokens)
    path = held.parts[0].segment.path
    del held
    wait_until(lambda: not path.exists())
    assert "hunter2" not in text_on_disk(index.store.folder, index.tokenizer)


@pytest.mark.posix  # Windows keeps a watched folder, and so its parent.
def test_a_workspace_is_followed_after_its_parent_is_deleted_and_restored(tmp_path, tokenizer):
    root = write(tmp_path / "parent" / "project", {"a.py": "1"})
    live = LiveIndex(index := WorkspaceIndex(root, tokenizer))
    try:
        start(live)
        shutil.rmtree(root.parent)
        follows(index, {})
        for text in "23":
            write(root, {"src/b.py": text})
            follows(index, {"src/b.py": text})
    finally:
        live.stop()
