"""Tells text that a machine drew from text that a person wrote.

Entropy cannot, since a long name has as much of it as a short key. So each character is priced
twice, in bits: as the next of a name, and as a draw from an alphabet. What the draw saves is the
evidence for it.
"""

import math
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

# The letters that often come after each letter, inside English words and their short forms.
_TABLE = """
    a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklortuy d:abdegilorsuy e:abcdefgilmnpqrstvwxy
    f:aefilortuy g:aeghilnorsu h:aeimortuy i:abcdefglmnoprstvxz j:aeosu k:aeisw l:adefilostuvy
    m:abeilmopsuy n:acdefgiklnopstuvy o:abcdfgijklmnoprstuvwx p:aehiloprstuy q:lu
    r:acdefgiklmnoprstuvy s:acehiklmopqstuwy t:acehilmoprstuwy u:abcdefgilmnprst v:aeio w:aehinors
    x:aceimpt y:elmnopst z:aeio
"""
_FOLLOWERS = {entry[0]: entry[2:] for entry in _TABLE.split()}
_ALPHABETS = [
    frozenset(characters)
    for characters in (
        string.digits + "abcdef",
        string.digits + "ABCDEF",
        string.digits + string.ascii_lowercase,
        string.digits + string.ascii_uppercase,
        string.digits + string.ascii_letters + "+/_-",
    )
]
_PRINTABLE = frozenset(string.digits + string.ascii_letters + string.punctuation)
# A name changes case between words, and few of those have under three letters.
_STUB = re.compile(r"(?<=[A-Z0-9])[a-z]{1,2}(?=[A-Z0-9])|(?<=[a-z0-9])[A-Z](?=[A-Z][a-z]|[0-9])")
_FOR_A_PART = 30  # bits
_LONGEST = 200  # characters that are looked at


def looks_random(text: str, bits: float) -> bool:
    """All of it by that much evidence, or a part by far more: keys have prefixes and paths."""
    return whole_evidence(text) >= bits or _best_evidence(text) >= _FOR_A_PART


def _best_evidence(text: str) -> float:
    """For the most random stretch of the text."""
    runs = (
        accumulate(_savings(text, it), lambda run, bits: max(run, 0) + bits) for it in _ALPHABETS
    )
    return max(max(run, default=0.0) for run in runs)


def whole_evidence(text: str) -> float:
    """That all of the text was drawn, symbols too. Below zero, it was more likely written."""
    return max(sum(_savings(text, alphabet)) for alphabet in (*_ALPHABETS, _PRINTABLE))


def _savings(text: str, alphabet: frozenset[str]) -> Iterator[float]:
    drawn = math.log2(len(alphabet))
    for character, bits in zip(text, _prices(text[:_LONGEST]), strict=False):
        if character in alphabet:
            yield bits - drawn
        else:
            yield 0 if character == "-" else -30  # Dashes part the groups of a UUID.


@lru_cache(maxsize=1)
def _prices(text: str) -> list[float]:
    """What each character costs as the next of a name."""
    prices = list(map(_price, f" {text}", text))
    for stub in _STUB.finditer(text):
        prices[stub.start()] += 3
    return prices


def _price(before: str, character: str) -> float:
    if ord(character) - ord(before) in (0, 1):  # as in `xxxx`, `1234` and `ABCD`
        return 3.5
    if character.isdigit():
        return 3.5 if before.isdigit() else 7.5 if before.isalpha() else 5.5
    if not character.isalpha():
        return 3.5 if character in "_-./" else 5.5 if character in "()[],:;=" else 10
    if not before.isalpha():
        return 7.5 if before.isdigit() else 5
    if before.islower() and character.isupper():
        return 7.5
    if character.lower() in _FOLLOWERS.get(before.lower(), ""):
        return 4.2 if character.isupper() else 3.5
    return 6.2 if character.isupper() else 9  # An acronym need not be speakable.
