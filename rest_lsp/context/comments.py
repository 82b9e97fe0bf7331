"""Blanks the text that only looks like code: comments, and strings of several lines.

Every pattern also matches when it is never closed. One that failed would be tried again from
each later opening, in quadratic time.
"""

import re
from collections.abc import Iterator
from functools import cache

from rest_lsp.languages import line_comment


def _between(opening: str, closing: str) -> str:
    return rf"{opening}[\s\S]*?(?:{closing}|\Z)"


def _quoted(quote: str, *, one_line: bool) -> str:
    stops = r"\n" * one_line
    return rf"{quote}(?:[^{quote}\\{stops}]++|\\[\s\S])*+{quote}?"


def _tripled(quote: str) -> str:
    return rf"{quote * 3}(?:[^{quote}\\]++|\\[\s\S]|{quote}(?!{quote * 2}))*+{quote}{{0,3}}"


_BLOCK_COMMENT = _between(r"/\*", r"\*/")
_HEREDOC = _between(r"""<<<?[-~]?['"]?([A-Z_]{2,40})\b""", r"\n[ \t]*+\1\b")
# Matched so that a quote in a regular expression opens no string.
_REGEX = r"/(?:(?<=[(=,:!]/)|(?<=[=,:&|] /))(?![/*])(?:[^/\\\n]++|\\.)*+/?"
_LONG_FORMS = {
    "cpp": [_between(r'R"([^(\s]{0,16})\(', r'\)\1"')],
    "csharp": [_between('"""', '"""'), r'@"(?:[^"]++|"")*+"?'],
    "go": [_between("`", "`")],
    "lua": [_between(r"--\[\[", r"\]\]"), _between(r"\[\[", r"\]\]")],
    "perl": [_HEREDOC],
    "php": [_HEREDOC],
    "ruby": [_HEREDOC],
    "rust": [_between(r'r(?<![^\Wb]r)(#{0,8})"', r'"\1'), _quoted('"', one_line=False)],
    "shellscript": [_HEREDOC],
    "sql": [_BLOCK_COMMENT],
    "terraform": [_HEREDOC],
    "typescript": [_quoted("`", one_line=False), _REGEX],
}


def without_comments(text: str, family: str) -> str:
    """The text without comments, docstrings and long strings, every line still at its number."""
    pattern, prose = _pattern(family), (line_comment(family), "/*", '"""', "'''")

    def blanked(found: re.Match[str]) -> str:
        ends = found[0].count("\n")
        return "\n" * ends if ends or found[0].startswith(prose) else found[0]

    return pattern.sub(blanked, text)


def literals(text: str, family: str) -> Iterator[re.Match[str]]:
    """Comments, and strings of any length."""
    return _pattern(family).finditer(text)


@cache
def _pattern(family: str) -> re.Pattern[str]:
    marker = line_comment(family)
    forms = [_BLOCK_COMMENT] * (marker == "//") + _LONG_FORMS.get(family, [*map(_tripled, "\"'")])
    # In Rust a lone apostrophe starts a lifetime.
    single = r"'(?:\\.|[^'\\\n])'" if family == "rust" else _quoted("'", one_line=True)
    # Short strings are matched only so that a comment marker inside one is left alone.
    forms += [f"{re.escape(marker)}.*", _quoted('"', one_line=True), single]
    return re.compile("|".join(forms))
