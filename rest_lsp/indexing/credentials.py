"""Finds keys, tokens and passwords written into text, and masks them.

A credential is a random-looking word that has a vendor's prefix or follows a telling name. No
rule looks back further than the line above, so an edit can be masked again by itself.
"""

import re
import string
from collections.abc import Iterator

RULES_VERSION = 1  # Raise it when more is masked: stored indexes are then read again.
MASK = "<secret>"  # Padded with stars to the length of what it hides, so that offsets hold.

Span = tuple[int, int]

_PREFIX = re.compile(
    r"""(?<![A-Za-z0-9])(?:
    sk-|[rs]k_(?:live|test|prod)_|whsec_|gsk_|xai-|pplx-|r8_|hf_|nvapi-|lsv2_|pcsk_|tvly-
    |gh[oprsu]_|github_pat_|gl(?:pat|ptt|rt|dt|sa|c)[-_]|ATATT3|npm_|pypi-Ag|rubygems_|dckr_pat_
    |A[KS]IA|ABSK|LTAI|AIza|GOCSPX-|ya29\.|do[opr]_v1_|dapi|hv[bs]\.|dp\.(?:pt|st)\.|sb_secret_|sbp_
    |xox[abeprs]-|xapp-|SG\.|xkeysib-|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|lin_api_|ntn_|PMAK-
    |sntry[su]_|AGE-SECRET-KEY-|eyJ(?=hbG|0eX|raW)|\d{8,10}:AA
    )""",
    re.VERBOSE | re.ASCII,
)
_PREFIX_REACH = 11  # A prefix with a dot or a colon starts before the long word does.
_LONG_WORD = b"w" * 20
_WORD_CHARACTERS = f"{string.ascii_letters}{string.digits}_-".encode()
_WORD_SHAPE = bytes(ord("w" if byte in _WORD_CHARACTERS else " ") for byte in range(256))

