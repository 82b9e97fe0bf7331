"""What Python's modules and JavaScript's have in common."""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

from rest_lsp.context.source import Source
from rest_lsp.context.view import ProjectView
from rest_lsp.syntax.imports import WHOLE, Link

_MOST_HOPS = 200  # through re-exports, for one name


class Origin(NamedTuple):
    """One way to get a name."""

    file: str  # the project's file that is imported, or "" for a module that is not ours
    module: str  # how any file would spell it, or "" if that depends on where the file is
    name: str  # what the module calls it: also "default", or WHOLE


class Modules(ABC):
    """For one request."""

    def __init__(self, project: ProjectView) -> None:
        self.project = project
        self.file_of = cache(self._file_of)

    def home(self, origin: Origin) -> Origin | None:
        """Where it is defined, after any re-exports. None if the project's file lacks the name."""
        pending, seen = [origin], set[Origin]()
        while pending and len(seen) < _MOST_HOPS:
            if (origin := pending.pop()) in seen:
                continue
            seen.add(origin)
            file, _, name = origin
            if not file or name == WHOLE:
                return origin._replace(module="") if file else origin
            if source := self.project.source(file):
                link = self._given(source, name)
                if link and not link.module:
                    return Origin(file, "", link.name)
                stars = [Link(it, name) for it in source.links.stars if self.file_of(it, file)]
                pending += [self.origin(it, file) for it in ([link] if link else stars)]
        return None

    def provides(self, file: str, name: str) -> bool:
        return self.home(Origin(file, "", name)) is not None

    def origin(self, link: Link, importer: str) -> Origin:
        file = self.file_of(link.module, importer)
        return Origin(file, "" if file and link.module.startswith(".") else link.module, link.name)

    @abstractmethod
    def _file_of(self, module: str, importer: str) -> str:
        """The project's file that a module is, or ""."""

    @abstractmethod
    def _given(self, source: Source, name: str) -> Link | None:
        """What importing a name from this file gets, stars aside."""
