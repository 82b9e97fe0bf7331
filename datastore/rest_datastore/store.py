"""A folder of segments and a manifest, with any number of readers and one writer at a time.

A commit writes its segments first and replaces the manifest last, so a crash leaves the old
store or the new one. Files that no manifest names are removed by the next writer.
"""

import contextlib
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rest_datastore import disk
from rest_datastore.errors import DamagedStore, ForeignStore, StoreError
from rest_datastore.manifest import NAME, Manifest
from rest_datastore.segment import Document, Segment, Tokens, packed, write_segment
from rest_datastore.snapshot import Part, Snapshot

# Bounds a writer's memory and the time that one merge keeps other writers waiting.
SEGMENT_TOKENS = 4_000_000
MERGE_COUNT = 4
MAX_DEAD_SHARE = 0.3

Purge = bool | Callable[[str, str], bool]


class Store:
    """Opening creates nothing; a store that was never written is empty."""

    def __init__(self, folder: Path, fingerprint: str, vocab_size: int) -> None:
        self.folder, self.fingerprint, self.vocab_size = Path(folder), fingerprint, vocab_size
        self.has_leftovers = False  # Files that could not be removed yet; see `sweep`.
        self._opening = threading.Lock()
        self._manifest: Manifest | None = None
        self._snapshot = Snapshot()

    def exists(self) -> bool:
        return (self.folder / NAME).exists()

    def snapshot(self) -> Snapshot:
        """The latest commit; the same object as last time if there has been none since.

        Segments that cannot be opened are left out and named in its `damage`. An unreadable or
        foreign manifest raises `StoreError`.
        """
        with self._opening:
            # A merge may remove a segment between our reading the manifest and opening it.
            while (manifest := Manifest.read(self.folder)) != self._manifest:
                self._snapshot = self._open(manifest) if manifest else Snapshot()
                self._manifest = manifest
                if not self._snapshot.damage:
                    break
            return self._snapshot

    @contextlib.contextmanager
    def writer(self, *, replace: bool = False) -> Iterator["Writer"]:
        """Waits for the lock, and commits when the block ends without an exception.

        With `replace`, the commit takes the place of whatever was there, readable or not.
        """
        with self._locked():
            base = Snapshot() if replace else self.snapshot()
            if base.damage:
                raise DamagedStore(base.damage[0])
            writer = Writer(self, base)
            yield writer
            writer._commit(always=replace or not self.exists())

    def merge(self, *, purge: Purge = False) -> bool:
        """Does the most pressing merge, if one is due, and says whether it did.

        With `purge`, any deleted document makes one due, so that its tokens leave the disk.
        A function narrows that to the documents whose key and note it accepts.
        """
        if not _due_for_merge(self.snapshot(), purge):
            return False
        with self.writer() as writer:
            for part in _due_for_merge(writer.base, purge):
                writer._rewrite(part)
        return True

    def sweep(self) -> None:
        """Removes unused files, as every commit does, unless a writer is at work.

        Windows keeps a file for as long as any snapshot maps it, and that outlasts the commit.
        """
        with contextlib.suppress(OSError):  # A lock that is taken raises one too.
            if self.exists():
                with self._locked(timeout=0):
                    pass

    def check(self) -> list[str]:
        """Reads every byte, and returns what is wrong: nothing for a sound store."""
        while True:
            try:
                manifest = Manifest.read(self.folder)
                problems = self._verified(manifest)[1] if manifest else []
                if not problems or manifest == Manifest.read(self.folder):
                    return problems
            except StoreError as error:
                return [str(error)]

    def repair(self) -> list[str]:
        """Drops what `check` finds wrong, documents and all, and returns those findings."""
        with self._opening:
            if self._snapshot.damage:  # The file may have been put back since.
                self._manifest, self._snapshot = None, Snapshot()
        if not self.check():
            return []
        with self._locked():
            sound = Manifest(self.fingerprint, self.vocab_size, {}, {})
            try:
                sound, problems = self._verified(Manifest.read(self.folder) or sound)
            except StoreError as error:
                problems = [str(error)]
            sound.write(self.folder)
        return problems

    def _verified(self, manifest: Manifest) -> tuple[Manifest, list[str]]:
        self._require_ours(manifest)
        sound, problems = {}, []
        for name, dead in manifest.segments.items():
            try:
                self._segment(self.folder / name).verify()
                sound[name] = dead
            except StoreError as error:
                problems.append(str(error))
        return manifest._replace(segments=sound), problems

    def _require_ours(self, manifest: Manifest) -> None:
        if (manifest.fingerprint, manifest.vocab_size) != (self.fingerprint, self.vocab_size):
            raise ForeignStore(f"{self.folder} was made with another tokenizer")

    def _segment(self, path: Path) -> Segment:
        return Segment(path, self.fingerprint, self.vocab_size)

    def _open(self, manifest: Manifest) -> Snapshot:
        self._require_ours(manifest)
        already_open = {part.segment.path.name: part for part in self._snapshot.parts}
        parts, damage = [], []
        for name, dead in manifest.segments.items():
            try:
                part = already_open.get(name) or Part(self._segment(self.folder / name))
                parts.append(part if part.dead == dead else Part(part.segment, dead))
            except StoreError as error:
                damage.append(str(error))
        return Snapshot(parts, info=manifest.info, damage=damage)

    @contextlib.contextmanager
    def _locked(self, timeout: float = -1) -> Iterator[None]:
        from filelock import FileLock

        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / "lock", timeout=timeout, mode=0o600):
            try:
                yield
            finally:
                self._remove_unused()

    def _remove_unused(self) -> None:
        # Only the disk knows whether a commit that failed late took effect.
        with contextlib.suppress(StoreError, OSError):
            manifest = Manifest.read(self.folder)
            used = manifest.segments if manifest else {}
            ours = [path for path in self.folder.iterdir() if path.suffix in (".seg", ".tmp")]
            left = [path for path in ours if path.name not in used and not disk.discard(path)]
            self.has_leftovers = bool(left)


