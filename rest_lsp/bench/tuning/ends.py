"""What the decision to show learns from: real output at a typist's keys, and where it was right."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from rest_lsp import fitted
from rest_lsp.bench.support.additions import Addition
from rest_lsp.bench.support.typist import first_key, is_right
from rest_lsp.bench.tuning.training import Choice
from rest_lsp.bench.tuning.workbench import Workbench, digest
from rest_lsp.completion.cache import SuggestionCache
from rest_lsp.completion.candidate import Candidate
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.explanation import Trace
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.completion.request import Request
from rest_lsp.completion.showing import keys_in
from rest_lsp.completion.strands import Strands
from rest_lsp.guidance.lexicon import Lexicon
from rest_lsp.settings import Settings

_FLOOR = 0.07  # below the default, so that both sides of it are seen
_MAX_TOKENS = 32
_IN_VIEW = 2500  # characters
_DEEP_IN_A_WORD = re.compile(r"\w{5}")


def decodes(
    bench: Workbench, completer: Completer, addition: Addition, settings: Settings, cache: Path
) -> Iterator[tuple[int, Candidate]]:
    """How much was typed, and the output there. Its tokens are slow to get, so they are kept."""
    votes = fitted.table("names"), fitted.table("tokens")
    file = cache / f"{digest(bench.model.name, votes, addition)}.json"
    if not file.exists():
        outputs = _outputs(bench, completer, addition, settings)
        rows = [
            (done, it.prompt.typed.hex(), [(at, odds.guided) for at, odds in it.rankings.items()])
            for done, it in outputs
        ]
        (partial := file.with_suffix(".partial")).write_text(json.dumps(rows), encoding="utf-8")
        partial.replace(file)
    for done, healed, rankings in json.loads(file.read_bytes()):
        buffer, offset = bench.buffer(addition, addition.body[:done]), len(addition.before) + done
        fitter = Fitter(Cursor.of(Request(buffer, offset)), sees_suffix=bench.model.layout.infills)
        view = bench.context.surroundings(
            buffer.masked, offset, visible_from=max(0, offset - _IN_VIEW)
        )
        knows = Lexicon(*view, bench.context.holder()).knows
        likeliest = {tuple(tokens): odds for tokens, odds in rankings}
        strands = Strands(bench.model, bytes.fromhex(healed), _MAX_TOKENS, likeliest.get)
        candidate = Candidate(strands, fitter, _FLOOR, knows)
        candidate.advance()
        candidate.finish()
        yield done, candidate


def _outputs(
    bench: Workbench, completer: Completer, addition: Addition, settings: Settings
) -> Iterator[tuple[int, Trace]]:
    """After each key, but for those that a typist is spared by accepting a word."""
    settings = replace(settings, min_confidence=_FLOOR, time_budget_ms=0, max_tokens=_MAX_TOKENS)
    body, done = addition.body, 0
    with mock.patch.object(SuggestionCache, "find", return_value=None):
        while done < len(body):
            steps = bench.ask(completer, addition, done, settings).steps
            latest = completer.latest if steps else None  # an empty prompt gets no decode
            if latest:
                yield done, latest
            word = re.split(r"\W", body[done:])[0]
            is_deep = _DEEP_IN_A_WORD.fullmatch(body[max(0, done - 3) : done + 2])
            is_offered = is_deep and latest and latest.text.startswith(word)
            done += len(word if is_offered else first_key(body[done:]))


def end_choices(candidate: Candidate, wanted: str) -> Iterator[Choice]:
    """Each end that could have been shown, against showing nothing."""
    text, fit = candidate.text, candidate.fitter.fit
    cuts = [fit(text[: end.position + 1], Ending.LIMIT) for end in candidate.ends]
    by_keys = {keys_in(cut, text): cut for cut in (*cuts, candidate.fitting) if cut}
    for end in candidate.ends:
        if cut := by_keys.get(end.keys):
            inputs = np.array([np.zeros(len(end.inputs)), end.inputs], np.float32)
            right = not cut.erase and is_right(cut.text, wanted)
            yield Choice(inputs, np.zeros(2, np.float32), int(right))
