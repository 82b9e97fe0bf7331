"""One version of a document, as its grammar reads it."""

import math
import re
from collections.abc import Callable
from functools import cache, cached_property, wraps
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from tree_sitter import Node, Query, QueryCursor

from rest_lsp.languages import Language
from rest_lsp.syntax.grammars import query_for
from rest_lsp.syntax.parsing import Parse, parse

T = TypeVar("T")
Span = tuple[int, int]
Settings = dict[str, str | None]
Captures = dict[str, list[Node]]

# Queries that are always wanted together, and so share one walk of the tree.
_OUTLINE = "prose definitions imports"


class Match(NamedTuple):
    """It holds no node, so that the next version can keep it if its lines stay the same."""

    start: int
    end: int
    pattern: int
    captures: dict[str, Span]  # from `start`
    settings: Settings  # what the pattern gives with `#set!`

    def span(self, capture: str) -> Span:
        start, end = self.captures[capture]
        return self.start + start, self.start + end


class _Earlier(NamedTuple):
    parse: Parse
    matches: list[Match] | None


class Reading:
    """Never changes. A node's "bytes" are offsets into `text`, and its own `text` is not."""

    def __init__(self, text: str, language: Language, like: "Reading | None" = None) -> None:
        """`like` is another version, whose unchanged parts need not be read again."""
        self.text = text
        self.language = language
        self._facts: dict[object, Any] = {}
        self._earlier: _Earlier | None = None
        if like and like.language == language:
            parsed, matches = map(vars(like).get, ("_parse", "matches"))
            self._earlier = _Earlier(parsed, matches) if parsed else like._earlier

    @cached_property
    def _parse(self) -> Parse | None:
        language, text = self.language, self.text
        if not language.grammar:
            return None
        if language.unread:
            text = re.sub(language.unread, lambda found: blanked(found[0]), text)
        if language.islands:
            text = _only_islands(text, language.islands)
        return parse(text, language.grammar, self._earlier and self._earlier.parse)

    @property
    def root(self) -> Node | None:
        """None where there is no grammar, or the text is beyond its limits."""
        return self._parse and self._parse.tree.root_node

    def text_of(self, match: Match, capture: str) -> str:
        return self.text[slice(*match.span(capture))] if capture in match.captures else ""

    def edited(self, start: int, end: int, text: str) -> "Reading":
        return Reading(f"{self.text[:start]}{text}{self.text[end:]}", self.language, like=self)

    @cached_property
    def matches(self) -> list[Match]:
        """Of the outline's patterns. In the text's order, the outer ones first."""
        query = self._parse and query_for(self.language, _OUTLINE)
        found = self._find(query) if query else []
        return sorted(found, key=lambda it: (it.start, -it.end, it.pattern))

    def capturing(self, *captures: str) -> list[Match]:
        """The outline's matches that have any of these captures."""
        wanted = set(captures)
        return [match for match in self.matches if not wanted.isdisjoint(match.captures)]

    def around(self, node: Node, name: str) -> list[Captures]:
        """The matches in a query file that start at a node or above it, in the file's order."""
        if not (self.root and (query := query_for(self.language, name))):
            return []
        cursor = QueryCursor(query)
        cursor.set_byte_range(node.start_byte, node.start_byte + 1)
        return [captures for _, captures in sorted(cursor.matches(self.root), key=itemgetter(0))]

    def rooted(self, node: Node, name: str) -> Captures:
        """All that the matches which start at this very node capture."""
        found: Captures = {}
        if query := query_for(self.language, name):
            cursor = QueryCursor(query)
            cursor.set_max_start_depth(0)
            for _, captures in cursor.matches(node):
                for capture, nodes in captures.items():
                    found.setdefault(capture, []).extend(nodes)
        return found

    @cached_property
    def errors(self) -> list[Span]:
        """The outermost spans that the grammar could not read, and where it missed a token."""
        found, pending = [], [self.root] if self.root and self.root.has_error else []
        while pending:
            node = pending.pop()
            inner = [] if node.is_error else [it for it in node.children if it.has_error]
            pending += inner
            if not inner:
                found.append(node.byte_range)
        return sorted(found)

    @property
    def mended(self) -> "Reading":
        """With a broken line blanked, if that leaves less unread. Offsets stay the same."""
        return self._mended or self

    @cached_property
    def _mended(self) -> "Reading | None":  # never itself, which would make a cycle
        edges = [at for start, end in self.errors[:1] for at in (start, max(end - 1, 0))]
        lines = {self.text.rfind("\n", 0, at) + 1 for at in edges}
        best = clearest(self, *map(self._without_line, sorted(lines)))
        return None if best is self else best

    def _without_line(self, start: int) -> "Reading":
        line = self.text[start:].partition("\n")[0]
        return self.edited(start, start + len(line), blanked(line))

    def _find(self, query: Query) -> list[Match]:
        assert self._parse
        data, tree, (start, end) = self._parse
        kept: list[Match] = []
        if self._earlier and self._earlier.matches is not None:
            growth = len(data) - len(self._earlier.parse.data)
            for old in self._earlier.matches:
                if old.end < start:
                    kept.append(old)
                elif old.start + growth > end:
                    kept.append(Match(old.start + growth, old.end + growth, *old[2:]))
        else:
            start, end = 0, len(data)
        cursor = QueryCursor(query)
        cursor.set_byte_range(max(start - 1, 0), end + 1)
        settings = _settings_of(query)
        found = (_match(at, it, settings[at]) for at, it in cursor.matches(tree.root_node) if it)
        return kept + [it for it in found if it.end >= start and it.start <= end]


