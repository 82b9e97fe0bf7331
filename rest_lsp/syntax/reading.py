"""One version of a document, as its grammar reads it."""

from collections.abc import Callable
from functools import cached_property, wraps
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from tree_sitter import Node, Query, QueryCursor

from rest_lsp.languages import Language
from rest_lsp.syntax.grammars import query_for
from rest_lsp.syntax.parsing import Parse, parse

T = TypeVar("T")


class Match(NamedTuple):
    captures: dict[str, list[Node]]
    settings: dict[str, str | None]  # what the pattern gives with `#set!`
    pattern: int


class Reading:
    """Never changes. A node's "bytes" are offsets into `text`, and its own `text` is not."""

    def __init__(self, text: str, language: Language, like: "Reading | None" = None) -> None:
        """`like` is another version, whose unchanged parts need not be parsed again."""
        self.text = text
        self.language = language
        self._facts: dict[object, Any] = {}
        self._earlier: Parse | None = None
        if like and like.language == language:
            self._earlier = vars(like).get("_parse") or like._earlier

    @cached_property
    def _parse(self) -> Parse | None:
        earlier, self._earlier = self._earlier, None
        return parse(self.text, self.language.grammar, earlier) if self.language.grammar else None

    @property
    def root(self) -> Node | None:
        """None where there is no grammar, or the text is beyond its limits."""
        return self._parse and self._parse.tree.root_node

    def text_of(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def edited(self, start: int, end: int, text: str) -> "Reading":
        return Reading(f"{self.text[:start]}{text}{self.text[end:]}", self.language, like=self)

    def has_query(self, name: str) -> bool:
        return self._query(name) is not None

    def captures(self, name: str, start: int = 0, end: int | None = None) -> dict[str, list[Node]]:
        """What the patterns of `name`.scm capture where they touch a range, in the text's order."""
        if not (query := self._query(name)) or not (root := self.root):
            return {}
        found = self._cursor(query, start, end).captures(root)
        return {key: sorted(nodes, key=attrgetter("start_byte")) for key, nodes in found.items()}

    def matches(self, name: str, start: int = 0, end: int | None = None) -> list[Match]:
        """The same, with the captures of each match kept together."""
        if not (query := self._query(name)) or not (root := self.root):
            return []
        found = self._cursor(query, start, end).matches(root)
        return [Match(nodes, query.pattern_settings(index), index) for index, nodes in found]

    @property
    def has_errors(self) -> bool:
        return bool(self.root and self.root.has_error)

    @cached_property
    def errors(self) -> list[tuple[int, int]]:
        """The outermost spans that the grammar could not read, and where it missed a token."""
        found, pending = [], [self.root] if self.root and self.has_errors else []
        while pending:
            node = pending.pop()
            inner = [] if node.is_error else [it for it in node.children if it.has_error]
            pending += inner
            if not inner:
                found.append(node.byte_range)
        return sorted(found)

    @cached_property
    def mended(self) -> "Reading":
        """With the first broken line blanked, if that leaves less unread. Offsets stay the same."""
        if not self.errors:
            return self
        start = self.text.rfind("\n", 0, self.errors[0][0]) + 1
        length = len(self.text[start:].partition("\n")[0])
        return min(self, self.edited(start, start + length, " " * length), key=_unread)

    def _query(self, name: str) -> Query | None:
        return query_for(self.language, name)

    def _cursor(self, query: Query, start: int, end: int | None) -> QueryCursor:
        cursor = QueryCursor(query)
        cursor.set_byte_range(start, len(self.text) + 1 if end is None else end)
        return cursor


def fact(work_out: Callable[[Reading], T]) -> Callable[[Reading], T]:
    """Keeps what a function finds with the reading, so that it runs once for each version."""

    @wraps(work_out)
    def remembered(reading: Reading) -> T:
        if work_out not in reading._facts:
            reading._facts[work_out] = work_out(reading)
        return reading._facts[work_out]

    return remembered


def _unread(reading: Reading) -> int:
    return sum(end - start + 1 for start, end in reading.errors)
