"""What a newer version of a project added, as things to type into the older one."""

import difflib
import io
import random
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rest_lsp.bench.support.import_lines import IMPORT
from rest_lsp.bench.support.name_cases import STANDARD_NAMES, code_words
from rest_lsp.completion.cursor import indentation
from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.indexing.selection import FileSelector
from rest_lsp.languages import family_of, language_of

_LINES = 4  # of one addition; a longer block gives several
_LONGEST_LINE = 160
_SHORTEST = 20  # characters
_SHORTEST_NAME = 6  # so that something is left of it after three letters
_WORD = re.compile(r"[^\W\d]\w*")
# Pygments does not tell a method's definition from a call in TypeScript and JavaScript.
_METHOD = re.compile(r"^[ \t]+(?:[a-z]+ )*(\w+)(?:<.*>)?\((?:\w+\??:.*|[\w, ]*\).*\{)$", re.M)


@dataclass(frozen=True)
class Addition:
    """The file is the new version above the cursor, and the old one below."""

    path: str
    before: str
    body: str  # what is to be typed
    beyond: str  # the rest of the added block, which a suggestion may rightly run into
    after: str


@dataclass(frozen=True)
class FirstUse:
    """A name that another old file defines and this buffer lacks, and its line up to it."""

    line: Addition
    name: str


class Versions:
    def __init__(self, name: str, old: dict[str, str], new: dict[str, str]) -> None:
        self.name, self.old, self.new = name, old, new

    @classmethod
    def read(cls, versions: Sequence[str], *, must_add: bool = True) -> list["Versions"]:
        """From the arguments OLD NEW, repeated."""
        if len(versions) % 2:
            raise UserError("Versions come in pairs. Name the old one, then the new one.")
        pairs = []
        for old, new in zip(versions[::2], versions[1::2], strict=True):
            pairs.append(pair := cls(f"{old} → {new}", _read(old), _read(new)))
            if must_add and not pair.additions:
                raise UserError(f"{new} adds no code to {old}. Name the older version first.")
        return pairs

    @cached_property
    def additions(self) -> list[Addition]:
        """In a fixed shuffled order. Code that was only moved or copied is left out."""
        known = {line.strip() for text in self.old.values() for line in text.split("\n")}
        found = []
        for path, text in sorted(self.new.items()):
            for addition in _additions(path, self.old.get(path, ""), text):
                lines = [line.strip() for line in addition.body.split("\n")]
                if 2 * sum(len(line) for line in lines if line in known) < sum(map(len, lines)):
                    found.append(addition)
        random.Random(0).shuffle(found)
        return found

    @cached_property
    def first_uses(self) -> list[FirstUse]:
        homes: dict[str, set[str]] = {}
        for path, text in self.old.items():
            defined = [name for _, name, defines in code_words(path, text) if defines]
            if family_of(language_of(path)) == "typescript":
                defined += _METHOD.findall(text)
            for name in defined:
                if len(name) >= _SHORTEST_NAME and name[:2] != "__" and name not in STANDARD_NAMES:
                    homes.setdefault(name, set()).add(path)
        found: dict[tuple[str, str], FirstUse] = {}
        for addition in self.additions:
            for offset, name, defines in code_words(addition.path, addition.body):
                called = addition.body[offset + len(name) :].startswith(("(", "<"))
                if name not in homes or defines or not (called or name[0].isupper()):
                    continue
                text = addition.before + addition.body[:offset] + "\n" + addition.after
                if addition.path not in homes[name] and name not in IMPORT.sub("", text):
                    found.setdefault((addition.path, name), FirstUse(_line(addition, offset), name))
        return list(found.values())

    @cached_property
    def old_words(self) -> set[str]:
        return {word for text in self.old.values() for word in words(text)}

    @cached_property
    def new_words(self) -> set[str]:
        return {word for text in self.new.values() for word in words(text)}


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def _line(addition: Addition, end: int) -> Addition:
    body = addition.body[:end].rpartition("\n")[2].lstrip()
    before = addition.before + addition.body[: end - len(body)]
    return replace(addition, before=before, body=body, beyond=addition.body[end:] + addition.beyond)


def _additions(path: str, old: str, new: str) -> Iterator[Addition]:
    if old == new:
        return
    old_lines, lines = old.split("\n"), new.split("\n")
    body = IMPORT.sub(lambda found: re.sub(".", " ", found[0]), new)
    offsets = {offset for offset, _, _ in code_words(path, new) if body[offset] != " "}
    is_code, start = [], 0
    for line in lines:
        is_code.append(not offsets.isdisjoint(range(start, start + len(line))))
        start += len(line) + 1
    for kind, _, below, first, last in difflib.SequenceMatcher(
        None, old_lines, lines
    ).get_opcodes():
        while kind in ("insert", "replace") and first < last:
            if not is_code[first]:
                first += 1
                continue
            end, indent = min(first + _LINES, last), indentation(lines[first])
            typed = "\n".join(lines[first:end]).strip()
            if len(typed) >= _SHORTEST and max(map(len, lines[first:end])) <= _LONGEST_LINE:
                block = "\n".join(lines[first : min(last, first + 40)])
                before, after = "\n".join([*lines[:first], indent]), ["", *old_lines[below:]]
                beyond = block[len(indent) + len(typed) :]
                yield Addition(path, before, typed, beyond, "\n".join(after))
            first = end


def _read(version: str) -> dict[str, str]:
    """The files of a folder, or of a revision of the git repository that we are in."""
    if Path(version).is_dir():
        return read_tree(Path(version).resolve())
    return read_revision(version, Path())


def read_revision(version: str, repository: Path) -> dict[str, str]:
    try:
        command = [
            "git",
            "-C",
            str(repository),
            "archive",
            "--format=tar",
            "--end-of-options",
            version,
        ]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise UserError(f"{version} is not a folder, nor a git revision here. Check it.") from None
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, [member for member in tar if member.isfile()], filter="data")
        return read_tree(Path(folder).resolve())


def read_tree(root: Path) -> dict[str, str]:
    """The files that the index would take."""
    files = {}
    for path in FileSelector(root).walk().files:
        try:
            files[path] = read_source(root / path)
        except UserError:
            continue
    return files
