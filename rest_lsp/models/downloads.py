"""What the hub's cache holds. Other programs share it, so only what is named is ever removed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil
from filelock import FileLock, Timeout

from rest_lsp.errors import UserError
from rest_lsp.models import gguf_names
from rest_lsp.state import is_really_in

if TYPE_CHECKING:
    from huggingface_hub import CachedFileInfo, CachedRepoInfo, CachedRevisionInfo, HFCacheInfo

_DESCRIPTIONS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)


class Downloaded(NamedTuple):
    name: str  # as the model setting takes it
    complete: bool
    repository: "CachedRepoInfo"
    files: dict[str, "CachedFileInfo"]  # by their paths in the repository

    @property
    def size(self) -> int:
        return sum({file.blob_path: file.size_on_disk for file in self.files.values()}.values())


def is_model_file(path: str, *, weights: bool = True) -> bool:
    """What is downloaded of a repository: only data, never code or pickles."""
    is_weights = "/" not in path and fnmatchcase(path, "model*.safetensors")
    return path in _DESCRIPTIONS or (weights and is_weights)


def has_weights(folder: Path) -> bool:
    try:
        shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"]
    except (OSError, ValueError, KeyError):
        return any(folder.glob("model*.safetensors"))
    return all((folder / name).is_file() for name in set(shards.values()))


def downloaded() -> list[Downloaded]:
    """Every GGUF model, and every repository that could be a model for code."""
    repositories = _scan().repos if cache_folder().is_dir() else ()
    found = [
        model
        for repository in repositories
        if repository.repo_type == "model"
        for model in (*_folder_model(repository), *_gguf_models(repository))
    ]
    return sorted(found, key=lambda model: (model.name.lower(), model.name))


def meant_by(name: str, models: list[Downloaded]) -> list[Downloaded]:
    if exact := [model for model in models if model.name == name]:
        return exact
    repository, _, tag = name.partition(":")
    near = [model for model in models if model.repository.repo_id.lower() == repository.lower()]
    if not tag:
        return [model for model in near if ":" not in model.name]
    paths = gguf_names.meanings(tag, [path for model in near for path in model.files])
    return [it for it in near if any(gguf_names.first_part(path) in paths for path in it.files)]


def removable(name: str, models: list[Downloaded]) -> Downloaded:
    meant = meant_by(name, models)
    if not meant:
        raise UserError(f"{name} is not among the downloads. See `rest-lsp models list`.")
    if len(meant) > 1:
        raise gguf_names.ambiguous(name, [model.name for model in meant])
    for file in meant[0].files.values():
        if not is_really_in(file.file_path.parent, cache_folder()):
            raise UserError(
                f"{name} is behind a link, in {file.file_path.parent.resolve()}. Delete it there."
            )
    return meant[0]


def remove(model: Downloaded) -> int:
    """Returns the bytes freed. A link that leaves the repository goes, and its target stays."""
    cache, chosen = _scan(), {file.file_path for file in model.files.values()}
    files = [file for repository in cache.repos for file in _files(repository)]
    in_use = {file.file_path.resolve() for file in files if file.file_path not in chosen}
    blobs = model.repository.repo_path / "blobs"

    def bounded(file: "CachedFileInfo") -> "CachedFileInfo":
        is_own = file.blob_path.parent == blobs and is_really_in(blobs, cache_folder())
        if file.blob_path == file.file_path or (is_own and file.blob_path not in in_use):
            return file
        return replace(file, blob_path=file.file_path, size_on_disk=0)

    # The library deletes whatever a file links to, so it is not told of the other targets.
    deletion = cache.delete_files(*(bounded(file) for file in files if file.file_path in chosen))
    deletion.execute()
    return deletion.expected_freed_size


def strangers(model: Downloaded, models: list[Downloaded]) -> list[Path]:
    """The files of a model's repository that belong to none of the listed models."""
    listed = {file.file_path for each in models for file in each.files.values()}
    return sorted({file.file_path for file in _files(model.repository)} - listed)


def abandoned(repository: str = "*") -> list[Path]:
    """The pieces of downloads whose process has gone, and that nothing can resume.

    Older hub clients resume theirs, which lack the random middle of the name.
    """
    found, cache = [], cache_folder()
    for piece in cache.glob(f"models--{repository.replace('/', '--')}/blobs/*.*.incomplete"):
        lock = cache / ".locks" / piece.parts[-3] / f"{piece.name.partition('.')[0]}.lock"
        if piece.is_file() and is_really_in(piece, cache):
            with suppress(Timeout, OSError), FileLock(lock, timeout=0):
                found.append(piece)
    return sorted(found)


def discard_own_pieces() -> None:
    """For a process that is about to end in the middle of a download."""
    with suppress(OSError, psutil.Error):
        for path in (Path(file.path) for file in psutil.Process().open_files()):
            if path.suffix == ".incomplete" and is_really_in(path, cache_folder()):
                path.unlink()


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser().resolve()


def _folder_model(repository: "CachedRepoInfo") -> Iterator[Downloaded]:
    if (revision := repository.refs.get("main")) is None:
        return
    files = {path: file for path, file in _by_path(revision).items() if is_model_file(path)}
    config = revision.snapshot_path / "config.json"
    if "config.json" in files and any(
        head in config.read_bytes() for head in (b"ForCausalLM", b"LMHeadModel")
    ):
        # Where the cache keeps links, a plain file was put there by hand.
        if any(file.file_path.is_symlink() for file in files.values()):
            files = {path: file for path, file in files.items() if file.file_path.is_symlink()}
        yield Downloaded(repository.repo_id, has_weights(config.parent), repository, files)


def _gguf_models(repository: "CachedRepoInfo") -> Iterator[Downloaded]:
    """`main` moves with each download, so a file may be in a revision that has lost its name."""
    revisions = [it for it in repository.revisions if "main" in it.refs or not it.refs]
    revisions.sort(key=lambda it: ("main" in it.refs, it.last_modified, it.commit_hash))
    newest = {path: file for revision in revisions for path, file in _by_path(revision).items()}
    for first, tag in gguf_names.tags(newest).items():
        files = {path: it for path, it in newest.items() if gguf_names.first_part(path) == first}
        yield Downloaded(f"{repository.repo_id}:{tag}", True, repository, files)


def _by_path(revision: "CachedRevisionInfo") -> dict[str, "CachedFileInfo"]:
    return {
        it.file_path.relative_to(revision.snapshot_path).as_posix(): it for it in revision.files
    }


def _files(repository: "CachedRepoInfo") -> list["CachedFileInfo"]:
    return [file for revision in repository.revisions for file in revision.files]


def _scan() -> "HFCacheInfo":
    from huggingface_hub import scan_cache_dir

    return scan_cache_dir(cache_folder())
