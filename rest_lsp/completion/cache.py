"""Suggestions that still hold after more typing, served with no model pass."""

import re
from collections import deque
from dataclasses import dataclass, replace

from rest_lsp.completion.cursor import Cursor, Insertion
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.completion.request import Request, Suggestion

_WHOLE_WORD, _ANYTHING = re.compile(r"\w\W"), re.compile(r"(?s).")
_ENTRIES = 64
_LONGEST_BACKSPACE = 8  # characters; whoever deletes more wants something else
_COMPARED = 1000  # characters on either side of the cursor


@dataclass(frozen=True)
class Suggested:
    cursor: Cursor
    insertion: Insertion
    accepted_lines: int = 0  # lines above that were accepted one after another

    @property
    def start(self) -> int:
        return self.cursor.offset - self.insertion.erase


class SuggestionCache:
    """The recent suggestions of one document."""

    def __init__(self) -> None:
        self._entries: deque[Suggested] = deque(maxlen=_ENTRIES)

    def add(self, entry: Suggested) -> None:
        self._entries.appendleft(entry)

    def find(self, cursor: Cursor) -> Insertion | None:
        # What was shown here before comes ahead of giving back what was just deleted.
        for backspaced in (False, True):
            for entry in self._entries:
                if (entry.cursor.offset > cursor.offset) == backspaced:
                    found = carry(entry.insertion, entry.cursor, cursor)
                    if found is not None:
                        return found
        return None

    def accepted_lines(self, cursor: Cursor) -> int:
        """How many lines up to the cursor are suggestions accepted in a row."""
        for entry in self._entries:
            text = entry.insertion.text
            gap = cursor.offset - entry.start - len(text)
            if text and 0 <= gap < _COMPARED and cursor.before.rstrip().endswith(text.rstrip()):
                return entry.accepted_lines + text.strip().count("\n") + 1
        return 0

    def keep_only_started(self, cursor: Cursor, *, by_a_word: bool) -> None:
        """Drops all but the suggestion being typed, which must not change under the user.

        Against better context, it takes a whole word to prove that: many names start alike.
        """
        proof = _WHOLE_WORD if by_a_word else _ANYTHING
        started = [
            entry
            for entry in self._entries
            if proof.search(entry.insertion.text[: max(0, cursor.offset - entry.start)])
            and carry(entry.insertion, entry.cursor, cursor)
        ]
        self._entries = deque(started[:1], maxlen=_ENTRIES)


def carry(insertion: Insertion, old: Cursor, new: Cursor) -> Insertion | None:
    """What remains of a suggestion made at `old` once typing has led to `new`, if it holds."""
    if old == new:
        return insertion
    typed = new.offset - old.offset + insertion.erase
    if not insertion.text or not -_LONGEST_BACKSPACE <= typed < len(insertion.text):
        return None
    start = len(old.before) - insertion.erase
    finished = old.before[:start] + insertion.text
    split = start + typed
    if split < 0 or "\n" in finished[split:start] or old.language != new.language:
        return None
    if finished[:split][-_COMPARED:] != new.before[-_COMPARED:]:
        return None
    below_old, below_new = (cursor.after[len(cursor.line_after) :] for cursor in (old, new))
    if below_old[:_COMPARED] != below_new[:_COMPARED]:
        return None
    rest = finished[split:]
    if old.line_after == new.line_after:
        return Insertion(rest)
    if not (old.at_line_end and new.at_line_end) or new.on_blank_line:
        return None
    # The editor closed a bracket as it was typed, so the rest has to be fitted again.
    fitted = Fitter(new, sees_suffix=False).fit(rest + old.line_after, Ending.MODEL)
    return fitted if fitted and fitted.text else None


def rebase(
    suggestion: Suggestion, old_request: Request, new_text: str, new_offset: int
) -> Suggestion | None:
    """A late answer to `old_request`, less what was typed since. None if it no longer holds."""
    if (new_text, new_offset) == (old_request.buffer.text, old_request.offset):
        return suggestion
    if old_request.selected:
        return None  # the menu has moved on, and the editor will ask again
    new_request = Request(replace(old_request.buffer, text=new_text), new_offset)
    insertion = Insertion(suggestion.text, old_request.offset - suggestion.start)
    rest = carry(insertion, Cursor.of(old_request), Cursor.of(new_request))
    return new_request.suggestion(rest.text, rest.erase) if rest else None
