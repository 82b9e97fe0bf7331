"""What no offer may write into a file."""

import re
from collections.abc import Iterator

from rest_lsp.indexing.credentials import MASK, Span, find_credentials, hide, mask
from rest_lsp.indexing.randomness import looks_random, whole_evidence

_NEAR = 300  # characters that can make a word a credential
_MASKED = re.compile(rf"{MASK}\**")
# Keys are made of the first kind of character, and passwords of the second too.
_KEY = re.compile(r"(?<!\\)\b(?!0[bx])[\w+/=-]{8,}", re.ASCII)
_PASSWORD = re.compile(r"(?<![\\\w])(?!0[bx])[\w!@#$%^&*?+~-]{8,}", re.ASCII)
# What people choose: a word and a number, or both with a symbol that names never hold.
_CHOSEN = re.compile(
    r"[A-Z][A-Za-z]{3,}[!@#$%&*_-]?(?!128|256|384|512|1024|2048|4096)\d{3,}[!@#$%&*?]*"
    r"|(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[A-Za-z\d]+[!@#$&^][A-Za-z\d!@#$&^]*"
)
_JUMBLED = re.compile(r"[a-z][A-Z](?![a-z]{2})|\d[A-Za-z]|[A-Za-z]\d")


def would_leak(text: str, start: int, end: int, written: str) -> bool:
    """Whether writing over text[start:end] adds, continues or completes a credential or a mask.

    Rules by name will always miss a form, so a literal that looks random counts too, unless the
    file has it already. One that the edit only puts back, as among its lines, is not added.
    """
    before, old, after = (
        text[max(0, start - _NEAR) : start],
        text[start:end],
        text[end : end + _NEAR],
    )
    result, first, last = before + written + after, len(before), len(before) + len(written)
    as_seen = mask(before + old + after)[:first] + written  # which the model continues
    spans = [*find_credentials(result), *(found.span() for found in _MASKED.finditer(as_seen))]
    if any(a < last and first < b and result[a:b] not in old for a, b in spans):
        return True
    line = result.rfind("\n", 0, first) + 1
    literals = _random_literals(result[:last], line, beyond=first)
    return any(result[a:b] not in text for a, b in literals)


def safe_to_share(text: str) -> str:
    """With credentials hidden, and whatever looks random."""
    return hide(text, [*find_credentials(text), *_random_literals(text, 0, beyond=0)])


def _random_literals(text: str, start: int, *, beyond: int) -> Iterator[Span]:
    for found in _KEY.finditer(text, start):
        if found.end() > beyond and looks_random(found[0], _least_bits(found[0])):
            yield found.span()
    for found in _PASSWORD.finditer(text, start):
        is_used = text.startswith(("(", ".", "["), found.end())  # as only a name is
        if found.end() > beyond and not is_used and _is_password(found[0]):
            yield found.span()


def _is_password(word: str) -> bool:
    return bool(_CHOSEN.fullmatch(word)) or whole_evidence(word) >= _least_bits(word)


def _least_bits(word: str) -> int:
    """Less than masking asks for, since a false alarm costs only one suggestion."""
    return -10 if len(word) >= 16 and len(_JUMBLED.findall(word)) >= 3 else 7
