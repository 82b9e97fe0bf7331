"""From a prompt to the text of suggestions. It knows no document, project or editor."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from rest_lsp.completion.candidate import Candidate
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.healing import Healer
from rest_lsp.completion.prompt import Prompt
from rest_lsp.completion.request import Result
from rest_lsp.completion.strands import Likeliest, Strands, Tokens
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.proposer import Proposer
from rest_lsp.engine.tree import Floats, Ids
from rest_lsp.guidance.guide import Guide, Vote
from rest_lsp.guidance.odds import Odds
from rest_lsp.learning.learner import PRIOR, Learned
from rest_lsp.models.model import Model

_BRANCHES_TRIED = 4


class Ranking(NamedTuple):
    """What may follow some tokens."""

    guided: Likeliest
    unguided: Likeliest
    raw: tuple[Ids, Floats]  # the likeliest tokens, before anything that was learned
    vote: Vote | None


@dataclass
class Decoder:
    """Decodes one prompt, and counts its work in `result`."""

    model: Model
    engine: Engine
    healer: Healer
    memory: DraftMemory
    prompt: Prompt
    result: Result
    new_proposer: Callable[[], Proposer | None]
    tree_size: int
    max_tokens: int
    deadline: float
    guide: Guide | None
    learned: Learned = PRIOR
    rankings: dict[Tokens, Ranking] = field(default_factory=dict)  # alternatives share them

    def suggest(
        self, fitter: Fitter, min_confidence: float, count: int
    ) -> Generator[None, None, list[Candidate]]:
        """The likeliest text, which may be empty, and then alternatives up to `count` in all."""
        is_known = self.guide.lexicon.knows if self.guide else bool

        def new(avoid: dict[int, bytes] | None = None, *, guided: bool = True) -> Candidate:
            room = min(self.max_tokens, self.engine.max_length - len(self.prompt.ids))
            likeliest = partial(self._likeliest, guided=guided)
            strands = Strands(self.model, self.prompt.typed, room, likeliest)
            return Candidate(strands, fitter, min_confidence, is_known, avoid, self.learned.chance)

        yield from self._decode(first := new())
        self.result.prompt_token_ids = self.prompt.ids
        self.result.token_ids = list(first.strands.tokens)
        candidates, texts = [first], [first.finish().text.split()]
        if count == 1:
            return candidates
        # Guidance may be wrong, so the model's own answer is always among them.
        others = [new(guided=False), *map(new, first.branch_points()[:_BRANCHES_TRIED])]
        for other in others:
            found = sum(bool(it.finish().text) for it in candidates)
            is_late = found and time.perf_counter() > self.deadline
            if found == count or (is_late and other is not others[0]):
                break
            yield from self._decode(other)
            if (text := other.finish().text.split()) not in texts:
                candidates.append(other)
                texts.append(text)
        return candidates

    def _decode(self, candidate: Candidate) -> Generator[None, None, None]:
        try:
            while (wanted := candidate.advance()) is not None and not self._is_late(candidate):
                yield from self._generate(candidate, wanted)
        finally:
            # Even a cancelled suggestion is the best draft for the next key's.
            if tokens := candidate.strands.tokens:
                self.memory.add_output(self.prompt.ids, list(tokens))

    def _generate(self, candidate: Candidate, start: Tokens) -> Generator[None, None, None]:
        """Runs the model for as long as `candidate` follows one spelling."""
        wanted: Tokens | None = start
        written = start

        def chooser(output: Sequence[int], verdict: Verdict, row: int) -> tuple[int, float] | None:
            nonlocal wanted
            here = (*start, *output)
            if here == wanted:
                self.rankings[here] = self._rank(here, verdict, row)
                wanted = candidate.advance()
            ahead = candidate.strands.tokens if wanted is None else wanted
            if len(ahead) <= len(here) or ahead[: len(here)] != here:
                return None  # the rest of this pass is of no use
            return (token := ahead[len(here)]), dict(self.rankings[here].guided).get(token, 0.0)

        is_first = not self.rankings
        steps = self.engine.generate(
            [*self.prompt.ids, *start],
            max_tokens=self.max_tokens - len(start),
            stop_ids=self.model.stop_ids,
            proposer=self.new_proposer(),
            tree_size=self.tree_size,
            chooser=chooser,
        )
        for step in steps:
            self.result.count_pass(len(step.tokens), step.read * is_first, step.milliseconds)
            written = (*written, *step.tokens)
            if wanted is None or self._is_late(candidate):
                return
            yield
            if wanted[: len(written)] != written:
                return

    def _is_late(self, candidate: Candidate) -> bool:
        return time.perf_counter() > self.deadline and candidate.has_whole_line

    def _likeliest(self, tokens: Tokens, *, guided: bool) -> Likeliest | None:
        ranking = self.rankings.get(tokens)
        return ranking and (ranking.guided if guided else ranking.unguided)

    def _rank(self, output: Tokens, verdict: Verdict, row: int) -> Ranking:
        """All that steers the model away from its own first choice."""
        allowed = self.healer.allowed(self.prompt.typed, output)
        sharpness = self.learned.sharpness
        if allowed is None:
            top = verdict.top_ids[row], verdict.top_probabilities[row]
            raw = Odds.from_top(*top, partial(verdict.logits_of, row))
            odds = raw.sharpened(sharpness)
        else:
            raw = Odds.among(allowed, logits := verdict.logits_of(row, allowed))
            odds = raw if sharpness == 1 else Odds.among(allowed, logits * sharpness)
        own, kept = odds.likeliest, (raw.ids.copy(), raw.probabilities.copy())
        if not self.guide:
            return Ranking(own, own, kept, None)
        return Ranking(self.guide.vote(output, odds), own, kept, self.guide.votes.get(output))
