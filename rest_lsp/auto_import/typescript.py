"""The modules and import statements of TypeScript and JavaScript, CommonJS included."""

import re
from posixpath import basename, dirname, normpath, relpath

from rest_lsp.auto_import import placing
from rest_lsp.auto_import.dialect import Dialect, Import, Origin
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import WHOLE, Link, Statement

_DEFAULT = "default"
_SUFFIX = re.compile(r"(?:\.d)?\.[mc]?[jt]sx?$")
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts")
_ALIAS = re.compile(r"(?:@|[~#$]\w*+)/")
_ONLY_A_TYPE = re.compile(r"(?:export )?(?:declare |default )?(?:interface|type) ")
_COMMON_EXPORTS = re.compile(r"^(?:module\.)?exports\b", re.MULTILINE)
_NAMES = re.compile(r"[^{}]*+\{([^{}]*+)\}")
_ORDERS: list[placing.Order[Statement]] = [
    lambda it: it.module.lower(),
    lambda it: (-it.module.count("../"), it.module.lower()),
]


class TypeScript(Dialect):
    def imported_by(self, source: Source, use: str) -> Origin | None:
        name = use.partition(".")[0]
        link = source.links.bound.get(name)
        if not link or not link.module:
            return None
        if not link.module.startswith("."):
            return Origin("", link.module, link.name)
        file = self._file_at(f"{dirname(source.path)}/{link.module}")
        return Origin(file, "", link.name) if file else None

    def exported(self, definition: Definition, *, is_imported: bool) -> Origin | None:
        if not (source := self.reach.load(definition.path)):
            return None
        name, exports = definition.name, source.links.exported
        exported_as = next((it for it in (name, _DEFAULT) if exports.get(it) == Link("", name)), "")
        return Origin(definition.path, "", exported_as) if exported_as else None

    def leads_to(self, origin: Origin, home: Definition) -> bool:
        if origin.name == WHOLE or (origin.name == _DEFAULT and origin.file not in ("", home.path)):
            return False
        # An alias, or a package of the same workspace, ends like a part of the path.
        is_ours = origin.file or basename(_stem(origin.module)) in _stem(home.path).split("/")
        return bool(is_ours) and origin.name in (home.name, _DEFAULT)

    def can_import(self, origin: Origin, home: Definition | None) -> bool:
        """A path never leaves its package, and a package never imports itself by name."""
        own = self._package(self.path)
        if origin.file:
            return self._package(origin.file) == own
        is_own = home and self._package(home.path) == own and own
        return not (is_own and basename(origin.module) == basename(own))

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

    def edit(self, wanted: Import, block: list[Statement]) -> TextEdit:
        origin, is_type = wanted.origin, self._is_marked_type(wanted)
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
        layout = placing.Layout(_section, _ORDERS, is_spaced=False)
        return placing.with_statement(self.script, block, new, layout, wanted.example.reading)

    def _is_from(self, statement: Statement, origin: Origin) -> bool:
        if not origin.file:
            return statement.module == origin.module
        return self._resolved(statement.module, origin.file) == origin.file

    def _model(self, wanted: Import) -> str:
        """Statements to take the style from: the file's own, or else the example's."""
        own = [it.text for it in self.script.statements]
        if texts := own or [it.text for it in wanted.example.imports]:
            return "\n".join(texts)
        code = f"{self.script.text[:4000]}\n{wanted.example.code[:4000]}"
        return ('"' if code.count('"') > code.count("'") else "'") + ";" * (";\n" in code)

    def _requires(self, wanted: Import) -> bool:
        model = self._model(wanted)
        if "import " in model or self.path.endswith((".ts", ".tsx", ".mjs", ".mts")):
            return False
        exports = (_COMMON_EXPORTS.search(it) for it in (self.script.code, wanted.example.code))
        return "require(" in model or self.path.endswith(".cjs") or any(exports)

    def _is_marked_type(self, wanted: Import) -> bool:
        """Whether it is only a type, and the file or the example marks those."""
        marked = re.compile(rf"^import type\b[^'\"]*\b{wanted.name}\b|\btype {wanted.name}\b")
        is_marked = any(marked.search(it.text) for it in wanted.example.imports)
        source = self.reach.load(wanted.home.path) if wanted.home else None
        if not (source and wanted.home):
            as_value = rf"\b{wanted.name}[(.]|(?:new|extends|instanceof) {wanted.name}\b"
            return is_marked and not re.search(as_value, self.script.code)
        line = "".join(source.lines[wanted.home.line : wanted.home.line + 1])
        is_also_value = re.search(rf"\b(?:const|function|class) {wanted.name}\b", source.code)
        # With nothing to go by, marked is the form that every compiler setting takes.
        has_example = wanted.name in wanted.example.links.bound or any(
            self._is_from(it, wanted.origin) for it in self.script.statements
        )
        marks = (
            is_marked or not has_example or bool(re.search(r"\btype [\w{]", self._model(wanted)))
        )
        return marks and bool(_ONLY_A_TYPE.match(line)) and not is_also_value

    def _spelling(self, wanted: Import) -> str:
        if not (file := wanted.origin.file):
            return wanted.origin.module
        own = [it.module for it in self.script.statements]
        others = [it.module for it in wanted.example.links.bound.values()]
        paths = _script_paths(own) or _script_paths(others)
        stem, suffix = _stem(file), file[len(_stem(file)) :]
        written = {found[0] for it in paths if (found := _SUFFIX.search(it))}
        if written & {".js", ".mjs"}:  # TypeScript names the file that it will write
            suffix = re.sub(r"tsx?$", "js", suffix.removeprefix(".d"))
        elif not written and (paths or suffix != ".mjs"):
            stem, suffix = stem.removesuffix("/index"), ""
        if not any(it.startswith(".") for it in own):
            for prefix, base in filter(None, (self._alias(it, file) for it in own)):
                return prefix + stem.removeprefix(base) + suffix
        path = relpath(f"/{stem}", dirname(f"/{self.path}")) + suffix
        return path if path.startswith(".") else f"./{path}"

    def _alias(self, module: str, file: str) -> tuple[str, str] | None:
        """For `@/lib/a`: `@/`, and the folder above `file` that it stands for."""
        if alias := _ALIAS.match(module):
            folders = file.split("/")[:-1]
            for depth in range(len(folders) + 1):
                base = "".join(f"{folder}/" for folder in folders[:depth])
                if self._file_at(base + module[alias.end() :]):
                    return alias[0], base
        return None

    def _resolved(self, module: str, near: str) -> str:
        if alias := self._alias(module, near):
            return self._file_at(alias[1] + module.removeprefix(alias[0]))
        return self._file_at(f"{dirname(self.path)}/{module}") if module.startswith(".") else ""

    def _file_at(self, path: str) -> str:
        path = normpath(f"/{path}").lstrip("/")
        stems = (_stem(path), f"{path}/index".lstrip("/"))
        files = (stem + suffix for stem in stems for suffix in _SUFFIXES)
        return next(filter(self.has_file, files), "")

    def _package(self, path: str) -> str:
        while (path := dirname(path)) and not self.has_file(f"{path}/package.json"):
            pass
        return path


def _item(wanted: Import, *, is_required: bool) -> str:
    name = wanted.origin.name
    return name if name == wanted.name else f"{name}{': ' if is_required else ' as '}{wanted.name}"


def _script_paths(modules: list[str]) -> list[str]:
    """The relative ones, without style sheets and the like."""
    paths = (it for it in modules if it.startswith("."))
    return [it for it in paths if _SUFFIX.search(it) or "." not in basename(it).lstrip(".")]


def _stem(path: str) -> str:
    return _SUFFIX.sub("", path)


def _section(module: str) -> int:
    return 2 if module.startswith(".") else 1 if module.startswith(("@/", "~", "#", "$")) else 0
