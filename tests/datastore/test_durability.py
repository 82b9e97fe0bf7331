"""Crashes, full disks, races and damaged files."""

import errno
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from rest_datastore import DamagedStore, Document, ForeignStore, Store, write_segment

OLD = {f"old {n}": [n, 7, 8, n] for n in range(5)}
SYSTEM_CALLS = ("open", "write", "fsync", "replace", "link", "unlink")


def open_store(folder):
    return Store(folder, "tokenizer", 1000)


def contents(folder):
    store = open_store(folder)
    assert store.check() == []
    return {key: list(tokens) for key, tokens, _ in store.snapshot().documents()}


@pytest.fixture
def folder(tmp_path):
    """Four small segments, so that a merge is due."""
    store = open_store(tmp_path / "store")
    for keys in (["old 0", "old 1"], ["old 2"], ["old 3"], ["old 4"]):
        with store.writer() as writer:
            for key in keys:
                writer.add(key, OLD[key])
    return store.folder


def commit(store):
    with store.writer() as writer:
        writer.delete("old 0")
        writer.add("old 2", [9, 9])


def merge(store):
    assert store.merge()


def adopt(store):
    with store.writer(replace=True) as writer:
        writer.adopt(store.folder.parent / "built")


# The child forks for each step, so that one start of Python serves every kill.
KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from tests.datastore import test_durability as test

folder, operation = Path(sys.argv[1]), getattr(test, sys.argv[2])
operation(test.open_store(shutil.copytree(folder, f"{folder} done")))
for step in itertools.count():
    copy = shutil.copytree(folder, f"{folder} {step}")
    if os.fork() == 0:
        test.fail_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL), setattr)
        operation(test.open_store(copy))
        os._exit(0)
    if (status := os.wait()[1]) != signal.SIGKILL:
        print(step)
        sys.exit(os.waitstatus_to_exitcode(status))
"""


def fail_at(step, fail, patch, *, for_good=False):
    """Calls `fail` in place of the given system call. Returns the list of calls made."""
    calls = []

    def failing(name, real):
        def call(*arguments, **options):
            calls.append(name)
            if len(calls) == step + 1 or (for_good and len(calls) > step and name == "write"):
                if name == "write":
                    real(arguments[0], arguments[1][: len(arguments[1]) // 2])
                fail()
            return real(*arguments, **options)

        return call

    for name in SYSTEM_CALLS:
        patch(os, name, failing(name, getattr(os, name)))
    return calls


def assert_old_or_new_and_still_writable(folder, new):
    found = contents(folder)
    assert found in (OLD, new)
    store = open_store(folder)
    with store.writer() as writer:
        writer.add("later", [1, 2])
    assert contents(folder) == found | {"later": [1, 2]}
    store.sweep()
    used = {part.segment.path.name for part in store.snapshot().parts}
    assert {path.name for path in folder.iterdir()} - {"lock"} == used | {"manifest.json"}
    return found


@pytest.mark.posix
@pytest.mark.parametrize("operation", [commit, merge, adopt])
def test_a_kill_at_any_step_leaves_the_old_store_or_the_new(folder, operation):
    write_segment(folder.parent / "built", [Document("built", [1, 2])], "tokenizer", 1000)
    command = [sys.executable, "-c", KILLER, folder, operation.__name__]
    steps = int(subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=120))
    new = contents(Path(f"{folder} done"))
    seen = [assert_old_or_new_and_still_writable(Path(f"{folder} {n}"), new) for n in range(steps)]
    assert steps > 10 and seen[0] == OLD and seen[-1] == new


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO])
@pytest.mark.parametrize("operation", [commit, merge, adopt])
def test_a_disk_error_at_any_step_leaves_the_old_store_or_the_new(folder, operation, code):
    def fail():
        raise OSError(code, os.strerror(code))

    write_segment(folder.parent / "built", [Document("built", [1, 2])], "tokenizer", 1000)
    operation(open_store(shutil.copytree(folder, f"{folder} done")))
    new, refused = contents(Path(f"{folder} done")), 0
    for step in itertools.count():
        store = open_store(shutil.copytree(folder, f"{folder} {step}"))
        with pytest.MonkeyPatch.context() as patch:
            calls = fail_at(step, fail, patch.setattr, for_good=code == errno.ENOSPC)
            try:
                operation(store)
                promised = new
            except OSError:
                promised, refused = None, refused + 1
        assert set(store.snapshot().notes()) == set(contents(store.folder))
        found = assert_old_or_new_and_still_writable(store.folder, new)
        assert promised in (None, found)
        if len(calls) <= step:
            break
    assert refused > 3


def test_everything_is_on_disk_before_the_manifest_names_it(folder, monkeypatch):
    calls = fail_at(-1, None, monkeypatch.setattr)
    commit(open_store(folder))
    order = [name for name, _ in itertools.groupby(c for c in calls if c not in ("open", "unlink"))]
    publishing = ["write", "fsync", "replace"] + ["fsync"] * (os.name == "posix")  # of the folder
    assert order[-2 * len(publishing) :] == publishing * 2


WRITER = """
import sys
from rest_datastore import Store

