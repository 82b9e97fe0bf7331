"""From a prompt to the text of suggestions. It knows no document, project or editor."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial

from rest_lsp.completion.candidate import Candidate, Ranking
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.healing import Healer
from rest_lsp.completion.prompt import Prompt
from rest_lsp.completion.request import Result
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.proposer import Proposer
from rest_lsp.guidance.guide import Guide
from rest_lsp.guidance.odds import Odds
from rest_lsp.models.model import Model

_BRANCHES_TRIED = 4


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

    def suggest(
        self, fitter: Fitter, min_confidence: float, count: int
    ) -> Generator[None, None, list[Candidate]]:
        """The likeliest text, which may be empty, and then alternatives up to `count` in all."""
        is_known = self.guide.lexicon.knows if self.guide else bool
        new = partial(Candidate, self.model, fitter, self.prompt.typed, min_confidence, is_known)
        yield from self._decode(first := new())
        self.result.prompt_token_ids, self.result.token_ids = self.prompt.ids, first.tokens
        candidates, texts = [first], [first.finish().text.split()]
        for position in first.branch_points()[:_BRANCHES_TRIED] if count > 1 else ():
            found = sum(bool(it.finish().text) for it in candidates)
            if found == count or (found and time.perf_counter() > self.deadline):
                break
            other = new()
            for ranking in first.rankings[:position]:
                other.take(ranking)
            yield from self._decode(other, avoid=first.tokens[position])
            if (text := other.finish().text.split()) not in texts:
                candidates.append(other)
                texts.append(text)
        return candidates

    def _decode(
        self, candidate: Candidate, avoid: int | None = None
    ) -> Generator[None, None, None]:
        """Carries `candidate` on from the tokens that it has, the next of which is not `avoid`."""

        def chooser(output: Sequence[int], verdict: Verdict, row: int) -> tuple[int, float] | None:
            if candidate.insertion:
                return None  # the rest of this pass is of no use
            candidate.take(self._rank(candidate.tokens, verdict, row, None if output else avoid))
            return candidate.rankings[-1].likeliest[0]

        steps = self.engine.generate(
            self.prompt.ids + candidate.tokens,
            max_tokens=self.max_tokens - len(candidate.tokens),
            stop_ids=self.model.stop_ids,
            proposer=self.new_proposer(),
            tree_size=self.tree_size,
            chooser=chooser,
        )
        try:
            for step in steps:
                self.result.count_pass(len(step.tokens), step.read, step.milliseconds)
                late = time.perf_counter() > self.deadline
                if candidate.insertion or (late and candidate.has_whole_line):
                    break
                yield
        finally:
            # Even a cancelled suggestion is the best draft for the next key's.
            if candidate.tokens:
                self.memory.add_output(self.prompt.ids, candidate.tokens)

    def _rank(self, output: list[int], verdict: Verdict, row: int, avoid: int | None) -> Ranking:
        """All that steers the model away from its own first choice."""
        allowed = self.healer.allowed(self.prompt.typed, output)
        if avoid is not None:
            allowed = self.healer.others_than(avoid, allowed)
        if allowed is None:
            top = verdict.top_ids[row], verdict.top_probabilities[row]
            odds = Odds.from_top(*top, partial(verdict.logits_of, row))
        else:
            odds = Odds.among(allowed, verdict.logits_of(row, allowed))
        ids, chances = (
            self.guide.vote(output, odds) if self.guide else (odds.ids, odds.probabilities)
        )
        return Ranking(list(zip(ids.tolist(), chances.tolist(), strict=True)), int(odds.ids[0]))
