"""A change made once or twice, at the places like it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from rest_lsp.completion.cursor import indentation
from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.matching import places_like
from rest_lsp.edits.page import Page
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.renames import Rename
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.syntax.calls import function_around
from rest_lsp.syntax.mentions import places_of
from rest_lsp.syntax.words import TOKEN, WORD

_MOST_PLACES = 300
_EXAMPLES = 6  # the latest
_NEAREST = 40  # places that are looked at closely
_NEIGHBOURS = 6  # tokens
_VALUE = re.compile(r"(?i)-?[\d._]+|none|null|nil|undefined|true|false")
_FOR_A_CALL = ("fits their words", "same call")
_AGAINST = (
    *("dismissed places", "stale", "skipped", "same line", "other rewrites"),
    *("other kind of text", "new name out of reach", "parameter or not"),
)


def repeats(situation: Situation) -> Iterator[Proposal]:
    page = situation.page
    renames = (it for it in situation.renames if Rename(situation, it).is_of_one_thing)
    explained = {(it.change, it.swaps[0].new) for examples in renames for it in examples}
    for made in situation.lessons:
        if not (examples := [it for it in made if not it.change.is_owed]):
            continue
        latest = examples[0]
        if any(it == latest.change and new in latest.swaps[0].new for it, new in explained):
            continue
        edits = {edit for example in examples[:2] for edit in places_like(page, example)}
        edits = {edit for edit in edits if not _is_made(page, edit, made)}
        if not edits or len(edits) > _MOST_PLACES:
            continue
        if len({it.change for it in examples}) == 1 and _is_a_value(examples[0]):
            continue
        lesson = _Lesson(situation, examples, edits)
        nearest = sorted(
            edits, key=lambda it: (abs(it.start - situation.cursor), it.start, it.text)
        )
        for edit in nearest[:_NEAREST]:
            yield lesson.proposal(edit)


def _is_a_value(rewrite: Rewrite) -> bool:
    """Which belongs to its place, until it has been changed in two."""
    return all(_VALUE.fullmatch(swap.old) for swap in rewrite.swaps)


def _is_made(page: Page, edit: TextEdit, examples: list[Rewrite]) -> bool:
    """Whether the place already reads as the rewrite would leave it."""
    if any(it.start <= edit.start <= it.end or it.start <= edit.end <= it.end for it in examples):
        return edit.text != "" or any(
            it.start < edit.end and edit.start < it.end for it in examples
        )
    old, new = page.text[edit.start : edit.end], edit.text.strip()
    if len(new) <= len(old):
        return False
    around = page.text[max(0, edit.start - len(edit.text)) : edit.end + len(edit.text)]
    return new in around


@dataclass(frozen=True)
class _Place:
    """What surrounds an example or an edit."""

    left: list[str]
    right: list[str]
    above: list[str]
    below: list[str]
    line: frozenset[str]
    opening: list[str]
    callee: str
    prose: str
    indent: int
    row: int
    block: int
    is_import: bool
    is_parameter: bool

    @classmethod
    def at(cls, page: Page, start: int, end: int, is_lines: bool) -> "_Place":
        row, opener = page.row(start), page.opener(start)
        first, last = page.starts[row], page.starts[page.row(end) + 1]
        leading, trailing = page.text[first:start], page.text[end:last]
        above, below = max(first - 1, 0), last
        if is_lines:  # which have no neighbours of their own
            leading, trailing = page.line(above), page.line(end)
        callee = re.search(r"\w*.$", page.text[max(0, (opener or 0) - 80) : (opener or -1) + 1])
        return cls(
            [*TOKEN.findall(leading[-120:])[::-1], "\n"][:_NEIGHBOURS],
            [*TOKEN.findall(trailing[:120]), "\n"][:_NEIGHBOURS],
            TOKEN.findall(page.line(above)[:200]),
            TOKEN.findall(page.line(below)[:200]),
            frozenset(TOKEN.findall(f"{leading[-200:]} {trailing[:200]}")),
            TOKEN.findall(leading[:80])[:1],
            callee[0] if callee else "",
            page.prose(start),
            len(indentation(page.lines[row])),
            row,
            page.header(row),
            page.is_import(start),
            bool(function_around(page.reading, start)),
        )


class _Lesson:
    def __init__(self, situation: Situation, examples: list[Rewrite], edits: set[TextEdit]) -> None:
        self._page = page = situation.page
        self._examples = examples[:_EXAMPLES]
        self._places = [_Place.at(page, it.start, it.end, it.is_lines) for it in self._examples]
        latest = examples[0]
        old, new = (TOKEN.findall(" ".join(side)) for side in zip(*latest.swaps, strict=True))
        removed, added = (
            [it for it in a if WORD.match(it) and it not in b] for a, b in ((old, new), (new, old))
        )
        self._names, self._added, self._removed = situation.names, added[:4], removed[:1]
        self._span = range(min(it.start for it in examples), max(it.start for it in examples))
        siblings = {it.key for it in situation.rewrites if it.change == latest.change}
        self._others = [key[0].old for key in siblings if key != latest.key and key[0].old]
        refused = sum(it in edits for it in situation.past.dismissed)
        self._signs = {
            "repeat": 1,
            "examples": math.log(len({it.change for it in examples})),
            "second example": len({it.change for it in examples}) > 1,
            "places": math.log(len(edits)),
            "skipped places": math.log1p(sum(it.start in self._span for it in edits)),
            "dismissed places": math.log1p(refused),
            "stale": latest.change != situation.past.changes[-1],
            "other rewrites": math.log(len(siblings)),
            "old tokens": math.log1p(len(old)),
            "new tokens": math.log1p(len(new)),
            "old word length": math.log1p(max(map(len, removed), default=0)),
            "only adds": not old,
            "only removes": not new,
            "adds lines": latest.is_lines and not old,
            "removes lines": latest.is_lines and not new,
            "wraps": len(latest.swaps) > 1,
            "swaps a word": latest.is_rename,
            "swaps a number": any(it.isdigit() for it in old),
            "keeps the word": bool(removed) and removed[0].lower() in " ".join(new).lower(),
            "new word is new": any(
                len(places_of(it, page.text)) <= len(examples) for it in added[:4]
            ),
            "example's size": math.log(max(1, latest.change.old.count("\n"))),
            "last dismissed": bool(situation.past.dismissed)
            and situation.past.dismissed[-1] in edits,
            "only place": len(edits) == 1,
            "share rewritten": _share_rewritten(latest, situation.rewrites),
            "in use already": math.log1p(max(0, _uses(page, latest) - len(examples))),
            "no word changes": not (removed or added),
            "begun in an import": any(it.is_import for it in self._places),
        }

    def proposal(self, edit: TextEdit) -> Proposal:
        here = _Place.at(self._page, edit.start, edit.end, self._examples[0].is_lines)
        places = self._places
        lefts = [_shared([here.left, it.left]) for it in places]
        rights = [_shared([here.right, it.right]) for it in places]
        likeness = [len(here.line & it.line) / (len(here.line | it.line) or 1) for it in places]
        closest = max(range(len(places)), key=lambda at: likeness[at] + lefts[at] + rights[at])
        # What all the examples have in common is probably part of the rule.
        shared_left = _shared([it.left for it in places]) if places[1:] else 0
        shared_right = _shared([it.right for it in places]) if places[1:] else 0
        same_call = any(here.callee == it.callee for it in places)
        shares_call = bool(places[1:]) and len({it.callee for it in places}) == 1
        breaks = {
            "breaks the left": max(lefts) < min(shared_left, 3),
            "breaks the right": max(rights) < min(shared_right, 3),
            "breaks the call": shares_call and not same_call,
        }
        shared = [*places[0].left[:shared_left], *places[0].right[:shared_right]]
        has_rule = any(map(WORD.match, shared)) or (shares_call and len(here.callee) > 1)
        start = self._examples[closest].start
        signs = {
            "left": math.log1p(max(lefts)),
            "right": math.log1p(max(rights)),
            "both sides": math.log1p(max(map(min, lefts, rights))),
            "left shape": math.log1p(max(_alike(here.left, it.left) for it in places)),
            "right shape": math.log1p(max(_alike(here.right, it.right) for it in places)),
            "other next token": all(not _alike(here.right, it.right) for it in places),
            "other last token": all(not _alike(here.left, it.left) for it in places),
            "parameter or not": all(here.is_parameter != it.is_parameter for it in places),
            "left word": any(map(WORD.match, here.left[: min(max(lefts), 2)])),
            "right word": any(map(WORD.match, here.right[: min(max(rights), 2)])),
            **breaks,
            "fits all examples": bool(places[1:]) and not any(breaks.values()),
            "fits their words": has_rule and not any(breaks.values()),
            "same rest of line": max(likeness) == 1 and any(map(WORD.match, here.line)),
            "like line above": any(here.above[:2] == it.above[:2] for it in places),
            "like line below": any(here.below[:2] == it.below[:2] for it in places),
            "line likeness": max(likeness),
            "same line": here.row == places[0].row,
            "same opening": any(here.opening == it.opening for it in places),
            "same indentation": any(here.indent == it.indent for it in places),
            "same block": any(here.block == it.block for it in places),
            "same call": same_call and len(here.callee) > 1,
            "other call": not same_call,
            "in prose": bool(here.prose),
            "other kind of text": all(here.prose != it.prose for it in places),
            "in an import": here.is_import,
            "line has the others": self._has_siblings(edit),
            "skipped": edit.start in self._span,
            "distance": math.log1p(min(abs(here.row - it.row) for it in places)),
            "new name out of reach": any(
                self._is_bound(it, start) and not self._is_bound(it, edit.start)
                for it in self._added
            ),
            "old name undeclared": any(not self._is_bound(it, edit.start) for it in self._removed),
        }
        signs = self._signs | signs
        # Made in several calls of one function, and nothing speaks against the next call.
        is_plain = all(signs[it] for it in _FOR_A_CALL) and not any(signs[it] for it in _AGAINST)
        return Proposal(edit, "repeat", {} if is_plain else signs, self._examples[closest].change)

    def _is_bound(self, name: str, offset: int) -> bool:
        scopes = self._names.bindings(name).values()
        return any(it.node.start_byte <= offset <= it.node.end_byte for it in scopes)

    def _has_siblings(self, edit: TextEdit) -> bool:
        """Whether the line also has what else the latest example's change replaced."""
        line = self._page.line(edit.start)
        return bool(self._others) and all(old in line for old in self._others)


def _share_rewritten(example: Rewrite, rewrites: list[Rewrite]) -> float:
    """Of the lines that the example's change touched."""
    size = sum(len(it.was) + it.end - it.start for it in rewrites if it.change == example.change)
    change = example.change
    return min(1, size / (len(change.old) + change.end - change.start))


def _uses(page: Page, example: Rewrite) -> int:
    """How often the file has what the example wrote."""
    written = max((swap.new.strip() for swap in example.swaps), key=len)
    return page.text.count(written) if len(written) > 2 else 0


def _alike(first: list[str], second: list[str]) -> int:
    """How many tokens both lists start with, if names are told apart only by their case."""
    shapes = [
        [("A" if it[0].isupper() else "a") if WORD.match(it) else it for it in tokens]
        for tokens in (first, second)
    ]
    return _shared(shapes)


def _shared(neighbours: list[list[str]]) -> int:
    """How many tokens all the lists start with."""
    columns = zip(*neighbours, strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))
