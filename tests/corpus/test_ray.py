import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.corpus.samples import build, code, json_lines, segment_bytes, write_files
from tests.support.commands import rest_lsp


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.skipif(sys.platform != "linux", reason="finds Ray's workers by their titles")
def test_a_cluster_that_loses_a_worker_builds_the_same_corpus(words, tmp_path, monkeypatch):
    rows = json_lines(code(n % 700, lines=60) for n in range(800))
    source, shared = write_files(tmp_path / "source", {"a.jsonl": rows}), tmp_path / "shared"
    shared.mkdir()
    build(words, source, name="plain", segment_text=30_000, size=6_000_000)

    # Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as temporary:
        monkeypatch.setenv("RAY_TMPDIR", temporary)
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        script = [sys.executable, Path(__file__).with_name("ray_cluster.py"), shared]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(script, **pipes) as cluster:
            try:
                address = cluster.stdout.readline().strip()
                assert address.startswith("127.0.0.1:")
                command = ["corpus", "build", source, "--model", words.folder, "--name", "test"]
                command += ["--shard-size", "30KB", "--size", "6MB"]
                rest_lsp(*command, "--ray", address, "--work-folder", shared)
            finally:
                said, _ = cluster.communicate()

    assert "lost a worker" in said
    assert segment_bytes(words, "test") == segment_bytes(words, "plain")
    assert list(shared.iterdir()) == []
