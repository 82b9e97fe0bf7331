"""The definitions that one file's imports lead to in installed libraries.

Reading is led by the file's own words. An imported name brings its definition, its members and
its bases. What a member returns is looked up only once the file mentions that member.
"""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Set
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from rest_lsp.context.packages import (
    MOST_FILE_BYTES,
    SCRIPT_SUFFIX,
    Packages,
    Stamp,
    library_path,
    read_text,
)
from rest_lsp.context.source import Source
from rest_lsp.languages import language_for
from rest_lsp.syntax.definitions import Definition, Kind
from rest_lsp.syntax.imports import ASSIGNED, WHOLE, Link, Links

# For each file that the user works in.
MOST_FILES, MOST_BYTES, MOST_DEFINITIONS = 200, 6 << 20, 20_000
_MOST_STEPS = 6  # from an import, through bases and results
_MOST_HOPS = 150  # through re-exports, for one name
_MOST_MODULE_NAMES = 2000  # that are looked for
_UNREAD = sys.maxsize  # the line of a name that is only known from a re-export
_MANY_STARS = 100
_DOTTED = re.compile(r"[^\W\d][\w.]*")


class Module(Source):
    """A library's file."""

    longest = MOST_FILE_BYTES  # its exports may come last

    def __init__(self, file: Path, family: str) -> None:
        super().__init__(library_path(file), read_text(file), language_for(None, family))
        self.file = file
        self.by_owner: defaultdict[str, dict[str, Definition]] = defaultdict(dict)
        self.parts: defaultdict[str, list[Definition]] = defaultdict(list)  # of a merged type
        for definition in self.definitions:
            first = self.by_owner[definition.owner].setdefault(definition.name, definition)
            if definition is not first and definition.kind == "type" and not definition.owner:
                self.parts[definition.name].append(definition)

    def passed_on(self) -> list[str]:
        """The names that it gives on from other modules, and does not merely use."""
        if self.family == "typescript":
            return [*self.links.exported]
        package = self.path.split("/")[1].removesuffix("-stubs")
        return [
            name
            for name, link in self.links.bound.items()
            if name in self.links.exported or link.module.partition(".")[0] in ("", package)
        ]


# Shared among the files that import them, and gone with the last of those.
_parsed: WeakValueDictionary[tuple[Path, Stamp], Module] = WeakValueDictionary()

Target = tuple[Module, Definition | None]  # a definition in a module, or the module itself


