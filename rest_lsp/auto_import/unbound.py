"""The names that a file uses and binds nowhere.

Scopes are ignored: a name that is bound anywhere in the file is left alone. That loses an import
now and then, and never adds a wrong one. Tokens are used, for the code is often half typed.
"""

import builtins
import keyword
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from rest_lsp.auto_import.script import Script

_TOKEN = re.compile(r'[\w$]++|\.\.\.|=>|->|[=!<>:+\-*/%&|^]=++|\*\*|" *+"|\S|\n')
_PYTHON_NAMES = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"})
_SCRIPT_KEYWORDS = frozenset(
    """as async await case default delete do else export extends implements in instanceof is keyof
    new of readonly return satisfies throw typeof void yield""".split()  # noqa: SIM905
)
# Only those that projects are apt to define or import as well.
_SCRIPT_GLOBALS = frozenset(
    """AbortController AbortSignal Animation Array Attr Audio Awaited Blob Boolean Buffer Cache
    Comment Date Document Element Error Event EventSource EventTarget Exclude Extract File FormData
    Function Headers History Image Iterable Iterator JSON JSX Location Map Math Node Notification
    Number Object Omit Option Parameters Partial Pick Promise Proxy Range ReadableStream Readonly
    Record RegExp Request RequestInit Required Response ReturnType Selection Set Storage String
    Symbol Text TextDecoder TextEncoder URL URLSearchParams WebSocket Window Worker alert any
    arguments boolean close confirm console crypto document event exports false fetch global
    history location module name navigator never null number object open performance process
    prompt require screen self setInterval setTimeout status string super symbol this top true
    undefined unknown window""".split()  # noqa: SIM905
)
_LISTING = {"for", "lambda", "global", "nonlocal"}
_DECLARING = {"const", "let", "var", "function", "class", "interface", "type", "enum", "namespace"}
_MODIFIERS = {"public", "private", "protected", "readonly"}
_CONTROL = {"if", "while", "for", "switch", "with"}


class _Role(Enum):
    USE = auto()
    BINDING = auto()
    OTHER = auto()  # a member, a key, a label or prose


def unbound_names(script: Script) -> dict[str, list[int]]:
    """Each with the offsets of its uses."""
    if script.family == "python" and script.links.stars:  # any name may come from there
        return {}
    known = _PYTHON_NAMES if script.family == "python" else _SCRIPT_KEYWORDS | _SCRIPT_GLOBALS
    bound = {*known, *script.links.bound}
    tokens = _PythonTokens(script) if script.family == "python" else _ScriptTokens(script)
    uses = defaultdict(list)
    for at, name in tokens.names():
        if name not in bound:
            if (role := tokens.role(at)) is _Role.BINDING:
                bound.add(name)
            elif role is _Role.USE:
                uses[name].append(tokens.offsets[at])
    return {name: offsets for name, offsets in uses.items() if name not in bound}


class _Tokens:
    """Line ends are tokens only in Python, outside brackets. Empty ones pad both ends."""

    def __init__(self, script: Script) -> None:
        self.code = script.code
        self.texts, self.offsets = [""] * 3, [0] * 3
        self.openers = [0] * 3  # of the bracket around each token, or 0
        self.closers: dict[int, int] = {}  # by opener
        self._imports = script.imports
        stack = [0]
        for found in _TOKEN.finditer(script.code):
            text = found[0]
            if script.family == "python" and text in ("def", "class", "return"):
                del stack[1:]  # a bracket was left open
            if text == "\n" and (stack[-1] or script.family != "python"):
                continue
            if text in ")]}" and stack[-1]:
                self.closers[stack.pop()] = len(self.texts)
            self.texts.append(text)
            self.offsets.append(found.start())
            self.openers.append(stack[-1])
            if text in "([{":
                stack.append(len(self.texts) - 1)
        self.texts += [""] * 3

    def names(self) -> Iterator[tuple[int, str]]:
        """Those outside import statements, and not after a dot."""
        edges = [edge for found in self._imports for edge in found.span()]
        for at, text in enumerate(self.texts):
            is_name = text.replace("$", "_").isidentifier() and self.texts[at - 1] not in (".", "#")
            if is_name and not bisect_right(edges, self.offsets[at]) % 2:
                yield at, text


