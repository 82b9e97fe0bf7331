"""The corpora on this machine: a folder for each tokenizer, and in it a store for each name."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_datastore import Snapshot, Store, StoreError
from rest_datastore.disk import patiently
from rest_datastore.manifest import Manifest
from rest_lsp.errors import UserError
from rest_lsp.languages import canonical
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.state import home, is_really_in, private_folder

LOOKUP_BUDGET_MS = 2
BUILDING = "building"  # The subfolder that holds an unfinished build.
REMOVED = "removed"  # Marks a folder that is still there because a server on Windows maps it.


class Corpora:
    """The corpora that a tokenizer can read. `budget_ms` bounds each lookup; 0 is no bound."""

    def __init__(self, tokenizer: Tokenizer, *, budget_ms: float = LOOKUP_BUDGET_MS) -> None:
        self.problems: list[str] = []  # Why a corpus, or a part of one, is not being searched.
        self._tokenizer, self._budget_ms = tokenizer, budget_ms
        self._folder = home() / "corpora" / _shelf(tokenizer)
        self.stores: dict[str, Store] = {}
        self.snapshots: dict[str, Snapshot] = {}
        self._by_language: dict[str, Snapshot | None] = {}
        self.refresh()

    def for_language(self, language_id: str) -> Snapshot | None:
        """Every corpus that serves the language, as one, or all for "". Reads no file."""
        snapshots, language = self.snapshots, canonical(language_id)
        if language not in self._by_language:
            serving = [s for s in snapshots.values() if _serves(s, language)]
            joined = Snapshot.join(serving, budget_ms=self._budget_ms) if serving else None
            self._by_language[language] = joined
        return self._by_language[language]

    def documents(self, name: str) -> Iterator[NDArray[np.int32]]:
        if (snapshot := self.snapshots.get(name)) is None:
            raise UserError(f"This model has no corpus {name!r}. See `rest-lsp corpus list`.")
        return (np.asarray(document.tokens, np.int32) for document in snapshot.documents())

    def refresh(self) -> None:
        """Reads manifests, and the headers of new segments."""
        stores, snapshots, problems = {}, {}, []
        for folder in _subfolders(self._folder):
            store = stores[folder.name] = self.stores.get(folder.name) or Store(
                folder, self._tokenizer.fingerprint, self._tokenizer.size
            )
            try:
                snapshot = store.snapshot()
            except (StoreError, OSError) as error:
                problems.append(str(error))
                continue
            problems += snapshot.damage
            if snapshot.parts:
                snapshots[folder.name] = snapshot
        has_changed = snapshots != self.snapshots
        self.stores, self.snapshots, self.problems = stores, snapshots, problems
        if has_changed:  # Our maps may have been all that kept the files of the old ones.
            self._by_language = {}
            for store in stores.values():
                store.sweep()
                StoredCorpus(store.folder).finish_removal()


def _serves(snapshot: Snapshot, language: str) -> bool:
    languages = snapshot.info.get("languages")
    return not language or not languages or language in languages


class StoredCorpus(NamedTuple):
    """A corpus as the commands see it, with no tokenizer loaded."""

    folder: Path

    def describe(self) -> dict[str, Any]:
        about = {"name": self.folder.name, "tokenizer": self.folder.parent.name}
        try:
            if (store := self._store()) is None:
                return about | {"state": "unfinished"}
            snapshot = store.snapshot()
        except StoreError:
            return about | {"state": "damaged"}
        state = "rebuilding" if (self.folder / BUILDING).exists() else "ready"
        about |= {"state": "damaged" if snapshot.damage else state}
        counts = {"tokens": snapshot.token_count, "documents": snapshot.document_count}
        return about | counts | {"bytes": snapshot.size, **snapshot.info}

    def check(self) -> list[str]:
        try:
            store = self._store()
        except StoreError as error:
            return [str(error)]
        return store.check() if store else ["its build has not finished"]

    def remove(self) -> None:
        if not is_really_in(self.folder, home()):
            raise UserError(f"That corpus is behind a link. Delete {self.folder.resolve()} itself.")
        with locked(self.folder):
            # The manifest goes first, so that a server never sees half a corpus.
            patiently(lambda: (self.folder / "manifest.json").unlink(missing_ok=True))
            self._delete_files()

    def finish_removal(self) -> bool:
        """Says whether the corpus was removed, and if so tries again to delete its files."""
        if is_removed := (self.folder / REMOVED).exists():
            with suppress(UserError, OSError), locked(self.folder):
                if (self.folder / REMOVED).exists():  # A build may have come between.
                    self._delete_files()
        return is_removed

    def _delete_files(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.folder.exists():
            (self.folder / REMOVED).touch()

    def _store(self) -> Store | None:
        manifest = Manifest.read(self.folder)
        return Store(self.folder, manifest.fingerprint, manifest.vocab_size) if manifest else None


def entries(name: str = "") -> list[StoredCorpus]:
    """The corpora of every tokenizer; with a name, those of that name, which must exist."""
    folders = [folder for shelf in _subfolders(home() / "corpora") for folder in _subfolders(shelf)]
    found = [StoredCorpus(folder) for folder in folders if name in ("", folder.name)]
    found = [corpus for corpus in found if not corpus.finish_removal()]
    if name and not found:
        raise UserError(f"There is no corpus {name!r}. See `rest-lsp corpus list`.")
    return found


def corpus_folder(tokenizer: Tokenizer, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name, re.ASCII):
        raise UserError(f"A corpus cannot be called {name!r}. Use up to 80 of A-Z a-z 0-9 . _ + -")
    return private_folder("corpora", _shelf(tokenizer)) / name


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(folder.with_name(f".{folder.name}.lock"), mode=0o600).acquire(timeout=0)
    except Timeout:
        raise UserError(f"{folder.name} is being built. Wait for that build, or stop it.") from None
    with lock:
        yield


def _shelf(tokenizer: Tokenizer) -> str:
    return tokenizer.fingerprint[:12]


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_dir())
    except OSError:
        return []
