"""Python's import statements."""

import heapq
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from posixpath import dirname
from typing import NamedTuple

from rest_lsp.auto_import import placing
from rest_lsp.auto_import.dialect import Dialect, Import
from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.unbound import Unbound
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.context.view import ProjectView
from rest_lsp.modules.base import Origin
from rest_lsp.modules.installed import gives
from rest_lsp.modules.manifests import python_dependencies
from rest_lsp.modules.python import PythonModules, parts_of
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import WHOLE, Links, Statement
from rest_lsp.syntax.mentions import Mention

# Those that names are commonly taken from. Of two with one name, the first is meant.
_EVERYDAY = """collections collections.abc typing pathlib dataclasses functools itertools contextlib
enum abc datetime io types decimal fractions copy textwrap operator uuid pprint tempfile difflib
urllib.parse unittest unittest.mock argparse concurrent.futures importlib ipaddress fnmatch zoneinfo
http queue subprocess time base64 heapq bisect weakref statistics shutil threading""".split()  # noqa: SIM905
_MOST_DEPENDENCIES = 60
_SET_UP = re.compile(
    r"^[\w.]*(?:sys\.path\.|\.setup\(|patch\w*\(|\.use\(|environ[.\[])", re.MULTILINE
)
_ONLY_CHECKED = re.compile(r"^if (?:\w+\.)?TYPE_CHECKING:.*\n(?:\s*\n)*([ \t]+)", re.MULTILINE)
_WIDTHS = (88, 100, 120)  # the first that holds nearly all of a file's lines is its limit
_LIST = re.compile(r"from [\w.]++ import \(?([^()*;]*+)\)?")
_ORDERS: list[placing.Order[Statement]] = [
    lambda it: (it.text.startswith("from"), _dots_first(it.module), it.text.lower()),
    lambda it: (it.text.startswith("from"), _dots_first(it.module), it.text),
    lambda it: (_dots_first(it.module), it.text.lower()),
]


class _Habit(NamedTuple):
    is_relative: bool
    goes_up: bool


