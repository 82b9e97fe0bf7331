"""What the code at the cursor is about: its words, the open call, and the type before the dot."""

import re
from bisect import bisect_left
from functools import cached_property
from operator import attrgetter

from rest_lsp.context.catalog import INITIALS
from rest_lsp.context.imports import module_being_imported
from rest_lsp.context.reach import Reach
from rest_lsp.context.source import TOKEN
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.words import WORD

_DOT = r"[?!]?(?:\.|->|::)"
_ARGUMENTS = r"(?:\([^()]*+\))?"
_RECEIVER = re.compile(rf"\b(?:(\w++){_ARGUMENTS}{_DOT})?(\w++){_ARGUMENTS}{_DOT}\s*+$")
_CALL = re.compile(r"\b(?:(\w++)\.)?(\w++)(?:<[^<>()]*+>)?\(")
# With ‸ for the name: `‸ = x` or `‸: T`, `x as ‸`, Go's `‸ T,`, and `T ‸`.
_DECLARATION = re.compile(
    r"‸(?: ?:?=|\??:) ?([^,=\n]++)|^\s*+(?:async )?(?:with|except) (.+) as ‸|‸ ([*&\w.]++)[,)]"
    r"|\b(\w++)(?:<[^()]*>)?(?: as| AS)?[ *&]++(?=‸)"
)
_SELF = {"self", "this", "cls", "Self", "super"}
_NEARBY_TOKENS = 120
_HALF_LIFE = 30  # tokens over which a word's weight halves
_LONGEST_LINE = 300


