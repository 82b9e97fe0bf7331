"""Streams a dataset from the Hugging Face hub, with the user's own login."""

import difflib
import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import (
    build_hf_headers,
    hf_raise_for_status,
    http_backoff,
    validate_repo_id,
)

from rest_lsp.corpus.recipe import Recipe
from rest_lsp.corpus.rows import Row, is_data_file, read_rows, text_size
from rest_lsp.corpus.sources import CorpusSource, exclusions
from rest_lsp.errors import UserError
from rest_lsp.languages import canonical
from rest_lsp.models.hub import limit_waiting

THE_STACK = "bigcode/the-stack-dedup"
# The hub limits requests, not bytes, so each asks for plenty.
_BLOCK = 8 << 20
_KEPT_BLOCKS = 6  # Parquet is read a few columns at a time, each from its own place.
_NOT_DATA = re.compile(r"(dataset_infos?|dataset_dict|state|licenses|config)\.json$")


class HubFile(NamedTuple):
    dataset: str
    revision: str
    path: str
    size: int
    language: str  # Of the folder that it is in, where the dataset is sorted by language.

    @property
    def text_size(self) -> int:
        return text_size(self.path, self.size)

    @property
    def stamp(self) -> str:
        return repr(self)

    def rows(self, recipe: Recipe, start: int) -> Iterator[Row]:
        name = f"{self.dataset}/{self.path}"
        with io.BufferedReader(_Download(self), 1 << 16) as file:
            for row in read_rows(file, name, self.size, recipe, start):
                yield row._replace(language=self.language or row.language)


def dataset_source(
    dataset: str, revision: str, language: str, exclude: Sequence[str]
) -> CorpusSource:
    """A dataset's files at one commit: those of `language`, if it is given."""
    # The library logs each retry; what the user needs is our one line if the last one fails.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    limit_waiting()
    with _explained(dataset):
        validate_repo_id(dataset)
        url = f"{constants.ENDPOINT}/api/datasets/{dataset}/revision/{quote(revision, safe='')}"
        commit: str = _get(url, {}).json()["sha"]
        folder = _language_folder(dataset, commit, language) if language else None
        entries = hf.list_repo_tree(
            dataset, folder, recursive=True, revision=commit, repo_type="dataset"
        )
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, hf.RepoFile)}
    excluded = exclusions(exclude)
    paths = [p for p in sorted(sizes) if is_data_file(p) and not _NOT_DATA.search(p)]
    paths = [p for p in paths if not excluded(p)]
    # A test split in the corpus would flatter whatever is later measured on it.
    paths = [p for p in paths if re.search(r"(^|[/_.-])train", p)] or paths
    if not paths:
        raise UserError(f"{dataset} has no Parquet or JSON Lines files. Choose one that has.")
    known = canonical(language) if folder else ""
    files = [HubFile(dataset, commit, path, sizes[path], known) for path in paths]
    name = "-".join(filter(None, [dataset.rpartition("/")[2], canonical(language)]))
    return CorpusSource(name, [f"{dataset}/{folder}" if folder else dataset], files, commit)


def _language_folder(dataset: str, commit: str, language: str) -> str | None:
    """None if the dataset mixes its languages, so that rows must be filtered instead."""
    try:
        entries = list(hf.list_repo_tree(dataset, "data", revision=commit, repo_type="dataset"))
    except errors.EntryNotFoundError:
        return None
    names = [e.path.removeprefix("data/") for e in entries if isinstance(e, hf.RepoFolder)]
    if not names:
        return None
    # The Stack keeps dialects apart ("tsx", "typescript"), so the exact name comes first.
    for same in (language.lower(), canonical(language)):
        if same in names:
            return f"data/{same}"
    if alike := [name for name in names if canonical(name) == canonical(language)]:
        return f"data/{alike[0]}"
    close = difflib.get_close_matches(language.lower(), names, 5, 0)
    raise UserError(f"{dataset} has no language {language!r}. Try one of: {', '.join(close)}.")


def _get(url: str, headers: dict[str, str]) -> Any:
    """Tries again after a dropped connection, and waits as long as a rate limit asks."""
    response = http_backoff(
        "GET", url, headers=build_hf_headers() | headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
    )
    hf_raise_for_status(response)
    return response


class _Download(io.RawIOBase):
    """A remote file read by ranges, so that a build fetches little more than it uses."""

    def __init__(self, file: HubFile) -> None:
        self._file, self._position = file, 0
        self._blocks: dict[int, bytes] = {}  # By their offsets, the last used last.
        path = quote(f"datasets/{file.dataset}/resolve/{file.revision}/{file.path}")
        self._url = f"{constants.ENDPOINT}/{path}"

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        start = self._position // _BLOCK * _BLOCK
        self._blocks[start] = block = self._blocks.pop(start, None) or self._fetch(start)
        if len(self._blocks) > _KEPT_BLOCKS:
            del self._blocks[next(iter(self._blocks))]
        target = memoryview(buffer).cast("B")
        data = block[self._position - start : self._position - start + len(target)]
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int) -> bytes:
        wanted = f"bytes={start}-{min(start + _BLOCK, self._file.size) - 1}"
        with _explained(self._file.dataset):
            response = _get(self._url, {"Range": wanted, "Accept-Encoding": "identity"})
        # A server may ignore the range and send the whole file.
        skip = 0 if response.status_code == 206 else start
        return bytes(response.content[skip : skip + _BLOCK])


@contextmanager
def _explained(dataset: str) -> Iterator[None]:
    again = "run the same command again: it resumes"
    try:
        yield
    except UserError:
        raise
    except errors.HFValidationError:
        raise UserError(f"{dataset!r} is not a dataset's id. Write it as OWNER/NAME.") from None
    except errors.OfflineModeIsEnabled:
        raise UserError(f"Cannot read {dataset} offline. Unset HF_HUB_OFFLINE.") from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{dataset} has no such revision. Check --revision.") from None
    except errors.HfHubHTTPError as error:
        status, gated = error.response.status_code, isinstance(error, errors.GatedRepoError)
        terms = f"accept its terms at {constants.ENDPOINT}/datasets/{dataset}"
        if isinstance(error, errors.RepositoryNotFoundError) and not gated:
            advice = f"The hub has no {dataset}. Check the name; if it is private, `hf auth login`."
        elif status == 401:
            advice = f"{dataset} needs a valid login. Run `hf auth login`, and {terms}."
        elif status == 403:
            advice = f"Your account may not read {dataset} yet. Log in and {terms}."
        elif status == 429:
            advice = f"The hub's rate limit stopped {dataset}. Wait a few minutes and {again}."
        else:
            advice = f"The hub answered {status} for {dataset}. Wait a while and {again}."
        raise UserError(advice) from None
    except Exception as error:  # The library's HTTP client, and so its errors, vary by release.
        raise UserError(
            f"Cannot reach the hub for {dataset} ({type(error).__name__}). "
            f"Check the network and {again}."
        ) from None
