"""A document, its history and a user, without an editor or a model."""

from textwrap import dedent

from rest_lsp.bench.support.steps import finish
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.edits.choosing import next_edit
from rest_lsp.edits.history import History


class Desk:
    def __init__(self, text, language="python", judge=None):
        self.buffer = Buffer("untitled:1", None, language, dedent(text).lstrip("\n"))
        self.history = History(self.text)
        self.cursor = 0
        self.judge = judge

    @property
    def text(self):
        return self.buffer.text

    def apply(self, edit):
        self.buffer, self.cursor = self.buffer.edited(edit), edit.start + len(edit.text)
        self.history.record(self.text, edit=edit)

    def set(self, text):
        """As a tool or an undo would, in one change."""
        self.apply(TextEdit(0, len(self.text), text))

    def type(self, place, text):
        """Erases what `place` has in «», then types there key by key."""
        before, _, rest = place.partition("«")
        old, _, after = rest.partition("»")
        start = self.text.index(before + old + after) + len(before)
        self.apply(TextEdit(start, start + len(old), ""))
        for key in text:
            self.apply(TextEdit(self.cursor, self.cursor, key))

    def offer(self):
        found = finish(next_edit(self.buffer, self.cursor, self.history.past, self.judge))
        return found and found.edit

    def tab(self):
        """Takes every edit that is offered, and returns the lines that they leave, in order."""
        lines = []
        while edit := self.offer():
            assert len(lines) < 20, "the offers never end"
            text_hash = self.history.text_hash
            self.apply(edit)
            self.history.accept(edit, text_hash)
            lines.append(self.text.split("\n")[self.text.count("\n", 0, self.cursor)].strip())
        return lines
