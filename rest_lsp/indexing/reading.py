"""Reads files of a limited size, and never blocks on one."""

import os
import stat
from pathlib import Path

from rest_lsp.errors import UserError
from rest_lsp.text import decode_source

MAX_READ_BYTES = 32 << 20


def read_source(path: Path) -> str:
    """Reads a file that the user named."""
    try:
        data = read_regular_file(path, MAX_READ_BYTES + 1, follow_link=True)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_READ_BYTES:
        raise UserError(f"{path} is over {MAX_READ_BYTES >> 20} MB. Choose a smaller file.")
    if (text := decode_source(data)) is None:
        raise UserError(f"{path} is not a text file. Choose a source file.")
    return text


def read_regular_file(path: str | Path, limit: int, *, follow_link: bool = False) -> bytes:
    """At most `limit` bytes. Refuses pipes and devices, which could block for ever."""
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags if follow_link else flags | getattr(os, "O_NOFOLLOW", 0))
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "Not a regular file")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(min(status.st_size, limit))
    finally:
        os.close(descriptor)
