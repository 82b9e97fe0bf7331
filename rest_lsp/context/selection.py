"""Decides when a selection has to give way to a new one.

Any change makes the model read the whole prompt again, so a selection stays until it is untrue,
or lacks something that matters.
"""

from dataclasses import dataclass

from rest_lsp.context.ranking import Guess
from rest_lsp.context.snippet import Snippet
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.syntax.words import WORD

_NEARBY_LINES = 12
# How likely the next word must be a name that the selection lacks, for it to be replaced.
_MISSING_ON_SAME_LINE, _MISSING_NEARBY = 0.5, 0.3


@dataclass
class Selection:
    snippets: list[Snippet]
    quotes: list[Snippet]  # those of the snippets that are copied from files
    names: list[str]  # the names in the others
    line: int  # where the cursor was
    packed_from: object = None  # the recent edits and the readings of the index behind it
    judged_at: object = None  # while this stays the same, it need not be judged again

    def serves(self, cursor: Surroundings, guesses: list[Guess]) -> bool:
        if not self.snippets or abs(cursor.line - self.line) > _NEARBY_LINES:
            return False
        known = cursor.visible.union(*(WORD.findall(snippet.text) for snippet in self.snippets))
        missing = sum(g.probability for g in guesses[:10] if g.definition.name not in known)
        if missing > (_MISSING_ON_SAME_LINE if cursor.line == self.line else _MISSING_NEARBY):
            return False
        return self._is_true(cursor) and not self._lacks_callee(cursor)

    def _is_true(self, cursor: Surroundings) -> bool:
        for path, text in self.quotes:
            if not (source := cursor.load(path)) or not all(map(source.holds, text.split("\n"))):
                return False
        return all(name in cursor.catalog.definitions for name in self.names)

    def _lacks_callee(self, cursor: Surroundings) -> bool:
        """A call has just been opened, and nothing in the prompt shows what it takes."""
        definition = cursor.called if cursor.tokens[-1:] == ["("] else None
        if not definition or definition.kind != "function" or not cursor.reaches(definition):
            return False
        shown = [cursor.earlier_in_view, *(snippet.text for snippet in self.snippets)]
        return not any(f"{cursor.callee}(" in text for text in shown)