class Libraries:
    def __init__(self, packages: Packages, links: Links, family: str) -> None:
        self.packages, self.links, self.family = packages, links, family
        self.sources: dict[str, Source] = {}
        self.definitions: defaultdict[str, set[Definition]] = defaultdict(set)  # by path
        self.changed: set[str] = set()  # paths whose definitions the catalog has yet to get
        self.names: dict[str, Definition] = {}  # those that the file can write without a dot
        self.namespaces: dict[str, dict[str, Definition]] = {}  # by the name before the dot
        self._modules: dict[Path, Module | None] = {}
        self._located: dict[tuple[str, Path | None], Path | None] = {}
        self._bytes = self._count = 0
        self._queue: deque[Callable[[], object]] = deque()
        self._waiting: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)  # by word
        self._followed: set[Definition] = set()
        for name, link in links.bound.items():
            self._bind(name, link)
        for star in links.stars if family == "python" else ():
            self.names |= self.exports(star)

    def follow(self, words: Set[str]) -> None:
        """Reads what these words of the file call for, the fewest steps from an import first."""
        while True:
            for word in sorted(self._waiting.keys() & words):
                self._queue += self._waiting.pop(word)
            if not self._queue:
                return
            for _ in range(len(self._queue)):
                self._queue.popleft()()

    def exports(self, module: str) -> dict[str, Definition]:
        """What the file could import from a module."""
        key = f"from {module}"  # no name before a dot has a space
        if key not in self.namespaces and (opened := self._open(module, None)):
            self._list(key, opened)
        return self.namespaces.get(key, {})

    def _bind(self, name: str, link: Link) -> None:
        module = self._open(link.module, None)
        if not module and self.family == "python":  # perhaps a folder without __init__.py
            module, link = self._open(".".join(link), None), Link("", WHOLE)
        if not module:
            return
        target = self._export(module, link.name, set())
        if target and (definition := self._take(name, target, steps=0)):
            self.names[name] = definition
        if link.name == "default" and (not target or ASSIGNED in module.links.exported):
            self._take(name, (module, None), steps=0)

    def _take(self, name: str, target: Target, steps: int) -> Definition | None:
        """Adds a definition, also under the name that it was asked for by."""
        module, definition = target
        if definition is None:
            self._waiting[name].append(partial(self._list, name, module))
            return None
        self._add(definition)
        self._add(renamed := definition._replace(name=name))
        self._queue.append(partial(self._follow, module, definition, steps))
        return renamed

    def _follow(self, module: Module, definition: Definition, steps: int) -> None:
        """Adds a definition's members, and the types that its declaration mentions."""
        if definition in self._followed or self._count >= MOST_DEFINITIONS:
            return
        self._followed.add(definition)
        for part in module.parts.get(definition.name, [])[:3]:
            self._take(part.name, (module, part), steps)
        members = module.by_owner.get(definition.name, {}) if definition.kind == "type" else {}
        for member in filter(_is_public, members.values()):
            self._add(member)
            self._waiting[member.name].append(partial(self._follow, module, member, 1))
        text = module.declaration(definition.line)
        if definition.kind == "function" and self.family == "python":
            text = text.partition("->")[2]  # elsewhere, a parameter's type lists its options
        elif definition.kind == "type" and self.family == "typescript" and not steps:
            text += " ".join(map(module.declaration, module.constructor(definition)))
        for dotted in dict.fromkeys(_DOTTED.findall(text)) if steps < _MOST_STEPS else ():
            first, *rest = dotted.split(".")
            target = self._local(module, first, set())
            for name in rest:
                if target and not target[1]:
                    target, first = self._export(target[0], name, set()), name
            if not target and rest:  # in a namespace of the same file
                target, first = self._local(module, rest[-1], set()), rest[-1]
            if target and target[1] and (target[1].kind == "type" or first[:1].isupper()):
                self._take(first, target, steps + 1)

    def _list(self, alias: str, module: Module) -> None:
        """Lists a module's names. Those that it only passes on are read once they are used."""
        if alias in self.namespaces:
            return
        listed = self.namespaces[alias] = {}

        def read(name: str) -> None:
            target = self._export(module, name, set())
            if target and (definition := self._take(name, target, steps=0)):
                if listed[name].line == _UNREAD:
                    self.definitions[listed[name].path].discard(listed[name])
                    self.changed.add(listed[name].path)
                listed[name] = definition

        for definition in self._offered(module, set()):
            if definition.name not in listed and _is_public(definition) and self._add(definition):
                listed[definition.name] = definition
                self._waiting[definition.name].append(partial(read, definition.name))

    def _offered(self, module: Module, seen: set[Module]) -> Iterator[Definition]:
        seen.add(module)
        yield from module.by_owner[""].values()
        names, stars = module.passed_on(), module.links.stars
        if len(stars) > _MANY_STARS:  # a file for each name
            names, stars = [*names, *map(_stem, stars)], []
        for name in names:
            if name.isidentifier() and name != "default":
                yield Definition(name, _kind_by_spelling(name), "", module.path, _UNREAD)
        for star in stars:
            if (inner := self._open(star, module)) and inner not in seen:
                yield from self._offered(inner, seen)

    def _export(self, module: Module, name: str, seen: set[tuple[Module, str]]) -> Target | None:
        """What a module gives under a name, through its re-exports."""
        if name == WHOLE:
            return module, None
        if (module, name) in seen or len(seen) >= _MOST_HOPS:
            return None
        seen.add((module, name))
        link = module.links.exported.get(name, Link("", name))
        if target := self._linked(module, link, seen):
            return target
        is_package = self.family == "python" and module.file.stem == "__init__"
        if is_package and (inner := self._open(f".{name}", module)):
            return inner, None
        # Where each name has a file of its own, that one is tried first.
        for star in sorted(module.links.stars, key=lambda star: name != _stem(star)):
            if (inner := self._open(star, module)) and (target := self._export(inner, name, seen)):
                return target
        return None

    def _local(self, module: Module, name: str, seen: set[tuple[Module, str]]) -> Target | None:
        """What a name means inside a module."""
        link, own = module.links.bound.get(name), module.by_owner[""].get(name)
        # A value beside an import is its fallback: `except ImportError: Client = None`.
        if link and link.module and (not own or own.kind == "value"):
            return self._linked(module, link, seen) or (own and (module, own))
        return own and (module, own)

    def _linked(self, module: Module, link: Link, seen: set[tuple[Module, str]]) -> Target | None:
        if not link.module:
            return self._local(module, link.name, seen)
        inner = self._open(link.module, module)
        return self._export(inner, link.name, seen) if inner else None

    def _open(self, name: str, importer: Module | None) -> Module | None:
        key = (name, importer.file if importer else None)
        if key not in self._located:
            if len(self._located) == _MOST_MODULE_NAMES:
                return None
            self._located[key] = self.packages.locate(*key)
        if (file := self._located[key]) is None:
            return None
        if file not in self._modules:
            stamp, module = self.packages.stamp(file), None
            size = stamp[0] if stamp else 0
            within = len(self.sources) < MOST_FILES and self._bytes + size <= MOST_BYTES
            if within and library_path(file) not in self.sources and self.packages.may_read(file):
                module = _parsed.get((file, stamp)) or Module(file, self.family)
                _parsed[file, stamp] = module
                self.sources[module.path] = module
                self._bytes += size
            self._modules[file] = module
        return self._modules[file]

    def _add(self, definition: Definition) -> bool:
        held = self.definitions[definition.path]
        if definition not in held and self._count < MOST_DEFINITIONS:
            held.add(definition)
            self.changed.add(definition.path)
            self._count += 1
        return definition in held


def _stem(module: str) -> str:
    return SCRIPT_SUFFIX.sub("", module).replace(".", "/").rpartition("/")[2]


def _kind_by_spelling(name: str) -> Kind:
    return "value" if name.isupper() else "type" if name[0].isupper() else "function"


def _is_public(definition: Definition) -> bool:
    return not definition.private and not definition.name.startswith("_")
