from contextlib import closing
from itertools import zip_longest

import numpy as np
import pytest
import torch

from rest_lsp.bench.support.steps import finish
from rest_lsp.engine.load import load_engine
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.trees import generate, random_tokens, reference_model


@pytest.fixture(scope="module")
def engine(tiny_model):
    with closing(load_engine(Model.load(tiny_model), Settings(device="cpu", threads=1))) as engine:
        yield engine


def test_branches_get_the_log_probabilities_of_transformers(engine, tiny_model):
    random, reference = np.random.default_rng(0), reference_model(tiny_model)
    prompt, *branches = (random_tokens(random, count) for count in (70, 1, 9, 4))
    expected = []
    for branch in branches:
        with torch.no_grad():
            rows = reference(torch.tensor([prompt + branch])).logits[0, len(prompt) - 1 :]
        expected.append(float(rows.log_softmax(-1)[range(len(branch)), branch].sum()))
    assert finish(engine.score(prompt, branches)) == pytest.approx(expected, abs=0.01)


def test_scoring_keeps_the_two_latest_prompts_cached(engine):
    random = np.random.default_rng(1)
    prompts = [random_tokens(random, 40) for _ in range(engine.backend.slots + 1)]
    answers = [generate(engine, prompt, 4)[0] for prompt in prompts]
    for _ in range(3):
        assert finish(engine.score(random_tokens(random, 50), [[5, 6], [7]]))
    assert [engine.cached_length(prompt) for prompt in prompts[-2:]] == [40, 40]
    assert [generate(engine, prompt, 4)[0] for prompt in prompts[::-1]] == answers[::-1]


def test_generators_that_take_turns_give_what_each_gives_alone(engine):
    prompts = [list(range(start, start + 300)) for start in range(1, 7)]

    def generators():
        return [engine.generate(prompt, max_tokens=4) for prompt in prompts[:2]]

    alone = [[token for step in steps for token in step.tokens] for steps in generators()]
    score = finish(engine.score(prompts[2][:99], [[1, 2], [3]]))
    engine.reset()
    turns = zip(*zip_longest(*generators()), strict=True)
    assert [[t for step in steps if step for t in step.tokens] for steps in turns] == alone

    scoring = engine.score(prompts[2][:99], [[1, 2], [3]])
    next(scoring)
    for prompt in prompts:  # enough to take every slot
        list(engine.warm(prompt))
    assert finish(scoring) == pytest.approx(score)
