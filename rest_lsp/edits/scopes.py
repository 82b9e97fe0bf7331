"""Which uses of a name mean the same thing. Patterns and indentation survive half-typed code."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from rest_lsp.edits.outline import Outline
from rest_lsp.languages import family_of

# In these an assignment makes a variable of the whole function. Elsewhere a declaration is needed.
_ASSIGNMENT_DECLARES = {"python", "ruby", "php", "r", "julia", "shellscript"}
_FUNCTION = re.compile(r"\s*(?:\w+ )*(?:def|function)\b|.*<- function\(")
_CLASS = re.compile(r"\s*(?:\w+ )*(?:class|interface|struct|impl|trait|enum)\b|\s*type \w+ .*\{$")
_DECLARES = r"\b(?:def|class|function\*?|fn|func|fun|type|interface|enum|struct|trait|as)"
_VARIABLE = r"\b(?:const|let|var|val|mut|auto|local|my)"
_NO_TYPE = (
    r"return|new|in|of|is|not|and|or|if|else|elif|while|case|await|yield|throw|delete|typeof|void"
    r"|instanceof|range|default|go|defer|assert|print|echo|extends|keyof|satisfies|from|match"
)
_AFTER_TYPE = re.compile(rf"(?:\b(?!(?:{_NO_TYPE})$)[A-Za-z_]\w*(?: ?[*&]+|\[\])?|\w>)$")
_TYPE_FIRST = {"cpp", "java", "csharp", "dart"}
_CONTROL = re.compile(r"\b(?:if|elif|while|switch|for|with|return|await|match|when|in|not)$")


class Role(Enum):
    VARIABLE = auto()
    SHORTHAND = auto()  # both key and variable, as in JavaScript's `{ name }`
    MEMBER = auto()  # after a dot, or defined in a class
    LABEL = auto()  # a key, a keyword argument or an attribute of a tag
    PROSE = auto()  # in a string or a comment


class Name:
    """One name at all its places. `renamed` are places that have it no longer."""

    def __init__(self, outline: Outline, name: str, renamed: Iterable[int] = ()) -> None:
        self._outline = outline
        self._family = family_of(outline.language)
        self._file = range(len(outline.text) + 1)
        self._renamed = list(renamed)
        self.places = list(outline.occurrences(name))

    def role(self, at: int) -> Role:
        outline = self._outline
        if outline.prose(at):
            return Role.PROSE
        before, after = self._around(at)
        if re.search(r"(?<!\.)\.#?$", before) or outline.text.endswith("->", 0, at):
            return Role.MEMBER
        opener = outline.opener(at)
        bracket = "" if opener is None else outline.text[opener]
        if self._is_parameter(at):
            is_shorthand = bracket == "{" and not after.startswith(":")
            return Role.SHORTHAND if is_shorthand else Role.VARIABLE
        if self._defines_member(at):
            return Role.MEMBER
        is_item = before.endswith(("(", "{", ","))
        if bracket == "(" and is_item and re.match(r"=(?![=>])", after):
            return Role.LABEL
        if self._family == "python":
            return Role.VARIABLE
        if is_item and re.match(r"\??:(?![:=])", after):
            return Role.LABEL
        if re.match(r"""\w+=["'{]""", outline.text[at : at + 100]):
            return Role.LABEL
        if self._family == "typescript" and bracket == "{" and is_item and after[:1] in ",}":
            assert opener is not None
            is_object = re.search(
                r"(?:[(,:?\[]|= |\breturn |\b(?:const|let|var) )\{$", _to(outline, opener)
            )
            return Role.SHORTHAND if is_object else Role.VARIABLE
        return Role.VARIABLE

    def scope(self, at: int) -> range | None:
        """The innermost scope around a place in which the name is declared."""
        return min((it for it in self.declarations.values() if at in it), key=len, default=None)

    @cached_property
    def declarations(self) -> dict[int, range]:
        """The places that declare a variable, and the scope of each."""
        places = [*self.places, *self._renamed]
        variables = [at for at in places if self.role(at) in (Role.VARIABLE, Role.SHORTHAND)]
        scopes = {at: scope for at in variables if (scope := self._declared(at))}
        outer = [
            at for at in variables if re.match(r"\s*(?:global|nonlocal) ", self._outline.line(at))
        ]
        borrowed = [self._function(at) for at in outer]
        return {at: scope for at, scope in scopes.items() if scope not in borrowed}

    def owner(self, at: int) -> range | None:
        """The class whose own member a place names, as `self.name` and a method's definition do."""
        before, _ = self._around(at)
        if self._defines_member(at) or re.search(r"\b(?:self|this|cls)(?:\??\.#?|->)$", before):
            headers = (row for row in self._outline.headers(at) if self._is(_CLASS, row))
            return next(map(self._outline.block, headers), None)
        return None

    def defines_member(self, at: int) -> bool:
        is_assigned = re.match(r"(?::[^=]+)?=(?!=)", self._around(at)[1])
        return self._defines_member(at) or bool(is_assigned and self.owner(at))

    def is_method(self, at: int) -> bool:
        return self._defines_member(at) and self._around(at)[1].startswith(("(", "<"))

    def parameter_list(self, at: int) -> int | None:
        """Where the list opens, if the name stands in the parameters of a function."""
        outline = self._outline
        opener = outline.opener(at)
        if opener is not None and outline.text[opener] in "{[" and self._family == "typescript":
            is_pattern = outline.before(opener).endswith(("(", ","))
            opener = outline.opener(opener) if is_pattern else None
        return opener if opener is not None and lists_parameters(outline, opener) else None

    def _declared(self, at: int) -> range | None:
        outline, (before, after) = self._outline, self._around(at)
        if self._is_parameter(at):
            opener = self.parameter_list(at)
            assert opener is not None
            return self._from(opener)
        if outline.is_import(at):
            is_module = after.startswith(("as ", "import ")) or before.endswith("from")
            return None if is_module else self._function(at)
        if re.search(r"\blambda\b[^:]*(?<!=)$", before) or after.startswith("=>"):
            return self._from(at)
        is_loop_variable = re.search(r"\bfor[ (]+(?:\w+,[ (]*)*$", before + " ")
        is_loop_variable = is_loop_variable and re.match(r"(?:[ ),]+\w+)*?[ )]*in\b", " " + after)
        if self._family in _ASSIGNMENT_DECLARES:
            if is_loop_variable and (opener := self._comprehension(at)) is not None:
                return range(opener, outline.closer(opener) or outline.block(outline.row(at)).stop)
            declares = (
                is_loop_variable or re.search(f"{_DECLARES}$", before) or self._is_assigned(at)
            )
            return self._function(at) if declares else None
        opener = outline.opener(at)
        is_destructured = (
            opener is not None
            and before[-1:] in "{[(,:."
            and re.search(f"{_VARIABLE}$", outline.before(opener))
        )
        if (
            is_loop_variable
            or is_destructured
            or re.search(f"{_VARIABLE}$|{_DECLARES}(?<!as)$", before)
            or re.match(r"(?:, \w+)* ?:=", after)
            or (self._family in _TYPE_FIRST and self._follows_type(at) and after[:1] in "=;:(")
        ):
            headers = list(outline.headers(at))
            is_in_header = re.match(r"\s*(?:\} else )?(?:for|if|while|switch)\b", outline.line(at))
            headers = headers if is_in_header else headers[1:]
            return outline.block(headers[0]) if headers else self._file
        return None

    def _is_parameter(self, at: int) -> bool:
        if self.parameter_list(at) is None:
            return False
        before, after = self._around(at)
        if self._family in _TYPE_FIRST:
            return after[:1] in ",)=["
        opener = self._outline.opener(at)
        if opener is not None and self._outline.text[opener] == "{":
            return before.endswith(("{", ",", ":", "...")) and not after.startswith(":")
        modifier = r"\b(?:mut|val|var|public|private|protected|readonly)"
        return bool(re.search(rf"(?:[(,\[]\s*|^\s*)(?:\*\*?|\.\.\.|\$)?$|{modifier}$", before))

    def _defines_member(self, at: int) -> bool:
        """Whether it is what a line directly inside a class defines."""
        outline = self._outline
        headers = list(outline.headers(at))
        if len(headers) < 2 or headers[0] != outline.row(at) or not self._is(_CLASS, headers[1]):
            return False
        leading = outline.text[outline.starts[headers[0]] : at]
        if self._family == "go":
            return not leading.strip()
        is_declared = re.match(r"[?!]?[(:=;<,]", self._around(at)[1])
        return bool(is_declared and re.fullmatch(r"[\w\s<>\[\]*#]*", leading))

    def _is_assigned(self, at: int) -> bool:
        outline, after = self._outline, self._around(at)[1]
        if after.startswith(":="):
            return True
        row = outline.row(at)
        leading = outline.text[outline.starts[row] : at]
        is_target = re.fullmatch(r"\s*(?:[\w.]+, *)*[*$]?", leading) and outline.opener(at) is None
        return bool(is_target and re.match(r"(?:, *\*?[\w.]+)* *(?::[^=]+)?(?:=(?!=)|<-)", after))

    def _follows_type(self, at: int) -> bool:
        leading = self._outline.text[self._outline.starts[self._outline.row(at)] : at]
        return bool(_AFTER_TYPE.search(leading[-100:].rstrip()))

    def _comprehension(self, at: int) -> int | None:
        opener = self._outline.opener(at)
        is_tuple = opener is not None and re.search(r"(?:\bfor|,)$", self._outline.before(opener))
        if (
            opener is not None
            and is_tuple
            and not re.search(r"\bfor\b", self._outline.text[opener:at])
        ):
            return self._outline.opener(opener)
        return opener

    def _from(self, start: int) -> range:
        """The scope of a function whose parameters start here."""
        outline = self._outline
        end = outline.block(next(outline.headers(start), 0)).stop
        if (opener := outline.opener(start)) is not None:  # a function given as an argument
            end = min(end, outline.closer(opener) or end)
        return range(start, end)

    def _function(self, at: int) -> range:
        outline = self._outline
        for row in list(outline.headers(at))[1:]:
            if self._is(_FUNCTION, row):
                opener = outline.lines[row].text.find("(")
                return self._from(outline.starts[row] + max(opener, 0))
        return self._file

    def _is(self, pattern: re.Pattern[str], row: int) -> bool:
        return bool(pattern.match(self._outline.lines[row].code, 0, 200))

    def _around(self, at: int) -> tuple[str, str]:
        word = re.compile(r"\w*").match(self._outline.text, at)
        return self._outline.before(at), self._outline.after(word.end() if word else at)


def lists_parameters(outline: Outline, opener: int) -> bool:
    """Whether a bracket opens the parameters of a function, as opposed to a call's arguments."""
    before = outline.before(opener)
    if outline.text[opener] != "(" or _CONTROL.search(before):
        return False
    if re.search(
        r"\b(?:def|function\*?|fn|func|fun)(?: \([^()]*\))?(?: [\w.:]+)?(?:[<\[].*[>\]])?$", before
    ):
        return True
    if outline.language in ("python", "go", "rust") or (closer := outline.closer(opener)) is None:
        return False
    follows = r"=>|->|\{|throws\b|const(?! \w+ *[=:]| [{\[])|:[^;=(){}]+(?:=>|\{|$)"
    return bool(re.match(follows, outline.after(closer + 1))) and not before.endswith("?")


def _to(outline: Outline, offset: int) -> str:
    return outline.text[max(0, offset - 20) : offset + 1]
