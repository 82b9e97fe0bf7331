"""What the code at the cursor is about, and which definitions it can reach."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from operator import methodcaller
from posixpath import dirname

from rest_lsp.context.catalog import INITIALS, Catalog
from rest_lsp.context.source import TOKEN, Source
from rest_lsp.context.syntax import WORD, Definition

_RECEIVER = re.compile(r"(\w+)(?:\([^()]*\))?[?!]?(?:\.|->|::)\s*$")
_SELF = {"self", "this", "cls", "Self", "super"}
_NEARBY_TOKENS = 120
_MOST_NAMESAKES = 50
_HALF_LIFE = 30  # tokens over which a word's weight halves


class Surroundings:
    """`source` is the buffer with the cursor's line emptied, so it is parsed once per line."""

    def __init__(
        self,
        source: Source,
        before: str,
        visible_from: int,
        catalog: Catalog,
        load: Callable[[str], Source | None],
    ) -> None:
        self.source, self.catalog, self.load = source, catalog, load
        self._folders = (f"{dirname(dirname(source.path))}/", f"{dirname(source.path)}/")
        self.line = before.count("\n")
        self.first_visible_line = before.count("\n", 0, visible_from)
        written = before[before.rfind("\n") + 1 :][-300:]
        settled = re.sub(r"\b\w+$", "", written)
        self.typed = written[len(settled) :]  # the half-typed word
        self.visible = set(WORD.findall(before[visible_from : len(before) - len(self.typed)]))
        self.earlier_in_view = before[visible_from : len(before) - len(written)]

        above = [line for line in source.body_lines[max(0, self.line - 40) : self.line] if line]
        self._nearby_text = "\n".join([*above, settled])[-2000:]
        self.tokens: list[str] = TOKEN.findall(self._nearby_text)[-_NEARBY_TOKENS:]
        self.nearby = {
            token: catalog.rarity(token) * 0.5 ** ((len(self.tokens) - place) / _HALF_LIFE)
            for place, token in enumerate(self.tokens)
            if token.isidentifier()
        }
        # Words in view that are more than imported, and so need no introduction.
        self.used = self.visible.intersection(source.tokens.ids) | set(self.nearby)
        # Letters that begin no word in view all but prove that another name is wanted.
        self.typed_is_new = len(self.typed) >= INITIALS and not any(
            word.startswith(self.typed) for word in self.used
        )
        self.prose = before[-600 : len(before) - len(self.typed)]  # with its comments
        self.receiver = found[1] if (found := _RECEIVER.search(self._nearby_text[-120:])) else ""
        self.callee = _open_call(self.tokens)
        self.modules = {
            path for word in source.imported for path in self._nearest(catalog.by_module.get(word))
        }

    def resolve(self, name: str) -> Definition | None:
        """The definition that a name most likely means here."""
        places = self.catalog.definitions.get(name)
        if not places:
            return None
        if self.source.path in places:
            return places[self.source.path]
        if len(places) == 1:
            return next(iter(places.values()))
        likely = places.keys() & self.modules or islice(places, _MOST_NAMESAKES)
        return places[self._nearest(likely, 1)[0]]

    def reaches(self, definition: Definition) -> bool:
        """Whether a word near the cursor means this definition, and not a local of that name."""
        name = definition.name
        if definition.owner:
            return bool(re.search(rf"(?:\.|->|::){name}\(", self._nearby_text))
        return name in self.source.imported or (
            name[0].isupper() or f"{name}(" in self._nearby_text
        )

    def nearest_words(self) -> list[str]:
        return sorted(self.nearby, key=lambda word: -self.nearby[word])[:6]

    def receiver_members(self) -> list[Definition]:
        """What can follow the dot: members of the receiver's type, or names of its module."""
        if not self.receiver:
            return []
        if self.receiver in _SELF:
            return self.own_members()
        modules = self._nearest(self.catalog.by_module.get(self.receiver), 12)
        if modules and self.receiver in self.source.imported and not self._is_type(self.receiver):
            exported = self.catalog.defined_in(modules, owner="")
            return exported + self.members(self._types_of(self.receiver))
        return self.members(self._types_of(self.receiver))

    def own_members(self) -> list[Definition]:
        """The members, inherited ones included, of the type that the cursor is in."""
        above = [d for d in self.source.definitions if d.line < self.line]
        if not above:
            return []
        return self.members([above[-1].name if above[-1].kind == "type" else above[-1].owner])

    def members(self, types: list[str]) -> list[Definition]:
        found, types = [], list(dict.fromkeys(filter(None, types)))
        for name in types:  # grows by each type's bases
            found += self.catalog.defined_in(self._nearest(self.catalog.by_owner.get(name)), name)
            types += [base for base in self.types_in_signature(name) if base not in types]
            del types[6:]
        return found

    def types_in_signature(self, name: str) -> list[str]:
        """A type's bases, a function's result and parameters, or a value's type."""
        definition = self.resolve(name)
        if not definition or not (source := self.load(definition.path)):
            return []
        return self._types_in(source.signature(definition.line))

    def _types_of(self, name: str) -> list[str]:
        if self._is_type(name):
            return [name]
        # The nearest line that has the name beside a type: a declaration in most languages.
        lines = [*self.source.lines[: self.line], self._nearby_text.rpartition("\n")[2]]
        word = re.escape(name)
        declared = re.compile(
            rf"\b{word}(?: ?:?=|\??:) ?([^,=\n]+)|\b{word} ([*&\w.]+)[,)]"
            rf"|(\w+)(?:<.*>)?[ *&]+(?={word}\b)"
        )
        for line in reversed([line for line in lines if name in line][-30:]):
            for match in declared.finditer(line[:300]):
                text = match[1] or match[2] or match[3]
                called = re.findall(r"(\w+)\(", text)[:1]
                types = self._types_in(text) or [
                    result for function in called for result in self.types_in_signature(function)
                ]
                if types:
                    return types
        like_a_type = name.strip("_").title().replace("_", "")
        return self.types_in_signature(name) + self._types_in(like_a_type)

    def _types_in(self, text: str) -> list[str]:
        return [word for word in WORD.findall(text) if self._is_type(word)]

    def _is_type(self, name: str) -> bool:
        return name in self.catalog.by_owner or (
            (definition := self.resolve(name)) is not None and definition.kind == "type"
        )

    def _nearest(self, paths: Iterable[str] | None, count: int = 3) -> list[str]:
        """Of files that share a name, those in this file's folder, then those near it."""
        some = sorted(paths or ())
        for folder in self._folders:
            some.sort(key=methodcaller("startswith", folder), reverse=True)
        return some[:count]


def _open_call(tokens: list[str]) -> str:
    depth = 0
    for place in range(len(tokens) - 1, 0, -1):
        depth += (tokens[place] == ")") - (tokens[place] == "(")
        if depth < 0:
            return tokens[place - 1]
    return ""
