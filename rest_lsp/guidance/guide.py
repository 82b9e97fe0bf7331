"""Weighs the model's odds for the next token against the project's votes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rest_datastore import Searchable
from rest_lsp import fitted
from rest_lsp.engine.tree import Floats, Ids
from rest_lsp.guidance import ngrams, spelling
from rest_lsp.guidance.lexicon import Lexicon
from rest_lsp.guidance.odds import Odds
from rest_lsp.guidance.spelling import Spelling, tokens_of
from rest_lsp.models.tokenizer import Tokenizer

SURE = 0.97  # the model's probability from which nobody else is asked
_LIKELY = 0.5
ANY_OTHER = -2  # the last candidate, which stands for all tokens that are not one
_BY_PRECEDENT = 4  # candidates from each of the buffer and the repository
_DRAFTED_NAMES = 8
_LINE_TOKENS = 48
_TINY = 1e-13

_MODEL_INPUTS = ("log probability", "probability", "top probability", "entropy", "any other")
INPUTS = (
    *_MODEL_INPUTS,
    *(f"{place} match {it}" for place in ("buffer", "repository") for it in ngrams.INPUTS),
    *spelling.POSITION_INPUTS,
    *spelling.TOKEN_INPUTS,
)


class Ballot(NamedTuple):
    ids: Ids  # ends with ANY_OTHER
    log_probabilities: Floats  # the model's
    inputs: Floats  # [candidates, INPUTS]


class Guide:
    """For one request. Its votes depend on the text and the project, and never on drafts."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        lexicon: Lexicon,
        repository: Searchable | None,
        nearby: Sequence[Ids],
        prefix: Sequence[int],
        typed: bytes,
    ) -> None:
        """The output continues `prefix` and starts with `typed`. `nearby` is other open text."""
        self.lexicon = lexicon
        self._tokenizer, self._repository, self._typed = tokenizer, repository, typed
        parts = [part for text in nearby for part in (text, [-1])]
        self._text = np.concatenate(
            [[-1] * ngrams.LONGEST_MATCH, *parts, np.array(prefix, np.int32)], dtype=np.int32
        )
        self._line = tokenizer.to_bytes(prefix[-_LINE_TOKENS:]) + typed

    def vote(self, output: Sequence[int], odds: Odds) -> tuple[Ids, Floats]:
        """The likeliest next tokens, best first, and the chance that each is the user's."""
        if odds.probabilities[0] >= SURE or self._fills_slot(output, odds):
            return odds.ids, odds.probabilities
        ids, log_probabilities, inputs = self.ballot(output, odds)
        chances = fitted.softmax(log_probabilities + fitted.scorer("tokens", INPUTS)(inputs))
        order = np.argsort(-chances[:-1], kind="stable")
        return ids[order], chances[order].astype(np.float32)

    def _fills_slot(self, output: Sequence[int], odds: Odds) -> bool:
        """Precedent would put the word of an earlier line where each line has its own."""
        token = int(odds.ids[0])
        if odds.probabilities[0] < _LIKELY or not self._tokenizer.decode([token]).strip().isalpha():
            return False
        text = np.concatenate([self._text, np.array(output, np.int32)])
        return ngrams.in_text(text).leave_a_slot(token)

    def ballot(self, output: Sequence[int], odds: Odds) -> Ballot:
        """The candidates for the next token, and what speaks for each."""
        text = np.concatenate([self._text, np.array(output, np.int32)])
        written = self._tokenizer.to_bytes(output)
        added = written[len(self._typed) :]
        names = Spelling(
            self._tokenizer,
            self.lexicon,
            line=(self._line + added).decode(errors="replace").rpartition("\n")[2],
            since=self.lexicon.typed + added.decode(errors="replace"),
            pending=self._typed[len(written) :].decode(errors="replace"),
        )
        in_store = ngrams.in_store(self._repository, text) if self._repository else ngrams.NONE
        in_text, likeliest = ngrams.in_text(text), odds.ids.tolist()
        named = np.array(likeliest + names.propose(likeliest), np.int32)

        # Healing and alternatives rule tokens out, which leaves them no probability.
        found = np.concatenate([named, in_text.tokens, in_store.tokens])
        probabilities = odds.of(found)
        possible = np.split(probabilities > 0, [len(named), len(named) + len(in_text.tokens)])
        precedents = in_text.where(possible[1]), in_store.where(possible[2])
        chosen = named[possible[0]].tolist()
        chosen += [token for votes in precedents for token in votes.commonest(_BY_PRECEDENT)]
        by_token = dict(zip(found.tolist(), probabilities.tolist(), strict=True))
        shares = {token: by_token[token] for token in chosen}
        rows = [*map(names.describe, shares), [0.0] * len(spelling.TOKEN_INPUTS)]
        shares[ANY_OTHER] = max(1 - sum(shares.values()), 1e-4)

        ids, model = np.array([*shares], np.int32), np.array([*shares.values()], np.float32)
        logs = np.log(model + _TINY)
        inputs = np.empty((len(ids), len(INPUTS)), np.float32)
        inputs[:, 0], inputs[:, 1], inputs[:, 4] = logs / 4, model, ids == ANY_OTHER
        inputs[:, 2:4] = model[0], -(model * logs).sum()
        start, blocks = len(_MODEL_INPUTS), [it.describe(ids) for it in precedents]
        blocks += [np.array(it, np.float32) for it in ([names.describe_position()], rows)]
        for block in blocks:
            inputs[:, start : (start := start + block.shape[1])] = block
        return Ballot(ids, logs, inputs)

    def drafts(self) -> list[Ids]:
        """The best-ranked names, so that a name that wins is not spelt a pass at a time."""
        names = self.lexicon.ranked.best(self.lexicon.typed, _DRAFTED_NAMES)
        spelt = (tokens_of(self._tokenizer, lead + name) for name in names for lead in ("", " "))
        return [np.array(tokens, np.int32) for tokens in spelt if len(tokens) > 1]
