"""Where the model's line runs into the text that follows the cursor on its own line.

Most models write that text again, more or less. The longer the stretch that agrees, the surer
the place: `a.b.c.trim()` meets `.trim()` at its last dot, and `<b>x</b></td>` meets `</td>` at
its last tag.
"""

import re
from collections.abc import Callable

from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.scanner import Line
from rest_lsp.completion.fitting.units import is_balanced, is_unit, opens_type_arguments, unit_ends
from rest_lsp.sequences import shared_start

_TAKES_ANY_OPERAND = re.compile(r"\s*(?:[)\]}>,;:]|/>)|\s+(?:[-+*/%<?|&^]+|[=!<]==?)(?:\s|\Z)")
# What `.member` and `(arguments)` can follow, whatever the model put after it.
_OPERAND_OF = {
    ".": re.compile(r"\s*[\w.]*?\w(?=\.\w+\(|[;,)]|\s*\Z)"),
    "(": re.compile(r"\s*[\w.]*\w(?=\()"),
    "[": re.compile(r"\s*[\w.]*\w(?=\[)"),
}
# The last signs of a suggestion and the first of the following text, that no language has together.
_BAD_SEAM = re.compile(r"[:;,]\0(?:\.\w|[;,:])|;\0[)\]]|(?:[\w ][-+/.]| \*|=)\0[;,)]")
_PROSE = re.compile(r"\W*\w+,? \w+[,.]? \w")
_MOST_TRIED = 12  # places in one line


class Rejoining:
    def __init__(self, site: Site) -> None:
        self._site = site
        stem, rest = site.stem, site.rest
        code = site.line.code[len(stem) :]
        in_comment = site.at_cursor[-1].kind is Kind.COMMENT
        self._before_comment = not code and not in_comment and rest[:1].isspace()
        self._following = (rest if in_comment or not code else code).strip()
        self._in_tag = site.at_cursor[-1].kind is Kind.TAG and stem[-1:].isspace()
        self._closes_type = re.match(">(?!>)", rest) and opens_type_arguments(stem)
        # A word or an opener can follow only text that the model itself led into it.
        self._takes_any = bool(
            site.next_closer or self._before_comment or _TAKES_ANY_OPERAND.match(rest)
        )

    def exact(self, line: Line, start: int, is_sound: Callable[[int], bool]) -> int | None:
        """The place, if the model's line ends just as the cursor's does."""
        for text in (line.text.rstrip(), line.code):
            cut = len(text) - len(self._following)
            fits = cut >= start and text.endswith(self._following)
            if fits and self._keeps_rest(line, start, cut) and is_sound(cut):
                return cut
        return None

    def partial(
        self, line: Line, start: int, limit: int, is_sound: Callable[[int], bool]
    ) -> int | None:
        """The place up to `limit` from which most agrees, if that is enough to go by."""
        text, following = line.text, self._following
        cuts = [n for n in range(start, min(limit + 1, len(text))) if text[n] == following[0]]
        agreed = {cut: shared_start(text[cut:], following) for cut in cuts}
        cuts = [cut for cut in cuts if self._is_evidence(text, start, cut, agreed[cut])]
        for cut in sorted(cuts, key=lambda it: -agreed[it])[:_MOST_TRIED]:
            if self._keeps_rest(line, start, cut) and is_sound(cut):
                return cut
        return None

    def unjoined(
        self, line: Line, start: int, limit: int, is_sound: Callable[[int], bool], *, whole: bool
    ) -> str | None:
        """A start of a line that never meets the following text, and yet can stand before it."""
        site = self._site
        if not (self._takes_any or self._in_tag):
            pattern = _OPERAND_OF.get(site.rest[0])
            match = pattern and pattern.match(line.text + "_" * (not whole), start)
            if not match or match.end() > limit or not is_unit(line, start, match.end(), site):
                return None
            return match[0]
        ends = list(unit_ends(line, start, limit, site))
        last = len(line.text[:limit].rstrip() if limit < len(line.text) else line.code)
        if (whole or limit < len(line.text)) and last > start and self.leads_in(line, start, last):
            ends.insert(0, last)
        for end in ends[:_MOST_TRIED]:
            if self.leads_in(line, start, end, spaced=self._in_tag) and is_sound(end):
                return line.text[start:end] + " " * (self._in_tag and not self._takes_any)
        return None

    def leads_in(self, line: Line, start: int, end: int, *, spaced: bool = False) -> bool:
        """Whether the two texts could be neighbours, to judge by the characters that meet."""
        stack = line.stack_at(end)
        if not self._keeps_rest(line, start, end):
            return False
        if self._in_tag and (spaced or self._following.startswith("{...")):  # which is no value
            return stack == self._site.at_cursor and line.text[end - 1] != "="
        if not stack[-1].mode.is_code:
            return True
        seam = f"{line.text[:end].rstrip()[-2:]}\0{self._site.rest.lstrip()[:2]}"
        glued = re.match(r"[)\]\"']\w", line.text[end - 1 : end] + self._site.rest[0])
        return not glued and not _BAD_SEAM.search(seam)

    def _keeps_rest(self, line: Line, start: int, cut: int) -> bool:
        """Whether the following text is still what it was: in no new comment or prose bracket."""
        token_end = max((it.end for it in line.events if it.start < cut), default=0)
        top = line.stack_at(max(cut, min(token_end, len(line.text))))[-1]
        if top.kind is Kind.COMMENT and top != self._site.at_cursor[-1]:
            is_prose = _PROSE.match(self._following) is not None
            return is_prose or self._site.mends(line.text[:cut], line.before)
        added = line.text[start:cut]
        if self._closes_type and added.count("<") != len(re.findall("(?<![-=])>", added)):
            return False
        if top.mode.is_code or self._following[0] not in ")]}" or self._site.next_closer:
            return True
        return is_balanced(line, start, cut) or self._awaits_opener(line.text[:cut])

    def _awaits_opener(self, text: str) -> bool:
        """Whether the following text of a comment or string closes just what `text` leaves open."""
        text += self._following
        closer = self._following[0]
        return text.count(closer) == text.count("([{"[")]}".index(closer)])

    def _is_evidence(self, text: str, start: int, cut: int, length: int) -> bool:
        following = self._following
        if re.match(r"\w\w", text[cut - 1 : cut + 1]) and cut > start:
            return False  # within a word
        splits_word = re.match(r"\w", following[length - 1]) and (
            re.match(r"\w", text[cut + length : cut + length + 1])
            or re.match(r"\w", following[length : length + 1])
        )
        agreed = following[:length]
        agreed = re.sub(r"\w+\Z", "", agreed) if splits_word else agreed
        if agreed == following or re.search(r"\w", agreed):
            return True
        # Short of a word, it takes the whole of the first operator or separator.
        operator = re.match(r"[-+*/%<>=!&|?^]+|.", following)
        assert operator
        alone = not re.match(r"[-+*/%<>=!&|?^:]", text[max(start, cut - 1) : cut])
        is_separator = self._takes_any or following[0] == "="
        is_bracket = following[0] in ")]}\"'`,;"
        return is_separator and length >= operator.end() and (alone or is_bracket)
