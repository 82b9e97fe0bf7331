"""Where within a line a person would stop: after a whole name, argument or expression."""

import re
from collections.abc import Iterator

from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.scanner import Line, Step

_END = re.compile(r"""(?<=\w)(?=\W)|(?<=[)\]}>"'`;:/])|(?<=\w[.!?])(?= )""")
# The word before one of these is only part of a name, number, literal or clause.
_GOES_ON = re.compile(r"""["'`]|[-']\w|![(\[{]|(?<=\d)\.|>| (?:from|import|in|of)\b""")
_GIVES_VALUE = re.compile(r" ?=(?![=>])|:(?!:)")
_LAST_WORD = re.compile(r"(?<![\w.$])#?\w+\Z")
_LEADS_ON = re.compile(
    r"#?(?:and|as|assert|async|await|case|catch|class|const|def|define|del|do|elif|else|elseif|enum"
    r"|except|export|extends|final|fn|for|from|func|function|if|impl|implements|import|in|include"
    r"|instanceof|interface|is|lambda|let|local|match|mut|new|not|of|or|package|private|protected"
    r"|pub|public|raise|return|self|static|struct|switch|then|this|throw|try|type|typeof|unless"
    r"|use|var|void|when|while|with|yield|SELECT|FROM|WHERE|JOIN|ON|AND|OR|AS|BY)"
)
_LEADS_ON_IN_PROSE = re.compile("(?i)a|an|the|of|to|and|or|in|is|for|with|that|if|by")
_HALF_A_CLAUSE = re.compile(
    r"^\s*from [\w.]+\Z|\bfor \w+(?:, \w+)*\Z|\blambda\b[^:]*\Z|(?:[{(,]|\bdo) *\|[^|]+\Z"
)
_NO_PARAMETERS = re.compile(r"(?<![\w)\]>.])\(\)\Z")
_HALF_A_CHOICE = re.compile(r"(?:[=(,]|\breturn)(?:(?! for ).)* (?:if(?!.* else )|\? (?!.*: ))")
_OPEN_TYPE_ARGUMENTS = re.compile(r"[\w:]<(?![<= ])(?:[^<>;]|(?<=[-=])>|<[^<>]*>)*\Z")
_LOOK_BACK = 160  # characters


def unit_ends(line: Line, start: int, limit: int, site: Site) -> Iterator[int]:
    """The columns after `start` and up to `limit` where the line may be cut, the last first."""
    ends = [match.start() for match in _END.finditer(line.text, start + 1)]
    for end in reversed(ends):
        if end <= limit and is_unit(line, start, end, site):
            yield end


def is_unit(line: Line, start: int, end: int, site: Site) -> bool:
    stack = line.stack_at(end)
    if site.opened_since(stack) or not line.text[start:end].strip():
        return False
    top, text, then = stack[-1], line.text[max(0, end - _LOOK_BACK) : end], line.text[end:]
    if top.kind is Kind.STRING and site.damage.faults and not site.rest:
        return False  # nothing closes it
    if top.kind in (Kind.BRACKET, Kind.TAG) and _GIVES_VALUE.match(then):
        return False  # a key without its value
    word = _LAST_WORD.search(text)
    if re.match(r"\w", text[-1]) and _GOES_ON.match(line.text, end) and not _closes_at(line, end):
        return False
    closed = any(it.step is Step.CLOSE and it.end == end for it in line.events)
    if not top.mode.is_code:
        ends_well = closed or not re.match(r"[/:;>']", text[-1])
        leads_on = word and then.startswith(" ") and _LEADS_ON_IN_PROSE.fullmatch(word[0])
        return ends_well and not leads_on and is_balanced(line, start, end)
    if text[-1] == ":":
        return top.mode.offside and len(stack) == 1 and line.is_header and end == len(line.code)
    if not (closed or re.match(r"[\w;>]", text[-1])) or re.search(r"[ =-]>\Z", text):
        return False
    if not then and text.endswith(('""', "''")):
        return False  # a third quote may be coming
    if word and not closed and _LEADS_ON.fullmatch(word[0]) and not re.match(r"[,;)\]}]", then):
        return False
    if then.startswith(" =>") or (then in ("", " ", " =") and _NO_PARAMETERS.search(text)):
        return False  # a function without its body
    return not (
        _HALF_A_CLAUSE.search(text)
        or _HALF_A_CHOICE.search(text)
        or opens_type_arguments(line.text[max(0, start - 1) : end])
    )


def opens_type_arguments(text: str) -> bool:
    """The scanner cannot tell these brackets from comparisons, but they have no space before."""
    return _OPEN_TYPE_ARGUMENTS.search(text[-_LOOK_BACK:]) is not None


def is_balanced(line: Line, start: int, end: int) -> bool:
    """Prose has no grammar, but its brackets and quotes come in pairs too."""
    text = line.text[start:end]
    for event in line.events:
        if start <= event.start < end:
            text = text[: event.start - start].ljust(event.end - start) + text[event.end - start :]
    paired = all(text.count(opener) <= text.count(closer) for opener, closer in ("()", "[]", "{}"))
    return paired and not any(line.text.count(it, 0, end) % 2 for it in '"`' if it in text)


def _closes_at(line: Line, column: int) -> bool:
    return any(it.step is Step.CLOSE and it.start == column for it in line.events)
