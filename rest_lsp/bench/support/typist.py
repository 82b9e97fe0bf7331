"""A person who retypes a function, and the functions that they are given."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass

from rest_lsp.completion.cursor import indent_width, indentation
from rest_lsp.languages import language_of

_SLIP_RATE = 0.02  # of keys: a wrong letter, then a backspace
_WORTH_ACCEPTING = 3  # characters; anything shorter is typed through
_KEY = re.compile(r"\n[ \t]*|.")  # the editor indents after Enter
_SIGNATURE = re.compile(
    r"(?!\s*(?:class|if|elif|else|for|while|switch|catch|with|try|except|match|case|\}|//|#|\*))"
    r".*\)[^=;]*(?:=>\s*)?[:{]\s*\Z"
)
_DOCSTRING = re.compile(r'\s*r?""".*?"""\n+', re.DOTALL)


@dataclass(frozen=True)
class Exercise:
    """A file with a function's body cut out, and the cursor on its indented first line."""

    path: str
    before: str
    body: str
    after: str


@dataclass(frozen=True)
class Key:
    """What one key does at the cursor."""

    erased: int
    text: str


def first_key(text: str) -> str:
    return next(_KEY.finditer(text))[0]


def is_right(suggestion: str, wanted: str) -> bool:
    """It is how `wanted` starts, and does not stop in the middle of a word."""
    splits_word = re.fullmatch(r"\w\w", wanted[len(suggestion) - 1 :][:2])
    return bool(suggestion.strip()) and wanted.startswith(suggestion) and not splits_word


def keys_for(text: str) -> int:
    return len(_KEY.findall(text))


def exercises(files: Mapping[str, str], count: int, seed: int) -> list[Exercise]:
    """One function from each of `count` files, found by its indentation in any language."""
    generator = random.Random(seed)
    paths = sorted(path for path in files if language_of(path) and "test" not in path.lower())
    generator.shuffle(paths)
    chosen: list[Exercise] = []
    for path in paths:
        # A body that has a twin would leave the answer in the index.
        found = _functions(path, files[path])
        generator.shuffle(found)
        alone = (f for f in found if sum(text.count(f.body) for text in files.values()) == 1)
        if exercise := next(alone, None):
            chosen.append(exercise)
        if len(chosen) == count:
            break
    return chosen


def _functions(path: str, text: str) -> list[Exercise]:
    lines, found = re.findall(r"[^\n]*\n", text), []
    for number, line in enumerate(lines):
        if len(line) > 300 or not _SIGNATURE.match(line):
            continue
        end = number + 1
        while end < len(lines) and (
            not lines[end].strip() or indent_width(lines[end]) > indent_width(line)
        ):
            end += 1
        block = "".join(lines[number + 1 : end])
        docstring = _DOCSTRING.match(block)
        code = block[docstring.end() if docstring else 0 :].lstrip("\n")
        if code.strip().count("\n") >= 2:
            start = sum(map(len, lines[:end])) - len(code) + len(indentation(code))
            body = code.strip()
            found.append(Exercise(path, text[:start], body, text[start + len(body) :]))
    return found


class Typist:
    """Accepts a suggestion, or its first lines, when they are right. Otherwise types on."""

    def __init__(self, body: str, seed: int | None) -> None:
        """Without a seed it never hits a wrong key."""
        self._body = body
        self._random = None if seed is None else random.Random(seed)
        self._slipped = False
        self.done = 0  # characters
        self.keys = 0  # not counting slips, which cost the same with or without suggestions

    @property
    def finished(self) -> bool:
        return self.done == len(self._body)

    @property
    def keys_unaided(self) -> int:
        return keys_for(self._body[: self.done])

    @property
    def rest(self) -> str:
        return "" if self._slipped else self._body[self.done :]

    def agrees_with(self, suggestion: str) -> str:
        """As much of a suggestion as can be accepted: all of it, some whole lines, or nothing."""
        while suggestion and not self.rest.startswith(suggestion):
            suggestion = suggestion.rpartition("\n")[0].rstrip()
        return suggestion

    def press(self, suggestion: str) -> Key:
        if self._slipped:
            self._slipped = False
            return Key(1, "")
        text = self.agrees_with(suggestion)
        if len(text.strip()) < _WORTH_ACCEPTING:
            text = first_key(self.rest)
            if text.isalpha() and self._random and self._random.random() < _SLIP_RATE:
                self._slipped = True
                return Key(0, self._random.choice([c for c in "asdfjkl" if c != text]))
        self.done += len(text)
        self.keys += 1
        return Key(0, text)
