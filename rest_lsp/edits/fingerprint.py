"""A hash of a text that an edit updates at the cost of the edit, whatever the text's length."""

from rest_lsp.context.buffer import TextEdit

_PRIME = 2**64 - 59
_BASE = 2**32  # a code point is one digit


class Fingerprint:
    """The text read as one number, its first character lowest, modulo a prime."""

    def __init__(self, text: str) -> None:
        self.value = _number(text, 0)
        self._mark = self._above = 0  # the latest edit's offset, and the number before it

    def update(self, text: str, edit: TextEdit) -> None:
        """`text` is what the edit is made to."""
        self._above += _number(text[self._mark : edit.start], self._mark)
        self._above -= _number(text[edit.start : self._mark], edit.start)
        self._mark = edit.start
        below = self.value - self._above - _number(text[edit.start : edit.end], edit.start)
        below *= pow(_BASE, len(edit.text) - (edit.end - edit.start), _PRIME)
        self.value = (self._above + _number(edit.text, edit.start) + below) % _PRIME


def _number(text: str, offset: int) -> int:
    digits = text.encode("utf-32-le", errors="surrogatepass")
    return int.from_bytes(digits, "little") % _PRIME * pow(_BASE, offset, _PRIME) % _PRIME
