"""What the user has lately changed in one document. It is kept in memory only."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import count

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.fingerprint import Fingerprint
from rest_lsp.sequences import shared_ends

MAX_CHARACTERS = 500_000  # a longer document has no history, and so no next edits
_CHANGES = 64
_OWED = 32
_FRESH = 3  # changes that may lead to an edit; the older ones only lend them support
_UNDO_STEPS = 400
_DISMISSALS = 256
_LONGEST_CHANGE = 4000  # characters
_MOST_COMPARED = 1500  # lines
_LAYOUT = re.compile(r"""[\s,;'"`\\]""")
_serials = count()


@dataclass(frozen=True)
class Change:
    """The whole lines at [start, end) of today's text used to be `old`."""

    start: int
    end: int
    old: str
    is_owed: bool = False  # it took an offer that another change had made necessary
    serial: int = field(default_factory=_serials.__next__)  # grows across all documents


@dataclass(frozen=True)
class Past:
    changes: tuple[Change, ...] = ()  # the latest last
    fresh: int = 0  # how many of the latest may lead to an edit
    dismissed: tuple[TextEdit, ...] = ()
    took_offer: bool = False  # with the latest change

    @property
    def fresh_changes(self) -> tuple[Change, ...]:
        return self.changes[-self.fresh :] if self.fresh else ()


@dataclass(frozen=True)
class _State:
    past: Past
    hot: range  # the line being typed on: more keys there belong to the latest change


class History:
    def __init__(self, text: str) -> None:
        self._text = text
        self.growth = 0  # of the text, by the latest change
        self._fingerprint = Fingerprint(text[:MAX_CHARACTERS])
        self._state = _State(Past(), range(0))
        self._earlier: dict[int, _State] = {}  # by the hash of their text, oldest first
        self._offered: TextEdit | None = None
        self._is_shown = self._is_owed = False

    @property
    def past(self) -> Past:
        return self._state.past

    def record(
        self,
        text: str,
        is_reload: Callable[[], bool] = lambda: False,
        edit: TextEdit | None = None,
    ) -> None:
        """Takes the text after each notification. Its one `edit` saves comparing the texts."""
        before, self._text, self.growth = self._text, text, len(text) - len(self._text)
        if max(len(before), len(text)) > MAX_CHARACTERS:
            self._state, self._earlier = _State(Past(), range(0)), {}
            self._fingerprint = Fingerprint(text if len(text) <= MAX_CHARACTERS else "")
            return
        edit = trimmed(edit or TextEdit(0, len(before), text), before)
        if edit.start == edit.end and not edit.text:
            return
        self._earlier.pop(self.text_hash, None)
        self._earlier[self.text_hash] = self._state
        self._fingerprint.update(before, edit)
        if len(self._earlier) > _UNDO_STEPS:
            del self._earlier[next(iter(self._earlier))]

        places, dismissed = list(_places(before, edit)), self.past.dismissed
        # Some clients never say that an edit was dismissed. Going on without it says as much.
        if self._offered and self._is_shown and not any(map(self._takes_offer, places)):
            dismissed += (self._offered,)
        for place in reversed(places):
            dismissed = _moved(dismissed, trimmed(place, before))
        # A text seen before means undo, redo or Backspace: all is as it was then.
        if known := self._earlier.get(self.text_hash):
            self._state, dismissed = known, (*known.past.dismissed, *dismissed)
        elif is_reload():
            self._state = _State(Past(), range(0))
        elif len(places) == 1 and (self._continues(places[0]) or not _rewraps(places[0], before)):
            self._state = self._typed(places[0], before)
        else:  # only a tool changes several places at once
            changes = self.past.changes
            for place in reversed(places):
                is_layout = same_but_for_layout(span(before, place.start, place.end), place.text)
                changes = _carried(changes, place, before, absorb=is_layout)
            self._state = _State(replace(self.past, changes=changes), range(0))
        self._set_dismissed(dismissed)
        self._offered = None

    @property
    def text_hash(self) -> int:
        """Tells the methods below which text an edit was offered for."""
        return self._fingerprint.value

    def offer(self, edit: TextEdit, kind: str) -> None:
        self._offered, self._is_shown, self._is_owed = edit, False, kind != "repeat"

    def show(self, edit: TextEdit, text_hash: int) -> None:
        self._is_shown |= text_hash == self.text_hash and edit == self._offered

    def dismiss(self, edit: TextEdit, text_hash: int) -> None:
        if text_hash == self.text_hash:
            self._set_dismissed((*self.past.dismissed, edit))

    def end_offers(self) -> None:
        """Until the user's next change."""
        self._state = _State(replace(self.past, fresh=0, took_offer=False), range(0))

    def accept(self, edit: TextEdit, text_hash: int) -> None:
        """Going back to that text will undo the edit, which is a way to dismiss it."""
        self.dismiss(edit, text_hash)  # if the change that applies it has yet to arrive
        if state := self._earlier.get(text_hash):
            past = replace(state.past, dismissed=(*state.past.dismissed, edit))
            self._earlier[text_hash] = replace(state, past=past)

    def _set_dismissed(self, edits: tuple[TextEdit, ...]) -> None:
        past = replace(self.past, dismissed=tuple(dict.fromkeys(edits))[-_DISMISSALS:])
        self._state = replace(self._state, past=past)

    def _takes_offer(self, place: TextEdit) -> bool:
        return bool(self._offered and place.start <= self._offered.start <= place.end)

    def _continues(self, place: TextEdit) -> bool:
        hot = self._state.hot
        if not (hot and self.past.changes):
            return False
        adds_more_lines = place.start == place.end == hot.stop and not self.past.changes[-1].old
        return adds_more_lines or (place.start < hot.stop and hot.start < place.end)

    def _typed(self, place: TextEdit, before: str) -> _State:
        changes, fresh = self.past.changes, self.past.fresh
        end = place.start + len(place.text)
        if self._continues(place):
            changes, latest = changes[:-1], _absorbing(changes[-1], place, before)
        else:
            is_owed = self._is_owed and self._takes_offer(place)
            latest = Change(place.start, end, span(before, place.start, place.end), is_owed)
            if self._takes_offer(place):
                fresh = min(fresh + 1, _CHANGES)  # taking an edit does not age its cause
            else:
                fresh = 1 if self._offered and self._is_shown else min(fresh + 1, _FRESH)
        changes = _carried(changes, place, before, absorb=False)
        if max(len(latest.old), latest.end - latest.start) > _LONGEST_CHANGE:
            return _State(Past(changes, max(fresh - 1, 0)), range(0))
        last_line = place.start + place.text.rfind("\n", 0, -1) + 1
        # A long rename must not push out the change that began it.
        for owed in [it for it in changes if it.is_owed][1:-_OWED]:
            fresh -= owed in changes[1 - fresh :]
            changes = tuple(it for it in changes if it is not owed)
        past = Past((*changes, latest)[-_CHANGES:], fresh, took_offer=self._takes_offer(place))
        return _State(past, range(last_line, end))


def same_but_for_layout(old: str, new: str) -> bool:
    """Whether two texts differ only in what formatters change: spaces, quotes and separators."""
    return _LAYOUT.sub("", old) == _LAYOUT.sub("", new)


def trimmed(edit: TextEdit, text: str) -> TextEdit:
    """The edit without the characters at either end that it leaves as they are."""
    old, new = span(text, edit.start, edit.end), edit.text
    head, tail = shared_ends(old, new)
    return TextEdit(edit.start + head, edit.end - tail, new[head : len(new) - tail])


def span(text: str, start: int, end: int) -> str:
    """A slice in which the last line has an end, as all the others do."""
    return text[start:end] + "\n" * (start <= len(text) < end)


def _places(before: str, edit: TextEdit) -> Iterator[TextEdit]:
    """The runs of whole lines that an edit changes, top first."""
    start = before.rfind("\n", 0, edit.start) + 1
    end = before.find("\n", edit.end) + 1 or len(before) + 1
    old = lines_of(span(before, start, end))
    new = lines_of(before[start : edit.start] + edit.text + span(before, edit.end, end))
    if len(old) + len(new) > 2 * _MOST_COMPARED:
        yield TextEdit(start, end, "".join(new))
        return
    for kind, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        end = start + sum(map(len, old[first:last]))
        if kind != "equal":
            yield TextEdit(start, end, "".join(new[new_first:new_last]))
        start = end


def lines_of(text: str) -> list[str]:
    """With their ends. `splitlines` would also split at form feeds."""
    return re.findall(r".*\n|.+", text)


def _rewraps(place: TextEdit, before: str) -> bool:
    old = span(before, place.start, place.end)
    return (old + place.text).count("\n") > 2 and same_but_for_layout(old, place.text)


def _absorbing(change: Change, place: TextEdit, before: str) -> Change:
    start, end = min(change.start, place.start), max(change.end, place.end)
    old = span(before, start, change.start) + change.old + span(before, change.end, end)
    return replace(change, start=start, end=end + _growth(place), old=old)


def _carried(
    changes: tuple[Change, ...], place: TextEdit, before: str, *, absorb: bool
) -> tuple[Change, ...]:
    """The changes after an edit. One that it overlaps is forgotten, unless it absorbs the edit."""
    carried, growth = [], _growth(place)
    for change in changes:
        if change.end <= place.start:
            carried.append(change)
        elif change.start >= place.end:
            carried.append(replace(change, start=change.start + growth, end=change.end + growth))
        elif absorb:
            carried.append(_absorbing(change, place, before))
            absorb = False
    return tuple(carried)


def _moved(edits: tuple[TextEdit, ...], by: TextEdit) -> tuple[TextEdit, ...]:
    """Those whose text is still there, at their new offsets."""
    growth = _growth(by)
    return tuple(
        edit
        if edit.end <= by.start
        else TextEdit(edit.start + growth, edit.end + growth, edit.text)
        for edit in edits
        if edit.end <= by.start or edit.start >= by.end
    )


def _growth(edit: TextEdit) -> int:
    return len(edit.text) - (edit.end - edit.start)
