"""What a source of edits is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rest_lsp.auto_import.unbound import is_predefined
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.context.view import ProjectView
from rest_lsp.edits.history import Change, Past
from rest_lsp.edits.page import Page
from rest_lsp.edits.reports import Diagnostic
from rest_lsp.edits.rewrites import Rewrite, as_rename, rewrites_of
from rest_lsp.modules import Modules, modules_of
from rest_lsp.syntax.imports import links_of
from rest_lsp.syntax.names import Names


@dataclass(frozen=True)
class Situation:
    buffer: Buffer
    cursor: int
    past: Past
    project: ProjectView | None = None
    diagnostics: Sequence[Diagnostic] = ()
    shift: float = 0  # of the log-odds of an edit, as learned from this user

    @cached_property
    def modules(self) -> Modules | None:
        return modules_of(self.project) if self.project else None

    @cached_property
    def page(self) -> Page:
        return Page(self.buffer.reading)

    @cached_property
    def names(self) -> Names:
        return Names(self.buffer.reading)

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """Of all the remembered changes, the latest first."""
        changes = reversed(self.past.changes)
        return [rewrite for it in changes for rewrite in rewrites_of(it, self.buffer.text)]

    @cached_property
    def lessons(self) -> list[list[Rewrite]]:
        """Each rewrite that a fresh change made, with every other time that it was made."""
        return self._fresh(self.rewrites)

    @cached_property
    def renames(self) -> list[list[Rewrite]]:
        """The lessons that may be one."""
        return self._fresh(
            [*filter(None, (as_rename(it, self.buffer.text) for it in self.rewrites))]
        )

    def _fresh(self, rewrites: list[Rewrite]) -> list[list[Rewrite]]:
        keys = dict.fromkeys(it.key for it in rewrites if it.change in self.past.fresh_changes)
        return [[it for it in rewrites if it.key == key] for key in keys]

    def rewrites_beside(self, rename: Rewrite) -> list[Rewrite]:
        """What else its change did, that has nothing to do with the new name."""
        others = (it for it in self.rewrites if it.change == rename.change and not it.is_rename)
        return [it for it in others if rename.swaps[0].new not in it.swaps[0].new]

    def knows(self, name: str) -> bool:
        """Whether it may mean something that this file has not got."""
        is_built_in = is_predefined(name, self.buffer.reading.language.family)
        return is_built_in or bool(self.project and self.project.holders(name))

    def home_of(self, imported: str, name: str) -> str:
        """The file that defines `name` in place of one that is imported, or ""."""
        link = links_of(self.buffer.reading).bound.get(imported)
        if not (link and self.project and self.modules):
            return ""
        origin = self.modules.origin(link, self.project.path)
        home = self.modules.home(origin._replace(name=name))
        return home.file if home and not self.modules.home(origin) else ""

    def is_renamed_at_home(self, old: str, new: str) -> bool:
        """Whether the project's module of an import has just one of the two names."""
        link = links_of(self.buffer.reading).bound.get(new)
        if not (link and self.project and self.modules):
            return False
        file = self.modules.file_of(link.module, self.project.path)
        return bool(file) and self.modules.provides(file, old) != self.modules.provides(file, new)


@dataclass(frozen=True)
class Proposal:
    edit: TextEdit
    kind: str
    signs: Mapping[str, float] = field(default_factory=dict)
    """What speaks for or against it, under the names that `fitted/edits.json` has weights for.

    With none, the edit is beyond doubt, and nothing is weighed.
    """
    example: Change | None = None  # the change that it follows, which the model is shown


Proposer = Callable[[Situation], Iterable[Proposal]]
"""Runs on the model's thread, where a key may interrupt it after each proposal."""