class Surroundings:
    """`source` is the buffer with the cursor's line emptied, so it is parsed once per line."""

    def __init__(self, reach: Reach, before: str, after: str, visible_from: int) -> None:
        source, catalog = reach.source, reach.catalog
        self.reach, self.source, self.catalog, self.load = reach, source, catalog, reach.load
        self.modules, self.resolve, self.can_use = reach.modules, reach.resolve, reach.can_use
        self.first_visible_line = before.count("\n", 0, visible_from)
        self.line = self.first_visible_line + before.count("\n", visible_from)
        written = before[before.rfind("\n") + 1 :][-_LONGEST_LINE:]
        settled = re.sub(r"\b\w++$", "", written)
        self.typed = written[len(settled) :]  # the half-typed word
        self.visible = set(WORD.findall(before[visible_from : len(before) - len(self.typed)]))
        self.earlier_in_view = before[visible_from : len(before) - len(written)]
        self._own_line = settled + " " + after[:_LONGEST_LINE].partition("\n")[0]

        above = [line for line in source.body_lines[max(0, self.line - 40) : self.line] if line]
        self._nearby_text = "\n".join([*above, settled])[-2000:]
        self.tokens: list[str] = TOKEN.findall(self._nearby_text)[-_NEARBY_TOKENS:]
        ages = dict(zip(self.tokens, range(len(self.tokens), 0, -1), strict=True))
        self.nearby = {
            token: catalog.rarity(token) * 0.5 ** (age / _HALF_LIFE)
            for token, age in ages.items()
            if token.isidentifier()
        }
        # Words in view that are more than imported, and so need no introduction.
        self.used = (source.tokens.ids.keys() & self.visible) | set(self.nearby)
        # Letters that begin no word in view all but prove that another name is wanted.
        self.typed_is_new = len(self.typed) >= INITIALS and not any(
            word.startswith(self.typed) for word in self.used
        )
        word_start = len(before) - len(self.typed)
        self.prose = before[max(0, word_start - 600) : word_start]  # with its comments
        self._qualifier, self.receiver = _receiver(self._nearby_text)
        self._callee_qualifier, self.callee = _open_call(self.tokens)
        module = module_being_imported(self.prose, after, source.family)
        self._importable = module and (
            reach.module_names(module) or [*reach.libraries.exports(module).values()]
        )
        self._types: dict[tuple[str, str], list[str]] = {}

    @cached_property
    def called(self) -> Definition | None:
        """The function or type whose call is open."""
        return self._member(self._callee_qualifier, self.callee) or self.resolve(self.callee)

    @property
    def constructed(self) -> str:
        """The name before the bracket that is open, as in `Order(` or `Order{`."""
        return _open_call(self.tokens, "({", ")}")[1]

    def reaches(self, definition: Definition) -> bool:
        """Whether a word near the cursor means this definition, and not a local of that name."""
        name, text = definition.name, self._nearby_text
        if definition.owner:
            return any(f"{dot}{name}(" in text for dot in (".", "->", "::"))
        is_table = definition.kind == "type" and self.source.family == "sql"
        return name in self.source.imported or name[0].isupper() or f"{name}(" in text or is_table

    def nearest_words(self) -> list[str]:
        return sorted(self.nearby, key=lambda word: -self.nearby[word])[:6]

    def receiver_members(self) -> list[Definition]:
        """What can follow the dot: members of the receiver's type, or names of its module."""
        return self._importable or self._members_of(self._qualifier, self.receiver)

    def receiver_types(self) -> list[str]:
        return self._types_of(self._qualifier, self.receiver) if self.receiver else []

    def members_after(self, text: str) -> list[Definition]:
        """`receiver_members` further on, once `text` stands in place of the half-typed word."""
        if not text:
            return self.receiver_members()
        return self._members_of(*_receiver(self._nearby_text + text))

    def own_members(self) -> list[Definition]:
        """The members, inherited ones included, of the type that the cursor is in."""
        definitions = self.source.definitions
        if not (above := bisect_left(definitions, self.line, key=attrgetter("line"))):
            return []
        last = definitions[above - 1]
        return self.reach.members([last.name if last.kind == "type" else last.owner])

    def types_in_signature(self, name: str) -> list[str]:
        """A type's bases, a function's result and parameters, or a value's type."""
        definition = self.called if name == self.callee else self.resolve(name)
        return self.reach.types_declared_by(definition)

    def _members_of(self, qualifier: str, name: str) -> list[Definition]:
        if name in _SELF:
            return self.own_members()
        if not name:
            return []
        return self.reach.exports(name) + self.reach.members(self._types_of(qualifier, name))

    def _member(self, qualifier: str, name: str) -> Definition | None:
        return next((d for d in self._members_of("", qualifier) if d.name == name), None)

    def _types_of(self, qualifier: str, name: str) -> list[str]:
        if (qualifier, name) not in self._types:
            self._types[qualifier, name] = []  # `a = b.next()` and `b = a.next()` must end
            if len(self._types) < 40:
                self._types[qualifier, name] = self._infer(qualifier, name)
        return self._types[qualifier, name]

    def _infer(self, qualifier: str, name: str) -> list[str]:
        reach = self.reach
        if reach.is_type(name):
            return [name]
        if name in reach.libraries.names or name in reach.libraries.namespaces:
            return reach.types_declared_by(reach.libraries.names.get(name), result=True)
        if types := reach.types_declared_by(self._member(qualifier, name), result=True):
            return types
        # The nearest line that has the name beside a type: a declaration in most languages.
        for line in self._lines_with(name):
            for match in _DECLARATION.finditer(_marked(line[:_LONGEST_LINE], name)):
                if types := self._types_given_by(match[match.lastindex or 0]):
                    return types
        like_a_type = name.strip("_").title().replace("_", "")
        declared = reach.types_declared_by(self.resolve(name), result=True)
        return declared + reach.types_in(like_a_type)

    def _types_given_by(self, expression: str) -> list[str]:
        call = _CALL.search(expression)
        qualifier, function = call.groups("") if call else ("", "")
        last_of_chain = self._member(*_receiver(f"{expression.rstrip('; ')}."))
        return (
            self.reach.types_declared_by(last_of_chain, result=True)
            or self.reach.types_declared_by(self._member(qualifier, function), result=True)
            or self.reach.types_in(expression)
            or self.reach.types_declared_by(self.resolve(function), result=True)
        )

    def _lines_with(self, name: str) -> list[str]:
        """Nearest first: those above, the file's first, then those below, as SQL's aliases are."""
        numbers = self.source.lines_with(name)
        above = int(numbers.searchsorted(self.line))
        earlier, later = numbers[:above], numbers[above:][:10].tolist()
        order = [*earlier[::-1][:30].tolist(), *earlier[:2].tolist(), *later]
        if self.source.family == "sql":
            order.sort(key=lambda number: abs(number - self.line))
        return [self._own_line, *(self.source.lines[number] for number in dict.fromkeys(order))]


def _marked(line: str, name: str) -> str:
    """One pattern serves every name, for compiling one takes longer than a key may."""
    return WORD.sub(lambda word: "‸" if word[0] == name else word[0], line)


def _receiver(text: str) -> tuple[str, str]:
    """`a` and `b`, where the text ends in `a.b.`"""
    found = _RECEIVER.search(text[-120:])
    return (found[1] or "", found[2]) if found else ("", "")


def _open_call(tokens: list[str], openers: str = "(", closers: str = ")") -> tuple[str, str]:
    """`a` and `b`, where `a.b(` is still open."""
    depth = 0
    for place in range(len(tokens) - 1, 0, -1):
        depth += (tokens[place] in closers) - (tokens[place] in openers)
        if depth < 0:
            dotted = place > 2 and tokens[place - 2] in (".", "->", "::")
            return tokens[place - 3] if dotted else "", tokens[place - 1]
    return "", ""
