"""Python's packages, roots and import cycles."""

import sys
from functools import cached_property
from posixpath import dirname

from rest_lsp.context.source import Source
from rest_lsp.modules.base import Modules, Origin
from rest_lsp.syntax.imports import WHOLE, Link
from rest_lsp.syntax.names import Names

_ENDINGS = (".py", "/__init__.py", ".pyi", "/__init__.pyi")
_ROOTS = ("src", "typings", "stubs")  # folders that are on the path by custom


class PythonModules(Modules):
    def origin(self, link: Link, importer: str) -> Origin:
        file = self.file_of(link.module, importer)
        is_relative = link.module.startswith(".")
        return Origin(
            file, self.module_of(file) if file and is_relative else link.module, link.name
        )

    def top_package(self, path: str) -> str | None:
        top, folder = None, dirname(path)
        while top != "" and self._is_package(folder):
            top, folder = folder, dirname(folder)
        return top

    def module_of(self, file: str) -> str:
        """It starts at the top package, or further up if the project's imports do."""
        parts, top = parts_of(file), self.top_package(file)
        last = (file if top is None else top).count("/")
        starts = [at for at in range(min(last + 1, len(parts))) if parts[at] in self._roots]
        starts += [at + 1 for at in range(last) if parts[at] in _ROOTS]
        is_beside = top or dirname(file) == dirname(self.project.path)
        return ".".join(parts[next(iter(starts), last if is_beside else 0) :])

    def runs(self, file: str, target: str) -> bool:
        """Whether importing a file runs another. The other's packages are running by then."""
        pending, seen = [file], {file, ""}
        for path in pending:
            if path == target:
                return True
            found = {self.file_of(module, path) for module in self.project.run_by(path)}
            folder = dirname(path.removesuffix("/__init__.py"))
            if not target.startswith(f"{folder}/") and self._is_package(folder):
                found.add(f"{folder}/__init__.py".lstrip("/"))
            pending += found - seen
            seen |= found
        return False

    @cached_property
    def _roots(self) -> set[str]:
        return {module.partition(".")[0] for module in self.project.imported_modules}

    def _is_package(self, folder: str) -> bool:
        return self.project.has_file(f"{folder}/__init__.py".lstrip("/"))

    def _file_of(self, module: str, importer: str) -> str:
        parts = [part for part in module.split(".") if part]
        if dots := len(module) - len(module.lstrip(".")):
            stem = "/".join([*importer.split("/")[:-dots], *parts])
            files = ((stem + ending).lstrip("/") for ending in _ENDINGS)
            return next(filter(self.project.has_file, files), "")
        if not parts or parts[0] in sys.stdlib_module_names:
            return ""
        for file in self.project.files_named(parts[-1]):
            whole = parts_of(file)
            root = "/".join(whole[: -len(parts)])
            is_loose = len(parts) == 1 and self.top_package(file) is None
            is_in_sight = not is_loose or root in ("", dirname(importer), *_ROOTS)
            if whole[-len(parts) :] == parts and not self._is_package(root) and is_in_sight:
                return file
        return ""

    def _given(self, source: Source, name: str) -> Link | None:
        link, is_package = source.links.bound.get(name), "/__init__." in f"/{source.path}"
        is_own = link and self.file_of(link.module, source.path) == source.path
        if is_package and (is_own or not link) and self.file_of(f".{name}", source.path):
            return Link(f".{name}", WHOLE)
        if link or name not in source.text:
            return link
        scopes = Names(source.reading).bindings(name).values()
        return Link("", name) if any(it.node.parent is None for it in scopes) else None


def parts_of(file: str) -> list[str]:
    parts = file.rpartition(".")[0].split("/")
    return parts[:-1] if parts[-1] == "__init__" else parts
