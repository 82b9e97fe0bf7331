"""What a source of edits is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.edits.history import Change, Past
from rest_lsp.edits.outline import Outline
from rest_lsp.edits.rewrites import Rewrite, rewrites_of


@dataclass(frozen=True)
class Situation:
    buffer: Buffer
    cursor: int
    past: Past
    outline: Outline

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """Of all the remembered changes, the latest first."""
        changes = reversed(self.past.changes)
        return [rewrite for it in changes for rewrite in rewrites_of(it, self.buffer.text)]

    @cached_property
    def lessons(self) -> list[list[Rewrite]]:
        """Each rewrite that a fresh change made, with every other time that it was made."""
        fresh = self.past.fresh_changes
        keys = dict.fromkeys(it.key for it in self.rewrites if it.change in fresh)
        return [[it for it in self.rewrites if it.key == key] for key in keys]


@dataclass(frozen=True)
class Proposal:
    edit: TextEdit
    kind: str
    signs: Mapping[str, float] = field(default_factory=dict)
    """What speaks for or against it, under the names that `fitted/edits.json` has weights for.

    With none, the edit is beyond doubt, and nothing is weighed.
    """
    example: Change | None = None  # the change that it follows, which the model is shown


Source = Callable[[Situation], Iterable[Proposal]]
"""Runs on the model's thread, where a key may interrupt it after each proposal."""
