"""Which definitions a file can use, and which of them a name means there."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from operator import methodcaller
from posixpath import basename, dirname
from typing import Any

from rest_lsp.context.catalog import Catalog
from rest_lsp.context.libraries import Libraries
from rest_lsp.context.packages import SCRIPT_SUFFIX, is_library
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import Links
from rest_lsp.syntax.words import WORD

_MOST_NAMESAKES = 50
_MOST_TYPES = 10  # of a type and its bases
_TEST_FILE = re.compile(
    r"(?:^|/)(?:(?:tests?|__tests__|spec)/|test_|conftest\.py$)|[._](?:test|spec)\.\w+$"
    r"|Tests?\.(?:java|kt|cs)$"
)
_TEST_CASE = re.compile(r"(?:test|Test|Benchmark|Example|Fuzz)(?![a-z])")


class Reach:
    """Remembers what it finds in other files, so it lasts only until one of those changes."""

    def __init__(
        self,
        source: Source,
        catalog: Catalog,
        libraries: Libraries,
        load: Callable[[str], Source | None],
    ) -> None:
        self.source, self.catalog, self.libraries, self.load = source, catalog, libraries, load
        self.memo: dict[str, Any] = {}  # for what others work out from the same files
        self._folder = dirname(source.path)
        self._found: dict[tuple[str, bool], Definition | None] = {}
        self._members: dict[str, tuple[list[Definition], list[str]]] = {}
        self.modules = {path for word in source.imported for path in self._files_of(word, 3)}
        if source.family == "go":  # a package's files share their names
            package = catalog.by_module.get(basename(self._folder), ())
            self.modules |= {p for p in package if dirname(p) == self._folder and self.sees(p)}
        self.modules.discard(source.path)

    def holds_for(self, source: Source) -> bool:
        old = self.source
        return source is old or (
            (source.path, source.family, source.imported, source.links)
            == (old.path, old.family, old.imported, old.links)
        )

    def forget(self) -> None:
        self.memo.clear()
        self._found.clear()
        self._members.clear()

    def can_use(self, definition: Definition) -> bool:
        """Whether the file could write this name: a member after a dot, or another on its own."""
        name, kind, owner, path, _, private = definition
        if path == self.source.path:
            return True
        if is_library(path):
            return bool(owner) or self.libraries.names.get(name) == definition
        if self.source.family == "go":
            if dirname(path) != self._folder and (not name[0].isupper() or is_test(path)):
                return False
        elif name in self.source.imported and not owner:
            return True
        if is_test(path) and kind == "function" and _TEST_CASE.match(name):
            return False
        return not private and self.sees(path)

    def sees(self, path: str) -> bool:
        """Only tests use tests."""
        return is_test(self.source.path) or not is_test(path)

    def resolve(self, name: str, *, usable: bool = True) -> Definition | None:
        """The definition that a name most likely means here."""
        if not (places := self.catalog.definitions.get(name)):
            return None
        own = places.get(self.source.path)
        if own and not own.owner:
            return own
        if imported := self.libraries.names.get(name):
            return imported
        if own:
            return own
        if (name, usable) not in self._found:
            paths = self._nearest(places.keys() & self.modules, _MOST_NAMESAKES)
            paths += self._nearest(islice(places, _MOST_NAMESAKES), _MOST_NAMESAKES)
            options = (places[path] for path in paths)
            fallback = None if usable else places[paths[0]]
            self._found[name, usable] = next(filter(self.can_use, options), fallback)
        return self._found[name, usable]

    def top_level(self, paths: Iterable[str]) -> list[Definition]:
        """What these files of the project define outside any type, and this one can use."""
        return [*filter(self.can_use, self.catalog.defined_in(paths, owner=""))]

    def exports(self, module: str) -> list[Definition]:
        """The names of a module that the file has imported whole."""
        if module in self.libraries.namespaces:
            return [*self.libraries.namespaces[module].values()]
        if module not in self.source.imported or self.is_type(module):
            return []
        link = self.source.links.bound.get(module)
        return self.module_names(link.module if link and link.name == "*" else module)

    def module_names(self, module: str) -> list[Definition]:
        """The names of one of the project's modules, as an import would spell it."""
        words = WORD.findall(SCRIPT_SUFFIX.sub("", module))
        return self.top_level(self._files_of(words[-1], 12)) if words else []

    def members(self, types: list[str]) -> list[Definition]:
        found, types = [], list(dict.fromkeys(filter(None, types)))
        for name in types:  # grows by each type's bases
            if name not in self._members:
                self._members[name] = self._declared_elsewhere(name)
            members, bases = self._members[name]
            found += self.catalog.defined_in([self.source.path], name) + members
            if own := self.catalog.definitions.get(name, {}).get(self.source.path):
                bases = self.types_declared_by(own)
            types += [base for base in bases if base not in types]
            del types[_MOST_TYPES:]
        return found

    def types_declared_by(
        self, definition: Definition | None, *, result: bool = False
    ) -> list[str]:
        """A type's bases, a value's type, or a function's parameters and result."""
        if not definition or not (source := self.load(definition.path)):
            return []
        text = source.declaration(definition.line)
        if result and definition.kind == "function":
            return self.types_in(text.rpartition(")")[2]) or self.types_in(text)
        return self.types_in(text)

    def types_in(self, text: str) -> list[str]:
        return [*filter(self.is_type, dict.fromkeys(WORD.findall(text)))]

    def is_type(self, name: str) -> bool:
        return name in self.catalog.by_owner or (
            (definition := self.resolve(name, usable=False)) is not None
            and definition.kind == "type"
        )

    def _declared_elsewhere(self, name: str) -> tuple[list[Definition], list[str]]:
        """A type's members and bases. It may be declared in parts, and in several files."""
        paths, bases = self.catalog.by_owner.get(name, set()) - {self.source.path}, []
        if home := self.resolve(name, usable=False):
            # A library's type is another than ours of that name.
            paths = {path for path in paths if is_library(path) == is_library(home.path)}
            homes = sorted(paths | {home.path}) if is_library(home.path) else [home.path]
            parts = [d for d in self.catalog.defined_in(homes, home.owner) if d.name == name]
            for part in parts[:4]:
                bases += self.types_declared_by(part)
        members = self.catalog.defined_in(self._nearest(paths, 3), name)
        return [*filter(self.can_use, members)], list(dict.fromkeys(bases))

    def _files_of(self, module: str, count: int) -> list[str]:
        return self._nearest(filter(self.sees, self.catalog.by_module.get(module, ())), count)

    def _nearest(self, paths: Iterable[str], count: int) -> list[str]:
        """Of files that share a name: those in this file's folder, near it, ours, a library's."""
        some = sorted(paths)
        if len(some) > 1:
            if self.libraries.sources:
                some.sort(key=is_library)
            for folder in (dirname(self._folder), self._folder):
                some.sort(key=methodcaller("startswith", f"{folder}/"), reverse=True)
        return some[:count]


def foreign_links(source: Source, catalog: Catalog) -> Links:
    """A file's imports, but for those of the project itself, which may be installed as well."""

    def is_foreign(module: str) -> bool:
        if source.family != "python":
            return True
        for path in catalog.by_module.get(module.partition(".")[0], ()):
            above = dirname(path.removesuffix("/__init__.py"))
            if f"{above}/__init__.py" not in catalog.entries:
                return False
        return True

    bound = {name: link for name, link in source.links.bound.items() if is_foreign(link.module)}
    return Links(bound, stars=[*filter(is_foreign, source.links.stars)])


@lru_cache(maxsize=1 << 14)
def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))
