"""The calls that broke when their function gained, lost or renamed a parameter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.syntax.calls import (
    Arguments,
    Signature,
    arguments_after,
    function_around,
    signature_of,
)
from rest_lsp.syntax.mentions import Mention
from rest_lsp.syntax.names import CONSTRUCTORS, Names

_KEYWORD = re.compile(r"(\w+) *=(?![=>])")


@dataclass(frozen=True)
class NewSignature:
    before: Signature
    after: Signature

    def edit_for(self, text: str, call: Arguments) -> TextEdit | None:
        """None unless the call suited the old signature, and does not suit the new."""
        written = [text[slice(*it.byte_range)] for it in call.items]
        if any(it.startswith(("*", "...")) or it.endswith("...") for it in written):
            return None
        keywords = {found[1]: at for at, it in enumerate(written) if (found := _KEYWORD.match(it))}
        count = len(written) - len(keywords)
        if not self.before.takes(count, keywords) or self.after.takes(count, keywords):
            return None
        old, new = self.before.names, self.after.names
        at = next((n for n, name in enumerate(old) if [name] != new[n : n + 1]), len(old))
        by_keyword = count < at or any(it.is_rest for it in self.after.parameters[:at])
        if old == new[:at] + new[at + 1 :] and new[at]:
            argument = f"{new[at]}={new[at]}" if by_keyword else new[at]
            return _insertion(text, call, len(written) if by_keyword else at, argument)
        if at < len(old) and new == old[:at] + old[at + 1 :]:
            return _removal(call, keywords.get(old[at], at))
        if at < len(old) and old[at + 1 :] == new[at + 1 :] and old[at] in keywords:
            start = call.items[keywords[old[at]]].start_byte
            return TextEdit(start, start + len(old[at]), new[at])
        return None


def calls(situation: Situation) -> Iterator[Proposal]:
    for rewrite, function, change in new_signatures(situation):
        for call in _calls_of(situation, rewrite, function):
            if edit := change.edit_for(situation.buffer.text, call):
                yield Proposal(edit, "call", {}, rewrite.change)


def new_signatures(situation: Situation) -> Iterator[tuple[Rewrite, Mention, NewSignature]]:
    names = situation.names
    for rewrite in (it for examples in situation.lessons for it in examples):
        if name := function_around(names.reading, rewrite.start):
            earlier = Names(names.reading.edited(rewrite.start, rewrite.end, rewrite.was))
            for was, now in zip(
                earlier.at(name.start_byte), names.at(name.start_byte), strict=False
            ):
                before = signature_of(earlier.reading, was.node)
                after = signature_of(names.reading, now.node)
                if before and after and before.names != after.names:
                    yield rewrite, now, NewSignature(before, after)


def _calls_of(situation: Situation, rewrite: Rewrite, function: Mention) -> Iterator[Arguments]:
    """By what they meant before the change, which matters where functions are overloaded."""
    names = situation.names
    earlier = Names(names.reading.edited(rewrite.start, rewrite.end, rewrite.was))
    growth, own = rewrite.end - rewrite.start - len(rewrite.was), earlier.at(function.start)[0]
    is_constructor = function.name in CONSTRUCTORS
    name = names.name_of(names.owner(function)) if is_constructor else function.name
    for mention in earlier.mentions(name) if name else ():
        if mention.role in ("use", "member") and earlier.called(mention.node) is own:
            for now in names.at(mention.start + growth * (mention.start > rewrite.start))[:1]:
                yield from filter(None, [arguments_after(now.node)])


def _insertion(text: str, call: Arguments, index: int, argument: str) -> TextEdit:
    """Puts an argument on a line of its own if the others have theirs."""
    if not call.items:
        return TextEdit(call.node.start_byte + 1, call.node.start_byte + 1, argument)
    start, end = call.items[max(index - 1, 0)].byte_range
    leading = text[text.rfind("\n", 0, start) + 1 : start]
    separator = ", " if leading.strip() else f",\n{leading}"
    if index:
        return TextEdit(end, end, separator + argument)
    return TextEdit(start, start, argument + separator)


def _removal(call: Arguments, index: int) -> TextEdit:
    items = call.items
    if index:
        return TextEdit(items[index - 1].end_byte, items[index].end_byte, "")
    if items[1:]:
        return TextEdit(items[0].start_byte, items[1].start_byte, "")
    return TextEdit(call.node.start_byte + 1, call.node.end_byte - 1, "")
