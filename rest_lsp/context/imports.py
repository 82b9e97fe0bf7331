"""Import statements in the making: the one being typed, and one that would serve."""

import posixpath
import re

from rest_lsp.context.packages import is_library
from rest_lsp.syntax.definitions import Definition

_OPEN_FROM = re.compile(r"from ([\w.]++) import (?:\([^()]*+|[\w, ]*+)\Z")
_OPEN_LIST = re.compile(r"import [\w, ]*+\{[^{}]*+\Z")
_LIST_END = re.compile(r"""[^{}]*+\} from ["']([^"']++)""")


def module_being_imported(before: str, after: str, family: str) -> str:
    """The module whose names are being listed where `before` ends, or ""."""
    if family == "python" and (found := _OPEN_FROM.search(before)):
        return found[1]
    if family == "typescript" and _OPEN_LIST.search(before) and (found := _LIST_END.match(after)):
        return found[1]
    return ""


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
