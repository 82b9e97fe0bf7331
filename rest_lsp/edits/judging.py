"""The model's view of an edit: how much likelier its line reads changed than left alone."""

from collections.abc import Generator

from rest_lsp.edits.history import lines_of
from rest_lsp.edits.proposal import Proposal
from rest_lsp.engine.engine import Engine
from rest_lsp.models.model import Model
from rest_lsp.sequences import shared_ends

_CONTEXT_TOKENS = 48
_EXAMPLE_TOKENS = 32
_FOLLOWING_TOKENS = 6


class Judge:
    def __init__(self, model: Model, engine: Engine) -> None:
        self._model = model
        self._engine = engine

    def __call__(self, text: str, proposal: Proposal) -> Generator[None, None, float | None]:
        """In log-odds. None if the engine has no room for the question."""
        prompt, branches = self._question(text, proposal)
        scores = yield from self._engine.score(prompt, branches)
        return scores[1] - scores[0] if scores else None

    def _question(self, text: str, proposal: Proposal) -> tuple[list[int], list[list[int]]]:
        edit, encode = proposal.edit, self._model.tokenizer.encode
        above, below = text[max(0, edit.start - 600) : edit.start], text[edit.end : edit.end + 80]
        old, new = (
            encode(above + middle + below) for middle in (text[edit.start : edit.end], edit.text)
        )
        head, tail = shared_ends(old, new)
        cut = max(tail - _FOLLOWING_TOKENS, 0)
        example = ""
        if change := proposal.example:
            example = "".join(lines_of(text[change.start : change.end])[:3]) + "\n"
        prompt = [
            *self._model.start_ids,
            *encode(example)[-_EXAMPLE_TOKENS:],
            *old[:head][-_CONTEXT_TOKENS:],
        ]
        return prompt, [it[head : len(it) - cut] for it in (old, new)]
