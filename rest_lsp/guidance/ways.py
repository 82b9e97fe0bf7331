"""The ways in which a text can go on. Votes choose among these, and not among tokens.

`()`, `().` and `()` with a line break are one way: whether the line ends after the bracket is the
model's to say, and it is not asked until then in a vocabulary that has only `()`.
"""

import re
from functools import lru_cache

_WAY = re.compile(rb"""[^\r\n)\]}>"'`;,:]*(?:[)\]}>"'`;,:]\w*)?""")


@lru_cache(maxsize=16384)
def way_of(piece: bytes, typed: int) -> bytes | None:
    """What a token adds after its first `typed` bytes, up to where the line could end.

    None if it ends the line at once, as a line break and the end marker do.
    """
    if not piece or piece[typed:].lstrip(b" \t").startswith((b"\r", b"\n")):
        return None
    return piece[: next(_WAY.finditer(piece, min(typed, len(piece)))).end()]
