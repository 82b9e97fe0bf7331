"""The other uses of a name that was just renamed: in its scope, and not its namesakes."""

import math
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.outline import Outline
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.edits.scopes import Name, Role

MOST_PLACES = 300  # a commoner word is no name that anyone renames by hand
_VARIABLES = (Role.VARIABLE, Role.SHORTHAND)


def renames(situation: Situation) -> Iterator[Proposal]:
    for examples in situation.lessons:
        if (
            examples[0].is_rename
            and len((rename := Rename(situation, examples)).name.places) <= MOST_PLACES
        ):
            yield from rename.of_variable()
            yield from rename.of_member()


class Rename:
    def __init__(self, situation: Situation, examples: list[Rewrite]) -> None:
        self._outline = outline = situation.outline
        self._old, self._new = examples[0].swaps[0]
        self._done = {it.start: it.change for it in examples}
        self._latest = examples[0].change
        self.name = Name(outline, self._old, self._done)
        self._doubts = _doubts(situation, examples)

    @property
    def definitions(self) -> int:
        """How many different things of this name have been renamed where they are defined."""
        name = self.name
        scopes = {name.declarations[at] for at in self._done if at in name.declarations}
        return len(scopes | {name.owner(at) for at in self._done if self._defines_member(at)})

    def of_variable(self) -> Iterator[Proposal]:
        name, outline = self.name, self._outline
        done = [at for at in self._done if name.role(at) in _VARIABLES]
        for scope in filter(None, dict.fromkeys(map(name.scope, done))):
            declarations = sorted(at for at, it in name.declarations.items() if it == scope)
            others = [at for at in outline.occurrences(self._new) if at not in self._done]
            is_taken = any(at in scope and name.role(at) in _VARIABLES for at in others)
            if declarations[0] in self._done and not is_taken:
                signs: dict[str, float] = {}
            elif any(at in self._done for at in declarations):
                signs = {"rename of a later assignment": 1}
            elif not others and not re.search(rf"\b{self._new}\w", outline.text):
                # Nothing has this name, nor is it the start of one that is being typed.
                signs = {"rename begun at a use": 1}
            else:
                continue
            for at in name.places:
                role = name.role(at)
                if role in _VARIABLES and name.scope(at) == scope:
                    key = f"{self._old}: " * (role is Role.SHORTHAND)
                    yield self._proposal(at, signs, key)
                elif role is Role.PROSE and not signs and at in scope and self._is_marked(at):
                    yield self._proposal(at, {"rename in prose": 1})
            if not signs:
                yield from self._keyword_arguments(declarations[0])

    def of_member(self) -> Iterator[Proposal]:
        name = self.name
        renamed = {name.owner(at) for at in self._done if self._defines_member(at)}
        if not renamed:
            return
        members = [at for at in name.places if name.role(at) is Role.MEMBER]
        namesakes = {name.owner(at) for at in members if name.defines_member(at)} - renamed
        is_taken = any(at not in self._done for at in self._outline.occurrences(self._new))
        for at in members:
            if (owner := name.owner(at)) in renamed and name.is_method(at):
                yield self._proposal(at, {"rename of an overload": 1})
            elif owner in renamed:
                yield self._proposal(at, {"rename to a member in use": 1} if is_taken else {})
            elif owner not in namesakes:
                signs: dict[str, float] = {
                    "rename of another object's member": 1,
                    "namesakes": bool(namesakes),
                }
                yield self._proposal(at, signs)

    def _keyword_arguments(self, parameter: int) -> Iterator[Proposal]:
        """`old=` in calls of the function whose parameter was renamed."""
        outline, opener = self._outline, self.name.parameter_list(parameter)
        if opener is None or not (function := called_name(outline, opener)):
            return
        for at in self.name.places:
            call = outline.opener(at) if self.name.role(at) is Role.LABEL else None
            if call is not None and outline.text[call] == "(" and callee(outline, call) == function:
                yield self._proposal(at, {})

    def _defines_member(self, at: int) -> bool:
        return self.name.role(at) is Role.MEMBER and self.name.defines_member(at)

    def _is_marked(self, at: int) -> bool:
        """Whether prose means the name rather than the word, as in `:param name:`."""
        outline, end = self._outline, at + len(self._old)
        before, after = outline.text[max(0, at - 8) : at], outline.text[end : end + 2]
        is_entry = not outline.line(at).partition(self._old)[0].strip() and after[:1] == ":"
        is_no_word = re.search(r"_|[a-z][A-Z]", self._old)
        return bool(is_entry or is_no_word or before.endswith(("`", "param ")))

    def _proposal(self, at: int, signs: dict[str, float], key: str = "") -> Proposal:
        edit = TextEdit(at, at + len(self._old), key + self._new)
        return Proposal(edit, "rename", self._doubts | signs, self._latest)


def _doubts(situation: Situation, examples: list[Rewrite]) -> dict[str, float]:
    """Signs that the name went with what it stood for, and that something else took its place."""
    first, outline = examples[-1], situation.outline
    others = [it for it in situation.rewrites if it.change == first.change and not it.is_rename]
    is_imported = outline.is_import(first.start) and not outline.before(first.start).endswith(" as")
    if len({it.change for it in examples}) > 1 or not (others or is_imported):
        return {}
    old, new = first.swaps[0]
    return {
        "rename in doubt": 1,
        "rename amid other changes": math.log1p(len(others)),
        "rename in an import": is_imported,
        "likeness of the names": SequenceMatcher(None, old.lower(), new.lower()).ratio(),
    }


def callee(outline: Outline, opener: int) -> str:
    """The last word before a bracket, or "" if there is none."""
    found = re.search(r"(\w+)(?:<[^()]*>)?$", outline.before(opener)[-80:])
    return found[1] if found else ""


def called_name(outline: Outline, opener: int) -> str:
    """The name under which the function whose parameters open here is called."""
    name = callee(outline, opener)
    if name in ("__init__", "constructor"):
        headers = (outline.lines[row].code for row in outline.headers(opener))
        classes = (re.search(r"\bclass (\w+)", header) for header in headers)
        return next((found[1] for found in classes if found), "")
    assigned = re.search(r"(\w+) = (?:async ?)?(?:function ?)?$", outline.before(opener) + " ")
    return assigned[1] if assigned else name
