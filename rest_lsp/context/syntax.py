"""Finds definitions and imports with patterns and indentation, which survive half-typed code.

No pattern may scan the same text from many starts: tests/context/test_linear_time.py checks.
"""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple


def _nested(opening: str, closing: str, depth: int, never: str = "") -> str:
    """Balanced brackets. An unclosed one fails at the first bracket that nests too deep."""
    inner = f"|{_nested(opening, closing, depth - 1, never)}" if depth > 1 else ""
    return f"{opening}(?:[^{opening}{closing}{never}]++{inner})*+{closing}"


WORD = re.compile(r"[^\W\d]\w*")
_NAME_LIST = _nested(r"\{", r"\}", 3, never=";")
IMPORT = re.compile(
    rf"""^[ \t]*+(?:
        (?:from[ ][\w.]++[ ])?import[ ]?\([^()]*+\)
      | (?:(?:import|(?:pub[ ])?use)[ ][\w:, ]*+|export[ ](?:type[ ])?){_NAME_LIST}.*
      | (?:from[ ][\w.]++[ ]import|import|(?:pub[ ])?use|using|\#[ ]*+include|require)\b
        (?:.*\\\n)*+.*
      | export[ ](?:type[ ])?\*.*
      | (?:const|let|var|local)[ ](?:\{{[^{{}};]*+\}})?+.*\brequire\(.*
    )""",
    re.MULTILINE | re.VERBOSE,
)
# Languages that call into each other, and so share their names.
_FAMILIES = {"javascript": "typescript", "vue": "typescript", "svelte": "typescript"}
_FAMILIES |= {"c": "cpp", "cuda": "cpp", "objective-c": "cpp", "kotlin": "java"}
_LONGEST_LINE = 240  # a definition names itself before this column

_GENERICS = _nested("<", ">", 4)
_MODIFIERS = re.compile(
    r"(?:(?:export|default|declare|abstract|async|pub(?:\(\w+\))?|public|private|protected|static"
    r'|final|sealed|unsafe|extern(?: "C")?|typedef|inline|local|data|internal|partial|override'
    rf"|readonly|const(?= fn| enum)|template ?{_GENERICS}) (?![=:(]))*+"
)
_TYPE = re.compile(
    r"(?:class|struct|interface|enum(?: class)?|trait|type|union|record|object|message|model)"
    r" (?:[A-Z_]+_[A-Z]+ (?=\w))?(\w+)"  # skipping an export macro
)
_ONLY_MENTIONS_TYPE = re.compile(r";| ?\*| \w++ ?[(;=\[]")  # after `struct name`
_FUNCTION = re.compile(
    r"(?:def|fn|func|function\*?|fun|sub|macro_rules!)"
    r" (?:\((?:\w++ )?\*?(?P<owner>\w++)[^)]*+\) )?(?:\w++[.:])?(?P<name>\w+)"
)
_VALUE = re.compile(r"(?:const|let|var|val|using) (\w++)(?= ?[:=])")
_IMPLEMENTS = re.compile(rf"impl(?:{_GENERICS})? (?:.* for )?+(?:\w++::)*(\w+)")
_CALLABLE = re.compile(rf"[^=(]*?\b(?:(?P<owner>\w++)::)?(?P<name>\w++)\??(?:{_GENERICS})? ?\(")
_NAME_FIRST = re.compile(r"(\w++)(?:[?!]?:| *+=|,|$)")
_NAME_LAST = re.compile(r"[^=(]*[ *&](\w++)(?:\[\w*+\])? ?[=;]")
_ATTRIBUTE = re.compile(r"(?:self|this)\.(\w++)(?:: [^=]+)? = ")
_MACRO = re.compile(r"# *+define (\w+)")
_TYPEDEF = re.compile(r"typedef (?:struct|enum|union)(?: ?\{)?$")
_TYPEDEF_END = re.compile(r"\} ?(\w++);")
_GROUP = re.compile(
    r"(?:pub |export )?(?:declare )?(?:namespace|mod|module|global|extern|if|else|try|except)\b"
    r"(?!\??[:(].)|\w++ \($"
)
_NO_DEFINITION = re.compile(r"package |(?:class|struct) \w++;")
_NOT_A_SCOPE = re.compile(
    r"[{})\]>#@.,;%]|(?:public|private|protected):|where\b|(?:extends|implements) "
)
_KEYWORDS = {"if", "for", "while", "switch", "return", "else", "try", "pass", "constructor"}

_SQL_NAME = r"""(?:["`\[]?\w++["`\]]?\.)?["`\[]?(\w+)"""
_SQL_OBJECT = re.compile(
    r"(create|alter) (?:\w++ ){0,3}?(table|view|type|function|procedure)"
    rf" (?:if (?:not )?exists |only )?{_SQL_NAME}",
    re.IGNORECASE,
)
_SQL_COLUMN = re.compile(
    r"(?:add (?:column )?(?:if not exists )?)?+"
    rf"(?!(?:primary|foreign|constraint|unique|check|key|index|references|on|drop|alter)\b)"
    rf"{_SQL_NAME}\S? +\w",
    re.IGNORECASE,
)
_EXPORT = re.compile(r"\nexport\b(?: (?:type )?\{([^{}]*+)| (?:default|=) (.*))?")

