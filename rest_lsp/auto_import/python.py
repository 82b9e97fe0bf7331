"""Python's modules and import statements."""

import heapq
import re
import sys
from functools import cached_property
from posixpath import dirname
from typing import NamedTuple

from rest_lsp.auto_import import placing
from rest_lsp.auto_import.dialect import Dialect, Import, Origin
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import WHOLE, Statement

_WIDTHS = (88, 100, 120)  # the first that holds nearly all of a file's lines is its limit
_LIST = re.compile(r"from [\w.]++ import \(?([^()*;]*+)\)?")
_ENDINGS = (".py", "/__init__.py", ".pyi", "/__init__.pyi")
_ORDERS: list[placing.Order[Statement]] = [
    lambda it: (it.text.startswith("from"), _dots_first(it.module), it.text.lower()),
    lambda it: (it.text.startswith("from"), _dots_first(it.module), it.text),
    lambda it: (_dots_first(it.module), it.text.lower()),
]


class _Habit(NamedTuple):
    is_relative: bool
    goes_up: bool


class Python(Dialect):
    def imported_by(self, source: Source, use: str) -> Origin | None:
        name = use.partition(".")[0]
        if not (link := source.links.bound.get(name)):
            return None
        module = link.module
        if link.name == WHOLE and name in module.split("."):
            # `import a.b` binds `a`, and serves only what follows `a.b`.
            modules = [
                it.module
                for it in source.links.bound.values()
                if it.name == WHOLE and it.module.partition(".")[0] == name
            ]
            module = max(
                modules, key=lambda it: (f"{use}.".startswith(f"{it}."), len(it)), default=""
            )
            if not f"{use}.".startswith(f"{module}.") or (module == name and len(set(modules)) > 1):
                return None
        file = self._file_of(module, source.path)
        if module.startswith("."):
            return Origin(file, self._module_of(file), link.name) if file else None
        return Origin(file, module, link.name)

    def exported(self, definition: Definition, *, is_imported: bool) -> Origin | None:
        name, source = definition.name, self.reach.load(definition.path)
        is_variable = definition.kind == "value" and name.islower()
        if not source or name in source.links.bound:  # the fallback for an import
            return None
        if not is_imported and (is_variable or name.startswith("_")):
            return None
        return Origin(definition.path, self._module_of(definition.path), name)

    def leads_to(self, origin: Origin, home: Definition) -> bool:
        return bool(origin.file) and origin.name == home.name

    def can_import(self, origin: Origin, home: Definition | None) -> bool:
        """Not if that would close a circle, which fails when the program starts."""
        if not all(part.isidentifier() for part in self._spelling(origin).split(".") if part):
            return False
        source = self.reach.load(origin.file) if origin.file else None
        is_submodule = self._file_of(f"{origin.module}.{origin.name}", self.path)
        if not source or is_submodule:
            return is_submodule != self.path
        text = source.reading.text
        at_top = (it for it in source.imports if text[it.start - 1 : it.start] in "\n")
        return all(self._file_of(it.module, source.path) != self.path for it in at_top)

    def statement(self, wanted: Import) -> str:
        module = self._spelling(wanted.origin, wanted.example)
        if wanted.origin.name != WHOLE:
            return f"from {module} import {_item(wanted)}"
        is_renamed = wanted.name != module.partition(".")[0]
        return f"import {module}" + f" as {wanted.name}" * is_renamed

    def edit(self, wanted: Import, block: list[Statement]) -> TextEdit:
        origin = wanted.origin
        for statement in block if origin.name != WHOLE and not self._has_one_a_line(wanted) else ():
            file = self._file_of(statement.module, self.path)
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
        layout = placing.Layout(self._section, _ORDERS, is_spaced=True)
        return placing.with_statement(self.script, block, new, layout, wanted.example.reading)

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
        for texts in (own, [it.text for it in wanted.example.imports]):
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
        if self._file_of(top, self.path) or self._file_of(module, self.path):
            return 3
        if top in sys.stdlib_module_names:
            return 0 if top == "__future__" else 1
        return 2

    def _spelling(self, origin: Origin, example: Source | None = None) -> str:
        """Relative within a package, if that is how the file, or else the example, imports."""
        top = self._top_package(origin.file) if origin.file else None
        if origin.name == WHOLE or top is None or top != self._top_package(self.path):
            return origin.module
        relative = _relative(origin.file, self.path)
        habits = [self._habits(it, top) for it in (self.reach.source, example) if it]
        # Many projects write one dot and never two, so imports in the same direction count first.
        alike = [[it for it in own if it.goes_up == relative.startswith("..")] for own in habits]
        evidence = next(filter(None, [*alike, *habits]), [])
        is_usual = evidence and 2 * sum(it.is_relative for it in evidence) >= len(evidence)
        # A workspace that is itself a package has no name for it.
        return relative if is_usual or not top else origin.module

    def _habits(self, source: Source, package: str) -> list[_Habit]:
        modules = {link.module for link in source.links.bound.values() if link.name != WHOLE}
        return [
            _Habit(module.startswith("."), _relative(file, source.path).startswith(".."))
            for module in modules
            if (file := self._file_of(module, source.path)) and self._top_package(file) == package
        ]

    def _top_package(self, path: str) -> str | None:
        top, folder = None, dirname(path)
        while top != "" and self.has_file(f"{folder}/__init__.py".lstrip("/")):
            top, folder = folder, dirname(folder)
        return top

    def _module_of(self, file: str) -> str:
        parts, top = _parts(file), self._top_package(file)
        # It starts at the top package, or further up if folders need no `__init__.py` here.
        last = (file if top is None else top).count("/")
        first = next(
            (at for at in range(last + 1) if at < len(parts) and parts[at] in self._roots), None
        )
        if first is None and "src" in parts[:last]:
            first = parts.index("src") + 1
        if first is None:
            first = last if top or dirname(file) == dirname(self.path) else 0
        return ".".join(parts[first:])

    @cached_property
    def _roots(self) -> set[str]:
        return {it.module.partition(".")[0] for it in self.script.statements}

    def _file_of(self, module: str, importer: str) -> str:
        """The project's file that a module is, or ""."""
        parts = [part for part in module.split(".") if part]
        if dots := len(module) - len(module.lstrip(".")):
            stem = "/".join([*importer.split("/")[:-dots], *parts])
            files = ((stem + ending).lstrip("/") for ending in _ENDINGS)
            return next(filter(self.has_file, files), "")
        if not parts or parts[0] in sys.stdlib_module_names:
            return ""
        for file in sorted(self.reach.catalog.by_module.get(parts[-1], ())):
            whole = _parts(file)
            above = "/".join([*whole[: -len(parts)], "__init__.py"])
            is_loose = len(parts) == 1 and self._top_package(file) is None
            is_in_sight = not is_loose or dirname(file) in ("", "src", dirname(importer))
            if whole[-len(parts) :] == parts and not self.has_file(above) and is_in_sight:
                return file
        return ""


def _item(wanted: Import) -> str:
    name = wanted.origin.name
    return name if name == wanted.name else f"{name} as {wanted.name}"


def _parts(file: str) -> list[str]:
    parts = file.rpartition(".")[0].split("/")
    return parts[:-1] if parts[-1] == "__init__" else parts


def _relative(file: str, importer: str) -> str:
    parts, folders = _parts(file), importer.split("/")[:-1]
    while parts and folders and parts[0] == folders[0]:
        del parts[0], folders[0]
    return "." * (len(folders) + 1) + ".".join(parts)


def _dots_first(module: str) -> tuple[int, str]:
    return len(module.lstrip(".")) - len(module), module.lower()
