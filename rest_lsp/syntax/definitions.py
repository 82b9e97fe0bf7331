"""A file's top-level names, and the members of its types.

`definitions.scm` captures the `@name` of each `@type`, `@function` and `@value`, and its `@owner`
if that is not the type around it. It also captures
- `@scope`: more members of the type that its `@name` is, as in Rust's `impl`.
- `@attribute`: a member that a method makes, as `self.name = …` does.
- `@local`: other code whose names are its own, as a function's are.
- `@private` and `@static`: the keywords that hide a member, and a name in a C file.
"""

import re
import sys
from typing import Literal, NamedTuple

from rest_lsp.syntax.imports import links_of
from rest_lsp.syntax.reading import Match, Reading

Kind = Literal["type", "function", "value"]

_KINDS: dict[str, Kind | None] = {"type": "type", "function": "function", "value": "value"}
_KINDS |= {"attribute": "value", "scope": None, "local": None}
_HEADER = re.compile(r"\.h\w*$")
_QUOTES = "\"'`[]:#"  # and the signs of Ruby's symbols and JavaScript's private members


class Definition(NamedTuple):
    name: str
    kind: Kind
    owner: str  # the type that it belongs to, or ""
    path: str
    line: int
    private: bool = False  # to its file


class _Scope(NamedTuple):
    end: int
    owner: str
    is_local: bool


def definitions_in(reading: Reading, path: str) -> list[Definition]:
    """In the text's order. A script that exports nothing shares all of its names."""
    text, found = reading.text, []
    hiding = {
        (role, text.rfind("\n", 0, match.start))
        for match in reading.capturing("private", "static")
        for role in match.captures
    }
    is_module = reading.language.hides_unexported and bool(links_of(reading).exported)
    exported = {link.name for link in links_of(reading).exported.values()}
    line = counted = 0
    for at, (name, kind, owner) in sorted(_named(reading).items()):
        line, counted = line + text.count("\n", counted, at), at
        line_break = text.rfind("\n", max(at - 200, 0), at)
        if owner:
            private = ("private", line_break) in hiding
        elif is_module:  # What is indented is a namespace's.
            is_marked = text.startswith(("export", " ", "\t"), line_break + 1)
            private = not is_marked and name not in exported
        else:
            private = ("static", line_break) in hiding and not _HEADER.search(path)
        found.append(Definition(sys.intern(name), kind, owner, path, line, private))
    return found


def _named(reading: Reading) -> dict[int, tuple[str, Kind, str]]:
    """Each name with its kind and owner, by its offset."""
    found: dict[int, tuple[str, Kind, str]] = {}
    scopes = [_Scope(len(reading.text) + 1, "", False)]
    for match in reading.capturing(*_KINDS):
        (role,) = match.captures.keys() & _KINDS
        start, end = match.span(role)
        while scopes[-1].end <= start:
            scopes.pop()
        outer = scopes[-1]
        if outer.is_local and not (role == "attribute" and outer.owner):
            continue
        name, owner = _name(reading, match, "name"), _name(reading, match, "owner") or outer.owner
        if (kind := _KINDS[role]) and _is_offered(name, kind, owner):
            found.setdefault(match.span("name")[0], (name, kind, owner))
        holds_members = role in ("type", "scope")
        scopes.append(_Scope(end, name if holds_members else owner, not holds_members))
    return found


def _name(reading: Reading, match: Match, capture: str) -> str:
    return reading.text_of(match, capture).strip(_QUOTES)


def _is_offered(name: str, kind: Kind, owner: str) -> bool:
    is_type_variable = kind == "value" and len(name) == 1 and not owner
    is_special = name.startswith("__") or name in ("constructor", owner)
    return name.isidentifier() and not (is_type_variable or is_special)