class Writer:
    """Changes that become visible together. `base` is the store as it was before them."""

    def __init__(self, store: Store, base: Snapshot) -> None:
        self.base, self.info = base, dict(base.info)
        self._store, self._parts = store, list(base.parts)
        self._pending: dict[str, Document] = {}
        self._pending_tokens = 0

    def add(self, key: str, tokens: Tokens, note: str = "") -> None:
        """Adds a document, in place of any that has the same key."""
        document = Document(key, packed(tokens, self._store.vocab_size).copy(), note)
        self.delete(key)
        self._pending[key] = document
        self._pending_tokens += len(tokens) + 1
        if self._pending_tokens >= SEGMENT_TOKENS:
            self._flush()

    def delete(self, key: str) -> None:
        self._pending.pop(key, None)
        self._parts = [part.without([key]) for part in self._parts]

    def adopt(self, path: Path) -> None:
        """Adds a file made by `write_segment` without reading it, so its keys replace none.

        The file stays where it is, for the caller to remove once the commit has succeeded.
        """
        self._store._segment(path)
        target = self._new_path()
        disk.link(path, target)
        self._parts.append(Part(self._store._segment(target)))

    def replace(self, part: Part, documents: Iterable[Document]) -> None:
        """Puts one new segment in a part's place. As with `adopt`, keys may repeat."""
        part.segment.verify()
        store, path = self._store, self._new_path()
        write_segment(path, documents, store.fingerprint, store.vocab_size)
        self._parts[self._parts.index(part)] = Part(store._segment(path))

    def _rewrite(self, part: Part) -> None:
        part.segment.verify()  # Or the new segment's checksum would vouch for damaged tokens.
        self._parts.remove(part)
        for document in part.documents():
            tokens = packed(document.tokens, self._store.vocab_size)
            self._pending[document.key] = document._replace(tokens=tokens)

    def _new_path(self) -> Path:
        return self._store.folder / f"{uuid.uuid4().hex}.seg"

    def _flush(self) -> None:
        store = self._store
        if self._pending:
            path = self._new_path()
            write_segment(path, self._pending.values(), store.fingerprint, store.vocab_size)
            self._parts.append(Part(store._segment(path)))
        self._pending, self._pending_tokens = {}, 0

    def _commit(self, *, always: bool) -> None:
        self._flush()
        if always or tuple(self._parts) != self.base.parts or self.info != self.base.info:
            store = self._store
            segments = {p.segment.path.name: p.dead for p in self._parts if p.document_count}
            Manifest(store.fingerprint, store.vocab_size, segments, self.info).write(store.folder)


def _due_for_merge(snapshot: Snapshot, purge: Purge) -> list[Part]:
    """Segments of like size merge, so a token is rewritten a logarithmic number of times."""
    tiers: dict[int, list[Part]] = defaultdict(list)
    for part in snapshot.parts:
        if part.token_count < SEGMENT_TOKENS // MERGE_COUNT:
            tiers[(part.token_count // 4096).bit_length() // 2].append(part)
    for _, parts in sorted(tiers.items()):
        if len(parts) >= MERGE_COUNT:
            return parts[:MERGE_COUNT]
    for part in snapshot.parts:
        live_share = (part.token_count + part.document_count + 1) / len(part.segment.tokens)
        purged = any(purge(*label) for label in part.deleted()) if callable(purge) else purge
        if part.dead and (purged or live_share < 1 - MAX_DEAD_SHARE):
            return [part]
    return []
