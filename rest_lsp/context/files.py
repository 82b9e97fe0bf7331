"""A project's files as the user sees them: the index, the editor's buffers and libraries."""

import time
from collections import OrderedDict, defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rest_lsp.context.catalog import Catalog, Outline
from rest_lsp.context.environments import Hints
from rest_lsp.context.libraries import Libraries
from rest_lsp.context.packages import Packages, is_library
from rest_lsp.context.reach import Reach, foreign_links
from rest_lsp.context.source import Source
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import Language, language_for
from rest_lsp.syntax.imports import Links

_CACHED_CHARACTERS = 3_000_000
_FILES_WITH_LIBRARIES = 4  # kept, so that going back to one reads nothing
RECHECK_SECONDS = 1.5  # libraries are not watched


class Overlay(NamedTuple):
    text: str
    language: Language
    left_out: tuple[int, str] | None = None  # as a `Source` takes it


class Files:
    """Not thread-safe, except for `read`."""

    def __init__(self, index: WorkspaceIndex | None) -> None:
        self._index = index
        self.hints = Hints()
        self.root = index.root if index else None
        self.catalogs: defaultdict[str, Catalog] = defaultdict(Catalog)  # by language family
        self.saved: dict[str, Outline] = {}
        self.version = 0  # counts changes
        self.overlays: dict[str, Source] = {}
        self._cache: OrderedDict[str, Source] = OrderedDict()
        self._cached_characters = 0
        self._reach: Reach | None = None  # of the current file, until another one changes
        self._libraries: dict[str, Libraries] = {}  # by the importing file, latest last
        self._catalogued: Libraries | None = None
        self._checked_at = 0.0

    def use(self, hints: Hints) -> None:
        if hints != self.hints:
            self.hints, self._reach, self._libraries = hints, None, {}

    def read(self, path: str) -> Source | None:
        text = self._index.text(path) if self._index else None
        return None if text is None else Source(path, text, language_of_path(path))

    def save(self, path: str, entry: Outline | None) -> None:
        """Records what the index now holds for a path; None when it holds nothing."""
        self._note_change(path)
        self._uncache(path)
        if entry is None:
            self.saved.pop(path, None)
        else:
            self.saved[path] = entry
        if path not in self.overlays:
            self.catalogs[family_of_path(path)].put(path, entry)

    def overlay(self, texts: dict[str, Overlay]) -> None:
        """Makes these the only overrides of what is saved."""
        for path, old in list(self.overlays.items()):
            if path not in texts or texts[path].language.family != old.family:
                del self.overlays[path]
                self.catalogs[old.family].put(path, None)
                self.save(path, self.saved.get(path))
        for path, (text, language, left_out) in texts.items():
            family = language.family
            if path not in self.overlays or self.overlays[path].text != text:
                if family != family_of_path(path):  # the editor knows the language better
                    self.catalogs[family_of_path(path)].put(path, None)
                self._note_change(path)
                self.overlays[path] = Source(
                    path, text, language, self.overlays.get(path), left_out
                )
                self.catalogs[family].put(path, Outline.of(self.overlays[path]))

    def surroundings(
        self, path: str, file: Path | None, before: str, after: str, visible_from: int
    ) -> Surroundings:
        """A position in an overlaid file, with the libraries that it imports in the catalog."""
        source, reach = self.overlays[path], self._reach
        catalog = self.catalogs[source.family]
        if time.monotonic() - self._checked_at > RECHECK_SECONDS:
            self._checked_at = time.monotonic()
            if any(libraries.packages.have_changed() for libraries in self._libraries.values()):
                reach, self._libraries = None, {}
        if not reach or not reach.holds_for(source):
            libraries = self._libraries_of(source, file, foreign_links(source, catalog))
            reach = self._reach = Reach(source, catalog, libraries, self.load)
        reach.source = source
        cursor = Surroundings(reach, before, after, visible_from)
        reach.libraries.follow(cursor.nearby.keys())
        reach.libraries.follow(source.tokens.ids.keys())
        self._catalogue(reach)
        return cursor

    def load(self, path: str) -> Source | None:
        if path in self.overlays:
            return self.overlays[path]
        if self._catalogued and path in self._catalogued.sources:
            return self._catalogued.sources[path]
        return self.load_saved(path)

    def load_saved(self, path: str) -> Source | None:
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

    def _note_change(self, path: str) -> None:
        self.version += 1
        if self._reach and path != self._reach.source.path:
            self._reach = None

    def _libraries_of(self, source: Source, file: Path | None, links: Links) -> Libraries:
        libraries = self._libraries.pop(source.path, None)
        if not libraries or libraries.links != links or libraries.family != source.family:
            packages = Packages(
                self.root, None if is_library(source.path) else file, source.family, self.hints
            )
            libraries = Libraries(packages, links, source.family)
        self._libraries[source.path] = libraries
        if len(self._libraries) > _FILES_WITH_LIBRARIES:
            del self._libraries[next(iter(self._libraries))]
        return libraries

    def _catalogue(self, reach: Reach) -> None:
        """Leaves the catalog with what the current file imports, and no other file's libraries."""
        new, old = reach.libraries, self._catalogued
        if new is not old:
            if old:
                for path in old.definitions.keys() - self.overlays.keys():
                    self.catalogs[old.family].put(path, None)
            self._catalogued = new
            self.version += 1
            new.changed.update(new.definitions)
        while new.changed:
            path = new.changed.pop()
            definitions = sorted(new.definitions[path], key=lambda d: (d.line, d.name))
            words = {definition.name for definition in definitions}
            reach.catalog.put(path, Outline(tuple(words), tuple(definitions)))
            reach.forget()
            self.version += 1

    def _uncache(self, path: str) -> None:
        if source := self._cache.pop(path, None):
            self._cached_characters -= _weight(source)


def family_of_path(path: str) -> str:
    return language_of_path(path).family


def language_of_path(path: str) -> Language:
    """Files of an unknown language are kin by their extension."""
    return known if (known := language_for(path)).name else Language(PurePosixPath(path).suffix)


def _weight(source: Source) -> int:
    return len(source.text) + 2000
