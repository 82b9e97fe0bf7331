"""A file's text, read so that every offset stays true."""

import re
from functools import cached_property
from typing import NamedTuple

from rest_lsp.context.comments import literals
from rest_lsp.context.imports import Links, links_in
from rest_lsp.context.syntax import IMPORT

_MODULE = {
    "python": re.compile(r"\s*+(?:from|import) ++([\w.]++)"),
    "typescript": re.compile(r"""(?!\s*+export)[^"']*+(?<!import\()["']([^"'\n]++)"""),
}
_INTERPOLATED = {
    "python": re.compile(r"(?<!\{)\{([^{}!:\"'\n]++)"),
    "typescript": re.compile(r"\$\{([^{}\"'\n]++)"),
}
_FORMATTED = re.compile(r"\b(?:[ft]r?|r[ft])$", re.IGNORECASE)
_NOT_LINE_END = re.compile(r".")
_DIRECTIVE = re.compile(r"""[ \t\n]*+[a-zA-Z]{0,2}"[ \n]*+";?[ \t]*+(?:\n|\Z)""")
_BLANK_LINES = re.compile(r"(?:[ \t]*+\n)*+")


class Statement(NamedTuple):
    start: int
    end: int  # after its line end
    text: str  # with spaces for comments
    module: str  # as written


class Script:
    def __init__(self, text: str, family: str) -> None:
        self.text, self.family = text, family
        plain: list[str] = []
        code: list[str] = []
        done = 0
        for found in literals(text, family):
            literal, between, done = found[0], text[done : found.start()], found.end()
            blank = _NOT_LINE_END.sub(" ", literal)
            if literal.startswith(("#", "//", "/*")):
                plain += between, blank
                code += between, blank
            else:
                plain += between, literal
                code += between, self._emptied(literal, blank, between[-3:])
        self._without_comments = "".join([*plain, text[done:]])
        self.code = "".join([*code, text[done:]])  # nor is there any text in its strings

    @cached_property
    def imports(self) -> list[re.Match[str]]:
        """Also lists of exports, and what only starts like an import."""
        return [*IMPORT.finditer(self.code)]

    @cached_property
    def statements(self) -> list[Statement]:
        """Its imports, at any depth."""
        found = []
        for match in self.imports:
            text = self._without_comments[match.start() : match.end()].rstrip()
            if module := _MODULE[self.family].match(text):
                end = self.code.find("\n", match.end()) + 1 or len(self.code)
                found.append(Statement(match.start(), end, text, module[1]))
        return found

    @cached_property
    def links(self) -> Links:
        return links_in((statement.text for statement in self.statements), self.family)

    @cached_property
    def has_unfinished_import(self) -> bool:
        texts = (match[0] for match in self.imports)
        return any(text.rstrip().endswith(("(", "{")) and "import" in text for text in texts)

    @cached_property
    def top(self) -> int:
        """Where a first import goes: below a shebang, a licence, a docstring or `"use client"`."""
        start = 0
        while directive := _DIRECTIVE.match(self.code, start):
            start = directive.end()
        first_code = _BLANK_LINES.match(self.code, start).end()  # type: ignore[union-attr]
        # Comments that touch the first code belong to it.
        above = self.text[start:first_code].split("\n")[:-1]
        while above and above[-1].strip() and not _is_about_the_file(above[-1]):
            above.pop()
        while above and not above[-1].strip():
            above.pop()
        return start + sum(len(line) + 1 for line in above)

    def _emptied(self, literal: str, blank: str, prefix: str) -> str:
        """Two quotes, with nothing but the expressions that are interpolated between them."""
        kept = list(blank)
        if literal[0] == "`" or (self.family == "python" and _FORMATTED.search(prefix)):
            for found in _INTERPOLATED[self.family].finditer(literal):
                if found.end() < len(kept):
                    kept[found.start(1) - 1 : found.end() + 1] = f"+{found[1]}+"
        kept[0] = kept[-1] = '"'
        return "".join(kept)


def _is_about_the_file(comment: str) -> bool:
    return comment.startswith(("#!", "/// <", "// @ts-nocheck", "// @flow")) or "coding:" in comment
