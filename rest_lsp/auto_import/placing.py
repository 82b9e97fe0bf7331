"""Puts a statement among the imports, or a name into one, where the file's own order has it."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

from rest_lsp.auto_import.script import Script
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.syntax.imports import Statement

Item = TypeVar("Item")
Order = Callable[[Item], Any]

_ITEM = re.compile(r"[\w$]++(?:(?: |: )[\w$]++)*+")
_NAME_ORDERS: dict[str, list[Order[str]]] = {
    "python": [
        lambda name: (not name.isupper(), not name[0].isupper(), name.lower()),
        str.lower,
        str,
    ],
    "typescript": [
        lambda name: name.removeprefix("type ").lower(),
        lambda name: (name.startswith("type "), name.lower()),
        str,
    ],
}


class Arrangement(NamedTuple):
    """How a language's imports are arranged."""

    section: Callable[[str], int]  # of a module
    orders: Sequence[Order[Statement]]  # within a section, the commonest first
    is_spaced: bool  # with a blank line between sections


def position(items: Sequence[Item], new: Item, orders: Sequence[Order[Item]]) -> int:
    """By the order that the items follow best. Last, if they follow none."""

    def faults(order: Order[Item]) -> int:
        return sum(order(a) > order(b) for a, b in pairwise(items))

    order = min(orders, key=faults)
    if faults(order) > len(items) / 4:
        return len(items)
    costs = [*accumulate((1 if order(it) > order(new) else -1 for it in items), initial=0)]
    return costs.index(min(costs))


def with_name(script: Script, statement: Statement, names: range, new: str) -> TextEdit | None:
    """Adds to the list of names at these offsets of a statement."""
    items = [*_ITEM.finditer(statement.text, names.start, names.stop)]
    if not items:
        return None
    at = position([item[0] for item in items], new, _NAME_ORDERS[script.family])
    item = items[min(at, len(items) - 1)]
    start, end = statement.start + item.start(), statement.start + item.end()
    lead = script.text[script.text.rfind("\n", 0, start) + 1 : start]
    rest = statement.text[item.end() :].partition("\n")[0].strip()
    if lead.strip() or rest not in ("", ","):
        comma = "," if re.search(r",\w", statement.text) else ", "
        return _inserted(start, new + comma) if at < len(items) else _inserted(end, comma + new)
    if at < len(items):
        return _inserted(start - len(lead), f"{lead}{new},\n")
    line_end = script.text.index("\n", end)
    if rest:
        return _inserted(line_end + 1, f"{lead}{new},\n")
    return TextEdit(end, line_end, f",{script.text[end:line_end]}\n{lead}{new}")


def with_statement(
    script: Script,
    block: Sequence[Statement],
    new: Statement,
    layout: Arrangement,
    example: Source | None,
    set_up: int = 0,
) -> TextEdit:
    """It goes below `set_up`. `example` is followed where this file shows no habit."""
    if not (block := [it for it in block if it.start >= set_up]):
        return (
            _below(script, set_up, "\n" * layout.is_spaced + new.text)
            if set_up
            else _first(script, new.text)
        )
    section, own = layout.section, layout.section(new.module)
    if alike := [it for it in block if section(it.module) == own]:
        if at := position(alike, new, layout.orders):
            return _below(script, alike[at - 1].end, new.text)
        return _above(script, alike[0], new.text, "")

    def gaps(statements: Sequence[Statement]) -> list[bool]:
        pairs = pairwise(statements)
        return [a.end < b.start for a, b in pairs if section(a.module) != section(b.module)]

    seen = gaps(block) or gaps(Script(example.reading).statements if example else [])
    gap = "\n" * (seen[0] if seen else layout.is_spaced)
    if earlier := [it for it in block if section(it.module) < own]:
        return _below(script, earlier[-1].end, gap + new.text)
    return _above(script, block[0], new.text, gap)


def _first(script: Script, text: str) -> TextEdit:
    rest = script.text[script.top :]
    blank = len(rest) - len(rest.lstrip("\n"))
    opens_block = script.code[script.top :].lstrip().startswith(("def ", "class ", "async ", "@"))
    wanted = 2 if script.family == "python" and opens_block else 1
    wanted -= "require(" in rest.lstrip().partition("\n")[0]
    above = "\n" * bool(
        script.top
        and not script.text.startswith("#!", script.text.rfind("\n", 0, script.top - 1) + 1)
    )
    return _below(script, script.top, above + text + "\n" * max(0, wanted - blank))


def _above(script: Script, statement: Statement, text: str, gap: str) -> TextEdit:
    """And above its comments, which may be for a compiler."""
    start = statement.start
    while start > script.top:
        previous = script.text.rfind("\n", 0, start - 1) + 1
        if script.code[previous:start].strip() or not script.text[previous:start].strip():
            break
        start = previous
    return _inserted(start, f"{text}\n{gap}")


def _below(script: Script, offset: int, text: str) -> TextEdit:
    is_line_start = not offset or script.text[offset - 1] == "\n"
    return _inserted(offset, f"{text}\n" if is_line_start else f"\n{text}")


def _inserted(offset: int, text: str) -> TextEdit:
    return TextEdit(offset, offset, text)