class _PythonTokens(_Tokens):
    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self._targets: dict[int, str] = {}  # tokens where a plain name is bound, and by what
        start: int | None = 3  # of the tokens that an `=` would assign to
        listing = ""  # the keyword whose targets are being read
        for at, (text, opener) in enumerate(zip(self.texts, self.openers, strict=False)):
            if text in ("\n", ";"):
                start, listing = at + 1, ""
            elif listing:
                self._targets[at] = listing
                listing = "" if text in ("in", "if", ":") else listing
            elif text in _LISTING or (text == "case" and at == start):
                listing = text
            elif text == "=" and not opener and start:
                self._targets |= dict.fromkeys(range(start, at), text)
                start = at
            elif text == ":" and not opener and start:
                if at == start + 1:
                    self._targets[start] = text
                # A block's body may follow on the line. Otherwise this is an annotation.
                start = at + 1 if keyword.iskeyword(self.texts[start]) else None

    def role(self, at: int) -> _Role:
        texts, opener = self.texts, self.openers[at]
        before, after = texts[at - 1], texts[at + 1]
        holder = texts[opener - 1] if opener else ""  # what stands before the bracket
        is_item = before in ("(", "[", ",", "*", "**")
        is_parameter = opener and texts[opener - 2] + texts[opener] in ("def(", "def[", "](")
        is_inside = holder.isidentifier() and not keyword.iskeyword(holder)  # as `b` is in `a[b]`
        is_target = at in self._targets and not (is_inside and self._targets[at] == "=")
        if before in ("def", "class", "as") or holder == "as" or after == ":=":
            return _Role.BINDING
        if (is_item and is_parameter) or (is_target and after not in (".", "[", "(")):
            return _Role.BINDING
        is_prefix = after.startswith('"')
        return _Role.OTHER if is_prefix or (is_item and after == "=") else _Role.USE


class _ScriptTokens(_Tokens):
    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self._patterns: set[int] = set()  # brackets whose items are bound
        for at, text in enumerate(self.texts):
            if (text == "(" and self._lists_parameters(at)) or (
                text in ("{", "[") and (self._is_bound(at) or self.texts[at - 2] == "enum")
            ):
                self._patterns.add(at)

    def role(self, at: int) -> _Role:
        texts = self.texts
        before, after = texts[at - 1], texts[at + 1]
        starts_item = before in ("{", "}", ",", ";", "(", "[") or self._starts_line(at)
        is_key = after == ":" or (after in ("?", "!") and texts[at + 2] in (":", "("))
        if starts_item and is_key and texts[self.openers[at]] == "{":
            return _Role.OTHER
        is_generic = (before == "<" and texts[at - 3] in _DECLARING) or (
            before in ("<", ",") and after in ("extends", "=")
        )
        is_parameter = before == "infer" or (after == "=>" and before != ":")
        if self._is_bound(at) or is_generic or is_parameter:
            return _Role.BINDING
        is_method = after == "(" and at + 1 in self._patterns and before not in ("?", "case")
        is_tag = self.code.endswith(("<", "</"), 0, self.offsets[at]) and texts[at][0].islower()
        is_set = (after == "=" and before not in (":", "|", "&")) or (starts_item and is_key)
        in_prose = (before == ">" and after == "<") or any(
            self._is_plain_word(other) and not self._starts_line(max(at, other))
            for other in ([at - 1] if before == "<" else [at - 1, at + 1])
        )
        return _Role.OTHER if is_method or is_tag or is_set or in_prose else _Role.USE

    def _is_bound(self, at: int) -> bool:
        """Whether a name or a pattern here would be declared."""
        before, opener = self.texts[at - 1], self.openers[at]
        if before in _DECLARING or (before == "*" and self.texts[at - 2] == "function"):
            return True
        is_renamed = before == ":" and self.texts[opener] == "{"
        is_item = before in ("(", "{", "[", ",", "...") or before in _MODIFIERS
        is_type_argument = before == "," and self.texts[at + 1] in (">", "<")
        return opener in self._patterns and (is_item or is_renamed) and not is_type_argument

    def _lists_parameters(self, opener: int) -> bool:
        texts = self.texts
        if "function" in texts[opener - 2 : opener] or texts[opener - 1] == "constructor":
            return True
        follows = texts[self.closers[opener] + 1] if opener in self.closers else ""
        if follows == ":":  # a result's type, unless this is the middle of `a ? b(c) : d`
            return "?" not in texts[opener - 2 : opener] and texts[opener - 2] != "."
        return follows in ("=>", "{") and texts[opener - 1] not in _CONTROL

    def _is_plain_word(self, at: int) -> bool:
        return self.texts[at].isidentifier() and self.texts[at] not in _SCRIPT_KEYWORDS

    def _starts_line(self, at: int) -> bool:
        return "\n" in self.code[self.offsets[at - 1] : self.offsets[at]]
