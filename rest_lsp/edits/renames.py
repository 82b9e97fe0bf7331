"""The other mentions of what was just renamed. They are found in the text as it was before."""

import math
import re
from collections import deque
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.syntax.calls import signature_of
from rest_lsp.syntax.mentions import Mention, places_of
from rest_lsp.syntax.names import Names, is_field
from rest_lsp.syntax.reading import Reading

_PRIVATE = re.compile(r"(?:\bprivate [^\n(]*|\b_[^_])\Z")
_lately: deque[Names] = deque(maxlen=3)


def renames(situation: Situation) -> Iterator[Proposal]:
    for examples in situation.renames:
        yield from Rename(situation, examples).proposals()


def respelled(mention: Mention, new: str) -> str:
    """What stands in a mention's place once it is renamed. A key or an export keeps its name."""
    if "exported" in mention.tags:
        return f"{new} as {mention.name}"
    if "short" not in mention.tags:
        return new
    is_key = mention.role in ("member", "field")
    return f"{new}: {mention.name}" if is_key else f"{mention.name}: {new}"


def _is_prop(mention: Mention) -> bool:
    return mention.role == "member" and "short" in mention.tags


def _names_in(text: str, like: Reading) -> Names:
    """Each key and each Tab of a rename lead back to the same text."""
    found = next(
        (it for it in _lately if (it.reading.text, it.reading.language) == (text, like.language)),
        None,
    )
    if not found:
        _lately.append(found := Names(Reading(text, like.language, like)))
    return found


