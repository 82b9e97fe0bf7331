"""Finds keys, tokens and passwords written into text, and masks them.

A credential is a random-looking word that has a vendor's prefix or follows a telling name. No
rule looks back further than the line above, so an edit can be masked again by itself.
"""

import re
import string
from collections.abc import Iterable, Iterator

from rest_lsp.indexing.randomness import looks_random, whole_evidence

RULES_VERSION = 2  # Raise it when the rules change: stored indexes and corpora then follow.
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

_NAME = re.compile(rb"key|token|secret|pass|pwd|auth(?!or\b|ors)|cred|bearer|hook|identified|curl")
# Where a name's value may start: further on its line, or on the next after `=`, `(`, YAML's `>-`
# or the like, or after a `value:` there.
_REACH = re.compile(
    r"""[^\n]{0,60}+(?:(?:(?<=[=:(\\>|])|(?<=[>|]-))\n[ \t]{0,60}+|\n[ \t]{0,60}+"?value"?: ?)?
    [^\n]{0,2}+""",
    re.VERBOSE,
)
_KEY = re.compile(r"(?<![\w+/~-])[\w+/~-]{16}", re.ASCII)
_KEY_REST = re.compile(r"[\w+/~-]*+(?:\.[\w+/~-]++)*+={0,2}", re.ASCII)
# A password is shorter than a key and has any symbol, so it needs one of these just before it.
_LEAD_IN = r"""(?:(?:pass(?:w(?:or)?d|phrase)|(?<![a-z])pass|(?-i:Pass)|pwd|secret(?:_?key)?)
    (?: ["'\]]{0,2}(?::\ ?&?str(?:ing)?)?[ \t]{0,20}(?::=|=>|[=:,(])  # assigned, or an argument
      | ["']?,?\s{1,60}"?value"?[=:]                                  # Kubernetes, and .NET's XML
      | :\ [>|]-?\n | > | \ (?=') | (?-i:(?<=[A-Z])\ )                # YAML, XML, SQL, Dockerfiles
      | (?<=--password)\ )
    | identified\ by | auth\w{0,20}[ =]{0,3}\(["'][^\s"']{1,60}["'],
    | curl\ [^\n]{0,200}?(?:-u|--user)\ ["']?[^\s:]{1,60}: )"""
_PASSWORD = re.compile(
    rf"""(?i:{_LEAD_IN})[ \t]{{0,60}}
    (?:[bru]?["'`]([^\s"'`]{{8,200}}+)["'`]|([^\s"'`;&,.()\[\]<>]{{8,200}}+)(?=</|[\s;&"']|\Z))""",
    re.VERBOSE,
)
_IN_URL = re.compile(r"""://(?:[^\s/:@"']{0,100}+:([^\s/@"']{8,200}+)|([0-9a-f]{32}))@""")
_STAND_IN = re.compile(
    r"(?i)pass|secret|test|example|dummy|fake|change|your|^[$%<{].*[>}%s]$|^\$\w+$|\{\w*\}|://"
)
_WORD_AND_NUMBER = re.compile(r"[A-Za-z]{4,}\d{2,}")
_SETTING = re.compile(r"[a-z_]{3,}(?:[|:,./-]+\w+)+")  # as `required|min:8` or `localhost:8080`
_MACHINE_WORD = re.compile(r"0x[0-9a-fA-F]{1,16}[uUlL]{0,3}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{16,}")
_FOR_A_KEY = 8  # bits of evidence that it was drawn at random


def mask(text: str) -> str:
    """The text with its credentials hidden, at the same length."""
    return hide(text, find_credentials(text))


def hide(text: str, spans: Iterable[Span]) -> str:
    pieces, done = list[str](), 0
    for start, end in _joined(spans):
        pieces += text[done:start], MASK.ljust(end - start, "*")
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_around(text: str, start: int, end: int) -> tuple[Span, str]:
    """The lines whose masking may depend on text[start:end], and what `mask` makes of them."""
    first = text.rfind("\n", 0, start) + 1
    above = text.rfind("\n", 0, max(first - 1, 0)) + 1
    last = _line_end(text, _line_end(text, end) + 1)
    return (first, last), mask(text[above:last])[first - above :]


def find_credentials(text: str) -> list[Span]:
    # With a byte for each character, the places worth a closer look are found many times faster.
    narrow = text.encode("ascii", "replace")
    found = [*_by_prefix(text, narrow), *_by_name(text, narrow)]
    found += [_value(url) for url in _IN_URL.finditer(text) if _is_password(url[1] or url[2])]
    return _joined(found)


def _joined(found: Iterable[Span]) -> list[Span]:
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
            yield _value(password)
        reach = _end(_REACH, text, name.end())
        while key := _KEY.search(text, max(done, name.end()), reach + 15):
            done = _end(_KEY_REST, text, key.end())
            if _is_key(text[key.start() : done]) and not text.startswith("(", done):
                yield key.start(), done


def _value(found: re.Match[str]) -> Span:
    return found.span(1 if found[1] else 2)


def _is_token(body: str) -> bool:
    """What follows a vendor's prefix needs only to be no name and no placeholder."""
    runs = (run for run in _UNBROKEN.findall(body) if len(set(run)) > 6)
    return not all(run.isalpha() and run.islower() for run in runs) or looks_random(body, -4)


def _is_key(text: str) -> bool:
    return not _MACHINE_WORD.fullmatch(text) and looks_random(text, _FOR_A_KEY)


def _is_password(text: str, *, quoted: bool = True) -> bool:
    if not text.isascii() or _STAND_IN.search(text) or _SETTING.fullmatch(text):
        return False
    if text.isidentifier() and not quoted:  # It may be a variable.
        return bool(_WORD_AND_NUMBER.fullmatch(text)) or whole_evidence(text) > 0
    is_mixed = any(map(str.isdigit, text)) and any(map(str.isalpha, text))
    return is_mixed or whole_evidence(text) > 0


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    return found.end() if (found := pattern.match(text, start)) else start


def _line_end(text: str, start: int) -> int:
    return end if (end := text.find("\n", start)) >= 0 else len(text)
