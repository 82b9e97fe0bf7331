"""A project as one window sees it: what is saved, under that window's unsaved files."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from posixpath import basename, dirname

from rest_lsp.context.files import Files, Overlay
from rest_lsp.context.packages import Packages, is_library
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition


class ProjectView:
    """For one request. It changes nothing, and a file that it has read stays as it was."""

    def __init__(
        self,
        files: Files,
        lock: AbstractContextManager[object],
        path: str,
        file: Path | None,
        family: str,
        unsaved: Mapping[str, Overlay],
    ) -> None:
        self.root: Path | None = files.root
        self.path, self.family = path, family  # of the file that the request is about
        self._files, self._lock, self._catalog = files, lock, files.catalogs[family]
        self._unsaved = {p: it for p, it in unsaved.items() if it.language.family == family}
        self._file = file
        self.source = cache(self._source)

    def has_file(self, path: str) -> bool:
        return path == self.path or path in self._files.saved or path in self._unsaved

    def holders(self, word: str) -> list[str]:
        """The other files that may have a word."""
        with self._lock:
            # The catalog has the words of whichever window asked last, in place of the saved ones.
            covered = [p for p in self._files.overlays if word in self._saved_words(p)]
            paths = {*self._catalog.paths_with(word), *covered} - self._unsaved.keys()
        paths |= {path for path, it in self._unsaved.items() if word in it.text}
        return sorted(it for it in paths - {self.path} if self.has_file(it) and not is_library(it))

    def definitions(self, name: str, most: int) -> list[Definition]:
        """At the top of other files."""
        with self._lock:
            likely = {
                *self._catalog.definitions.get(name, ()),
                *self._files.overlays,
                *self._unsaved,
            }
        sources = map(self.source, [path for path in self.holders(name) if path in likely][:most])
        found = {
            it.path: it
            for one in sources
            if one
            for it in one.definitions[::-1]
            if it[:1] == (name,) and not it.owner
        }
        return list(found.values())

    def files_named(self, module: str) -> list[str]:
        """Those that an import which ends in this word may mean."""
        with self._lock:
            paths = {*self._catalog.by_module.get(module, ())}
        paths.update(it for it in self._unsaved if basename(it) == f"{module}.py")
        return sorted(filter(self.has_file, paths))

    def files_called(self, name: str) -> list[str]:
        """In any language."""
        with self._lock:
            return [path for path in self._files.saved if f"/{path}".endswith(f"/{name}")]

    def run_by(self, path: str) -> Collection[str]:
        source = self.source(path) if path in self._unsaved else None
        entry = self._files.saved.get(path)
        return source.runs if source else entry.runs if entry else ()

    @cached_property
    def imported_modules(self) -> Counter[str]:
        with self._lock:
            return Counter(module for it in self._files.saved.values() for module in it.runs)

    @cached_property
    def neighbours(self) -> list[str]:
        with self._lock:
            paths = self._catalog.entries.keys() & self._files.saved.keys()
        return sorted(it for it in paths - {self.path} if dirname(it) == dirname(self.path))

    @cached_property
    def packages(self) -> Packages:
        return Packages(self.root, self._file, self.family, self._files.hints)

    def _saved_words(self, path: str) -> tuple[str, ...]:
        return self._files.saved[path].words if path in self._files.saved else ()

    def _source(self, path: str) -> Source | None:
        with self._lock:
            if not (unsaved := self._unsaved.get(path)):
                return self._files.load_saved(path)
            known = self._files.overlays.get(path)
        return known if known and known.text == unsaved.text else Source(path, *unsaved[:2], known)
