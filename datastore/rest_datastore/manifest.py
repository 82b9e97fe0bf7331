"""The one file that says which segments make up a store. Replacing it is the commit."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from rest_datastore import disk
from rest_datastore.errors import DamagedStore, ForeignStore
from rest_datastore.segment import VERSION

NAME = "manifest.json"


class Manifest(NamedTuple):
    fingerprint: str
    vocab_size: int
    segments: dict[str, int]  # File name to tombstones: bit n is set if document n is deleted.
    info: dict[str, Any]  # The caller's own.

    def write(self, folder: Path) -> None:
        tombstones = {name: f"{dead:x}" for name, dead in self.segments.items()}
        fields = {"version": VERSION, **self._asdict(), "segments": tombstones}
        fields = json.loads(json.dumps(fields))  # The checksum is of what a reader will see.
        disk.publish(folder / NAME, [json.dumps(fields | {"checksum": _checksum(fields)}).encode()])

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        path = folder / NAME
        try:
            fields = json.loads(disk.patiently(path.read_bytes))
            if (version := fields["version"]) != VERSION:
                raise ForeignStore(f"{path} has format version {version!r}, not {VERSION}")
            if fields.pop("checksum") != _checksum(fields):
                raise DamagedStore(f"{path} fails its checksum")
            segments = {name: int(dead, 16) for name, dead in fields["segments"].items()}
            return cls(fields["fingerprint"], fields["vocab_size"], segments, fields["info"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise DamagedStore(f"{path} is not a manifest") from None


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())
