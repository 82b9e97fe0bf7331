"""What importing needs to know of a language."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.unbound import Unbound
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.source import Source
from rest_lsp.context.view import ProjectView
from rest_lsp.modules.base import Modules, Origin
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import Statement


class Import(NamedTuple):
    unbound: Unbound
    origin: Origin
    example: Source | None  # the nearest file that imports it, or else its home

    @property
    def name(self) -> str:
        return self.unbound.name


class Dialect(ABC):
    """For one file of a project."""

    modules: Modules

    def __init__(self, script: Script, project: ProjectView) -> None:
        self.script, self.project, self.path = script, project, project.path

    @abstractmethod
    def imported_by(self, source: Source, unbound: Unbound) -> Origin | None:
        """Where another file gets the name from."""

    @abstractmethod
    def exported(self, definition: Definition) -> Iterator[Origin]:
        """The ways to a definition that is meant for other files."""

    @abstractmethod
    def installed(self, unbound: Unbound) -> Iterator[Origin]:
        """Modules of that name, and those of the standard library or a dependency that give it."""

    @abstractmethod
    def suits(self, origin: Origin, unbound: Unbound) -> bool:
        """Whether this file could mean it, and use it as it does."""

    @abstractmethod
    def can_import(self, origin: Origin, unbound: Unbound) -> bool:
        """Whether the program would still run."""

    @abstractmethod
    def statement(self, wanted: Import) -> str:
        """One of its own, in the file's style."""

    @abstractmethod
    def edit(self, wanted: Import, above: list[Statement]) -> TextEdit | None:
        """`above` are the imports before its first use, at any depth."""
