"""What a real model once wrote, and a backend that says it again."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from rest_lsp.engine.backend import MAX_ROWS, TOP_K, Verdict
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.tree import Floats, Tree
from rest_lsp.errors import UserError
from rest_lsp.models.tokenizer import Tokenizer

_LOOKAHEAD = 64  # bytes that decide how the next token is spelt


@dataclass(frozen=True)
class Infill:
    file: str
    language: str
    before: str
    after: str
    truth: str
    model_says: str
    model_ended: bool | None  # None if the recording does not tell


def read_infills(path: Path) -> list[Infill]:
    names = [it.name for it in fields(Infill)]
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            rows = [json.loads(line) for line in lines if line.strip()]
        return [Infill(*(row[name] for name in names)) for row in rows]
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"Cannot read {path}: {error}. Name JSON lines with the keys {', '.join(names)}."
        ) from None


class RecordedBackend:
    """Sure of every token of one text, and then of its end."""

    description = "a recording"
    notice: str | None = None
    slots, prefill_chunk, max_length = 1, 4096, 8192
    timed_rows: Sequence[int] = (1, MAX_ROWS)

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._ids = {piece: token for token, piece in enumerate(tokenizer.pieces)}
        self._cache = [0] * self.max_length
        self._prompt_length, self._text = 0, b""

    def say(self, text: bytes, after: int) -> None:
        self._text, self._prompt_length = text, after

    def read(self, slot: int, start: int, tokens: Sequence[int]) -> None:
        self._cache[start : start + len(tokens)] = tokens

    def verify(
        self, slot: int, start: int, tree: Tree, sampling: Sampling, draws: Floats
    ) -> Verdict:
        self.read(slot, start, tree.tokens.tolist())
        paths = (self._cache[:start] + tree.tokens[seen].tolist() for seen in tree.visibility())
        spellings = [self._spellings(path[self._prompt_length :]) for path in paths]
        top = np.zeros((len(tree), TOP_K), np.int32)
        probabilities = np.zeros(top.shape, np.float32)
        top[:, 0], probabilities[:, 0] = [tokens[0] for tokens in spellings], 1

        def logits(row: int) -> Floats:
            found = np.full(self._tokenizer.size, -1e4, np.float32)
            found[spellings[row]] = -30 * np.arange(len(spellings[row]))
            return found

        return Verdict(top, probabilities, logits)

    def keep(self, slot: int, start: int, rows: Sequence[int]) -> None:
        self.read(slot, start, [self._cache[start + row] for row in rows])

    def copy(self, source: int, target: int, length: int) -> None:
        raise NotImplementedError("There is one slot.")

    def last_layer_cache(self, slot: int, start: int, end: int) -> tuple[Floats, Floats]:
        raise NotImplementedError("There are no layers.")

    def close(self) -> None:
        pass

    def _spellings(self, output: list[int]) -> list[int]:
        """The tokenizer's own next token, and then the others that healing may have to take."""
        written = self._tokenizer.to_bytes(output)
        rest = self._text[len(written) :][:_LOOKAHEAD] if self._text.startswith(written) else b""
        starts = (rest[:length] for length in range(len(rest), 0, -1))
        fitting = [self._ids[start] for start in starts if start in self._ids]
        own = self._tokenizer.encode(rest.decode(errors="ignore"))[:1]
        own = [token for token in own if rest.startswith(self._tokenizer.pieces[token])]
        return list(dict.fromkeys(own + fitting)) or [self._ids[b""]]
