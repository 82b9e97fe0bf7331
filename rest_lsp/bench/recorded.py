"""Replays what real infilling models wrote, through healing, fitting and drafting."""

from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from rest_lsp.bench.support.options import benchmark
from rest_lsp.bench.support.recording import Infill, RecordedBackend, read_infills
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.bench.support.steps import finish
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.decoding import Decoder
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.prompt import Budget, Plan, PromptBuilder
from rest_lsp.completion.request import Request, Result
from rest_lsp.context.buffer import Buffer
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.engine import Engine
from rest_lsp.languages import canonical
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_TREE_SIZE = 16  # unless it is set; there is no model whose passes could be timed


@dataclass(frozen=True)
class Outcome:
    truth: str
    said: str
    shown: str
    tokens: int
    passes: int

    @property
    def was_exact(self) -> bool:
        return self.said.strip() == self.truth.strip()

    @property
    def is_exact(self) -> bool:
        return self.shown.strip() == self.truth.strip()


@benchmark("model", "infill_order", "tree_size", "draft")
def recorded(
    files: Annotated[list[Path], Argument(help="Recorded infills, as JSON lines.")],
    settings: Settings,
    progress: Progress,
) -> Report:
    """What fitting and drafts make of a real model's output. Of --model, only the tokenizer."""
    recordings = {file.name: read_infills(file) for file in files}
    replay, rows, lost = Replay(open_model(settings, progress, weights=False), settings), [], []
    for name, infills in recordings.items():
        outcomes = []
        for infill in infills:
            outcomes.append(replay.outcome(infill))
            progress(name, len(outcomes), len(infills))
        rows.append(_row(name, outcomes))
        lost += [asdict(it) for it in outcomes if it.was_exact and not it.is_exact]
    title = f"In the tokens of {replay.model.name}"
    return {title: rows}, {"model": replay.model.name, "rows": rows, "lost": lost}


class Replay:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self._settings = model, settings
        self._backend = RecordedBackend(model.tokenizer)
        self._engine = Engine(self._backend)
        self._builder = PromptBuilder(model, self._engine.max_length)

    def outcome(self, infill: Infill) -> Outcome:
        model, builder, settings = self.model, self._builder, self._settings
        buffer = Buffer("", None, canonical(infill.language), infill.before + infill.after)
        cursor = Cursor.of(Request(buffer, len(infill.before)))
        budget = Budget.of(settings, model, builder.max_length)
        plan = Plan(builder.anchor(buffer.text, cursor.offset, budget, None), (), infill.file, "")
        prompt = builder.build(plan, buffer.masked, cursor, budget, fresh=True)
        assert prompt
        says = (
            prompt.typed + (cursor.line_before * cursor.on_blank_line + infill.model_says).encode()
        )
        self._backend.say(says, after=len(prompt.ids))
        length = len(model.tokenizer.encode(says.decode(errors="ignore")))

        # Rows share their files, so none may learn from the one before.
        memory, result = DraftMemory(model.tokenizer.size), Result()
        texts = [np.array(builder.encode(it), np.int32) for it in (infill.before, infill.after)]
        sources = settings.draft_sources
        decoder = Decoder(
            model,
            self._engine,
            builder.healer,
            memory,
            prompt,
            result,
            new_proposer=lambda: Drafter(memory, sources, buffers=texts) if sources else None,
            tree_size=settings.tree_size or _TREE_SIZE,
            max_tokens=min(budget.output, length) if infill.model_ended is False else budget.output,
            deadline=inf,
            guide=None,
        )
        (candidate,) = finish(decoder.suggest(Fitter(cursor, sees_suffix=True), 0, 1))
        shown = candidate.finish().text
        return Outcome(infill.truth, infill.model_says, shown, len(result.token_ids), result.steps)


def _row(name: str, outcomes: list[Outcome]) -> Row:
    passes = sum(it.passes for it in outcomes)
    return {
        "recording": name,
        "infills": len(outcomes),
        "exact as written": sum(it.was_exact for it in outcomes),
        "exact as shown": sum(it.is_exact for it in outcomes),
        "right answers lost": sum(it.was_exact and not it.is_exact for it in outcomes),
        "tokens a pass": sum(it.tokens for it in outcomes) / max(passes, 1),
    }
