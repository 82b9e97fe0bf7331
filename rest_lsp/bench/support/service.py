"""A real `rest-lsp serve` for a benchmark, apart from the user's own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from rest_lsp.bench.support.editor import Editor, ProtocolError
from rest_lsp.errors import UserError
from rest_lsp.settings import Settings


@contextmanager
def own_service(folders: Sequence[Path], settings: Settings) -> Iterator[Editor]:
    """A ready editor with a daemon of its own, and no corpus, which might hold the answers."""
    command = [sys.executable, "-P", "-m", "rest_lsp"]
    options = asdict(settings) | {"enabled": True, "disabled_languages": [], "daemon": True}
    options["learn"] = False
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        env, serve = {"REST_LSP_HOME": home}, [*command, "serve", "--stdio"]
        try:
            with Editor(folders, options, env=env, command=serve, timeout=1800) as editor:
                editor.wait_until_ready()
                yield editor
        except ProtocolError as error:
            raise UserError(f"The server failed: {error}") from None
        finally:
            subprocess.run([*command, "stop"], env={**os.environ, **env}, capture_output=True)
