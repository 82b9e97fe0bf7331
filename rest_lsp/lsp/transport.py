"""LSP framing on stdio, with the size limit and the error replies that pygls lacks."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from lsprotocol.types import ErrorCodes

MAX_MESSAGE_BYTES = 32 * 2**20
PIECE_BYTES = 2**20
EDGE_BYTES = 8192
HEADER_BYTES = 64

LENGTH = re.compile(rb"content-length: *(\d{1,20}) *\r?\n\Z", re.IGNORECASE)
# Inside a JSON string every quote is escaped, so these match only the message's own keys.
ID = re.compile(rb'[{,]\s*"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w .:-]*")')
URI = re.compile(rb'[{,]\s*"uri"\s*:\s*"([^"]*)"')


@dataclass(frozen=True)
class Refused:
    """A message that was not read."""

    code: int
    reason: str
    id: int | str | None = None
    uris: tuple[str, ...] = ()  # documents whose text it may have changed


def read_messages(stream: BinaryIO) -> Iterator[dict[str, Any] | Refused]:
    """After a frame of the wrong length, reading goes on from the next header."""
    length, leftover, junk = None, b"", False
    while line := stream.readline(PIECE_BYTES):
        if header := LENGTH.search((leftover + line)[-HEADER_BYTES:]):
            length = int(header[1])
        elif line.strip():
            junk = True
        elif length is not None:
            body, is_whole = _read_body(stream, length)
            message = _parse(body) if is_whole else _too_big(body)
            yield message
            # A refused body may end with the next header, or a part of it.
            leftover = body[-HEADER_BYTES:] if isinstance(message, Refused) else b""
            header = LENGTH.search(leftover)
            length, junk = int(header[1]) if header else None, False
            continue
        elif junk:
            yield Refused(ErrorCodes.ParseError, "The message has no valid Content-Length.")
            junk = False
        leftover = b""


def _read_body(stream: BinaryIO, length: int) -> tuple[bytes, bool]:
    """The body, or only its ends when it is too big: the small fields lie around the huge one."""
    body, is_whole = bytearray(), length <= MAX_MESSAGE_BYTES
    while length and (piece := stream.readline(min(length, PIECE_BYTES))):
        length -= len(piece)
        body += piece
        if not is_whole:
            del body[EDGE_BYTES:-EDGE_BYTES]
        if LENGTH.search(body[-HEADER_BYTES:]):  # JSON cannot hold this, so the length was wrong
            break
    return bytes(body), is_whole


def _parse(body: bytes) -> dict[str, Any] | Refused:
    try:
        # Neovim passes on the bytes of a buffer that is not valid UTF-8.
        message = json.loads(body.decode(errors="surrogateescape"), object_hook=_mended)
    except (ValueError, RecursionError):
        return Refused(ErrorCodes.ParseError, "The message is not valid JSON.")
    if not isinstance(message, dict) or not isinstance(message.get("id"), int | str | None):
        return Refused(ErrorCodes.InvalidRequest, "The message is not a JSON-RPC object.")
    if message.get("jsonrpc") != "2.0" or not isinstance(message.get("method", ""), str):
        return Refused(
            ErrorCodes.InvalidRequest, "The message is not JSON-RPC 2.0.", message.get("id")
        )
    return message


def _mended(fields: dict[str, Any]) -> dict[str, Any]:
    """A stray byte or half a surrogate pair becomes `?`, which is as wide to the editor."""
    for key, value in fields.items():
        if isinstance(value, str) and not value.isascii():
            fields[key] = value.encode(errors="replace").decode()
    return fields


def _too_big(ends: bytes) -> Refused:
    found = ID.search(ends)
    return Refused(
        ErrorCodes.InvalidRequest,
        f"The message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB.",
        json.loads(found[1]) if found else None,
        tuple(uri.decode(errors="replace").replace("\\/", "/") for uri in URI.findall(ends)),
    )
