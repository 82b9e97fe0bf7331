"""Reaches the service: a running daemon, a new one, or threads of this process."""

import atexit
import os
import socket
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

# Forking takes the daemon out of the window's process tree, which editors kill on closing it.
BOOTSTRAP = (
    "import os, sys; os.fork() and os._exit(0); sys.path += sys.argv[3:]; "
    "from rest_lsp.daemon.process import main; main(int(sys.argv[1]), sys.argv[2])"
)


def connect(settings: Settings, *, start: bool) -> Channel:
    """A channel to the service for these settings. Only `start` may leave a daemon running."""
    channel = _connect_to_daemon(settings, start) if settings.daemon else None
    return channel or _serve_here()


def _connect_to_daemon(settings: Settings, start: bool) -> Channel | None:
    if not hasattr(socket, "AF_UNIX"):
        return None
    address = Address.of(settings)
    # The first daemon found may be on its way out, or outdated.
    for _ in range(3):
        connection = address.connect() or (_start(address) if start else None)
        if connection is None:
            return None
        channel = Channel(connection)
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


def _start(address: Address) -> socket.socket | None:
    """None where the state folder cannot hold a socket."""
    try:
        with address.lock():
            if connection := address.connect():
                return connection
            # The daemon inherits a socket that already listens, so nobody polls for its start.
            with address.listen() as listener:
                connection = address.connect()
                _spawn(address, listener.fileno())
            return connection
    except (OSError, subprocess.CalledProcessError):
        return None


def _spawn(address: Address, listener: int) -> None:
    # A workspace must never shadow the daemon's imports. So the daemon runs in its own folder,
    # and PYTHONPATH, which often names the workspace, goes behind the installed packages.
    environment = dict(os.environ)
    if environment.get("REST_LSP_HOME"):
        environment["REST_LSP_HOME"] = str(home())
    extra = [path for path in environment.pop("PYTHONPATH", "").split(os.pathsep) if path]
    own = str(Path(rest_lsp.__file__).parent.parent)
    if own in map(os.path.abspath, extra):
        environment["PYTHONPATH"] = own
    command = [sys.executable, "-P", "-c", BOOTSTRAP, str(listener), str(address.path)]
    if address.log.exists():
        address.log.replace(address.log.with_suffix(".previous.log"))
    with address.log.open("ab") as log:
        subprocess.run(
            [*command, *filter(os.path.isabs, extra), own],
            cwd=address.path.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener],
            start_new_session=True,
            check=True,
        )


def _serve_here() -> Channel:
    from rest_lsp.daemon.service import Service

    near, far = socket.socketpair()
    service = Service()

    def serve() -> None:
        service.serve(far)
        service.close()

    thread = threading.Thread(target=serve, name="service", daemon=True)
    thread.start()
    # A thread that Python's exit finds inside torch aborts the process. A download is not awaited.
    atexit.register(thread.join, 3)
    return Channel(near)
