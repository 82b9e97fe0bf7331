"""Fits the odds of a next edit to which proposals the authors of real projects made."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.hunks import Revision
from rest_lsp.bench.support.reviser import changed_files, revise
from rest_lsp.bench.support.steps import finish
from rest_lsp.bench.tuning.training import Choice, train
from rest_lsp.edits import choosing
from rest_lsp.edits.proposal import Proposal, Situation

_NEAREST = 4  # proposals that are learned from after each change
_FULL_FILE = 200  # proposals; a file with more counts for less than their number
_DOUBT = 1.4  # log-odds on either side of the threshold
_JUDGED = 400
_DECAY = 3e-3


class _Outcome(NamedTuple):
    text: str
    proposal: Proposal
    is_made: bool
    weight: float = 1


def edit_odds(
    projects: Iterable[Versions], files: int, judge: choosing.Judgement
) -> tuple[dict[str, Any], int]:
    """First a weight for each sign, then how far the model's judgement should move their sum."""
    found = [
        outcome
        for project in projects
        for path in changed_files(project, files)
        for outcome in _outcomes(project, path)
    ]
    if not found:
        return {}, 0
    usual = sum(it.weight for it in found) / len(found)
    columns = sorted({name for it in found for name in it.proposal.signs})
    rows = np.array([[it.proposal.signs.get(name, 0) for name in columns] for it in found])
    choices = [
        _choice(row, 0, it.is_made, it.weight / usual) for row, it in zip(rows, found, strict=True)
    ]
    linear = train(choices, columns, hidden=0, decay=_DECAY)["linear"]

    odds = (rows @ [linear[name] for name in columns]).tolist()
    doubtful = [at for at, it in enumerate(odds) if abs(it - choosing.LEAST_ODDS) < _DOUBT]
    choices = []
    for at in random.Random(0).sample(doubtful, min(_JUDGED, len(doubtful))):
        text, proposal, is_made, weight = found[at]
        if (preference := finish(judge(text, proposal))) is not None:
            choices.append(
                _choice([choosing.leaning(preference)], odds[at], is_made, weight / usual)
            )
    sway = train(choices, ["sway"], hidden=0, decay=_DECAY).get("linear", {"sway": 0})
    return {"linear": linear} | sway, len(found)


def _choice(inputs: Sequence[float], odds: float, is_made: bool, weight: float) -> Choice:
    """Between leaving the text alone and the edit."""
    rows = np.array([[0] * len(inputs), inputs], np.float32)
    return Choice(rows, np.array([0, odds], np.float32), int(is_made), weight)


def _outcomes(project: Versions, path: str) -> list[_Outcome]:
    """Today's weights decide what is offered, so that there are dismissals to learn from."""
    seen = []

    def offering(situation: Situation, revision: Revision) -> Proposal | None:
        proposals = finish(choosing.nearest_first(situation, choosing.SOURCES))
        likely = (it for it in proposals if choosing.prior_odds(it.signs) >= choosing.LEAST_ODDS)
        offer = next(likely, None)
        for number, proposal in enumerate(proposals):
            if proposal.signs and (number < _NEAREST or proposal is offer):
                seen.append(
                    _Outcome(situation.buffer.text, proposal, revision.agrees(proposal.edit))
                )
        return offer

    revise(project, path, offering)
    # A place is proposed again after every change, and should not count as often.
    times, share = Counter(map(_place, seen)), _FULL_FILE / max(len(seen), _FULL_FILE)
    return [it._replace(weight=(share / times[_place(it)]) ** 0.5) for it in seen]


def _place(outcome: _Outcome) -> str:
    edit = outcome.proposal.edit
    return outcome.text[max(0, edit.start - 80) : edit.end] + edit.text
