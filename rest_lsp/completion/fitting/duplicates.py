"""Whether a statement, or an entry of a list, already stands a few lines below.

They are compared as words and operators, so comments, wrapping and the kind of quote do not
count.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from operator import attrgetter

from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.scanner import LONGEST_LINE, Line, Stack

_NEARBY = 5  # lines of code below, in one of which a duplicate must start
_LONGEST = 40  # lines of a duplicate
_TOKEN = re.compile(r"\w+|\S")
_LAYOUT = set("(),;\\")  # wrapping adds and drops these
_CONTINUES = re.compile(r"\s*(?:\??\.\w|[-+|&?:]+ )")
# These come again and again in one block.
_RECURRING = {"if", "else", "elif", "for", "while", "try", "with", "case", "break", "@", "#"}


@dataclass
class Item:
    row: int  # among the lines that it was found in
    start: int
    width: int  # the indentation of its first line
    leads: bool  # it is the first on that line
    alone: bool = False  # and nothing follows it on its last
    last_row: int = 0
    end: int = 0
    tokens: list[str] = field(default_factory=list)


class Duplicates:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._below: dict[Stack, list[tuple[Item, int]]] = {}

    def first_in(self, lines: Sequence[Line], *, partial: bool = False) -> Item | None:
        """The first item that `lines`, which begin with the cursor's, take from below.

        If they are `partial`, an item counts that is well on its way to one.
        """
        stack, stem = lines[-1].after, self._site.stem
        for item in _items(lines, len(stack)) if self._items_below(stack) else ():
            if item.last_row == 0 and item.end <= len(stem):
                continue
            for number, (other, floor) in enumerate(self._items_below(stack)):
                length = len(other.tokens)
                if partial and (not stem.strip() or 2 * len(item.tokens) > length):
                    length = len(item.tokens)
                same_block = floor >= item.width == other.width or not (item.leads and other.leads)
                if item.tokens == other.tokens[:length] and same_block and _counts(other, number):
                    return item
        return None

    def retraced(self, lines: Sequence[Line]) -> int:
        """How many `lines` there are, if they are so far the very lines below. Otherwise 0."""
        start = int(lines[0].text.rstrip() == self._site.stem.rstrip())
        for part in (attrgetter("code"), attrgetter("text")):
            written = [text for line in lines[start:] if (text := part(line).rstrip())]
            below = (text for line in self._site.below.lines if (text := part(line).rstrip()))
            if written and written == list(islice(below, len(written))):
                return len(written)
        return 0

    def is_next_line(self, line: Line) -> bool:
        """Whether the model has caught up with the buffer, comments aside."""
        below = self._site.below
        if not line.code:
            nearby = takewhile(lambda it: it.width >= line.width, below.lines[:_NEARBY])
            others = nearby if re.search(r"\w \w", line.text) else below.lines[:1]
            return any(line.text.rstrip() == other.text.rstrip() for other in others)
        first = below.next_code
        return first is not None and line.code == first.code

    def _items_below(self, stack: Stack) -> list[tuple[Item, int]]:
        """Each with the least indentation of the lines that lead to it."""
        if stack not in self._below:
            lines = [it for it in self._site.below_with(stack).lines[:_LONGEST] if it.code]
            found = takewhile(lambda it: it.row < _NEARBY, _items(lines, len(stack), within=True))
            self._below[stack] = [(it, min(x.width for x in lines[: it.row + 1])) for it in found]
        return self._below[stack]


def _counts(item: Item, number: int) -> bool:
    """A lone `0` or `x` among others is no sign of a repeat."""
    if not (item.alone or len(item.tokens) >= 3) or not any(map(str.isidentifier, item.tokens)):
        return False
    return number == 0 or item.tokens[0] not in _RECURRING


def _items(lines: Iterable[Line], depth: int, *, within: bool = False) -> Iterator[Item]:
    """What stands directly in frames of this depth; if `within`, only in the one now open."""
    item, line_ended = None, False
    for row, line in enumerate(lines):
        if item and line_ended and not (line.width > item.width and _CONTINUES.match(line.code)):
            item.alone = item.leads
            yield item
            item = None
        for token in _TOKEN.finditer(line.code, 0, LONGEST_LINE):
            outside, inside = sorted(map(line.stack_at, token.span()), key=len)
            in_list = len(inside) == depth and inside[-1].kind is Kind.BRACKET
            separates = (token[0] == "," and in_list) or (token[0] == ";" and len(inside) == depth)
            if len(outside) < depth or separates:
                if item:
                    item.alone = item.leads and not line.code[token.start() :].strip(",;)]} ")
                    yield item
                if within and len(outside) < depth:
                    return
                item = None
                continue
            leads = not line.code[: token.start()].strip()
            item = item or Item(row, token.start(), line.width, leads)
            item.last_row, item.end = row, token.end()
            if token[0] not in _LAYOUT:
                item.tokens.append(token[0].replace("'", '"'))
        line_ended = len(line.after) <= depth and not line.is_unfinished
    if item:
        item.alone = item.leads
        yield item
