"""The real server and model behind both editors, with a record of what the editors send."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parents[2]
PROGRAM = Path(sys.executable).with_name("rest-lsp")
MODEL = "HuggingFaceTB/SmolLM2-135M"
DEADLINE_S = 180


def find_tool(name):
    """Looks where .ci/editors installs, which has the versions tested, and then on PATH."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return shutil.which(name, path=cache / "rest-lsp-test-editors" / "bin") or shutil.which(name)


def wait_for(read, expected=None, seconds=None):
    """Polls until `read()` equals `expected` or, given none, until it is true."""
    deadline = time.monotonic() + (seconds or DEADLINE_S)
    while True:
        value = read()
        if value if expected is None else value == expected:
            return value
        assert time.monotonic() < deadline, f"still {value!r}, waiting for {expected!r}"
        time.sleep(0.05)


class Service:
    """One daemon for all editors started with `environment`."""

    def __init__(self, folder):
        self.program = folder / "bin" / "rest-lsp"
        self._record = folder / "messages"
        self._record.touch()
        self.program.parent.mkdir()
        write_program(
            self.program,
            f'exec {shlex.quote(str(PROGRAM))} "$@" '
            f"< <(exec tee -a {shlex.quote(str(self._record))} 2>/dev/null)",
        )
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("REST_LSP_")}
        self.environment = inherited | {
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
            "REST_LSP_HOME": str(folder / "home"),
            "REST_LSP_MODEL": MODEL,
            "REST_LSP_LEARN": "0",
            "REST_LSP_THREADS": "1",  # the editor and other tests need the other cores
            "REST_LSP_TIME_BUDGET_MS": "0",  # so that a busy machine gets the same text
        }

    def _run(self, *arguments):
        command = [PROGRAM, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, check=True).stdout

    def statistics(self):
        return json.loads(self._run("status", "--json"))

    def has_indexed(self, root):
        return any(
            workspace["root"] == str(root) and workspace["files"] and not workspace["indexing"]
            for workspace in self.statistics().get("workspaces", ())
        )

    def stop(self):
        self._run("stop")

    def forget_messages(self):
        self._record.write_bytes(b"")

    def messages(self):
        """The requests and notifications sent since `forget_messages`."""
        parts = re.split(rb"Content-Length: (\d+)\r\n\r\n", self._record.read_bytes())
        framed = zip(parts[1::2], parts[2::2], strict=True)
        messages = [json.loads(body) for size, body in framed if len(body) == int(size)]
        return [message for message in messages if "method" in message]

    def sent(self, method):
        return [message.get("params") for message in self.messages() if message["method"] == method]

    def sent_commands(self):
        return [params["command"] for params in self.sent("workspace/executeCommand")]

    @contextmanager
    def settings_file(self, text):
        path = Path(self.environment["REST_LSP_HOME"], "settings.toml")
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.write_text(text)
        try:
            yield path
        finally:
            path.unlink()


def write_program(path, script):
    path.write_text(f"#!/usr/bin/env bash\n{script}\n")
    path.chmod(0o755)
    return str(path)


def servers_under(pid):
    """The `rest-lsp serve` processes that an editor has started."""
    servers = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            if child.cmdline()[-2:] == [str(PROGRAM), "serve"]:
                servers.append(child)
        except psutil.NoSuchProcess:
            continue
    return servers
