"""The comma or semicolon that a line lacks, where the model took it for the last or went on."""

import re

from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.scanner import Line

_ENDS_ON_OPERAND = re.compile(r"""\s*[^\s#@].*[\w)\]}"'?]|\s*[\w)\]}]""")  # and is no attribute
_STARTS_ENTRY = re.compile(r"""\s*[\w"'{\[(]""")
_STARTS_STATEMENT = re.compile(r"""\s*[\w"#]""")


def lacks_comma(line: Line, above: Line | None, below: Line | None) -> bool:
    """Whether `line` is an entry of a list, and would run into the entry `below`."""
    if not (below and _is_open(line, below) and _STARTS_ENTRY.match(below.code)):
        return False
    siblings = (it for it in (above, below) if it and it.after == line.after)
    in_list = any(it.code.endswith(",") for it in siblings)
    return in_list and line.after[-1].kind is Kind.BRACKET


def lacks_semicolon(line: Line, above: Line | None, below: Line | None) -> bool:
    """Whether `line` is half a statement, which `below` does not carry on."""
    top = line.after[-1]
    in_macro = above is not None and above.code.endswith("\\")
    if not top.mode.semicolons or top.construct.opener in (r"\(", r"\[") or in_macro:
        return False
    is_last = below is None or below.leading_closer or _STARTS_STATEMENT.match(below.code)
    return bool(is_last) and _is_open(line, below) and not line.code.endswith("}")


def _is_open(line: Line, below: Line | None) -> bool:
    has_body = below is not None and below.width > line.indent
    is_code = line.after[-1].mode.is_code
    return is_code and not has_body and _ENDS_ON_OPERAND.fullmatch(line.code) is not None
