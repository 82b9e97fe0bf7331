"""The import statements of TypeScript and JavaScript, CommonJS included."""

import re
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from posixpath import basename, dirname, relpath

from rest_lsp.auto_import import placing
from rest_lsp.auto_import.dialect import Dialect, Import
from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.unbound import Unbound
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.context.view import ProjectView
from rest_lsp.modules.base import Origin
from rest_lsp.modules.installed import gives
from rest_lsp.modules.typescript import SUFFIX, ScriptModules, package_of, stem_of
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import WHOLE, Link, Statement
from rest_lsp.syntax.names import Names

_DEFAULT = "default"
_NODE = ("assert", "child_process", "fs", "http", "https", "os", "path", "url", "util", "zlib")
_SET_UP = re.compile(r"""(?:import |require\()['"](?![^'"]*\.(?:s?css|less)['"])""")
_COMMON_EXPORTS = re.compile(r"^(?:module\.)?exports\b", re.MULTILINE)
_NAMES = re.compile(r"[^{}]*+\{([^{}]*+)\}")
_ORDERS: list[placing.Order[Statement]] = [
    lambda it: it.module.lower(),
    lambda it: (-it.module.count("../"), it.module.lower()),
]


class TypeScript(Dialect):
    modules: ScriptModules

    def __init__(self, script: Script, project: ProjectView) -> None:
        super().__init__(script, project)
        self.modules = ScriptModules(project)
        self._package = self.modules.package(self.path)

    def imported_by(self, source: Source, unbound: Unbound) -> Origin | None:
        link = source.links.bound.get(unbound.name)
        if not link or not link.module:
            return None
        origin = self.modules.origin(link, source.path)
        if origin.file:  # by the same words, where they mean the same here
            is_same = (
                origin.module and self.modules.file_of(origin.module, self.path) == origin.file
            )
            return origin if is_same else origin._replace(module="")
        is_beside = self.modules.package(source.path) == self._package
        return (
            origin if origin.module[0] != "." and (is_beside or self._depends_on(origin)) else None
        )

    def exported(self, definition: Definition) -> Iterator[Origin]:
        source, name = self.project.source(definition.path), definition.name
        exports = source.links.exported if source else {}
        exported_as = next((it for it in (name, _DEFAULT) if exports.get(it) == Link("", name)), "")
        if exported_as and self.modules.package(definition.path) == self._package:
            yield Origin(definition.path, "", exported_as)
        elif exported_as:
            home = Origin(definition.path, "", name)
            ways = (Origin(self.modules.file_of(it, self.path), it, name) for it in self._reachable)
            aliased = Origin(definition.path, "", exported_as)
            yield next((it for it in ways if it.file and self.modules.home(it) == home), aliased)

    def installed(self, unbound: Unbound) -> Iterator[Origin]:
        name, packages = unbound.name, self.project.packages
        if (
            name in _NODE
            and unbound.members
            and all(gives(packages, name, it) for it in unbound.members)
        ):
            yield Origin("", f"node:{name}", WHOLE)
        for file in self.project.files_named(name):
            if file.endswith((".vue", ".svelte")):
                yield Origin(file, "", _DEFAULT)
        is_variable = name[0].islower() and not unbound.is_called and not unbound.members
        for module in () if is_variable else self._reachable:
            if module in self.modules.packages or module.startswith("@types/"):
                continue
            if gives(packages, module, name):
                yield Origin("", module, name)
            elif name.lower() == basename(module).replace("-", "") and packages.locate(
                module, None
            ):
                yield Origin("", module, _DEFAULT)

    def suits(self, origin: Origin, unbound: Unbound) -> bool:
        """A path never leaves its package, unless this file's own do."""
        if not origin.file:
            return True
        package = self.modules.package(origin.file)
        if self._is_only_a_type(origin) and not _is_used_as_a_type(unbound):
            return False
        if origin.module:
            is_aliased = package_of(origin.module) not in self.modules.packages
            return is_aliased or self._depends_on(origin) or package in self._imported_packages
        is_aliased = any(self.modules.spellings(origin.file, self.path))
        return package == self._package or is_aliased or package in self._imported_packages

    def can_import(self, origin: Origin, unbound: Unbound) -> bool:
        return True

    def statement(self, wanted: Import) -> str:
        name, model = wanted.name, self._model(wanted)
        quote = '"' if '"' in model.partition("'")[0] else "'"
        space = "" if re.search(r"\{\w", model) else " "
        end = ";" * (";" in model)
        module = quote + self._spelling(wanted) + quote
        is_required = self._requires(wanted)
        clause = {_DEFAULT: name, WHOLE: name if is_required else f"* as {name}"}.get(
            wanted.origin.name, f"{{{space}{_item(wanted, is_required=is_required)}{space}}}"
        )
        if is_required:
            return f"const {clause} = require({module}){end}"
        return f"import {'type ' * self._is_marked_type(wanted)}{clause} from {module}{end}"

    def edit(self, wanted: Import, above: list[Statement]) -> TextEdit:
        origin, is_type = wanted.origin, self._is_marked_type(wanted)
        block = [it for it in above if it.text[0].isalpha()]
        alike = [it for it in block if self._is_from(it, origin)]
        inline = is_type and any(re.search(r"[{,]\s*+type \w", it.text) for it in block)
        alike.sort(key=lambda it: it.text.startswith("import type") != is_type)
        for statement in alike if origin.name not in (_DEFAULT, WHOLE) else ():
            of_types = statement.text.startswith("import type")
            if of_types != is_type and (of_types or not inline):
                continue
            item = _item(wanted, is_required="require(" in statement.text)
            item = "type " * (is_type and not of_types) + item
            if names := _NAMES.match(statement.text):
                if edit := placing.with_name(self.script, statement, range(*names.span(1)), item):
                    return edit
            elif not of_types and (default := re.match(r"import [\w$]++(?= from)", statement.text)):
                at = statement.start + default.end()
                return TextEdit(at, at, f", {{ {item} }}")
        new = Statement(0, 0, self.statement(wanted), self._spelling(wanted))
        layout = placing.Arrangement(_section, _ORDERS, is_spaced=False)
        set_up = max((it.end for it in block if _SET_UP.match(it.text)), default=0)
        return placing.with_statement(self.script, block, new, layout, wanted.example, set_up)

    @cached_property
    def _reachable(self) -> list[str]:
        """The packages that it imports already, and the others that it depends on."""
        own = [it.module for it in self.script.statements if it.module[0] != "."]
        return [*dict.fromkeys([*own, *self.modules.dependencies(self.path)])]

    @cached_property
    def _imported_packages(self) -> set[str]:
        files = (self.modules.file_of(it.module, self.path) for it in self.script.statements)
        return {self.modules.package(file) for file in files if file}

    def _depends_on(self, origin: Origin) -> bool:
        is_node = origin.module.startswith("node:") or origin.module in _NODE
        return is_node or package_of(origin.module) in map(package_of, self._reachable)

    def _is_from(self, statement: Statement, origin: Origin) -> bool:
        if not origin.file:
            return statement.module == origin.module
        return self.modules.file_of(statement.module, self.path) == origin.file

    def _model(self, wanted: Import) -> str:
        """Statements to take the style from: the file's own, or else the example's."""
        own = [it.text for it in self.script.statements]
        if texts := own or [it.text for it in _imports_of(wanted.example)]:
            return "\n".join(texts)
        code = f"{self.script.text[:4000]}\n{wanted.example.code[:4000] if wanted.example else ''}"
        return ('"' if code.count('"') > code.count("'") else "'") + ";" * (";\n" in code)

    def _requires(self, wanted: Import) -> bool:
        model = self._model(wanted)
        if "import " in model or self.path.endswith((".ts", ".tsx", ".mjs", ".mts")):
            return False
        exports = (_COMMON_EXPORTS.search(it.code) for it in (self.script, wanted.example) if it)
        return "require(" in model or self.path.endswith(".cjs") or any(exports)

    def _is_marked_type(self, wanted: Import) -> bool:
        """Whether it serves only as a type, and the file or the example marks those."""
        marked = re.compile(rf"^import type\b[^'\"]*\b{wanted.name}\b|\btype {wanted.name}\b")
        is_marked = any(marked.search(it.text) for it in _imports_of(wanted.example))
        if is_marked or not self._is_only_a_type(wanted.origin):
            return is_marked and _is_used_as_a_type(wanted.unbound)
        # With nothing to go by, marked is the form that every compiler setting takes.
        has_example = wanted.example and wanted.name in wanted.example.links.bound
        has_example = has_example or any(
            self._is_from(it, wanted.origin) for it in self.script.statements
        )
        return not has_example or bool(re.search(r"\btype [\w{]", self._model(wanted)))

    def _is_only_a_type(self, origin: Origin) -> bool:
        home = self.modules.home(origin)
        source = self.project.source(home.file) if home else None
        bindings = Names(source.reading).bindings(home.name).items() if home and source else ()
        return {it.spaces for it, scope in bindings if not scope.node.parent} == {
            frozenset(["type"])
        }

    def _spelling(self, wanted: Import) -> str:
        file, module, _ = wanted.origin
        own = [it.module for it in self.script.statements]
        ours = [it for it in own if self.modules.file_of(it, self.path)]
        is_inside = file and self.modules.package(file) == self._package
        if not file or (module and not (is_inside and any(it.startswith(".") for it in ours))):
            return module
        others = self._neighbours_modules
        paths = (
            _script_paths(own)
            or _script_paths([*map(attrgetter("module"), _imports_of(wanted.example))])
            or _script_paths(others)
        )
        stem, suffix = stem_of(file), file[len(stem_of(file)) :]
        written = {found[0] for it in paths if (found := SUFFIX.search(it))}
        if written & {".js", ".mjs"} or (not written and self.modules.needs_endings(self.path)):
            suffix = re.sub(r"tsx?$", "js", suffix.removeprefix(".d"))  # what will be written
        elif not written and (paths or suffix != ".mjs"):
            stem, suffix = stem.removesuffix("/index"), ""
        path = relpath(f"/{stem}", dirname(f"/{self.path}")) + suffix
        path = path if path.startswith(".") else f"./{path}"
        habit = ours or [it for it in others if self.modules.file_of(it, self.path)]
        if is_inside and (not habit or any(it.startswith(".") for it in habit)):
            return path
        parts = stem.split("/")
        aliases = [it.removesuffix("/index") for it in self.modules.spellings(file, self.path)]
        aliases += [
            f"{it.partition('/')[0]}/{'/'.join(parts[at:])}"
            for it in habit
            for at in range(len(parts))
        ]
        found_again = (it + suffix for it in aliases if self.modules.file_of(it, self.path) == file)
        return min(found_again, key=len, default=path)

    @cached_property
    def _neighbours_modules(self) -> list[str]:
        sources = map(self.project.source, self.project.neighbours[:8])
        return [it.module for source in sources for it in _imports_of(source)]


def _imports_of(source: Source | None) -> list[Statement]:
    return source.imports if source else []


def _is_used_as_a_type(unbound: Unbound) -> bool:
    return all("type" in use.spaces for use in unbound.uses)


def _item(wanted: Import, *, is_required: bool) -> str:
    name = wanted.origin.name
    return name if name == wanted.name else f"{name}{': ' if is_required else ' as '}{wanted.name}"


def _script_paths(modules: list[str]) -> list[str]:
    """The relative ones, without style sheets and the like."""
    paths = (it for it in modules if it.startswith("."))
    return [it for it in paths if SUFFIX.search(it) or "." not in basename(it).lstrip(".")]


def _section(module: str) -> int:
    return 2 if module.startswith(".") else 1 if module.startswith(("@/", "~", "#", "$")) else 0
