"""Votes by name: whether a token goes on to spell, or ends, a name that the project has."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from rest_lsp.guidance.lexicon import ORIGINS, Lexicon, Weighted
from rest_lsp.models.tokenizer import Tokenizer

_PROPOSED = (12, 12, 3, 4)  # names of each origin whose next token becomes a candidate
_PARTS = re.compile(r"(\w*)(\W*)(\w*)")
_DEFINING = re.compile(
    r"\b(?:def|class|function|func|fn|let|const|var|val|type|interface|struct|enum|as|for) ?\Z"
)
_PROSE = re.compile(r"""^\s*\*|#|//|/\*|["']{3}|^[^"]*"[^"]*\Z|^[^']*'[^']*\Z""")

POSITION_INPUTS = (
    *("in a word", "letters so far", "typed letters", "at the cursor", "after a dot"),
    *("defining", "in prose", "line's first word"),
    *(f"{origin} weight so far" for origin in ORIGINS),
)
TOKEN_INPUTS = (
    *("adds letters", "ends the word", "starts a word", "all typed"),
    *("begins no known word", "files with the word", "ends an unknown word"),
    *(f"{o} {it}" for o in ORIGINS for it in ("share", "weight", "share ended", "share spelt")),
)


class Spelling:
    """One position. The next token has to agree with `pending`, which the user has typed."""

    def __init__(
        self, tokenizer: Tokenizer, lexicon: Lexicon, line: str, since: str, pending: str
    ) -> None:
        """`line` and `since` end with `pending`; `since` starts where the cursor's word does."""
        self._tokenizer, self._lexicon, self._pending = tokenizer, lexicon, pending
        self._word = _last_word(line)
        self._line, self._since = line.removesuffix(self._word), since.removesuffix(self._word)
        self._lists = lexicon.lists(self._since, self._word)
        self._so_far = [names.starting(self._word) for names in self._lists]
        self._spelt: list[dict[int, float]] = [{} for _ in ORIGINS]

    def propose(self, likeliest: Iterable[int]) -> list[int]:
        """The next tokens of the best names. `likeliest` tell what a next word would start with."""
        self._spell(self._lists, self._pending, self._word)
        # Most tokenizers join a word to the space before it, and some to a dot or a bracket.
        parts = (_parts(self._added(token)) for token in likeliest)
        if gap := next((gap for more, gap, word in parts if gap and word and not more), ""):
            self._spell(self._next_lists(gap), self._pending + gap, "")
        return [token for spelt in self._spelt for token in spelt]

    def describe_position(self) -> list[float]:
        """POSITION_INPUTS."""
        return [
            bool(self._word),
            math.log1p(len(self._word)),
            math.log1p(len(self._pending.strip())),
            not self._since.strip(" \t"),
            self._line.endswith((".", "->", "::")),
            bool(_DEFINING.search(self._line[-12:])),
            bool(_PROSE.search(self._line)),
            not self._line.strip(),
            *map(math.log1p, self._so_far),
        ]

    def describe(self, token: int, way: bytes) -> list[float]:
        """TOKEN_INPUTS, for the start of a token."""
        lexicon, added = self._lexicon, way.decode(errors="replace")[len(self._pending) :]
        more, gap, next_word = _parts(added)
        word = self._word + more
        ended, start = word if gap else "", next_word if gap else word if more else ""
        lists = self._next_lists(gap) if next_word else self._lists
        row = [
            math.log1p(len(more + next_word)),
            bool(ended),
            bool(next_word) or bool(more and not self._word),
            not added,
            not lexicon.is_begun(start),
            math.log1p(lexicon.files_with(start or ended)),
            bool(ended) and not lexicon.knows(ended),
        ]
        for own, names, so_far, spelt in zip(
            self._lists, lists, self._so_far, self._spelt, strict=True
        ):
            weight = names.starting(start) if start and names.weights else 0
            share = weight and weight / (names.starting("") if next_word else so_far)
            share_ended = so_far and own.weights.get(ended, 0) / so_far
            row += share**0.5, math.log1p(weight), share_ended**0.5, spelt.get(token, 0) ** 0.5
        return row

    def _spell(self, lists: tuple[Weighted, ...], lead: str, start: str) -> None:
        for names, count, spelt in zip(lists, _PROPOSED, self._spelt, strict=True):
            total = names.starting(start)
            for name in names.best(start, count) if total else ():
                for token in tokens_of(self._tokenizer, lead + name[len(start) :])[:1]:
                    spelt[token] = spelt.get(token, 0) + names.weights[name] / total

    def _next_lists(self, gap: str) -> tuple[Weighted, ...]:
        return self._lexicon.lists(self._since + self._word + gap, "")

    def _added(self, token: int) -> str:
        return self._tokenizer.decode([token])[len(self._pending) :]


def _last_word(text: str) -> str:
    return text[len(text) - len(_parts(text[::-1][:100])[0]) :]


@lru_cache(maxsize=4096)
def _parts(text: str) -> tuple[str, ...]:
    """The letters that a text starts with, what stands after them, and the next word."""
    return next(_PARTS.finditer(text)).groups()


@lru_cache(maxsize=8192)
def tokens_of(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text)
