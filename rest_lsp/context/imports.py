"""What the import statements of Python and TypeScript bind, and how to write one."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rest_lsp.context.packages import is_library
from rest_lsp.context.syntax import Definition

WHOLE = "*"  # the module itself, in place of one of its names
ASSIGNED = "="  # what TypeScript's `export =` gives

_FROM = re.compile(r"from ([\w.]++) import\b(.*)")
_ITEM = re.compile(r"(?:\btype )?([\w$.]++|\*)(?: as ([\w$]++))?")
_SPECIFIER = re.compile(r"""(?:\bfrom ?|\brequire\()["']([^"']*+)""")
_OPEN_FROM = re.compile(r"from ([\w.]++) import (?:\([^()]*+|[\w, ]*+)\Z")
_OPEN_LIST = re.compile(r"import [\w, ]*+\{[^{}]*+\Z")
_LIST_END = re.compile(r"""[^{}]*+\} from ["']([^"']++)""")
_DEFAULT_EXPORT = re.compile(
    r"^[ \t]*+export (default|=) (?:(?:abstract|async|class|function|interface) )*+(\w+)",
    re.MULTILINE,
)


class Link(NamedTuple):
    module: str  # as written; "" for this file
    name: str


@dataclass
class Links:
    bound: dict[str, Link] = field(default_factory=dict)  # by the name that this file uses
    exported: dict[str, Link] = field(default_factory=dict)  # by the name that others import
    stars: list[str] = field(default_factory=list)  # modules whose names are all passed on


def links_in(statements: Iterable[str], family: str) -> Links:
    links = Links()
    if read := {"python": _read_python, "typescript": _read_typescript}.get(family):
        for statement in statements:
            read(" ".join(statement.split()), links)
    return links


def default_exports(code: str) -> dict[str, Link]:
    found = _DEFAULT_EXPORT.findall(code)
    return {key: Link("", name) for how, name in found for key in (how, "default")}


def module_being_imported(before: str, after: str, family: str) -> str:
    """The module whose names are being listed where `before` ends, or ""."""
    if family == "python" and (found := _OPEN_FROM.search(before)):
        return found[1]
    if family == "typescript" and _OPEN_LIST.search(before) and (found := _LIST_END.match(after)):
        return found[1]
    return ""


def _read_python(statement: str, links: Links) -> None:
    if found := _FROM.match(statement):
        for name, alias in _ITEM.findall(found[2]):
            if name == WHOLE:
                links.stars.append(found[1])
            else:
                links.bound.setdefault(alias or name, Link(found[1], name))
    elif statement.startswith("import "):
        for module, alias in _ITEM.findall(statement, len("import ")):
            first, last = module.partition(".")[0], module.rpartition(".")[2]
            links.bound.setdefault(alias or last, Link(module, WHOLE))
            if not alias:
                links.bound.setdefault(first, Link(first, WHOLE))


def _read_typescript(statement: str, links: Links) -> None:
    found = _SPECIFIER.search(statement)
    module = found[1] if found else ""
    keyword, _, clause = (statement[: found.start()] if found else statement).partition(" ")
    table = links.exported if keyword == "export" else links.bound
    outside, _, inside = clause.removeprefix("type ").partition("{")
    for name, alias in _ITEM.findall(inside.replace(":", " as")):
        table[alias or name] = Link(module, name)
    for name, alias in _ITEM.findall(outside) if module else ():
        if name != WHOLE:
            table[name] = Link(module, "default")
        elif alias:
            table[alias] = Link(module, WHOLE)
        else:
            links.stars.append(module)


def import_line(definition: Definition, into: str, family: str) -> str:
    """How the file `into` would import a name; "" where that is not done by name."""
    if definition.owner or definition.path == into or is_library(definition.path):
        return ""
    module = posixpath.splitext(definition.path)[0]
    if family == "python":
        module = module.removeprefix("src/").removesuffix("/__init__").replace("/", ".")
        return f"from {module} import {definition.name}\n"
    if family == "typescript":
        module = posixpath.relpath(f"/{module}", posixpath.dirname(f"/{into}"))
        module = module if module.startswith("../") else f"./{module}"
        return f"import {{ {definition.name} }} from '{module}';\n"
    return ""
