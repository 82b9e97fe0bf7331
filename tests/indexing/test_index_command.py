import json
import os
import signal
import subprocess
import sys

import pytest

from rest_lsp.indexing.workspace import WorkspaceIndex
from tests.support.commands import REST_LSP, refusal, rest_lsp
from tests.support.models import tiny_tokenizer
from tests.support.workspaces import fake_key, indexed_texts, write


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """Indexing needs a tokenizer and no weights."""
    config = {"model_type": "llama", "vocab_size": 512, "max_position_embeddings": 512}
    files = {"tokenizer.json": tiny_tokenizer().to_str(), "config.json": json.dumps(config)}
    monkeypatch.setenv("REST_LSP_MODEL", str(write(tmp_path / "model", files)))


@pytest.mark.posix  # Windows has no such names.
def test_index_says_what_it_did_and_skipped_without_heavy_imports(root):
    odd = os.fsdecode(b"caf\xe9 \x1b[2J.py")
    write(
        root, {"src/a.py": "a = 1\n", odd: "b = 2\n", ".env": "A=1", "\x1b.png": "", ".git/x": ""}
    )
    first = rest_lsp("index", cwd=root / "src", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "2 files" in first.stdout and "2 tokenized" in first.stdout
    assert "secret: .env" in first.stdout and "binary: \\x1b.png" in first.stdout
    assert not {"torch", "numba", "transformers"} & set(first.stderr.split())
    assert "0 tokenized" in rest_lsp("index", root).stdout
    assert rest_lsp("index", root, "--list").stdout.splitlines() == [odd, "src/a.py"]
    assert ".env\tsecret" in rest_lsp("index", root, "--skipped").stdout.splitlines()
    assert len(list(root.rglob("*"))) == 7  # Nothing was written there.


def test_check_notices_damage_and_index_mends_it(root, home):
    write(root, {"a.py": "a = 1\n" * 100})
    assert "has no index" in refusal("index", root, "--check")
    rest_lsp("index", root)
    segment = next(home.rglob("*.seg"))
    data = bytearray(segment.read_bytes())
    data[500] ^= 1
    segment.write_bytes(data)
    assert segment.name in refusal("index", root, "--check")
    assert "Rebuilt" in rest_lsp("index", root).stderr
    assert "sound" in rest_lsp("index", root, "--check").stdout


def test_mistakes_get_one_line(root, user):
    write(root, {"a.py": ""})
    assert "not a folder" in refusal("index", root / "absent")
    assert "home folder" in refusal("index", cwd=user)
    assert "Choose one" in refusal("index", root, "--list", "--watch")
    assert "REST_LSP_HOME" in refusal("index", root, env={"REST_LSP_HOME": str(root / "a.py/x")})


@pytest.mark.posix
def test_watch_follows_changes_until_interrupted(root):
    def hear_interrupts():  # A test runner in the background passes on that they are ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*REST_LSP, "index", root, "--watch"]
    options = {"stdout": subprocess.PIPE, "text": True, "preexec_fn": hear_interrupts}
    with subprocess.Popen(command, **options) as process:
        try:
            assert any(line.startswith("Watching") for line in process.stdout)
            write(root, {"a.py": "a = 1\n"})
            assert process.stdout.readline() == "Updated a.py\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


KILLED = """
import os, sys
from pathlib import Path
from rest_lsp.indexing import update
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models.tokenizer import Tokenizer

update.BATCH_CHARACTERS = update.COMMIT_TOKENS = 1
index = WorkspaceIndex(Path(sys.argv[1]), Tokenizer.load(Path(os.environ["REST_LSP_MODEL"])))
index.update(progress=lambda what, done, total: done == 4 and os._exit(9))
"""


def test_a_killed_indexer_leaves_no_lock_and_its_work_is_kept(root, tokenizer):
    files = {f"{number}.py": f"x = {number}\n" for number in range(10)}
    write(root, files)
    assert subprocess.run([sys.executable, "-c", KILLED, root], check=False).returncode == 9
    assert "10 files" in (said := rest_lsp("index", root).stdout) and "6 tokenized" in said
    assert indexed_texts(WorkspaceIndex(root, tokenizer)) == files


@pytest.mark.slow
@pytest.mark.posix  # Only to save the time that its processes take to start under Wine.
def test_the_benchmark_runs_and_leaves_its_source_alone(root, tmp_path):
    files = {f"{number}.py": f"x = {number}\n" for number in range(20)}
    files["0.py"] = f'x = "{fake_key()}"\n'
    out, sizes = tmp_path / "figures.json", ["--files", 20, "--edits", 50, "--appends", 1]
    rest_lsp("bench", "index", write(root, files), *sizes, "--json", out)
    figures = json.loads(out.read_text())
    assert [row["files"] for row in figures["build"]] == [2, 20]
    assert figures["build"][1]["masked lines per million"] == 1e6 / 40
    assert figures["edits"][-1]["edits"] == 50
    assert {path.name: path.read_text() for path in root.iterdir()} == files