store = Store(sys.argv[1], "tokenizer", 1000)
for number in range(40):
    with store.writer() as writer:
        count = writer.base.get("count")
        writer.add("count", [7, count.tokens[1] + 1 if count else 1])
        writer.add(f"{sys.argv[2]} {number}", [8, number])
    store.merge()
"""


def test_two_writers_and_a_reader_lose_no_commit(tmp_path):
    reader = open_store(tmp_path)
    reader.snapshot().lookup(np.array([7], np.int32))
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "ab"]
    counts = [0]
    while any(writer.poll() is None for writer in writers):
        snapshot = reader.snapshot()
        assert snapshot.damage == [] and reader.check() == []
        if snapshot.parts:
            count = snapshot.get("count").tokens[1]
            assert snapshot.document_count == count + 1 and count >= counts[-1]
            assert snapshot.lookup(np.array([8], np.int32), limit=200).total == count
            counts.append(count)
    assert [writer.returncode for writer in writers] == [0, 0]
    assert len(contents(tmp_path)) == 81 and len(set(counts)) > 2


def test_a_snapshot_outlives_the_merge_that_removes_its_files(folder):
    store = open_store(folder)
    snapshot = store.snapshot()
    merge(store)
    assert len(store.snapshot().parts) == 1
    assert snapshot.lookup(np.array([7, 8], np.int32)).total == 5
    assert store.has_leftovers == (os.name == "nt")
    del snapshot
    store.sweep()
    assert len(list(folder.glob("*.seg"))) == 1 and not store.has_leftovers


def test_a_commit_waits_for_a_reader_that_has_the_manifest_open(folder):
    manifest = (folder / "manifest.json").open("rb")
    closer = threading.Timer(0.5, manifest.close)
    closer.start()
    commit(open_store(folder))
    closer.join()
    assert contents(folder)["old 2"] == [9, 9]


def test_a_block_that_raises_commits_nothing(folder):
    with pytest.raises(KeyboardInterrupt), open_store(folder).writer(replace=True) as writer:
        writer.add("new", [1])
        raise KeyboardInterrupt
    assert contents(folder) == OLD


def test_any_flipped_bit_is_noticed_and_lookups_stay_in_bounds(tmp_path):
    rng, store = random.Random(0), open_store(tmp_path)
    with store.writer() as writer:
        for key in "abcd":
            writer.add(key, rng.choices([1, 2, 999], k=20))
    with store.writer() as writer:
        writer.delete("b")
    for path in (*tmp_path.glob("*.seg"), tmp_path / "manifest.json"):
        sound = path.read_bytes()
        for offset in range(len(sound)):
            flipped = sound[offset] ^ 1 << rng.randrange(8)
            overwrite(path, sound[:offset] + bytes([flipped]) + sound[offset + 1 :])
            assert str(path) in store.check()[0]
            if path.suffix == ".seg":
                assert_lookups_stay_in_bounds(open_store(tmp_path).snapshot(), rng)
        overwrite(path, sound)
    assert store.check() == []


def overwrite(path, data):
    with path.open("r+b") as file:  # Windows would not truncate it while it is mapped.
        file.write(data)


def test_a_segment_of_random_bytes_is_searched_safely(tmp_path):
    rng, store = random.Random(0), open_store(tmp_path)
    for _ in range(2):
        with store.writer() as writer:
            writer.delete("0")
            for key in range(1, 50) if store.exists() else range(100):
                writer.add(str(key), rng.choices([1, 2, 999], k=200))
    snapshot = store.snapshot()
    for _ in range(50):
        for path in tmp_path.glob("*.seg"):
            with path.open("r+b") as file:
                file.seek(rng.randrange(64, path.stat().st_size - 2000))
                file.write(rng.randbytes(2000))
        assert_lookups_stay_in_bounds(snapshot, rng)


def assert_lookups_stay_in_bounds(snapshot, rng):
    for length in (1, 2, 16):
        context = np.array(rng.choices([1, 2, 999], k=length), np.int32)
        rows = snapshot.lookup(context, enough=50).continuations
        assert len(rows) <= 64 and ((rows >= -1) & (rows < 1000)).all()


@pytest.mark.posix  # Windows lets nobody cut a mapped file.
@pytest.mark.parametrize("size", [0, 10, 70])
def test_a_segment_cut_short_while_mapped_is_left_out_then_dropped(folder, size):
    store = open_store(folder)
    snapshot, context = store.snapshot(), np.array([7, 8], np.int32)
    assert snapshot.lookup(context).total == 5
    path = snapshot.parts[1].segment.path
    os.truncate(path, size)
    for reader in (snapshot, open_store(folder).snapshot()):
        assert reader.lookup(context).total == 4
        assert str(path) in reader.damage[0]
    with pytest.raises(DamagedStore):
        snapshot.get("old 2")
    assert len(store.repair()) == 1
    assert contents(folder).keys() == OLD.keys() - {"old 2"}


def test_a_merge_does_not_give_damaged_tokens_a_fresh_checksum(folder):
    path = next(folder.glob("*.seg"))
    path.write_bytes(path.read_bytes().replace(b"\x07\x00\x08\x00", b"\x07\x00\x09\x00"))
    with pytest.raises(DamagedStore):
        open_store(folder).merge()


def test_another_tokenizer_or_format_is_never_read_as_ours(folder, tmp_path):
    for foreign in (Store(folder, "other", 1000), Store(folder, "tokenizer", 1001)):
        with pytest.raises(ForeignStore, match="another tokenizer"):
            foreign.snapshot()
    write_segment(tmp_path / "built", [Document("built", [1, 2])], "other", 1000)
    with pytest.raises(ForeignStore, match="another tokenizer"):
        adopt(open_store(folder))
    assert contents(folder) == OLD
    (folder / "manifest.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(ForeignStore, match="version 2"):
        open_store(folder).snapshot()


def test_a_store_in_format_1_still_opens():
    store = open_store(Path(__file__).parent / "format-1")
    assert contents(store.folder) == {"a.py": [1, 2, 3, 999], "c.py": [5, 2, 6]}
    matches = store.snapshot().lookup(np.array([1, 2], np.int32), depth=3, enough=5)
    assert matches.continuations.tolist() == [[3, 999, -1], [6, -1, -1]]
    assert store.snapshot().notes()["a.py"] == "note" and store.snapshot().info == {"made": "once"}


def test_a_segment_is_reproducible_and_takes_about_six_bytes_a_token(tmp_path):
    tokens = np.random.default_rng(0).integers(32_016, size=(100, 2000))
    documents = [Document(f"repository/src/file_{n}.py", row) for n, row in enumerate(tokens)]
    for name in "ab":
        assert write_segment(tmp_path / name, documents, "tokenizer", 32_016) == tokens.size
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "a").stat().st_size < 6.01 * tokens.size
