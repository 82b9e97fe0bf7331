"""Sampling with drafts keeps the model's own distribution."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from rest_lsp.engine import engine as engine_module
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import Sampling, choose
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.trees import generate, reference_model

PROMPT = [5, 80, 200, 31]
TEMPERATURE, TOP_P = 0.5, 0.7
SAMPLES = 3000


@pytest.fixture(scope="module")
def engine(tiny_model):
    engine = load_engine(Model.load(tiny_model), Settings(device="cpu", threads=1))
    yield engine
    engine.close()


@pytest.fixture(scope="module")
def expected(tiny_model):
    """The probability of each pair of tokens, by transformers' own nucleus."""
    from transformers import TopPLogitsWarper

    reference = reference_model(tiny_model)

    def nucleus(tokens):
        with torch.no_grad():
            logits = reference(torch.tensor([tokens])).logits[:, -1] / TEMPERATURE
        shares = TopPLogitsWarper(TOP_P)(None, logits).softmax(-1)[0]
        return [(token, share) for token, share in enumerate(shares.tolist()) if share]

    return {(a, b): p * q for a, p in nucleus(PROMPT) for b, q in nucleus([*PROMPT, a])}


class LikelyFirstTokens:
    def __init__(self, expected):
        self.tokens = list(dict.fromkeys(a for (a, _), _ in Counter(expected).most_common()))[:2]

    def propose(self, tokens, budget):
        children = self.tokens if budget.depth else []
        return Tree.of([tokens[-1], *children], [-1] + [0] * len(children))

    def observe(self, *_):
        pass


def surprise(engine, expected):
    """Pearson's chi-squared for sampled pairs, in standard deviations above its mean."""
    drafts, counts = LikelyFirstTokens(expected), Counter()
    for seed in range(SAMPLES):
        sampling = Sampling(TEMPERATURE, TOP_P, seed)
        counts[tuple(generate(engine, PROMPT, 2, proposer=drafts, sampling=sampling)[0])] += 1
    assert set(counts) <= set(expected)
    common = [pair for pair, share in expected.items() if share * SAMPLES >= 5]
    assert len(common) > 10
    chi = sum((counts[p] - expected[p] * SAMPLES) ** 2 / (expected[p] * SAMPLES) for p in common)
    return (chi - len(common)) / math.sqrt(2 * len(common))


def test_drafts_keep_the_distribution(engine, expected):
    assert surprise(engine, expected) < 3


def test_the_same_check_catches_drawing_again_after_a_miss(engine, expected, monkeypatch):
    drafted, random = LikelyFirstTokens(expected).tokens, np.random.default_rng(0)

    def draw_again(logits, sampling, draw):
        choice = choose(logits, sampling, draw)
        return choice if choice[0] in drafted else choose(logits, sampling, random.random())

    monkeypatch.setattr(engine_module, "choose", draw_again)
    assert surprise(engine, expected) > 6


def test_only_allowed_tokens_are_chosen(engine):
    forced = {0: np.array([7], np.int32), 1: np.array([8, 9], np.int32)}

    def chooser(done, verdict, row):
        ids = forced.get(len(done))
        return None if ids is None else choose(verdict.logits(row), Sampling(), 0, ids)

    steps = list(engine.generate(PROMPT, max_tokens=3, chooser=chooser))
    assert (steps[0].tokens, steps[0].probabilities) == ([7], [1.0])
    assert steps[1].tokens in ([8], [9])
    assert steps[2].tokens == generate(engine, [*PROMPT, 7, *steps[1].tokens], 1)[0]


@pytest.mark.parametrize(
    "bad", [{"temperature": -1}, {"top_p": 0}, {"top_p": math.nan}, {"seed": -1}]
)
def test_values_out_of_range_are_refused(bad):
    with pytest.raises(UserError, match="Use"):
        Sampling(**bad)
