"""Paths, aliases and the packages of a workspace, as TypeScript resolves them."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from posixpath import dirname, normpath

from rest_lsp.context.packages import strings
from rest_lsp.context.source import Source
from rest_lsp.context.view import ProjectView
from rest_lsp.modules.base import Modules
from rest_lsp.modules.manifests import compiler_options, manifest, npm_dependencies, table
from rest_lsp.syntax.imports import Link

SUFFIX = re.compile(r"(?:\.d)?\.[mc]?[jt]sx?$")
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts")
_ALIAS = re.compile(r"(?:@|[~#$]\w*+)/")
_PACKAGE = re.compile(r"(?:@[^/]+/)?[^/]+")
_BUILT = re.compile(r"^(?:\./)?(?:dist|build|lib|out)/(?:(?:esm?|cjs|types|modern|legacy)/)?")

Aliases = dict[str, list[str]]  # from a pattern to the project's paths; each may have one star


class ScriptModules(Modules):
    def __init__(self, project: ProjectView) -> None:
        super().__init__(project)
        self._root = project.root or Path("/nowhere")
        self._options = cache(lambda folder: compiler_options(self._root / folder))
        self.aliases = cache(self._aliases)

    def package(self, path: str) -> str:
        """The folder of its `package.json`."""
        has_file = self.project.has_file
        return next((it for it in _folders(path) if has_file(f"{it}/package.json")), "")

    @cached_property
    def packages(self) -> dict[str, str]:
        """The workspace's own: each name with its folder."""
        folders = map(dirname, self.project.files_called("package.json"))
        return {str(self._manifest(it).get("name")): it for it in sorted(folders, reverse=True)}

    def dependencies(self, path: str) -> list[str]:
        """Those of its package, and those of the workspace's root."""
        folders = dict.fromkeys([self.package(path), ""])
        return [name for folder in folders for name in npm_dependencies(self._root / folder)]

    def needs_endings(self, path: str) -> bool:
        options = next(filter(None, map(self._options, _folders(path))), None)
        is_module = self._manifest(self.package(path)).get("type") == "module"
        return bool(options and options.needs_endings and is_module) or path.endswith(".mjs")

    def spellings(self, file: str, importer: str) -> Iterator[str]:
        """Through the importer's aliases, without an ending."""
        for pattern, targets in self.aliases(dirname(importer)).items():
            for target in targets:
                if (middle := _star_of(stem_of(target), stem_of(file))) is not None:
                    yield pattern.replace("*", middle)

    def _file_of(self, module: str, importer: str) -> str:
        if module.startswith("."):
            return self._file_at(f"{dirname(importer)}/{module}")
        paths = _through(self.aliases(dirname(importer)), module)
        if alias := _ALIAS.match(module):  # that a bundler's settings may define
            paths += [
                f"{folder}/{module[alias.end() :]}" for folder in _folders(importer) if not paths
            ]
        elif (name := _PACKAGE.match(module)) and name[0] in self.packages:
            paths += self._entries(self.packages[name[0]], "." + module[name.end() :])
        return next(filter(None, map(self._file_at, paths)), "")

    def _given(self, source: Source, name: str) -> Link | None:
        if name == "default" and source.path.endswith((".vue", ".svelte")):
            return Link("", name)
        link = source.links.exported.get(name)
        return link and (link if link.module else source.links.bound.get(link.name, link))

    def _aliases(self, folder: str) -> Aliases:
        options = next(filter(None, map(self._options, _folders(f"{folder}/_"))), None)
        package = self.package(f"{folder}/_")
        found = {
            pattern: [normpath(f"/{package}/{it}").lstrip("/") for it in strings(targets)]
            for pattern, targets in table(self._manifest(package), "imports").items()
        }
        for pattern, paths in options.paths.items() if options else ():
            found[pattern] = [Path(os.path.relpath(it, self._root)).as_posix() for it in paths]
        return found

    def _entries(self, folder: str, inner: str) -> list[str]:
        """What it exports, and the sources that those would be built from."""
        fields = self._manifest(folder)
        exports = table(fields, "exports")
        if any(key.startswith(".") for key in exports):
            targets = _through({key: [*strings(it)] for key, it in exports.items()}, inner)
        elif inner == ".":
            mains = map(fields.get, ("exports", "types", "module", "main"))
            targets = [*strings([*mains]), "index", "src/index"]
        else:
            targets = [] if fields.get("exports") else [inner]
        sources = [_BUILT.sub(source, it) for source in ("src/", "") for it in targets]
        return [f"{folder}/{it}" for it in [*sources, *targets]]

    def _manifest(self, folder: str) -> dict[str, object]:
        return manifest(self._root / folder / "package.json")

    def _file_at(self, path: str) -> str:
        path = normpath(f"/{path.lstrip('/')}").lstrip("/")
        stems = (stem_of(path), f"{path}/index".lstrip("/"))
        files = [stem + suffix for stem in stems for suffix in _SUFFIXES]
        return next(
            filter(self.project.has_file, [*files, *[path] * path.endswith((".vue", ".svelte"))]),
            "",
        )


def stem_of(path: str) -> str:
    return SUFFIX.sub("", path)


def package_of(module: str) -> str:
    return found[0] if (found := _PACKAGE.match(module)) else ""


def _folders(path: str) -> list[str]:
    """Around a file, the nearest first."""
    parts = path.lstrip("/").split("/")
    return ["/".join(parts[:depth]) for depth in reversed(range(len(parts)))]


def _through(aliases: Aliases, module: str) -> list[str]:
    """By the pattern with the longest start."""
    for pattern in sorted(aliases, key=lambda it: ("*" in it, -it.find("*"))):
        if (middle := _star_of(pattern, module)) is not None:
            return [target.replace("*", middle) for target in aliases[pattern]]
    return []


def _star_of(pattern: str, text: str) -> str | None:
    """What the star stands for, if the pattern matches."""
    found = re.fullmatch("(.*)".join(map(re.escape, pattern.split("*", 1))), text)
    return found and "".join(found.groups())
