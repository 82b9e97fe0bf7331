"""Who may ask: the keys, their workspaces, and the defences against web pages."""

import hmac
import ipaddress
import socket
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from rest_lsp.errors import UserError
from rest_lsp.http.asking import Refusal
from rest_lsp.text import decode_source

FORMAT_VERSION = 1
_SHORTEST_KEY = 16
_MOST_KEYS = 256


@dataclass(frozen=True)
class Grant:
    name: str
    key: str = field(repr=False)  # empty where there are no keys
    workspaces: tuple[Path, ...]


def grants_in(file: Path, workspaces: Sequence[Path]) -> list[Grant]:
    try:
        content = tomllib.loads(decode_source(file.read_bytes()) or "")
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not TOML: {error}. Mend it.") from None
    if content.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise UserError(f"{file} is of a later version. Upgrade rest-lsp.")
    users, grants = content.get("keys"), list[Grant]()
    if not isinstance(users, dict) or not 0 < len(users) <= _MOST_KEYS:
        raise UserError(f"{file} must have 1 to {_MOST_KEYS} tables such as [keys.NAME].")
    for name, user in users.items():
        match user if isinstance(user, dict) else {}:
            case {"key": str(key)} if (
                len(key) >= _SHORTEST_KEY and key.isascii() and " " not in key
            ):
                listed = user.get("workspaces", [])
            case _:
                raise UserError(f"Give {name} in {file} a key of {_SHORTEST_KEY} or more letters.")
        paths = [str(it) for it in (listed if isinstance(listed, list) else [listed])]
        folders = tuple((file.parent / Path(it).expanduser()).resolve() for it in paths)
        for folder in set(folders) - set(workspaces):
            raise UserError(f"{name} is granted {folder}. Serve it with --workspace.")
        if any(it.key == key for it in grants):
            raise UserError(f"{name} has another's key in {file}. Give each its own.")
        grants.append(Grant(name, key, folders))
    return grants


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


class Gate:
    def __init__(self, grants: Sequence[Grant], names: Sequence[str]) -> None:
        self._grants = grants
        own = [socket.gethostname()] if grants[0].key else []
        self._names = {name.lower() for name in ("localhost", *own, *names)}

    def check_sender(self, headers: Mapping[str, str]) -> None:
        """Any page can post to this port, and can read the answer through a name that it owns."""
        if headers.get("Origin", "").lower().startswith(("http:", "https:", "null", "file:")):
            raise Refusal(403, "Requests from web pages are refused.")
        try:
            host = urlsplit(f"//{headers.get('Host', '')}").hostname or ""
        except ValueError:
            host = ""
        if host not in self._names and not _address(host):
            raise Refusal(403, "This host name is not served. Name it with --allow-host.")

    def grant_for(self, headers: Mapping[str, str]) -> Grant:
        """With no keys, whatever a client sends for one will do."""
        given = headers.get("Authorization", "").partition(" ")[2] or headers.get("X-Api-Key", "")
        given_bytes = given.strip().encode(errors="replace")
        for grant in self._grants:
            if not grant.key or hmac.compare_digest(given_bytes, grant.key.encode()):
                return grant
        raise Refusal(401, "The API key is missing or wrong.")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
