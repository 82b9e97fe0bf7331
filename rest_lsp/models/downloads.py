"""What the hub's cache holds. Other programs share it, so only what is named is ever removed."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from filelock import FileLock, Timeout

from rest_lsp.errors import UserError


class Downloaded(NamedTuple):
    name: str  # as the model setting takes it
    size: int
    complete: bool
    files: tuple[Any, ...]  # the hub library's records


def has_weights(folder: Path) -> bool:
    try:
        shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"]
    except (OSError, ValueError, KeyError):
        return any(folder.glob("model*.safetensors"))
    return all((folder / name).is_file() for name in set(shards.values()))


def downloaded() -> list[Downloaded]:
    """Every GGUF file, and every repository that could be a model for code."""
    found = []
    for repository in _scan().repos if cache_folder().is_dir() else ():
        if repository.repo_type != "model":
            continue
        groups: dict[str, list[Any]] = {}
        for file in (file for revision in repository.revisions for file in revision.files):
            name = repository.repo_id
            if file.file_name.endswith(".gguf"):
                name += ":" + re.split(r"[-.]", file.file_path.stem)[-1]
            groups.setdefault(name, []).append(file)
        for name, files in groups.items():
            configs = [file.file_path for file in files if file.file_name == "config.json"]
            if ":" in name or any(b"ForCausalLM" in path.read_bytes() for path in configs):
                size = sum({file.blob_path: file.size_on_disk for file in files}.values())
                complete = ":" in name or any(has_weights(path.parent) for path in configs)
                found.append(Downloaded(name, size, complete, tuple(files)))
    return sorted(found, key=lambda model: model.name.lower())


def remove(name: str) -> int:
    """Returns the bytes freed."""
    named = [model for model in downloaded() if model.name.lower() == name.lower()]
    if not named:
        raise UserError(f"{name} is not among the downloads. See `rest-lsp models list`.")
    deletion = _scan().delete_files(*named[0].files)
    deletion.execute()
    return int(deletion.expected_freed_size)


def abandoned(repository: str = "*") -> list[Path]:
    """The pieces of downloads whose process has gone. The hub's library never resumes one."""
    found = []
    name = repository.replace("/", "--")
    for piece in cache_folder().glob(f"models--{name}/blobs/*.incomplete"):
        lock = cache_folder() / ".locks" / piece.parts[-3] / f"{piece.name.partition('.')[0]}.lock"
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            found.append(piece)
    return found


def discard_own_pieces() -> None:
    """For a process that is about to end in the middle of a download."""
    with suppress(OSError, psutil.Error):
        for file in psutil.Process().open_files():
            if file.path.endswith(".incomplete"):
                Path(file.path).unlink()


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _scan() -> Any:
    from huggingface_hub import scan_cache_dir

    return scan_cache_dir()
