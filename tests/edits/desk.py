"""The benchmarks' user, with short ways to type and to look."""

from textwrap import dedent

from rest_lsp.bench.support import desks
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.edits.proposal import Proposal


def type_at(desk, place, text):
    """Erases what `place` has in «», then types there key by key."""
    before, _, rest = place.partition("«")
    old, _, after = rest.partition("»")
    start = desk.text.index(before + old + after) + len(before)
    desk.apply(TextEdit(start, start + len(old), ""))
    for key in text:
        desk.apply(TextEdit(desk.cursor, desk.cursor, key))


class Desk(desks.Desk):
    type = type_at

    def __init__(self, text, language="python", judge=None):
        super().__init__(Buffer("untitled:1", None, language, dedent(text).lstrip("\n")))
        self.judge = judge

    def set(self, text):
        """As a tool or an undo would, in one change."""
        self.apply(TextEdit(0, len(self.text), text))

    def offer(self):
        return found.edit if isinstance(found := self.step(), Proposal) else None

    def tab(self):
        """Takes every edit that is offered, and returns the lines that they leave, in order."""
        rows = (self.text.count("\n", 0, self.cursor) for _ in self.tabs())
        return [self.text.split("\n")[row].strip() for row in rows]
