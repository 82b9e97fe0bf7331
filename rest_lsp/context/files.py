"""A project's files as the user sees them: the index, overlaid with the editor's buffers."""

from collections import OrderedDict, defaultdict
from pathlib import PurePosixPath

from rest_lsp.context.catalog import Catalog, Outline
from rest_lsp.context.source import Source
from rest_lsp.context.syntax import family_of
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of

_CACHED_CHARACTERS = 3_000_000


class Files:
    """Not thread-safe, except for `read`."""

    def __init__(self, index: WorkspaceIndex | None) -> None:
        self._index = index
        self.catalogs: defaultdict[str, Catalog] = defaultdict(Catalog)  # by language family
        self.saved: dict[str, Outline] = {}
        self.version = 0  # counts changes
        self.overlays: dict[str, Source] = {}
        self._cache: OrderedDict[str, Source] = OrderedDict()
        self._cached_characters = 0

    def read(self, path: str) -> Source | None:
        text = self._index.text(path) if self._index else None
        return None if text is None else Source(path, text, family_of_path(path))

    def save(self, path: str, entry: Outline | None) -> None:
        """Records what the index now holds for a path; None when it holds nothing."""
        self.version += 1
        self._uncache(path)
        if entry is None:
            self.saved.pop(path, None)
        else:
            self.saved[path] = entry
        if path not in self.overlays:
            self.catalogs[family_of_path(path)].put(path, entry)

    def overlay(self, texts: dict[str, tuple[str, str]]) -> None:
        """Makes these (text, family) the only overrides of what is saved."""
        for path, old in list(self.overlays.items()):
            if path not in texts or texts[path][1] != old.family:
                del self.overlays[path]
                self.catalogs[old.family].put(path, None)
                self.save(path, self.saved.get(path))
        for path, (text, family) in texts.items():
            if path not in self.overlays or self.overlays[path].text != text:
                if family != family_of_path(path):  # the editor knows the language better
                    self.catalogs[family_of_path(path)].put(path, None)
                self.version += 1
                self.overlays[path] = Source(path, text, family)
                self.catalogs[family].put(path, Outline.of(self.overlays[path]))

    def load(self, path: str) -> Source | None:
        if path in self.overlays:
            return self.overlays[path]
        if path in self._cache:
            self._cache.move_to_end(path)
            return self._cache[path]
        if path not in self.saved or not (source := self.read(path)):
            return None
        self._cache[path] = source
        self._cached_characters += _weight(source)
        while self._cached_characters > _CACHED_CHARACTERS:
            self._uncache(next(iter(self._cache)))
        return source

    def _uncache(self, path: str) -> None:
        if source := self._cache.pop(path, None):
            self._cached_characters -= _weight(source)


def family_of_path(path: str) -> str:
    return family_of(language_of(path)) or PurePosixPath(path).suffix


def _weight(source: Source) -> int:
    return len(source.text) + 2000
