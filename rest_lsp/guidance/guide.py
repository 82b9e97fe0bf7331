"""Weighs the model's odds for the ways of going on against the project's votes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rest_datastore import Searchable
from rest_lsp import fitted
from rest_lsp.engine.tree import Floats, Ids
from rest_lsp.guidance import ngrams, spelling
from rest_lsp.guidance.lexicon import Lexicon
from rest_lsp.guidance.odds import Odds
from rest_lsp.guidance.spelling import Spelling, tokens_of
from rest_lsp.guidance.ways import way_of
from rest_lsp.models.tokenizer import Tokenizer

_SURE = 0.97  # the model's probability from which nobody else is asked
_LIKELY = 0.5
_ANY_OTHER = -2  # the last candidate, which stands for all ways that are not one
_KEPT = 12  # tokens of a result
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
    """Its rows are `ways`, and then one for any other."""

    ways: dict[bytes, dict[int, float]]  # the tokens of each, with the model's probabilities
    endings: dict[int, float]  # tokens that end the line, which are not voted on
    log_probabilities: Floats  # the model's, given that the line goes on
    inputs: Floats  # [rows, INPUTS]


class Vote(NamedTuple):
    """What the model and the project made of a ballot's rows."""

    ways: list[list[int]]
    log_probabilities: Floats
    scores: Floats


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
        weight: float = 1,
    ) -> None:
        """The output continues `prefix` and starts with `typed`. `nearby` is other open text."""
        self.lexicon, self._weight = lexicon, weight
        self.votes: dict[tuple[int, ...], Vote] = {}  # by the output before each
        self._tokenizer, self._repository, self._typed = tokenizer, repository, typed
        parts = [part for text in nearby for part in (text, [-1])]
        self._text = np.concatenate(
            [[-1] * ngrams.LONGEST_MATCH, *parts, np.array(prefix, np.int32)], dtype=np.int32
        )
        self._line = tokenizer.to_bytes(prefix[-_LINE_TOKENS:]) + typed

    def vote(self, output: Sequence[int], odds: Odds) -> list[tuple[int, float]]:
        """The likeliest next tokens, best first, and the chance that each is the user's."""
        if self._fills_slot(output, odds) or not (ballot := self.ballot(output, odds)):
            return odds.likeliest
        votes = fitted.scorer("tokens", INPUTS)(ballot.inputs)
        self.votes[tuple(output)] = Vote(
            [*map(list, ballot.ways.values())], ballot.log_probabilities, votes
        )
        scores = ballot.log_probabilities + self._weight * votes
        chances, going_on = dict(ballot.endings), 1 - sum(ballot.endings.values())
        for tokens, share in zip(ballot.ways.values(), fitted.softmax(scores), strict=False):
            factor = going_on * float(share) / sum(tokens.values())
            chances |= {token: probability * factor for token, probability in tokens.items()}
        likeliest = sorted(chances.items(), key=lambda it: -it[1])[:_KEPT]
        # The output is its own nearest precedent, so a vote for one of its steps starts a loop.
        winner = likeliest[0][0]
        repeats = output and (output[-1], winner) in pairwise(output)
        return odds.likeliest if repeats and winner != odds.ids[0] else likeliest

    def way_of(self, output: Sequence[int], token: int) -> bytes | None:
        return self._way(token, len(self._typed) - len(self._tokenizer.to_bytes(output)))

    def _way(self, token: int, pending: int) -> bytes | None:
        return way_of(self._tokenizer.to_bytes([token]), max(pending, 0))

    def _fills_slot(self, output: Sequence[int], odds: Odds) -> bool:
        """Precedent would put the word of an earlier line where each line has its own."""
        token = int(odds.ids[0])
        if odds.probabilities[0] < _LIKELY or not self._tokenizer.decode([token]).strip().isalpha():
            return False
        text = np.concatenate([self._text, np.array(output, np.int32)])
        return ngrams.in_text(text).leave_a_slot(token)

    def ballot(self, output: Sequence[int], odds: Odds) -> Ballot | None:
        """The ways of going on, and what speaks for each. None if the model needs no help."""
        written = self._tokenizer.to_bytes(output)
        pending, added = self._typed[len(written) :], written[len(self._typed) :]
        tokens: defaultdict[bytes | None, dict[int, float]] = defaultdict(dict)
        for token, probability in odds.likeliest:
            tokens[self._way(token, len(pending))][token] = probability
        endings = tokens.pop(None, {})
        going_on = 1 - sum(endings.values())
        if going_on <= _LIKELY or any(
            sum(it.values()) >= _SURE * going_on for it in tokens.values()
        ):
            return None

        names = Spelling(
            self._tokenizer,
            self.lexicon,
            line=(self._line + added).decode(errors="replace").rpartition("\n")[2],
            since=self.lexicon.typed + added.decode(errors="replace"),
            pending=pending.decode(errors="replace"),
        )
        text = np.concatenate([self._text, np.array(output, np.int32)])
        in_store = ngrams.in_store(self._repository, text) if self._repository else ngrams.NONE
        in_text, likeliest = ngrams.in_text(text), odds.ids.tolist()
        named = likeliest + names.propose(likeliest)
        found = np.unique(np.concatenate([named, in_text.tokens, in_store.tokens])).astype(np.int32)
        for token, probability in zip(found.tolist(), odds.of(found).tolist(), strict=True):
            # Healing rules tokens out, which leaves them no probability.
            if probability > 0 and (way := self._way(token, len(pending))) is not None:
                tokens[way][token] = probability

        # A way goes by the name of its likeliest token.
        by_name = {max(it, key=it.__getitem__): way for way, it in tokens.items() if way}
        name_of = {token: name for name, way in by_name.items() for token in tokens[way]}
        precedents = in_text.renamed(name_of), in_store.renamed(name_of)
        chosen = [name_of[token] for token in named if token in name_of]
        chosen += [name for votes in precedents for name in votes.commonest(_BY_PRECEDENT)]
        if not (ways := {by_name[name]: tokens[by_name[name]] for name in chosen}):
            return None
        ids = np.array([*dict.fromkeys(chosen), _ANY_OTHER], np.int32)
        shares = [sum(it.values()) / going_on for it in ways.values()]
        model = np.array([*shares, max(1 - sum(shares), 1e-4)], np.float32)
        logs = np.log(model + _TINY)
        rows = [names.describe(name, way) for name, way in zip(ids.tolist(), ways, strict=False)]
        blocks: list[Any] = [
            np.stack([logs / 4, model], axis=1),
            [[max(shares), -(model * logs).sum()]],
            (ids == _ANY_OTHER)[:, None],
            *(it.describe(ids) for it in precedents),
            [names.describe_position()],
            [*rows, [0.0] * len(spelling.TOKEN_INPUTS)],
        ]
        inputs, start = np.empty((len(ids), len(INPUTS)), np.float32), 0
        for block in blocks:
            inputs[:, start : (start := start + len(block[0]))] = block
        return Ballot(ways, endings, logs, inputs)

    def drafts(self) -> list[Ids]:
        """The best-ranked names, so that a name that wins is not spelt a pass at a time."""
        names = self.lexicon.ranked.best(self.lexicon.typed, _DRAFTED_NAMES)
        spelt = (tokens_of(self._tokenizer, lead + name) for name in names for lead in ("", " "))
        return [np.array(tokens, np.int32) for tokens in spelt if len(tokens) > 1]
