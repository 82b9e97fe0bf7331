"""What importing needs to know of a language."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from rest_lsp.auto_import.script import Script
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.reach import Reach
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.imports import Statement


class Origin(NamedTuple):
    """One way to get a name."""

    file: str  # the project's file that is imported, or "" for a module that is not ours
    module: str  # how any file would spell it, or "" if that depends on where the file is
    name: str  # what the module calls it: also "default", or WHOLE


class Import(NamedTuple):
    name: str
    origin: Origin
    home: Definition | None  # if the project defines it
    example: Source  # the nearest file that imports it, or else its home


class Dialect(ABC):
    """For one file of a project. It is used under the lock of the project's context."""

    def __init__(self, script: Script, reach: Reach, has_file: Callable[[str], bool]) -> None:
        self.script, self.reach, self.has_file = script, reach, has_file
        self.path = reach.source.path

    @abstractmethod
    def imported_by(self, source: Source, use: str) -> Origin | None:
        """Where a file gets a name from. `use` is the name with the members that follow it."""

    @abstractmethod
    def exported(self, definition: Definition, *, is_imported: bool) -> Origin | None:
        """None for a definition that is not meant for other files."""

    @abstractmethod
    def leads_to(self, origin: Origin, home: Definition) -> bool:
        """Whether an import gets this definition, and not a library's namesake."""

    @abstractmethod
    def can_import(self, origin: Origin, home: Definition | None) -> bool: ...

    @abstractmethod
    def statement(self, wanted: Import) -> str:
        """One of its own, in the file's style."""

    @abstractmethod
    def edit(self, wanted: Import, block: list[Statement]) -> TextEdit:
        """Adds it to these statements, or among them."""
