"""A file that imports are added to."""

import re
from functools import cached_property

from rest_lsp.syntax.imports import Links, Statement, links_of, statements_in
from rest_lsp.syntax.prose import prose_in, rewritten
from rest_lsp.syntax.reading import Reading, blanked

_DIRECTIVE = re.compile(r"""[ \t\n]*+"[ \n]*+";?[ \t]*+(?:\n|\Z)""")
_ABOUT_THE_FILE = re.compile(
    r"^#!|^/// <|coding[:=]|@(?:ts-(?:no)?check|flow|jsx\w*|[\w]+-environment)\b"
    r"|eslint-disable\b(?!-)|^# (?:mypy|pyright|ruff|flake8|pylint|type):|(?i:copyright|licen[cs]e)"
)
_BLANK_LINES = re.compile(r"(?:[ \t]*+\n)*+")


class Script:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.text, self.family = reading, reading.text, reading.language.family

    @property
    def links(self) -> Links:
        return links_of(self.reading)

    @cached_property
    def code(self) -> str:
        """With spaces for comments and within strings, so that every offset stays true."""

        def emptied(text: str, is_comment: bool) -> str:
            return blanked(text) if is_comment else f'"{blanked(text[1:-1])}"'[: len(text)]

        return rewritten(self.reading, emptied)

    @cached_property
    def statements(self) -> list[Statement]:
        """Its imports, at any depth: as whole lines, with spaces for comments."""
        text = rewritten(self.reading, lambda it, is_comment: blanked(it) if is_comment else it)
        found = []
        for statement in statements_in(self.reading):
            start = text.rfind("\n", 0, statement.start) + 1
            end = text.find("\n", statement.end) + 1 or len(text)
            if statement.module and not statement.exports:
                found.append(Statement(start, end, text[start:end].rstrip(), statement.module))
        return found

    @cached_property
    def top(self) -> int:
        """Where a first import goes: below a shebang, a licence, a docstring or `"use client"`."""
        start = 0
        while directive := _DIRECTIVE.match(self.code, start):
            start = directive.end()
        first_code = _BLANK_LINES.match(self.code, start).end()  # type: ignore[union-attr]
        # Comments that touch the first code belong to it.
        comments = [it for it in prose_in(self.reading) if start <= it.start < first_code]
        while comments and self.text.count("\n", comments[-1].end, first_code) <= 1:
            if _ABOUT_THE_FILE.search(self.text[comments[-1].start : comments[-1].end]):
                break
            first_code = comments.pop().start
        return self.text.find("\n", comments[-1].end) + 1 or len(self.text) if comments else start
