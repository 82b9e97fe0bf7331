"""Parameters and arguments. Every grammar here has them in fields of those names."""

import re
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from rest_lsp.syntax.reading import Reading
from rest_lsp.syntax.words import WORD

_RECEIVER = re.compile(r"(?:&|mut |&mut )?(?:self|cls)\b|this:")
_REST = re.compile(r"\*|[^=({]*\.\.\.")
_OPTIONAL = re.compile(r"\w+\?|.*[^=!<>]=(?![=>])", re.DOTALL)
_DEEPEST = 3  # from a name up to its function or its call


class Parameter(NamedTuple):
    name: str  # "" for a pattern
    type: str
    is_optional: bool
    is_rest: bool  # Python's bare `*` too


class Signature(NamedTuple):
    node: Node
    parameters: tuple[Parameter, ...]  # without `self`

    @property
    def declared(self) -> list[Node | None]:
        return [it.child_by_field_name("type") for it in _items(self.node)]

    @property
    def names(self) -> list[str]:
        return [it.name for it in self.parameters]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(it.type for it in self.parameters)

    def takes(self, count: int, keywords: Collection[str] = ()) -> bool:
        """Whether a call may have so many arguments by position, and these by name."""
        placed = [*takewhile(lambda it: not it.is_rest, self.parameters)][:count]
        left = self.parameters[len(placed) :]
        has_rest = any(it.is_rest and it.name for it in left)
        is_whole = all(it.is_optional or it.is_rest or it.name in keywords for it in left)
        is_known = len(placed) == count and {*keywords} <= {it.name for it in left}
        return is_whole and (has_rest or is_known)


class Arguments(NamedTuple):
    node: Node
    items: list[Node]


def signature_of(reading: Reading, name: Node) -> Signature | None:
    """Of the function that is defined under this name, or assigned to it."""
    function = name.parent and (name.parent.child_by_field_name("value") or name.parent)
    listed = function and function.child_by_field_name("parameters")
    if not listed or listed.start_byte < name.end_byte or listed.has_error:
        return None
    parameters = []
    for node in _items(listed):
        text = reading.text[slice(*node.byte_range)]
        if text != "/" and not _RECEIVER.match(text):
            declared = node.child_by_field_name("type")
            kind = reading.text[slice(*declared.byte_range)] if declared else ""
            traits = bool(_OPTIONAL.match(text)), bool(_REST.match(text))
            names = _names(reading, node)
            parameters += [Parameter(it, kind or text, *traits) for it in names]
    return Signature(listed, tuple(parameters))


def function_around(reading: Reading, offset: int) -> Node | None:
    """The name of the function whose parameters are being listed there."""
    node = reading.root and reading.root.descendant_for_byte_range(offset, offset + 1)
    while node and (parent := node.parent):
        if parent.child_by_field_name("parameters") == node:
            holders = filter(None, (parent, parent.parent))
            names = (
                it.child_by_field_name(key) for it in holders for key in ("name", "declarator")
            )
            return next(filter(None, names), None)
        node = parent
    return None


def arguments_after(name: Node) -> Arguments | None:
    """Of the call whose callee ends with this name."""
    node = name
    for _ in range(_DEEPEST):
        if not node.parent or node.end_byte != name.end_byte:
            break
        node = node.parent
        if (listed := node.child_by_field_name("arguments")) and listed.start_byte >= name.end_byte:
            is_next = listed.start_byte == name.end_byte and listed.type != "generator_expression"
            return Arguments(listed, _items(listed)) if is_next else None
    return None


def _items(listed: Node) -> list[Node]:
    return [it for it in listed.named_children if not it.is_extra]


def _names(reading: Reading, parameter: Node) -> list[str]:
    """Go's `a, b int` has two."""
    fields = map(parameter.children_by_field_name, ("name", "pattern", "declarator"))
    texts = (reading.text[slice(*it.byte_range)] for it in next(filter(None, fields), [parameter]))
    return [found[0] if (found := WORD.match(it.lstrip("*&$."))) else "" for it in texts]
