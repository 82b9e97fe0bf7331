"""Reaches the service: a running daemon, a new one, or threads of this process."""

import atexit
import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import rest_lsp
from rest_lsp.daemon.address import Address
from rest_lsp.daemon.channel import Channel
from rest_lsp.daemon.messages import IDENTITY, Identify, Stop
from rest_lsp.errors import UserError
from rest_lsp.settings import Settings
from rest_lsp.state import home

ANSWER_TIMEOUT_S = 30
NO_ANSWER = "The daemon does not answer. Run `rest-lsp stop`."

# A go-between that ends at once takes the daemon out of the window's process tree, which editors
# kill on closing. A bare fork would not do: on macOS, Metal fails in a process that has not exec'd.
GO_BETWEEN = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2)"
DAEMON = (
    "import sys; sys.path += sys.argv[2:]; "
    "from rest_lsp.daemon.process import main; main(sys.argv[1])"
)


def connect(settings: Settings, *, start: bool) -> Channel:
    """A channel to the service for these settings. Only `start` may leave a daemon running."""
    channel = _connect_to_daemon(settings, start) if settings.daemon else None
    return channel or _serve_here()


def _connect_to_daemon(settings: Settings, start: bool) -> Channel | None:
    address = Address.of(settings)
    # The first daemon found may be on its way out, or outdated.
    for _ in range(3):
        channel = address.connect() or (_start(address) if start else None)
        if channel is None:
            return None
        try:
            daemon = channel.ask(Identify(), ANSWER_TIMEOUT_S)
            up_to_date = daemon and daemon.installed >= IDENTITY.installed
            if daemon and up_to_date and daemon.protocol == IDENTITY.protocol:
                return channel
            if daemon and not up_to_date and start:
                channel.ask(Stop(), ANSWER_TIMEOUT_S)
                channel.receive(ANSWER_TIMEOUT_S)  # its memory is free once it hangs up
        except TimeoutError:
            channel.close()
            raise UserError(NO_ANSWER) from None
        channel.close()
        if not start:
            return None
        if up_to_date:
            raise UserError("rest-lsp was upgraded. Restart the language server.")
    raise UserError(f"The daemon ends as soon as it starts. See {address.log}.")


def _start(address: Address) -> Channel | None:
    """None where no daemon can run, as in a state folder that cannot hold a socket."""
    with contextlib.suppress(OSError), address.lock():
        if channel := address.connect():
            return channel
        _spawn(address)
    return address.connect()


def _spawn(address: Address) -> None:
    """Returns once the daemon listens, or has ended."""
    # A workspace must never shadow the daemon's imports. So the daemon runs in its own folder,
    # and PYTHONPATH, which often names the workspace, goes behind the installed packages.
    environment = dict(os.environ)
    if environment.get("REST_LSP_HOME"):
        environment["REST_LSP_HOME"] = str(home())
    extra = [path for path in environment.pop("PYTHONPATH", "").split(os.pathsep) if path]
    own = str(Path(rest_lsp.__file__).parent.parent)
    if own in map(os.path.abspath, extra):
        environment["PYTHONPATH"] = own
    daemon = [sys.executable, "-P", "-c", DAEMON, str(address.path)]
    daemon += [*filter(os.path.isabs, extra), own]
    with contextlib.suppress(OSError):
        address.log.replace(address.log.with_suffix(".previous.log"))
    with (
        address.log.open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", GO_BETWEEN, *daemon],
            cwd=address.path.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as starting,
    ):
        assert starting.stdout
        starting.stdout.readline()


def _serve_here() -> Channel:
    from multiprocessing import Pipe

    from rest_lsp.daemon.pipes import PipeStream
    from rest_lsp.daemon.service import Service
    from rest_lsp.models.downloads import discard_own_pieces

    near, far = map(PipeStream, Pipe())
    service = Service()

    def serve() -> None:
        service.serve(far)
        service.close()

    thread = threading.Thread(target=serve, name="service", daemon=True)
    thread.start()
    # A thread that Python's exit finds inside torch aborts the process. A download is not awaited.
    atexit.register(discard_own_pieces)
    atexit.register(thread.join, 3)
    return Channel(near)
