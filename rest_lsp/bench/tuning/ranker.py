"""What the name ranker learns from: the starts of words, and which name each turned out to be."""

import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rest_lsp.bench.support.additions import Addition
from rest_lsp.bench.support.name_cases import code_words, name_cases, without_unused_imports
from rest_lsp.bench.tuning.training import Choice
from rest_lsp.bench.tuning.workbench import Workbench
from rest_lsp.context.ranking import Evidence, gather
from rest_lsp.context.similar import find_similar

_IN_VIEW = 2500  # characters; about what the default prompt holds
_SKIPPED = 8  # of this many words that can be no candidate, one stands for all


def name_choices(bench: Workbench, count: int) -> Iterator[tuple[tuple[str, ...], Choice]]:
    """New code tells how often a name is wanted at all. Cuts of old code add to which one."""
    chance = random.Random(0)
    for addition in bench.versions.additions[:count]:
        if chance.random() < 0.5:
            addition = replace(addition, before=without_unused_imports(addition.before))
        for offset, word, _ in code_words(addition.path, addition.body):
            above = (addition.before + addition.body[:offset])[-_IN_VIEW // 2 :]
            weight = _SKIPPED if word in above or word not in bench.versions.old_words else 1
            if chance.random() * weight < 1:
                evidence, truth = _evidence(bench, addition, offset, word)
                zeros = np.zeros(len(evidence.inputs), np.float32)
                yield evidence.columns, Choice(evidence.inputs, zeros, truth, weight)
    for cut in name_cases(bench.versions.old, keep_imports=False)[:count]:
        evidence, truth = _evidence(
            bench, Addition(cut.path, cut.before, "", "", ""), 0, cut.answer
        )
        if truth < len(evidence.definitions):
            zeros = np.zeros(len(evidence.definitions), np.float32)
            yield evidence.columns, Choice(evidence.inputs[:-1], zeros, truth)


def _evidence(bench: Workbench, addition: Addition, offset: int, word: str) -> tuple[Evidence, int]:
    buffer, offset = bench.buffer(addition, addition.body[:offset]), len(addition.before) + offset
    cursor, paths = bench.context.surroundings(
        buffer.masked, offset, visible_from=max(0, offset - _IN_VIEW)
    )
    evidence = gather(cursor, find_similar(cursor, paths), paths)
    names = [definition.name for definition in evidence.definitions]
    return evidence, names.index(word) if word in names else len(names)
