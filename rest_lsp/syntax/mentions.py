"""What a grammar says of one name at one place. Only the nodes around that place are looked at.

`names.scm` gives each name a role, and the last pattern that captures it decides:
- `@use` of a variable, `@binding` of one, or `@label` for no variable at all.
- `@member` of its `@receiver`, and `@field` where one is defined: in the class around it, unless
  it has a `@receiver`. A binding directly in a `@class` is a field too.
- `@keyword`: a parameter of its `@callee`.

Tags follow a role after dots. `value`, `type` and `call` are the spaces that keep namesakes apart.
| `hoisted` | binds in the `@function` around it, and `global` in the file |
| `outside` | stands in the scope around the innermost, as a function's own name does |
| `fresh` | is a new variable each time, and `soft` none if there is one in sight |
| `own` | overrides no member of a base |
| `format` | is a string, in which each `{name}` has the role |
| `borrows` | makes its scope's bindings mere uses, as Python's `nonlocal` does |
| `imported` | by an import, and `alias` if the file chose the name |
| `short`, `exported` | keeps its key when renamed, as in `{ name }` and `export { name }` |

Scopes are `@scope`, `@function` and `@class`, and `@same` takes one back. Nested scopes do not see
into a `closed` one, and a `sealed` one sees no outer variable. What is `@outside` belongs to the
scope around the innermost. A binding is in sight from the end of its `@since`, and has a `@type` or
a value of that type. A pattern may add those to a `@typed` name, or to all names `@within` a node.
`@twin`s must be spelled alike, as a tag's two names are.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from rest_lsp.syntax.reading import Captures, Reading

_ROLES = ("use", "binding", "label", "member", "field", "keyword")
_SCOPES = ("scope", "function", "class")
_MARKS = (*_SCOPES, "same", "outside")
_SPACES = frozenset(("value", "type", "call"))
_SIGILS = "@#"
_PLACEHOLDER = re.compile(r"\{\{|\{(\w+)[}:]")


class Scope(NamedTuple):
    node: Node
    tags: frozenset[str]  # its kind among them


@dataclass(frozen=True, eq=False)
class Mention:
    name: str
    start: int
    node: Node
    role: str
    tags: frozenset[str]
    scopes: tuple[Scope, ...]  # the innermost first, and the file last
    related: Captures  # what else its patterns captured

    @property
    def spaces(self) -> frozenset[str]:
        return self.tags & _SPACES or frozenset(["value"])

    def first(self, capture: str) -> Node | None:
        return next(iter(self.related.get(capture, ())), None)


def mentions_at(reading: Reading, offset: int) -> list[Mention]:
    """Two for a shorthand, and none in prose or in a language without `names.scm`."""
    root = reading.root
    node = root and root.descendant_for_byte_range(offset, offset + 1)
    if not (root and node and node.is_named) or node.child_count:
        return []
    matches = reading.around(node, "names")
    roles: list[list[str]] = []
    related: Captures = defaultdict(list)
    for captures in matches:
        own = [name.split(".") for name, nodes in captures.items() if node in nodes]
        if own or ("within" in captures and offset in range(*captures["within"][0].byte_range)):
            roles = [it for it in own if it[0] in _ROLES] or roles
            for name, nodes in captures.items():
                related[name][:0] = nodes
    start, end = node.byte_range
    if any("format" in tags for tags in roles):
        spans = (it.span(1) for it in _PLACEHOLDER.finditer(reading.text, start, end))
        start, end = next((it for it in spans if offset in range(*it)), (0, 0))
    name, scopes = reading.text[start:end].lstrip(_SIGILS), _scopes(matches, node)
    found = []
    for role, *tags in roles if name else ():
        around = (*scopes["outside" in tags :], Scope(root, frozenset(["function"])))
        found.append(Mention(name, end - len(name), node, role, frozenset(tags), around, related))
    return found


def places_of(name: str, text: str) -> list[int]:
    """Where it stands as a whole word."""
    found = (it.start() for it in re.finditer(rf"{re.escape(name)}(?!\w)", text))
    return [at for at in found if not re.match(r"\w", text[max(at - 1, 0) : at])]


def scopes_around(reading: Reading, node: Node) -> list[Scope]:
    return _scopes(reading.around(node, "names"), node)


def _scopes(matches: list[Captures], inner: Node) -> list[Scope]:
    marks: defaultdict[Node, set[str]] = defaultdict(set)
    for captures in matches:
        for name, nodes in captures.items():
            if name.startswith(_MARKS):
                marks[nodes[0]].update(name.split("."))
    around = [it for it in marks if it.start_byte <= inner.start_byte < it.end_byte]
    scopes: list[Scope] = []
    for node in sorted(around, key=lambda it: -it.descendant_count):
        if "outside" in marks[node]:
            del scopes[-1:]
        if not marks[node].isdisjoint(_SCOPES) and "same" not in marks[node]:
            scopes.append(Scope(node, frozenset(marks[node])))
    return scopes[::-1]
