"""The daemon's life: accept clients until it is stopped or no window has needed it for a while."""

import contextlib
import logging
import os
import signal
import sys
import threading
from pathlib import Path

from rest_lsp.daemon.address import Address, transport
from rest_lsp.daemon.events import relay_warnings
from rest_lsp.daemon.service import Service
from rest_lsp.models.downloads import discard_own_pieces

CHECK_S = 0.5


def main(path: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("rest_lsp").setLevel(logging.INFO)
    # The model thread gives up the GIL in every kernel. At the default 5 ms, one busy indexing
    # thread would double a pass each time.
    sys.setswitchinterval(0.0005)
    address = Address(Path(path))
    listener = transport.Listener(address.path)
    own_address = address.path.stat()
    with contextlib.suppress(OSError):  # suggestions need no room on the disk
        address.pid_file.write_text(str(os.getpid()))
    os.write(1, b"listening\n")  # the window that started it waits for this line
    os.dup2(2, 1)
    service = Service()
    relay_warnings(service.publish)
    signal.signal(signal.SIGTERM, lambda *_: service.stopped.set())
    threading.Thread(target=accept, args=(listener, service), daemon=True).start()
    # Once its address is gone, nobody could find the daemon, and a second one would start.
    with contextlib.suppress(OSError):
        while os.path.samestat(own_address, address.path.stat()):
            if service.stopped.is_set():
                with address.lock():
                    address.pid_file.unlink(missing_ok=True)
                    address.path.unlink()
            elif not service.stopped.wait(CHECK_S):
                service.stop_if_unneeded()
    # A download or a load cannot be interrupted, and an index survives an exit at any point.
    discard_own_pieces()
    os._exit(0)


def accept(listener: transport.Listener, service: Service) -> None:
    with contextlib.suppress(OSError):
        while True:
            listener.accept(service.serve)
    service.stopped.set()
