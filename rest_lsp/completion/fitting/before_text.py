"""The suggestion for a cursor with text after it on its line: what leads up to that text."""

import re
from dataclasses import replace

from rest_lsp.completion.cursor import Cursor, indentation
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.reasons import Reason
from rest_lsp.completion.fitting.rejoining import Rejoining
from rest_lsp.completion.fitting.scanner import Line, scan
from rest_lsp.completion.fitting.walk import Ending, Progress, Walk


class WalkBeforeText(Walk):
    def __init__(self, cursor: Cursor, site: Site, accepted_lines: int, sees_suffix: bool) -> None:
        super().__init__(cursor, site, accepted_lines, sees_suffix)
        self._rejoining = Rejoining(site)

    def take(self, progress: Progress, line: Line, start: int, ending: Ending | None) -> Progress:
        closer = self.first_supplied(line, start, ending)
        # Closers that the editor added are no guide to where the model's line ends.
        settled = closer is not None and self.cursor.at_line_end and self.site.is_paired
        if ending is Ending.OPEN and not settled:
            return progress
        rejoining, whole = self._rejoining, ending in (None, Ending.MODEL)
        limit = max(start, closer.start) if closer else len(line.text)

        def is_sound(end: int) -> bool:
            return self.site.is_sound(line.text[:end], line.before, progress.damage)

        cut = rejoining.exact(line, start, is_sound) if whole and not settled else None
        if ending is Ending.MODEL and self.sees_suffix and not settled:
            end = len(line.text)  # a model that infills has said that this is where the gap ends
            if cut is None or not self.site.mends(line.text[:cut], line.before):
                joins = cut is None and rejoining.leads_in(line, start, end)
                if (joins or self.site.mends(line.text, line.before)) and is_sound(end):
                    cut = end
        if (
            cut is None
            and closer
            and self.cursor.at_line_end
            and line.text[limit] == self.site.rest.lstrip()[0]
        ):
            cut = limit if is_sound(limit) else None
        if cut is None and not (ending is None and not closer and self._goes_on(progress, line)):
            cut = rejoining.partial(line, start, limit, is_sound)
        if cut is not None:
            return self._end(progress, line, start, self._up_to(line, start, cut))
        if whole and line.text.strip() and progress.text and self.goes_round(progress, line):
            return progress.stop(Reason.LOOP)
        if (text := rejoining.unjoined(line, start, limit, is_sound, whole=whole)) is not None:
            progress = replace(progress, kept=self._end(progress, line, start, text).kept)
        if ending is None and not closer and self._goes_on(progress, line):
            return progress.past(line, line.text[start:])
        return progress.stop(Reason.CLOSER if closer else Reason.NO_JOIN)

    def _goes_on(self, progress: Progress, line: Line) -> bool:
        """The text after the cursor may be pushed down only from within something."""
        if not self.may_break_line or line.faults or self.too_many_blanks(progress):
            return False
        if self.site.opened_since(line.after):
            return True
        top = line.after[-1]
        if top in self.site.line.after or top.construct.one_line:
            return False
        return not top.mode.is_code or line.is_unfinished or line.code[-1:] in ",(["

    def _up_to(self, line: Line, start: int, cut: int) -> str:
        text, rest = line.text[start:cut], self.site.rest
        spare = len(text) - len(text.rstrip(" \t"))
        return text[: len(text) - min(spare, len(indentation(rest)))]

    def _end(self, progress: Progress, line: Line, start: int, text: str) -> Progress:
        last = scan(line.text[:start] + text + self.site.rest, line.before)
        lines = (*progress.lines, last)
        repeats = self.duplicates.first_in(lines) or (
            self.duplicates.is_next_line(last) and not progress.text
        )
        if repeats and re.search(r"\w", progress.text + text):
            return progress.stop(Reason.DUPLICATE, "")
        return progress.stop(Reason.REJOINS, progress.text + text)