def fact(work_out: Callable[[Reading], T]) -> Callable[[Reading], T]:
    """Keeps what a function finds with the reading, so that it runs once for each version."""

    @wraps(work_out)
    def remembered(reading: Reading) -> T:
        if work_out not in reading._facts:
            reading._facts[work_out] = work_out(reading)
        found: T = reading._facts[work_out]
        return found

    return remembered


def blanked(text: str) -> str:
    """Spaces of the same length, with the same line breaks."""
    return "\n".join([" " * len(line) for line in text.split("\n")])


def clearest(*readings: Reading) -> Reading:
    """The first of those that leave least unread."""

    def unread(reading: Reading) -> float:
        return sum(end - start + 1 for start, end in reading.errors) if reading.root else math.inf

    return min(readings, key=unread)


def _only_islands(text: str, pattern: str) -> str:
    """Blanks the markup. An expression gets brackets, so that `{ a: b }` reads as an object."""
    pieces, done = [], 0
    for found in re.finditer(pattern, text):
        if found.lastgroup:
            start, end = found.span(found.lastgroup)
            before, after = (";(", ")") if found.lastgroup != "script" else (";", ";")
            gap = (blanked(text[done:start])[: -len(before)] + before)[done - start :]
            pieces += [gap if start > done else "", text[start:end], after]
            done = end + 1
    return "".join([*pieces, blanked(text[done:])])[: len(text)]


@cache
def _settings_of(query: Query) -> list[Settings]:
    return [query.pattern_settings(pattern) for pattern in range(query.pattern_count)]


def _match(pattern: int, captures: Captures, settings: Settings) -> Match:
    if len(captures) == 1:  # as most are, and this is where the time goes
        ((name, nodes),) = captures.items()
        start, end = nodes[0].byte_range
        return Match(start, end, pattern, {name: (0, end - start)}, settings)
    spans = {name: nodes[0].byte_range for name, nodes in captures.items()}
    starts, ends = zip(*spans.values(), strict=True)
    first = min(starts)
    relative = {name: (start - first, end - first) for name, (start, end) in spans.items()}
    return Match(first, max(ends), pattern, relative, settings)
