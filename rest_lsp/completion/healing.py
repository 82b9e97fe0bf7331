"""Token healing: a cursor inside a token must not look to the model like the end of one.

The prompt backs up to a token boundary, and the first tokens generated are held to the bytes
that were taken off. They count as output, so this works whether or not the prompt ends with
the prefix.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rest_lsp.engine.tree import Ids
from rest_lsp.models.tokenizer import Tokenizer

_FURTHEST = 4  # tokens


class Healer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        pieces = tokenizer.pieces
        # <0x73> has the same bytes as `s`, but the tokenizer never writes it, nor does the model.
        repeated = {piece for piece, count in Counter(pieces).items() if piece and count > 1}
        doubles = [
            i
            for i, piece in enumerate(pieces)
            if piece in repeated and tokenizer.encode(piece.decode(errors="ignore")) != [i]
        ]
        real = {i for i, piece in enumerate(pieces) if piece}.difference(doubles)
        order = sorted(real, key=pieces.__getitem__)
        self._ids = np.array(order, dtype=np.int32)
        self._pieces = [pieces[i] for i in order]

    def back_up(self, ids: list[int], *, keep: int) -> tuple[list[int], bytes]:
        """Takes off the last tokens that one longer token could replace, leaving `keep`."""
        for boundary in range(max(keep, len(ids) - _FURTHEST), len(ids)):
            typed = self._tokenizer.to_bytes(ids[boundary:])
            _, last = self._starting_with(typed)
            if (
                last
                and self._pieces[last - 1].startswith(typed)
                and self._pieces[last - 1] != typed
            ):
                return ids[:boundary], typed
        return ids, b""

    def allowed(self, typed: bytes, generated: Sequence[int]) -> Ids | None:
        """The tokens that agree with the typed bytes, or None once those are covered."""
        if len(generated) >= len(typed):
            return None
        rest = typed[len(self._tokenizer.to_bytes(generated)) :]
        if not rest:
            return None
        first, last = self._starting_with(rest)
        return np.concatenate([self._ids[first:last], self._ids[self._shorter(rest)]])

    def _shorter(self, rest: bytes) -> list[int]:
        """Tokens that spell only the start of `rest`, and do so as the tokenizer would.

        Any other short token is a trap: the model picks it for a word that the user is not
        typing, and is then forced through a spelling that it has never seen.
        """
        text = rest.decode(errors="ignore")
        # Before a word, the last space of an indentation moves over to the word.
        spellings = (self._tokenizer.encode(text), self._tokenizer.encode(text + "x"))
        pieces = {self._tokenizer.pieces[ids[0]] for ids in spellings if ids}
        pieces = {piece for piece in pieces if piece and rest.startswith(piece)} or {rest[:1]}
        return [bisect_left(self._pieces, piece) for piece in sorted(pieces - {rest})]

    def _starting_with(self, start: bytes) -> tuple[int, int]:
        # No UTF-8 text holds the byte 0xff, so it sorts after every continuation.
        return bisect_left(self._pieces, start), bisect_left(self._pieces, start + b"\xff")
