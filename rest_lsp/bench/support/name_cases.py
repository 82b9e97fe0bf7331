"""Cuts real files just before the first use of a name that another file defines.

Names and uses are found with Pygments, so that the context code does not mark its own work.
"""

import builtins
import hashlib
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, String, Text

from rest_lsp.bench.support.import_lines import IMPORT
from rest_lsp.languages import language_of

_DEFINING = {"def", "class", "function", "func", "fn"}
_DEFINING |= {"struct", "interface", "enum", "trait", "type"}
_LEXER_TAGS_DEFINITIONS = (".java", ".c", ".h", ".cc", ".cpp", ".hpp")
# `items.append(` is no use of a repository's name, even if some class there has an `append`.
STANDARD_NAMES = {
    name for kind in (builtins, str, list, dict, set, io.StringIO) for name in dir(kind)
}
NOT_CODE = {"", "markdown", "restructuredtext", "json", "yaml", "toml", "ini", "html", "xml"}
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class CutFile:
    path: str
    before: str  # the whole buffer: the cursor is at its end
    answer: str  # a name, or an ordinary line


def name_cases(files: Mapping[str, str], *, keep_imports: bool) -> list[CutFile]:
    """Every case in the repository, in a fixed shuffled order."""
    words = {path: list(code_words(path, text)) for path, text in files.items()}
    defined = {name for found in words.values() for _, name, defines in found if defines}
    defined = {name for name in defined - STANDARD_NAMES if len(name) >= 4 and name[:2] != "__"}
    cases = []
    for path, text in files.items():
        # Imports are blanked, not removed, so that offsets hold.
        body = IMPORT.sub(lambda found: " " * len(found[0]), text)
        first = {found[0]: found.start() for found in reversed([*_WORD.finditer(body)])}
        imported = set(_WORD.findall(" ".join(IMPORT.findall(text))))
        foreign = defined - {name for _, name, defines in words[path] if defines}
        for offset, name, _ in words[path]:
            if name not in foreign or first.get(name) != offset:
                continue
            called = body[offset + len(name) : offset + len(name) + 1] in ("(", "<")
            if called or name[0].isupper() or name in imported:
                stripped = without_unused_imports(text[:offset])
                if not re.search(rf"\b{name}\b", stripped):
                    cases.append(CutFile(path, text[:offset] if keep_imports else stripped, name))
    return sorted(cases, key=lambda case: _shuffle(case.path, case.answer))


def line_cases(files: Mapping[str, str], count: int) -> list[CutFile]:
    """Lines of code, each cut after its indentation, in a fixed shuffled order."""
    places = []
    for path, text in files.items() if count else ():
        body = IMPORT.sub(lambda found: " " * len(found[0]), text)
        for offset, _, _ in code_words(path, text):
            start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
            line = body[offset:end].rstrip()
            starts_line = start > 0 and not text[start:offset].strip()
            if starts_line and len(line) >= 10:
                places.append((_shuffle(path, str(offset)), path, offset, line))
    return [
        CutFile(path, without_unused_imports(files[path][:offset]), line)
        for _, path, offset, line in sorted(places)[:count]
    ]


def without_unused_imports(text: str) -> str:
    """The file as someone has it who imports each name when first using it."""
    used = set(_WORD.findall(IMPORT.sub("", text)))

    def trim(found: re.Match[str]) -> str:
        statement = re.sub(r"(?<!^)(#(?! *include)|//).*", "", found[0])
        listed = re.fullmatch(r"(?s)(.*?(?:\{|from \S+ import \(?))(.*?)([})].*)?", statement)
        if listed:
            items = [item.strip() for item in listed[2].split(",")]
            kept = [item for item in items if used.intersection(_WORD.findall(item)[-1:])]
            return f"{listed[1]}{', '.join(kept)}{listed[3] or ''}" if kept else "\0"
        if re.search(r"""include|\*;|^\s*import (?:\(|\w* ?")""", statement):
            return statement  # names a module, not what is in it
        bound = _WORD.findall(re.split(r" from | = ", statement)[0])[-1:]
        return statement if used.intersection(bound) else "\0"

    return IMPORT.sub(trim, text).replace("\0\n", "").replace("\0", "")


def code_words(path: str, text: str) -> Iterator[tuple[int, str, bool]]:
    """Each word outside comments and strings: offset, word, and whether it is defined here."""
    is_code = language_of(path) not in NOT_CODE
    lexer = find_lexer_class_for_filename(path) if is_code else None
    previous = ""
    for offset, kind, value in lexer().get_tokens_unprocessed(text) if lexer else ():
        if kind in Comment or kind in String or kind in Text:
            continue
        if value.isidentifier() and (kind in Name or kind in Keyword):
            tagged = path.endswith(_LEXER_TAGS_DEFINITIONS) and kind in (Name.Function, Name.Class)
            yield offset, value, tagged or previous in _DEFINING
        previous = value


def _shuffle(*key: str) -> bytes:
    return hashlib.sha256("\0".join(key).encode()).digest()
