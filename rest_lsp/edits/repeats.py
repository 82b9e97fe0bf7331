"""A change made once or twice, at the places like it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.matching import places_like
from rest_lsp.edits.outline import NAME, TOKEN, Outline
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.renames import MOST_PLACES, Rename, callee
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.edits.scopes import Name, lists_parameters

_EXAMPLES = 6  # the latest
_NEAREST = 40  # places that are looked at closely
_NEIGHBOURS = 6  # tokens
_FOR_A_CALL = ("fits their words", "same call")
_AGAINST = (
    *("dismissed places", "stale", "skipped", "same line", "other rewrites"),
    *("other kind of text", "new name out of reach", "parameter or not"),
)


def repeats(situation: Situation) -> Iterator[Proposal]:
    outline = situation.outline
    for examples in situation.lessons:
        edits = {edit for example in examples[:2] for edit in places_like(outline, example)}
        edits = {edit for edit in edits if not _is_made(outline, edit, examples)}
        if not edits or len(edits) > MOST_PLACES:
            continue
        # One variable or member has been renamed. That says nothing about its namesakes.
        if examples[0].is_rename and Rename(situation, examples).definitions == 1:
            continue
        lesson = _Lesson(situation, examples, edits)
        nearest = sorted(
            edits, key=lambda it: (abs(it.start - situation.cursor), it.start, it.text)
        )
        for edit in nearest[:_NEAREST]:
            yield lesson.proposal(edit)


def _is_made(outline: Outline, edit: TextEdit, examples: list[Rewrite]) -> bool:
    """Whether the place already reads as the rewrite would leave it."""
    if any(it.start <= edit.start <= it.end or it.start <= edit.end <= it.end for it in examples):
        return edit.text != "" or any(
            it.start < edit.end and edit.start < it.end for it in examples
        )
    old, new = outline.text[edit.start : edit.end], edit.text.strip()
    if len(new) <= len(old):
        return False
    around = outline.text[max(0, edit.start - len(edit.text)) : edit.end + len(edit.text)]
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
    def at(cls, outline: Outline, start: int, end: int, is_lines: bool) -> "_Place":
        row, opener = outline.row(start), outline.opener(start)
        first, last = outline.starts[row], outline.starts[outline.row(end) + 1]
        leading, trailing = outline.text[first:start], outline.text[end:last]
        above, below = max(first - 1, 0), last
        if is_lines:  # which have no neighbours of their own
            leading, trailing = outline.line(above), outline.line(end)
        headers = list(outline.headers(start))
        return cls(
            [*TOKEN.findall(leading[-120:])[::-1], "\n"][:_NEIGHBOURS],
            [*TOKEN.findall(trailing[:120]), "\n"][:_NEIGHBOURS],
            TOKEN.findall(outline.line(above)[:200]),
            TOKEN.findall(outline.line(below)[:200]),
            frozenset(TOKEN.findall(f"{leading[-200:]} {trailing[:200]}")),
            TOKEN.findall(leading[:80])[:1],
            "" if opener is None else callee(outline, opener) + outline.text[opener],
            outline.prose(start),
            outline.lines[row].width,
            row,
            headers[1] if headers[1:] else -1,
            outline.is_import(start),
            opener is not None and lists_parameters(outline, opener),
        )


class _Lesson:
    def __init__(self, situation: Situation, examples: list[Rewrite], edits: set[TextEdit]) -> None:
        self._outline = outline = situation.outline
        self._examples = examples[:_EXAMPLES]
        self._places = [_Place.at(outline, it.start, it.end, it.is_lines) for it in self._examples]
        latest = examples[0]
        old, new = (TOKEN.findall(" ".join(side)) for side in zip(*latest.swaps, strict=True))
        removed, added = (
            [it for it in a if NAME.match(it) and it not in b] for a, b in ((old, new), (new, old))
        )
        self._added = [Name(outline, word) for word in added[:4]]
        self._removed = [
            Name(outline, word, [latest.start] * latest.is_rename) for word in removed[:1]
        ]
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
            "new word is new": any(len(it.places) <= len(examples) for it in self._added),
            "example's size": math.log(max(1, latest.change.old.count("\n"))),
            "last dismissed": bool(situation.past.dismissed)
            and situation.past.dismissed[-1] in edits,
            "only place": len(edits) == 1,
            "share rewritten": _share_rewritten(latest, situation.rewrites),
            "in use already": math.log1p(max(0, _uses(outline, latest) - len(examples))),
            "no word changes": not (removed or added),
            "begun in an import": any(it.is_import for it in self._places),
        }

    def proposal(self, edit: TextEdit) -> Proposal:
        here = _Place.at(self._outline, edit.start, edit.end, self._examples[0].is_lines)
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
        has_rule = any(map(NAME.match, shared)) or (shares_call and len(here.callee) > 1)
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
            "left word": any(map(NAME.match, here.left[: min(max(lefts), 2)])),
            "right word": any(map(NAME.match, here.right[: min(max(rights), 2)])),
            **breaks,
            "fits all examples": bool(places[1:]) and not any(breaks.values()),
            "fits their words": has_rule and not any(breaks.values()),
            "same rest of line": max(likeness) == 1 and any(map(NAME.match, here.line)),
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
                _is_out_of_reach(it, start, edit.start) for it in self._added
            ),
            "old name undeclared": any(_is_undeclared(it, edit.start) for it in self._removed),
        }
        signs = self._signs | signs
        # Made in several calls of one function, and nothing speaks against the next call.
        is_plain = all(signs[it] for it in _FOR_A_CALL) and not any(signs[it] for it in _AGAINST)
        return Proposal(edit, "repeat", {} if is_plain else signs, self._examples[closest].change)

    def _has_siblings(self, edit: TextEdit) -> bool:
        """Whether the line also has what else the latest example's change replaced."""
        line = self._outline.line(edit.start)
        return bool(self._others) and all(old in line for old in self._others)


def _is_out_of_reach(name: Name, example: int, place: int) -> bool:
    """Whether a variable that the example uses is unknown at the place."""
    if len(name.places) > MOST_PLACES:
        return False
    return name.scope(example) is not None and name.scope(place) is None


def _is_undeclared(name: Name, place: int) -> bool:
    return len(name.places) <= MOST_PLACES and name.scope(place) is None


def _share_rewritten(example: Rewrite, rewrites: list[Rewrite]) -> float:
    """Of the lines that the example's change touched."""
    size = sum(len(it.was) + it.end - it.start for it in rewrites if it.change == example.change)
    change = example.change
    return min(1, size / (len(change.old) + change.end - change.start))


def _uses(outline: Outline, example: Rewrite) -> int:
    """How often the file has what the example wrote."""
    written = max((swap.new.strip() for swap in example.swaps), key=len)
    return outline.text.count(written) if len(written) > 2 else 0


def _alike(first: list[str], second: list[str]) -> int:
    """How many tokens both lists start with, if names are told apart only by their case."""
    shapes = [
        [("A" if it[0].isupper() else "a") if NAME.match(it) else it for it in tokens]
        for tokens in (first, second)
    ]
    return _shared(shapes)


def _shared(neighbours: list[list[str]]) -> int:
    """How many tokens all the lists start with."""
    columns = zip(*neighbours, strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))
