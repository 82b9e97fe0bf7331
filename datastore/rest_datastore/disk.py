"""Durable writes. Nothing else in the store creates or renames a file."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")
_PATIENCE_S = 10 if os.name == "nt" else 0


def patiently(action: Callable[[], _T]) -> _T:
    """Windows refuses to replace a file that is being read, and to read one being replaced."""
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(0.002)
    return action()


def publish(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """After a crash at any point, `path` has its old contents or all of the new ones."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(temporary, flags, 0o600)
        try:
            for chunk in chunks:
                rest = memoryview(chunk).cast("B")
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        patiently(lambda: temporary.replace(path))
    except BaseException:
        discard(temporary)
        raise
    _sync_folder(path.parent)


def link(source: Path, target: Path) -> None:
    """Gives `source` a second name, or copies it where the file system cannot."""
    try:
        os.link(source, target)
    except OSError:
        with source.open("rb") as file:
            publish(target, iter(lambda: file.read(1 << 20), b""))
    else:
        _sync_folder(target.parent)


def discard(path: Path) -> bool:
    """Says whether the file is gone. Windows refuses while a reader has it mapped."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _sync_folder(folder: Path) -> None:
    if os.name == "nt":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
