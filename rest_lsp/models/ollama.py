"""Finds a model's GGUF file in Ollama's store. Ollama itself need not run."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from rest_lsp.errors import UserError

PREFIX = "ollama:"
_NAME = re.compile(r"((?:\w[\w.-]*/){0,2}\w[\w.-]*)(?::(\w[\w.-]*))?")
_MANIFESTS = (("manifests-v2", "ollama.com"), ("manifests", "registry.ollama.ai"))
_MODEL_LAYER = "application/vnd.ollama.image.model"
_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")


def find(name: str) -> Path:
    """`name` is `ollama:[[HOST/]OWNER/]NAME[:TAG]`."""
    if not (parsed := _NAME.fullmatch(name.removeprefix(PREFIX))):
        raise UserError(
            f"{name!r:.80} is no Ollama name. Use ollama:NAME:TAG, as in `ollama list`."
        )
    model, tag = parsed[1], parsed[2] or "latest"
    moved = os.environ.get("OLLAMA_MODELS")
    stores = [Path(moved)] if moved else [Path.home() / ".ollama/models", _SERVICE_STORE]
    parts, tags, locked = model.split("/"), set(), ""
    for store in stores:
        for manifests, host in _MANIFESTS:
            path = [manifests, *[host, "library"][: 3 - len(parts)], *parts]
            try:
                for lowered, manifest in _listing(store, path).items():
                    if lowered == tag.lower():
                        return _blob(store, manifest, f"{model}:{tag}")
                    tags.add(manifest.name)
            except PermissionError as error:
                locked = error.filename
    if locked:
        raise UserError(
            f"You may not read {locked}, in Ollama's store. Join the group that owns it, "
            "usually `ollama`, or set OLLAMA_MODELS."
        )
    others = f", or use a tag that it has: {', '.join(sorted(tags))}" if tags else ""
    raise UserError(
        f"Ollama has no {model}:{tag} in {stores[0]}. "
        f"Run `ollama pull {model}:{tag}`{others or ', or set OLLAMA_MODELS'}."
    )


def _listing(folder: Path, below: list[str]) -> dict[str, Path]:
    """Of a folder below another, by names in lower case: Ollama's ignore case."""
    try:
        entries = {entry.name.lower(): entry for entry in folder.iterdir()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    if not below:
        return entries
    return _listing(found, below[1:]) if (found := entries.get(below[0].lower())) else {}


def _blob(store: Path, manifest: Path, name: str) -> Path:
    with suppress(FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        for layer in json.loads(manifest.read_bytes())["layers"]:
            if layer["mediaType"] == _MODEL_LAYER and re.fullmatch(r"sha256:\w+", layer["digest"]):
                blob = store / "blobs" / layer["digest"].replace(":", "-")
                if blob.is_file():
                    return blob
    raise UserError(f"Ollama's {name} has no GGUF file in {store}. Run `ollama pull {name}`.")