class Rename:
    """Offsets are those of the earlier text, but for the edits'."""

    def __init__(self, situation: Situation, examples: list[Rewrite]) -> None:
        self._situation, self._examples = situation, examples
        old, new = examples[0].swaps[0]
        reading, text = situation.page.reading, situation.buffer.text
        for it in sorted(examples, key=lambda it: -it.start):
            text = TextEdit(it.start, it.end, old).applied_to(text)
        self.names = _names_in(text, reading)
        self._growths: dict[int, int] = {}  # by place
        self._done: list[Mention] = []
        self._aliases: set[Mention] = set()
        for it in sorted(examples, key=lambda it: it.start):
            at, written = it.start - sum(self._growths.values()), reading.text[it.start : it.end]
            self._growths[at] = len(written) - len(old)
            for mention in self.names.at(at):
                is_alias = "imported" in mention.tags and written == f"{old} as {new}"
                self._aliases |= {mention} if is_alias else set()
                self._done += [mention] * (is_alias or written in (new, respelled(mention, new)))
        self._starts = {it.start for it in self._done}
        self.old = self._done[0].name if self._done else old  # it may have a `$`
        self.new = self.old.replace(old, new, 1)

    @cached_property
    def defined(self) -> list[Mention]:
        """What has been renamed where it is defined."""
        return [it for it in self._done if self._meaning(it) is it]

    @cached_property
    def renamed(self) -> list[Mention]:
        return [*filter(self._is_rename, self.defined)]

    @property
    def is_of_one_thing(self) -> bool:
        """Which says nothing about its namesakes, or about other tags."""
        definitions = {it.start for it in self._done if it.role in ("binding", "field")}
        return len(definitions) == 1 or any(it.first("twin") for it in self._done)

    def proposals(self) -> Iterator[Proposal]:
        for twin in self._twins():
            yield self._proposal(twin, self.new, {})
        found: dict[int, Proposal] = {}
        for symbol in self.renamed:
            doubts = self._doubts(symbol)
            for mention in self._mentions_of(symbol):
                is_both = mention.start in found  # a shorthand's key and its variable
                text = self.new if is_both else respelled(mention, self.new)
                found[mention.start] = self._proposal(mention.start, text, doubts)
        yield from found.values()
        for symbol in self._begun_at_a_use():
            yield self._proposal(symbol.start, respelled(symbol, self.new), {})

    def _meaning(self, mention: Mention) -> Mention | None:
        """A prop that has no type is its own definition."""
        return self.names.meaning(mention) or (mention if _is_prop(mention) else None)

    def _mentions_of(self, symbol: Mention) -> Iterator[Mention]:
        mentions = self.names.mentions(self.old)
        is_distinct = is_field(symbol) and self._is_distinct(symbol)
        for mention in (it for it in mentions if it.start not in self._starts):
            meaning = self.names.meaning(mention)
            is_untyped = mention.role == "member" and not self.names.owner(mention)
            if meaning is symbol or (is_distinct and is_untyped and mention.spaces & symbol.spaces):
                yield mention

    def _is_distinct(self, field: Mention) -> bool:
        """Whether a member of that name is this one, even where the receiver's type is unknown."""
        names = self.names
        members = [it for it in names.mentions(self.old) if is_field(it) or it.role == "member"]
        is_own = bool(
            _PRIVATE.search(names.reading.text[max(field.start - 80, 0) : field.start + 2])
        )
        is_own |= (
            names.reading.language.name == "go" and self.old[0].islower() and not self.old.islower()
        )
        typed = [it for it in members if names.owner(it) and it.spaces & field.spaces]
        return is_own and all(names.meaning(it) is field for it in typed)

    def _is_rename(self, symbol: Mention) -> bool:
        """Not if the name is another's, nor if the line was copied to make a second definition."""
        names, text = self.names, self.names.reading.text
        own = [it for it in names.mentions(self.old) if names.meaning(it) is symbol]
        if is_field(symbol):
            taken = names.member(names.owner(symbol), symbol, self.new)
            is_taken = taken and not text.startswith(f"{self.new}: {self.old}", taken.start)
        else:
            rivals = filter(None, (names.in_sight(self.new, it) for it in own))
            is_taken = any(symbol.scopes[0] in it.scopes and not is_field(it) for it in rivals)
        following = next((it for it in own if it.start > symbol.start), None)
        was = {line for it in self._examples for line in it.change.old.split("\n")}
        page = self._situation.page
        is_copy = following and following.role in ("binding", "field")
        return not (
            is_taken or (following and is_copy and page.line(self._now(following.start)) in was)
        )

    def _begun_at_a_use(self) -> Iterator[Mention]:
        """Its definition, if nothing has the new name, nor one that starts with it."""
        names, situation = self.names, self._situation
        if re.search(rf"\b{re.escape(self.new)}", names.reading.text):
            return
        if situation.rewrites_beside(self._examples[0]) or situation.knows(self.new):
            return
        # A destructured prop is defined here as a variable, and used as a member.
        for mention in (it for it in self._done if not self.defined or _is_prop(it)):
            is_use = mention.role not in ("binding", "field") or "short" in mention.tags
            symbol = (
                names.meaning(mention)
                if is_use or signature_of(names.reading, mention.node)
                else None
            )
            if symbol and "imported" not in symbol.tags and symbol.start not in self._starts:
                yield symbol

    def _twins(self) -> Iterator[int]:
        twins = (twin for it in self._done for twin in it.related.get("twin", ()))
        places = places_of(self.old, self.names.reading.text)
        yield from {it.start_byte for it in twins if it.start_byte in places} - self._starts

    def _doubts(self, symbol: Mention) -> dict[str, float]:
        """Signs that the name went with what it stood for, and that another took its place."""
        others = self._situation.rewrites_beside(self._examples[-1])
        is_imported = {"imported", "alias"} & symbol.tags == {
            "imported"
        } and symbol not in self._aliases
        is_imported = is_imported and not self._situation.is_renamed_at_home(self.old, self.new)
        is_confirmed = (
            len({it.change for it in self._examples}) > 1 or self._examples[0].change.is_owed
        )
        if is_confirmed or not (others or is_imported):
            return {}
        return {
            "rename in doubt": 1,
            "rename amid other changes": math.log1p(len(others)),
            "rename in an import": is_imported,
            "likeness of the names": SequenceMatcher(
                None, self.old.lower(), self.new.lower()
            ).ratio(),
        }

    def _now(self, offset: int) -> int:
        return offset + sum(growth for at, growth in self._growths.items() if at < offset)

    def _proposal(self, offset: int, text: str, signs: dict[str, float]) -> Proposal:
        start = self._now(offset)
        edit = TextEdit(start, start + len(self.old), text)
        return Proposal(edit, "rename", signs, self._examples[0].change)