class Python(Dialect):
    modules: PythonModules

    def __init__(self, script: Script, project: ProjectView) -> None:
        super().__init__(script, project)
        self.modules = PythonModules(project)

    def imported_by(self, source: Source, unbound: Unbound) -> Origin | None:
        if not (link := source.links.bound.get(unbound.name)):
            return None
        if link.name == WHOLE and unbound.name in link.module.split("."):
            # `import a.b` binds `a`, and serves only what follows `a.b`.
            whole = {it.module for it in source.links.bound.values() if it.name == WHOLE}
            whole -= {it.partition(".")[0] for it in whole if "." in it}
            serving = [it for it in whole if f"{unbound.written[0]}.".startswith(f"{it}.")]
            link = link._replace(module=max(serving, key=len, default=""))
        origin = self.modules.origin(link, source.path)
        return origin if origin.file or origin.module[:1].isidentifier() else None

    def exported(self, definition: Definition) -> Iterator[Origin]:
        name, source = definition.name, self.project.source(definition.path)
        is_own = name.startswith("_") or (definition.kind == "value" and name.islower())
        if source and name not in source.links.bound and not is_own:
            yield Origin(definition.path, self.modules.module_of(definition.path), name)

    def installed(self, unbound: Unbound) -> Iterator[Origin]:
        name, packages = unbound.name, self.project.packages
        for file in self.project.files_named(name) if unbound.members else ():
            package, _, module = self.modules.module_of(file).rpartition(".")
            if holder := self.modules.file_of(package, self.path):
                yield Origin(holder, package, module)
            elif not package:
                yield Origin(file, module, WHOLE)
        if unbound.members and not self.modules.file_of(name, self.path):
            parts = unbound.written[0].rstrip("(").split(".")
            modules = (".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
            module = next(
                (it for it in modules if it != "os.path" and packages.locate(it, None)), ""
            )
            if module and self._has_members(origin := Origin("", module, WHOLE), unbound):
                yield origin
                return
            if module == name and gives(packages, name, name):  # as `datetime.now` needs
                yield Origin("", name, name)
                return
        # A word in lower case that is only read is far likelier a variable that is still to come.
        if unbound.is_called or not name.islower() or self._is_decorator(unbound):
            own = [it.module for it in self.script.statements if it.text.startswith("from")]
            found = next((it for it in [*own, *_EVERYDAY] if gives(packages, it, name)), None)
            inner = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
            others = (it for top in self._dependencies for it in (top, f"{top}.{inner}"))
            for module in [found] if found else (it for it in others if gives(packages, it, name)):
                yield Origin("", module, name)

    def suits(self, origin: Origin, unbound: Unbound) -> bool:
        home = self.modules.home(origin)
        if home and home.name == WHOLE:
            return not unbound.is_called and self._has_members(home, unbound)
        # Nor `from time import time`, where `time.time` is written.
        is_whole = unbound.members and origin.module == unbound.name and not unbound.is_called
        return not (is_whole and self._has_members(origin._replace(name=WHOLE), unbound))

    def can_import(self, origin: Origin, unbound: Unbound) -> bool:
        if not all(part.isidentifier() for part in self._spelling(origin).split(".") if part):
            return False
        return not self._closes_a_cycle(origin) or self._is_only_checked(unbound)

    def statement(self, wanted: Import) -> str:
        module = self._spelling(wanted.origin, wanted.example)
        if wanted.origin.name != WHOLE:
            return f"from {module} import {_item(wanted)}"
        is_renamed = wanted.name != module.partition(".")[0]
        return f"import {module}" + f" as {wanted.name}" * is_renamed

    def edit(self, wanted: Import, above: list[Statement]) -> TextEdit | None:
        if self._closes_a_cycle(wanted.origin):
            return self._for_the_checker(wanted)
        block = [it for it in above if it.text[0].isalpha()]
        return self._among(wanted, block, self._set_up(wanted))

    def _among(self, wanted: Import, block: list[Statement], set_up: int) -> TextEdit:
        origin = wanted.origin
        for statement in block if origin.name != WHOLE and not self._has_one_a_line(wanted) else ():
            file = self.modules.file_of(statement.module, self.path)
            is_same = file == origin.file if origin.file else statement.module == origin.module
            names = _LIST.fullmatch(statement.text) if is_same else None
            if names and (
                edit := placing.with_name(
                    self.script, statement, range(*names.span(1)), _item(wanted)
                )
            ):
                return self._wrapped(statement, edit)
        text = self.statement(wanted)
        new = Statement(0, 0, text, text.split()[1])
        layout = placing.Arrangement(self._section, _ORDERS, is_spaced=True)
        return placing.with_statement(self.script, block, new, layout, wanted.example, set_up)

    def _set_up(self, wanted: Import) -> int:
        """The end of what prepares for imports, as a change to `sys.path` does. Or 0."""
        found = [*_SET_UP.finditer(self.script.code, 0, wanted.unbound.uses[0].start)]
        if (
            not found
            or self._section(wanted.origin.module) < 2
            or not (root := self.script.reading.root)
        ):
            return 0
        end = (root.first_child_for_byte(found[-1].start()) or root).end_byte
        return self.script.text.find("\n", end) + 1 if end < wanted.unbound.uses[0].start else 0

    def _for_the_checker(self, wanted: Import) -> TextEdit | None:
        """Under `if TYPE_CHECKING:`, where it does not run."""
        found = _ONLY_CHECKED.search(self.script.code)
        if not found:
            return None
        return TextEdit(found.start(1), found.start(1), f"{found[1]}{self.statement(wanted)}\n")

    def _closes_a_cycle(self, origin: Origin) -> bool:
        home = self.modules.home(origin)
        is_submodule = home and home.name == WHOLE and self.path.startswith(dirname(origin.file))
        file = home.file if home and is_submodule else origin.file
        return bool(file) and self.modules.runs(file, self.path)

    def _is_only_checked(self, unbound: Unbound) -> bool:
        is_lazy = "annotations" in self.script.links.bound

        def is_annotation(use: Mention) -> bool:
            node = use.node.parent
            while node and node.type != "type":
                node = node.parent
            return bool(node) and (is_lazy or use.node.type != "identifier")

        return all(map(is_annotation, unbound.uses))

    def _has_members(self, module: Origin, unbound: Unbound) -> bool:
        """True also where the module cannot be read."""
        packages, depth = (
            self.project.packages,
            module.module.count(".") * module.module.startswith(unbound.name),
        )
        members = {
            parts[depth + 1]
            for it in unbound.written
            if (parts := it.rstrip("(").split("."))[depth + 1 :]
        } - {""}
        if module.file:
            return all(self.modules.provides(module.file, it) for it in members)
        if not packages.locate(module.module, None):
            return True
        inner = (it for it in members if not packages.locate(f"{module.module}.{it}", None))
        return all(gives(packages, module.module, it) for it in inner if not it.startswith("__"))

    def _is_decorator(self, unbound: Unbound) -> bool:
        return self.script.text.endswith("@", 0, unbound.uses[0].start)

    @cached_property
    def _dependencies(self) -> list[str]:
        """The libraries that the project imports or requires."""
        required = python_dependencies(self.project.root) if self.project.root else []
        imported = [module for module, _ in self.project.imported_modules.most_common()]
        tops = dict.fromkeys(it.partition(".")[0] for it in [*imported, *required])
        return [it for it in tops if it and self._section(it) == 2][:_MOST_DEPENDENCIES]

    def _wrapped(self, statement: Statement, edit: TextEdit) -> TextEdit:
        """A line that grows too long gets a line for each name, as formatters write it."""
        text, end = self.script.text, statement.start + len(statement.text)
        line = text[statement.start : edit.start] + edit.text + text[edit.end : end]
        longest = heapq.nlargest(1 + text.count("\n") // 100, map(len, text.split("\n")))[-1]
        width = next((it for it in _WIDTHS if it >= longest), _WIDTHS[-1])
        if "\n" in line or "(" in line or len(line) <= width:
            return edit
        head, _, names = line.partition(" import ")
        listed = "".join(f"    {name.strip()},\n" for name in names.split(","))
        return TextEdit(statement.start + len(head) + len(" import "), end, f"(\n{listed})")

    def _has_one_a_line(self, wanted: Import) -> bool:
        """Whether a module is named again for each of its names, here or else in the example."""
        own = [it.text for it in self.script.statements]
        for texts in (own, [it.text for it in wanted.example.imports] if wanted.example else []):
            plain = [it for it in texts if it.startswith("from ") and " as " not in it]
            if any("," in it for it in plain):
                return False
            if len({it.partition(" import")[0] for it in plain}) < len(plain):
                return True
        return False

    def _section(self, module: str) -> int:
        """As isort has them."""
        top = module.partition(".")[0]
        if not top:
            return 4
        if self.modules.file_of(top, self.path) or self.modules.file_of(module, self.path):
            return 3
        if top in sys.stdlib_module_names:
            return 0 if top == "__future__" else 1
        return 2

    def _spelling(self, origin: Origin, example: Source | None = None) -> str:
        """Relative within a package, if that is how the file, or else the example, imports."""
        top = self.modules.top_package(origin.file) if origin.file else None
        if origin.name == WHOLE or top is None or top != self.modules.top_package(self.path):
            return origin.module
        relative = _relative(origin.file, self.path)
        habits = [self._habits(self.script.links, self.path, top)]
        habits += [self._habits(example.links, example.path, top)] if example else []
        # Many projects write one dot and never two, so imports in the same direction count first.
        alike = [[it for it in own if it.goes_up == relative.startswith("..")] for own in habits]
        evidence = next(filter(None, [*alike, *habits]), [])
        is_usual = evidence and 2 * sum(it.is_relative for it in evidence) >= len(evidence)
        # A workspace that is itself a package has no name for it.
        return relative if is_usual or not top else origin.module

    def _habits(self, links: Links, path: str, package: str) -> list[_Habit]:
        modules = {link.module for link in links.bound.values() if link.name != WHOLE}
        return [
            _Habit(module.startswith("."), _relative(file, path).startswith(".."))
            for module in modules
            if (file := self.modules.file_of(module, path))
            and self.modules.top_package(file) == package
        ]


def _item(wanted: Import) -> str:
    name = wanted.origin.name
    return name if name == wanted.name else f"{name} as {wanted.name}"


def _relative(file: str, importer: str) -> str:
    parts, folders = parts_of(file), importer.split("/")[:-1]
    while parts and folders and parts[0] == folders[0]:
        del parts[0], folders[0]
    return "." * (len(folders) + 1) + ".".join(parts)


def _dots_first(module: str) -> tuple[int, str]:
    return len(module.lstrip(".")) - len(module), module.lower()