Kind = Literal["type", "function", "value", "scope"]


class Definition(NamedTuple):
    name: str
    kind: Kind
    owner: str  # the type that it belongs to, or ""
    path: str
    line: int
    private: bool = False  # to its file


def family_of(language: str) -> str:
    return _FAMILIES.get(language, language)


def definitions_in(code: str, path: str, family: str) -> list[Definition]:
    """Top-level names and members of types, but no locals."""
    found: list[Definition] = []
    lines = code.split("\n")
    exports = _EXPORT.findall(f"\n{code}") if family == "typescript" else []
    exported = set(WORD.findall(" ".join(map(" ".join, exports))))
    for number, name, kind, owner in _scan(lines, family):
        if kind == "type" and owner == "?":  # the name of `typedef struct { ... } name;`
            first = len(found)
            while first and found[first - 1].owner == "?":
                first -= 1
            found[first:] = [member._replace(owner=name) for member in found[first:]]
            owner = ""
        is_type_variable = kind == "value" and len(name) == 1 and not owner
        if is_type_variable or name in _KEYWORDS or name.startswith("__") or name[0].isdigit():
            continue
        line = lines[number]
        if owner:
            private = line.lstrip().startswith("private ")
        elif exports:  # a script without any shares all of its names
            private = not line.startswith(("export", " ", "\t")) and name not in exported
        else:
            private = line.startswith("static ") and path.endswith((".c", ".cc", ".cpp"))
        found.append(Definition(sys.intern(name), kind, owner, path, number, private))
    return found


def _scan(lines: list[str], family: str) -> Iterator[tuple[int, str, Kind, str]]:
    scopes: list[tuple[int, str, bool]] = []  # indentation, enclosing type, holds locals
    in_generics = False  # among the parameters of `class Box<`, which are no members
    for number, line in enumerate(lines):
        if not (text := line.lstrip()):
            continue
        indent = len(line) - len(text)
        if scopes and scopes[-1][2] and indent > scopes[-1][0]:
            if scopes[-1][1] and (match := _ATTRIBUTE.match(text, 0, _LONGEST_LINE)):
                yield number, match[1], "value", scopes[-1][1]
            continue
        text = text[:_LONGEST_LINE].rstrip()
        if in_generics := in_generics and indent > scopes[-1][0]:
            continue
        if _NOT_A_SCOPE.match(text):
            if match := _MACRO.match(text):
                yield number, match[1], "value", ""
            elif family == "cpp" and (match := _TYPEDEF_END.match(text)):
                yield number, match[1], "type", "?"
            continue
        while scopes and scopes[-1][0] >= indent:
            scopes.pop()
        enclosing = scopes[-1][1] if scopes else ""
        name, kind, owner = _classify(text, family, enclosing)
        if kind in ("type", "scope"):
            scopes.append((indent, name or enclosing, False))
            in_generics = text.endswith("<")
        else:
            scopes.append((indent, owner, True))
        if name and kind != "scope":
            yield number, name, kind, owner


@lru_cache(maxsize=8192)  # the current file is scanned again at each new line
def _classify(line: str, family: str, owner: str) -> tuple[str, Kind, str]:
    """The name that a line outside any function defines ("" for none), its kind and its owner."""
    if family == "sql":
        return _classify_sql(line, owner)
    text = line[modifiers.end() :] if (modifiers := _MODIFIERS.match(line)) else line
    match = _TYPE.match(text)
    if match and not (family == "cpp" and _ONLY_MENTIONS_TYPE.match(text, match.end())):
        return match[1], "type", owner
    if match := _FUNCTION.match(text):
        return match["name"], "function", match["owner"] or owner
    if match := _VALUE.match(text):
        return match[1], "value", owner
    if match := _IMPLEMENTS.match(text):
        return match[1], "scope", owner
    if _TYPEDEF.match(line):
        return "?", "scope", owner
    if _GROUP.match(line):
        return "", "scope", owner
    if IMPORT.match(line) or _NO_DEFINITION.match(line) or line.startswith("export default "):
        return "", "value", owner
    type_first = family in ("cpp", "java", "csharp", "dart")
    if (type_first or (owner and family != "python")) and (match := _CALLABLE.match(text)):
        name = match["name"]
        return "" if name == owner else name, "function", match["owner"] or owner
    if family == "go":
        match = re.match(r"(?:var |const )?(\w+)", line)
    else:
        match = (type_first and _NAME_LAST.match(line)) or _NAME_FIRST.match(text)
    return match[1] if match else "", "value", owner


def _classify_sql(line: str, table: str) -> tuple[str, Kind, str]:
    if match := _SQL_OBJECT.match(line):
        verb, noun = match[1].lower(), match[2].lower()
        if noun not in ("table", "type"):
            return match[3], "value" if noun == "view" else "function", ""
        if verb == "create":
            return match[3], "type", ""
        if added := _SQL_COLUMN.match(line[match.end() :].lstrip('"`] ')):
            return added[1], "value", match[3]
        return match[3], "scope", ""
    match = _SQL_COLUMN.match(line) if table else None
    return match[1] if match else "", "value", table
