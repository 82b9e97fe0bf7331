"""Finds a hub model in the local cache, or downloads it. Only data files: never code or pickles."""

import glob
import logging
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rest_lsp.errors import UserError
from rest_lsp.models.downloads import abandoned, cache_folder, has_weights
from rest_lsp.progress import Progress, silent

_SMALL_FILES = ["*.json", "chat_template.jinja"]
_WEIGHTS = ["model*.safetensors"]
_PART = re.compile(r"-\d{5}-of-\d{5}")


class DownloadError(UserError):
    """A model could not be had, perhaps only for now."""


class ModelRefusedError(DownloadError):
    """The hub answered, and will not serve this model."""


def cached(name: str, *, weights: bool) -> Path | None:
    """The model's folder or file when it is complete, so that a start needs no network."""
    from huggingface_hub import try_to_load_from_cache

    repository, _, quantization = name.partition(":")
    try:
        config = try_to_load_from_cache(repository, "config.json")
    except ValueError:
        raise UserError(
            f"The model {name!r} is neither a folder nor a hub id. Use a path or owner/name."
        ) from None
    if quantization:
        snapshots = cache_folder() / "--".join(["models", *repository.split("/")])
        files = sorted(
            snapshots.glob("snapshots/**/*.gguf"), key=lambda file: -file.lstat().st_mtime
        )
        return next(filter(Path.is_file, _matching(files, quantization)), None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    complete = (folder / "tokenizer.json").is_file() and (not weights or has_weights(folder))
    return folder if complete else None


@dataclass(frozen=True)
class Download:
    """What the hub has agreed to serve."""

    name: str
    patterns: list[str]
    file: str  # empty for a folder
    size: int  # of what the cache lacks

    def require_room(self) -> int:
        """Returns the bytes that are free."""
        folder = cache_folder().absolute()
        free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents]))).free
        if self.size > free:
            raise DownloadError(
                f"{self.name} needs {self.size / 1e9:,.1f} GB, and the disk of {folder} has "
                f"{free / 1e9:,.1f} GB free. Free space, or move HF_HOME."
            )
        return free

    def run(self, progress: Progress) -> Path:
        from huggingface_hub import snapshot_download

        repository = self.name.partition(":")[0]
        for piece in abandoned(repository):
            piece.unlink(missing_ok=True)
        self.require_room()
        bar = _reporting_bar(f"Downloading {self.name}", self.size, progress)
        with _asking_for(repository):
            folder = snapshot_download(repository, allow_patterns=self.patterns, tqdm_class=bar)
        return Path(folder, self.file)


def plan_download(name: str, *, weights: bool) -> Download:
    from huggingface_hub import list_repo_files, snapshot_download

    repository, _, quantization = name.partition(":")
    patterns = _SMALL_FILES + _WEIGHTS if weights else _SMALL_FILES
    with _asking_for(repository):
        file = choose_file(name, list_repo_files(repository)) if quantization else ""
        patterns = [glob.escape(file)] if file else patterns
        bar = _reporting_bar("", 0, silent)
        files = snapshot_download(repository, allow_patterns=patterns, tqdm_class=bar, dry_run=True)
    return Download(
        name, patterns, file, sum(it.file_size or 0 for it in files if it.will_download)
    )


@cache
def limit_waiting() -> None:
    """The library waits for ever for its lists of files. HF_HUB_ETAG_TIMEOUT sets our limit."""
    from huggingface_hub import constants, set_client_factory
    from huggingface_hub.utils._http import default_client_factory

    def limit(request: Any) -> None:
        limits, seconds = request.extensions["timeout"], constants.HF_HUB_ETAG_TIMEOUT
        request.extensions["timeout"] = {step: it or seconds for step, it in limits.items()}

    def new_client() -> Any:
        client = default_client_factory()
        client.event_hooks["request"].append(limit)
        return client

    set_client_factory(new_client)


@contextmanager
def _asking_for(repository: str) -> Iterator[None]:
    # The library's warnings and retry notes would bury the one line that says what to do.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    limit_waiting()
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        raise _explained(repository, error) from None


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
    # More may follow, as in `q8_0.v2`, but not a part's number, and `Q4_K` is not `Q4_K_M`.
    ending = re.compile(rf"(^|[-._]){re.escape(quantization)}($|[-.])", re.IGNORECASE)
    files = [file for file in files if not _PART.search(file.name)]
    whole = [file for file in files if ending.search(file.stem) or file.name == quantization]
    return sorted((f for f in whole if "mmproj" not in f.name), key=lambda file: len(file.name))


def _explained(name: str, error: BaseException) -> DownloadError:
    from huggingface_hub import constants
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
        if status == 429:
            return DownloadError(
                f"Cannot download {name}: the hub has had too many requests from here (HTTP 429). "
                "Wait a few minutes, or run: hf auth login"
            )
        if status and status >= 500:
            return DownloadError(f"Cannot download {name}: the hub failed (HTTP {status}). Retry.")
        if "Timeout" in type(cause).__name__:  # the HTTP library differs between releases
            return DownloadError(
                f"Cannot download {name}: the hub did not answer in time. Check the network and "
                "any proxy, or name a local folder as the model."
            )
        cause = cause.__cause__
    if isinstance(error, OSError) and error.errno:
        return DownloadError(f"Cannot save {name}: {error.strerror}. Free space, or move HF_HOME.")
    if constants.HF_HUB_OFFLINE:
        return DownloadError(f"Cannot download {name}: HF_HUB_OFFLINE is set. Unset it.")
    return DownloadError(
        f"Cannot download {name} ({type(error.__cause__ or error).__name__}). "
        "Check the network and any proxy, or name a local folder as the model."
    )


def _reporting_bar(what: str, total: int, progress: Progress) -> Any:
    from tqdm import tqdm

    lock, furthest = threading.Lock(), 0

    class Bar(tqdm):
        """Draws nothing. The hub counts bytes twice, received and written, and a retry recounts."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            self._counts_bytes = options.get("unit") == "B"
            super().__init__(*arguments, **{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            with lock:
                self.n += n or 0
                if self._counts_bytes and self.n > furthest:
                    furthest = min(int(self.n), total)
                    progress(what, furthest, total)

    return Bar
