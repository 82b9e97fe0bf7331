"""Finds a hub model in the local cache, or downloads it. Only data files: never code or pickles."""

import glob
import json
import logging
import re
import threading
from pathlib import Path
from typing import Any

from rest_lsp.errors import UserError
from rest_lsp.progress import Progress

_SMALL_FILES = ["*.json", "chat_template.jinja"]
_WEIGHTS = ["model*.safetensors"]
_PART = re.compile(r"-\d{5}-of-\d{5}")


class ModelRefusedError(UserError):
    """The hub answered, and will not serve this model."""


def has_weights(folder: Path) -> bool:
    try:
        shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"]
    except (OSError, ValueError, KeyError):
        return any(folder.glob(_WEIGHTS[0]))
    return all((folder / name).is_file() for name in set(shards.values()))


def cached(name: str, *, weights: bool) -> Path | None:
    """The model's folder or file when it is complete, so that a start needs no network."""
    from huggingface_hub import constants, try_to_load_from_cache

    repository, _, quantization = name.partition(":")
    try:
        config = try_to_load_from_cache(repository, "config.json")
    except ValueError:
        raise UserError(
            f"The model {name!r} is neither a folder nor a hub id. Use a path or owner/name."
        ) from None
    if quantization:
        snapshots = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))
        files = sorted(
            snapshots.glob("snapshots/**/*.gguf"), key=lambda file: -file.lstat().st_mtime
        )
        return next(filter(Path.is_file, _matching(files, quantization)), None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    complete = (folder / "tokenizer.json").is_file() and (not weights or has_weights(folder))
    return folder if complete else None


def download(name: str, progress: Progress, *, weights: bool) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download

    # The library's warnings and retry notes would bury the one line that says what to do.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    repository, _, quantization = name.partition(":")
    patterns = _SMALL_FILES + _WEIGHTS if weights else _SMALL_FILES
    bar = _reporting_bar(f"Downloading {name}", progress)
    try:
        file = choose_file(name, list_repo_files(repository)) if quantization else ""
        patterns = [glob.escape(file)] if file else patterns
        return Path(snapshot_download(repository, allow_patterns=patterns, tqdm_class=bar), file)
    except UserError:
        raise
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        raise explained(repository, error) from None


def choose_file(name: str, files: list[str]) -> str:
    """The GGUF file of OWNER/REPO:QUANT."""
    repository, _, quantization = name.partition(":")
    paths = [Path(file) for file in files if file.endswith(".gguf")]
    if found := _matching(paths, quantization):
        return found[0].as_posix()
    if any(quantization.lower() in path.name.lower() and _PART.search(path.name) for path in paths):
        raise UserError(f"{name} comes in several parts. Join them with llama-gguf-split --merge.")
    offered = sorted({re.split(r"[-.]", _PART.sub("", path.stem))[-1] for path in paths})
    fix = f"Use one of {', '.join(offered)}" if offered else "Name a repository of GGUF files"
    raise UserError(f"{repository} has no {quantization} file. {fix}.")


def _matching(files: list[Path], quantization: str) -> list[Path]:
    ending = re.compile(rf"(^|[-._]){re.escape(quantization)}$", re.IGNORECASE)
    whole = [file for file in files if ending.search(file.stem) or file.name == quantization]
    return sorted((f for f in whole if "mmproj" not in f.name), key=lambda file: len(file.name))


def explained(name: str, error: BaseException) -> UserError:
    from huggingface_hub.errors import GatedRepoError

    cause: BaseException | None = error
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, GatedRepoError):
            return ModelRefusedError(
                f"The model {name} is gated. Accept its terms at https://huggingface.co/{name}, "
                "then run: hf auth login"
            )
        if status in (401, 403, 404):
            return ModelRefusedError(
                f"The hub does not serve the model {name} (HTTP {status}). Check its name; "
                "if it is private, run: hf auth login"
            )
        cause = cause.__cause__
    if isinstance(error, OSError) and error.errno:
        return UserError(f"Cannot save {name}: {error.strerror}. Free space, or move HF_HOME.")
    return UserError(
        f"Cannot download {name} ({type(error).__name__}). "
        "Check the network and HF_HUB_OFFLINE, or name a local folder as the model."
    )


def _reporting_bar(what: str, progress: Progress) -> Any:
    from tqdm import tqdm

    lock = threading.Lock()

    class Bar(tqdm):
        """Passes on the hub's count of bytes, and draws nothing."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            self._counts_bytes = options.get("unit") == "B"
            super().__init__(*arguments, **{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            with lock:
                self.n += n or 0
                if self._counts_bytes and self.total:
                    progress(what, int(self.n), int(self.total))

    return Bar
