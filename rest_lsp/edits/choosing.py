"""Offers one edit, the nearest that is likely enough, or none."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial

from rest_lsp import fitted
from rest_lsp.auto_import.importer import Importer
from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.calls import calls
from rest_lsp.edits.imports import imports, quick_fixes
from rest_lsp.edits.pending import Pending
from rest_lsp.edits.proposal import Proposal, Proposer, Situation
from rest_lsp.edits.renames import renames
from rest_lsp.edits.repeats import repeats
from rest_lsp.edits.reports import Elsewhere

SOURCES: tuple[Proposer, ...] = (renames, calls, repeats, quick_fixes)

LEAST_ODDS = math.log(0.6 / 0.4)
_MOST_JUDGED = 2  # each takes about as long as a suggestion

Judgement = Callable[[str, Proposal], Generator[None, None, float | None]]


def next_step(
    situation: Situation, judge: Judgement | None, pending: Pending, importer: Importer | None
) -> Generator[None, None, Proposal | Elsewhere | None]:
    """An edit here, or else the file in which the change goes on."""
    sources = [pending.proposals, *SOURCES]
    if importer:
        sources.append(partial(imports, importer))
    found = yield from next_edit(situation, judge, sources)
    return found or (yield from pending.elsewhere(situation))


def next_edit(
    situation: Situation,
    judge: Judgement | None,
    sources: Sequence[Proposer] = SOURCES,
) -> Generator[None, None, Proposal | None]:
    """Yields between steps. Closing the generator cancels it."""
    buffer = situation.buffer
    proposals = yield from nearest_first(situation, sources)
    judged, sway = 0, fitted.table("edits")["sway"]  # how far the model can move the log-odds
    for proposal in proposals:
        odds = prior_odds(proposal.signs) + situation.shift
        # The model is asked only where its answer could change the outcome.
        if judge and abs(odds - LEAST_ODDS) < sway and judged < _MOST_JUDGED:
            judged += 1
            if (preference := (yield from judge(buffer.masked.text, proposal))) is not None:
                odds += sway * leaning(preference)
        if odds >= LEAST_ODDS and buffer.takes(proposal.edit):
            return proposal
    return None


def nearest_first(
    situation: Situation, sources: Sequence[Proposer]
) -> Generator[None, None, list[Proposal]]:
    """Where two proposals are for the same place, only the likelier."""
    best: dict[int, Proposal] = {}
    for source in sources:
        for proposal in source(situation):
            rival = best.setdefault(proposal.edit.start, proposal)
            if prior_odds(proposal.signs) > prior_odds(rival.signs):
                best[proposal.edit.start] = proposal
            yield
    page, cursor = situation.page, situation.cursor

    def distance(edit: TextEdit) -> tuple[int, bool, int]:
        rows = abs(page.row(edit.start) - page.row(cursor))
        return rows, edit.start < cursor, abs(edit.start - cursor)

    wanted = [it for it in best.values() if it.edit not in situation.past.dismissed]
    return sorted(wanted, key=lambda it: distance(it.edit))


def prior_odds(signs: Mapping[str, float]) -> float:
    """The log-odds that the user wants an edit, before the model has seen it."""
    known = fitted.table("edits")["linear"]
    return sum(known.get(name, 0) * value for name, value in signs.items()) if signs else math.inf


def leaning(preference: float) -> float:
    """From -1 to 1. That a line reads better changed is weak evidence that the user wants it."""
    return math.tanh(preference / 8)
