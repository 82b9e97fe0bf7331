"""The daemon's life: accept clients until it is stopped or no window has needed it for a while."""

import contextlib
import logging
import os
import signal
import socket
import sys
import threading
from pathlib import Path

from rest_lsp.daemon.address import Address
from rest_lsp.daemon.events import relay_warnings
from rest_lsp.daemon.service import Service

CHECK_S = 0.5


def main(descriptor: int, path: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("rest_lsp").setLevel(logging.INFO)
    # The model thread gives up the GIL in every kernel. At the default 5 ms, one busy indexing
    # thread would double a pass each time.
    sys.setswitchinterval(0.0005)
    address = Address(Path(path))
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    own_socket = address.path.stat()
    with contextlib.suppress(OSError):  # suggestions need no room on the disk
        address.pid_file.write_text(str(os.getpid()))
    service = Service()
    relay_warnings(service.publish)
    signal.signal(signal.SIGTERM, lambda *_: service.stopped.set())
    threading.Thread(target=accept, args=(listener, service), daemon=True).start()
    # Once its socket is gone, nobody could find the daemon, and a second one would start.
    with contextlib.suppress(OSError):
        while os.path.samestat(own_socket, address.path.stat()):
            if service.stopped.is_set():
                with address.lock():
                    address.pid_file.unlink(missing_ok=True)
                    address.path.unlink()
            elif not service.stopped.wait(CHECK_S):
                service.stop_if_unneeded()
    # A download or a load cannot be interrupted, and an index survives an exit at any point.
    os._exit(0)


def accept(listener: socket.socket, service: Service) -> None:
    try:
        while True:
            with contextlib.suppress(ConnectionAbortedError):
                connection, _ = listener.accept()
                threading.Thread(target=service.serve, args=(connection,), daemon=True).start()
    except OSError:
        service.stopped.set()