_NAME = re.compile(rb"key|token|secret|pass|pwd|auth(?!or\b|ors)|cred|bearer|hook")
# Where a name's value may start: further on its line, or on the next after `=`, `(` or the like.
_REACH = re.compile(r"[^\n]{0,60}+(?:(?<=[=:(\\])\n[ \t]{0,60}+[^\n]{0,2}+)?")
_KEY = re.compile(r"(?<![\w+/~-])[\w+/~-]{16}", re.ASCII)
_KEY_REST = re.compile(r"[\w+/~-]*+(?:\.[\w+/~-]++)*+={0,2}", re.ASCII)
# A password is shorter than a key and has any symbol, so it must be assigned or be part of a URL.
_PASSWORD = re.compile(
    r"""(?i:pass(?:w(?:or)?d|phrase)?|pwd|secret(?:_?key)?)["'\]]{0,2}
    (?::\ ?&?[Ss]tr(?:ing)?)?[ \t]{0,20}(?::=|=>|[=:,(])[ \t]{0,20}
    (?:[bru]?["'`]([^\s"'`]{8,200}+)["'`]|([^\s"'`;&,.()\[\]<>]{8,200}+)(?![^\s;&"']))""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']{0,100}+:([^\s/@\"']{8,200}+)@")
_STAND_IN = re.compile(
    r"(?i)pass|secret|test|example|dummy|fake|change|your|^[$%<{].*[>}%s]$|^\$\w+$|\{\w*\}|://"
)

_WORD = re.compile(r"[A-Za-z][a-z]{2,}+|(?<![A-Za-z0-9])[A-Z]{3,}+(?![a-z0-9])")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|q[^u]|[jvz][^aeiouy]{2}|^[^aeiouy]+$", re.IGNORECASE)
_SWITCH = re.compile(r"[A-Za-z](?=[0-9])|[0-9](?=[a-z])|[a-z0-9](?=[A-Z](?![a-z]{2}))")
_MACHINE_WORD = re.compile(r"0x[0-9a-fA-F]{1,16}[uUlL]{0,3}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{9}")
_MASKED = re.compile(rf"{MASK}\**")


def mask(text: str) -> str:
    """The text with its credentials hidden, at the same length."""
    pieces, done = list[str](), 0
    for start, end in find_credentials(text):
        pieces += text[done:start], MASK.ljust(end - start, "*")
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_around(text: str, start: int, end: int) -> tuple[Span, str]:
    """The lines whose masking may depend on text[start:end], and what `mask` makes of them."""
    first = text.rfind("\n", 0, start) + 1
    above = text.rfind("\n", 0, max(first - 1, 0)) + 1
    last = _line_end(text, _line_end(text, end) + 1)
    return (first, last), mask(text[above:last])[first - above :]


def writes_credential(before: str, inserted: str, after: str) -> bool:
    """Whether inserted text is, continues or completes a credential, or the mask of one."""
    before = before[before.rfind("\n", 0, max(before.rfind("\n"), 0)) + 1 :]
    text, start = before + inserted + after.partition("\n")[0], len(before)
    spans = [*find_credentials(text), *(found.span() for found in _MASKED.finditer(text))]
    return any(first < start + len(inserted) and start < last for first, last in spans)


def find_credentials(text: str) -> list[Span]:
    # With a byte for each character, the places worth a closer look are found many times faster.
    narrow = text.encode("ascii", "replace")
    found = [*_by_prefix(text, narrow), *_by_name(text, narrow)]
    found += [url.span(1) for url in _URL_PASSWORD.finditer(text) if _is_password(url[1])]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _by_prefix(text: str, narrow: bytes) -> Iterator[Span]:
    shape, done = narrow.translate(_WORD_SHAPE) + b" ", 0
    while (start := shape.find(_LONG_WORD, done)) >= 0:
        prefix = _PREFIX.search(text, max(done, start - _PREFIX_REACH), start + len(_LONG_WORD))
        done = shape.find(b" ", start)
        if prefix and prefix.end() >= start:
            end = _end(_KEY_REST, text, prefix.end())
            if _is_token(text[prefix.end() : end]):
                yield prefix.start(), end
            done = max(done, end)


def _by_name(text: str, narrow: bytes) -> Iterator[Span]:
    done = 0
    for name in _NAME.finditer(narrow.lower()):
        password = _PASSWORD.match(text, name.start())
        if password and _is_password(password[1] or password[2], quoted=bool(password[1])):
            yield password.span(1 if password[1] else 2)
        reach = _end(_REACH, text, name.end())
        while key := _KEY.search(text, max(done, name.end()), reach + 15):
            done = _end(_KEY_REST, text, key.end())
            if _is_key(text[key.start() : done]) and not text.startswith("(", done):
                yield key.start(), done


def _is_token(body: str) -> bool:
    """What follows a vendor's prefix needs only to be no name and no placeholder."""
    is_capitals = body.isalnum() and body.isupper() and len(set(body)) > 6  # As AWS writes them.
    return is_capitals or (bool(_UNBROKEN.search(body)) and _share_in_words(body) < 0.8)


def _is_key(text: str) -> bool:
    """Entropy cannot tell, since a long name has as much of it as a short key."""
    if _MACHINE_WORD.fullmatch(text):
        return False
    is_jumbled = len(_SWITCH.findall(text)) >= max(3, len(text) / 12)
    return is_jumbled and bool(_UNBROKEN.search(text)) and _share_in_words(text) < 0.65


def _is_password(text: str, *, quoted: bool = True) -> bool:
    if _STAND_IN.search(text):
        return False
    if text.isidentifier() and not quoted:
        return _is_key(text)
    is_mixed = any(map(str.isdigit, text)) and any(map(str.isalpha, text))
    return is_mixed or _share_in_words(text) < 0.3


def _share_in_words(text: str) -> float:
    """How much of the letters and digits can be read aloud. A run such as `xxxx0000` can."""
    if len(set(text)) < 7 or not any(map(str.isalpha, text)):
        return 1
    words = (word for word in _WORD.findall(text) if not _UNSPEAKABLE.search(word))
    return sum(map(len, words)) / sum(map(str.isalnum, text))


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    return found.end() if (found := pattern.match(text, start)) else start


def _line_end(text: str, start: int) -> int:
    return end if (end := text.find("\n", start)) >= 0 else len(text)
