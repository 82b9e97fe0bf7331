"""Turns text into a tree, in bounded time, and with offsets that count code points."""

import re
from itertools import count
from typing import Any, NamedTuple

from tree_sitter import Node, Parser, Tree

from rest_lsp.sequences import shared_ends
from rest_lsp.syntax.grammars import grammar_named

LONGEST_PARSED = 2_000_000  # characters
_DEEPEST = 500  # nodes; queries slow down with the square of the depth
_MINIFIED = 2000  # characters in an average line
_CHUNK = 1024
_CHARACTERS_A_STEP = 10  # real code takes a step for each hundred
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Parse(NamedTuple):
    data: bytes  # one for each character
    tree: Tree
    changed: tuple[int, int]  # whole lines, outside which it reads as the earlier one did


def parse(text: str, grammar: str, earlier: Parse | None = None) -> Parse | None:
    """None for a text that is huge, minified, nested too deeply or too unlike its language."""
    if len(text) > min(LONGEST_PARSED, _MINIFIED * (text.count("\n") + 5)):
        return None
    data = (text if text.isascii() else _NOT_ASCII.sub(_stand_in, text)).encode()
    steps, most = count(), 1000 + len(data) // _CHARACTERS_A_STEP

    def is_spent(*_: object) -> bool:
        return next(steps) > most

    # Reading counts too, for a grammar's scanner may look to the end of the text at every token.
    def read(offset: int, _: object) -> bytes:
        return b"" if parsing and is_spent() else data[offset : offset + _CHUNK]

    parsing = True  # afterwards, the tree reads its nodes' text through the same function
    head, tail = shared_ends(earlier.data, data) if earlier else (0, 0)
    # The binding refuses None for the old tree.
    reused: dict[str, Any] = {"old_tree": _edited(earlier, data, head, tail)} if earlier else {}
    try:
        tree = Parser(grammar_named(grammar)).parse(read, progress_callback=is_spent, **reused)
    except ValueError:  # it was stopped
        return None
    parsing = False
    if is_spent() or _is_too_deep(tree.root_node):
        return None
    start, end = 0, len(data)
    if earlier:
        ranges = reused["old_tree"].changed_ranges(tree)
        start = min([head, *(it.start_byte for it in ranges)])
        end = max([len(data) - tail, *(it.end_byte for it in ranges)])
    line_end = data.find(b"\n", end)
    return Parse(data, tree, (data.rfind(b"\n", 0, start) + 1, line_end % (len(data) + 1)))


def _stand_in(found: re.Match[str]) -> str:
    """One byte that a grammar takes as it would this character."""
    character = found[0]
    if f"a{character}".isidentifier():
        return "Z" if character.isupper() else "z"
    return " " if character.isspace() or character == "\ufeff" else "?"


def _edited(earlier: Parse, data: bytes, head: int, tail: int) -> Tree:
    old = earlier.data
    ends = [(old, head), (old, len(old) - tail), (data, len(data) - tail)]
    points = [(it.count(b"\n", 0, at), at - it.rfind(b"\n", 0, at) - 1) for it, at in ends]
    tree = earlier.tree.copy()
    tree.edit(head, len(old) - tail, len(data) - tail, *points)
    return tree


def _is_too_deep(root: Node) -> bool:
    level, room = [root], _DEEPEST
    while level and room:
        level = [child for node in level if node.descendant_count > room for child in node.children]
        room -= 1
    return bool(level)
