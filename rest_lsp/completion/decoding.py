"""From a prompt to the text of suggestions. It knows no document, project or editor."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np

from rest_lsp.completion.candidate import Candidate
from rest_lsp.completion.cursor import Insertion
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.healing import Healer
from rest_lsp.completion.prompt import Prompt
from rest_lsp.completion.request import Result
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Chooser, Engine
from rest_lsp.engine.proposer import Proposer
from rest_lsp.engine.sampling import GREEDY, choose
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

    def suggest(
        self, fitter: Fitter, min_confidence: float, count: int
    ) -> Generator[None, None, list[Insertion]]:
        """The likeliest text, which may be empty, and then alternatives up to `count` in all."""
        first = Candidate(self.model, fitter, self.prompt.typed, min_confidence)
        yield from self._decode(first)
        self.result.prompt_token_ids, self.result.token_ids = self.prompt.ids, first.tokens
        insertions = [first.finish()]
        for position in first.branch_points()[:_BRANCHES_TRIED] if count > 1 else ():
            found = sum(bool(insertion.text) for insertion in insertions)
            if found == count or (found and time.perf_counter() > self.deadline):
                break
            other = Candidate(self.model, fitter, self.prompt.typed, min_confidence)
            other.extend(first.tokens[:position], first.probabilities[:position])
            yield from self._decode(other, avoid=first.tokens[position])
            if other.finish().text.split() not in (it.text.split() for it in insertions):
                insertions.append(other.finish())
        return insertions

    def _decode(
        self, candidate: Candidate, avoid: int | None = None
    ) -> Generator[None, None, None]:
        """Carries `candidate` on from the tokens that it has, the next of which is not `avoid`."""
        prompt, given = self.prompt, list(candidate.tokens)
        steps = self.engine.generate(
            prompt.ids + given,
            max_tokens=self.max_tokens - len(given),
            stop_ids=self.model.stop_ids,
            proposer=self.new_proposer(),
            tree_size=self.tree_size,
            chooser=self._chooser(given, avoid),
        )
        try:
            for step in steps:
                self.result.count_pass(len(step.tokens), step.read, step.milliseconds)
                candidate.extend(step.tokens, step.probabilities)
                late = time.perf_counter() > self.deadline
                if candidate.insertion or (late and candidate.has_whole_line):
                    break
                yield
        finally:
            # Even a cancelled suggestion is the best draft for the next key's.
            if candidate.tokens:
                self.memory.add_output(prompt.ids, candidate.tokens)

    def _chooser(self, given: list[int], avoid: int | None) -> Chooser:
        """All that steers the model away from its own first choice."""
        tokenizer = self.model.tokenizer
        typed = self.prompt.typed[len(tokenizer.to_bytes(given)) :]

        def chooser(output: Sequence[int], verdict: Verdict, row: int) -> tuple[int, float] | None:
            ids = self.healer.allowed(typed, output)
            if avoid is not None and not output:
                ids = np.arange(tokenizer.size, dtype=np.int32) if ids is None else ids
                # A shorter token would only spell the same text another way.
                others = ids[~np.isin(ids, self.healer.starts_of(avoid))]
                ids = others if len(others) else ids
            return None if ids is None else choose(verdict.logits(row), GREEDY, 0.0, ids)

        return chooser
