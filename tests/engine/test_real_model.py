"""SmolLM2-135M on real code, with the real drafter."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import torch

from rest_lsp.bench.support.cases import hole_cases
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Tree
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.support.trees import generate, reference_model

SOURCE = Path(argparse.__file__).parent / "email"
NEW_TOKENS = 20


@pytest.fixture(scope="module")
def model(smollm):
    return open_model(Settings(model=smollm))


def drafted_runs(model, engine, count):
    """Each real prompt, its drafted output, and the passes that took."""
    memory = DraftMemory(model.tokenizer.size)
    for number, case in enumerate(hole_cases(model, SOURCE, count)):
        prompt = case.prompt[-160:]
        sources = Settings().draft_sources
        drafter = Drafter(memory, sources, buffers=case.buffers, repository=case.repository)
        tree_size = (0, 7, 40)[number % 3]
        yield prompt, *generate(engine, prompt, NEW_TOKENS, proposer=drafter, tree_size=tree_size)


def test_drafted_tokens_are_those_of_transformers_in_float32_but_for_near_ties(model):
    engine = load_engine(model, Settings(device="cpu", threads=1))
    reference, shortfalls, all_passes = reference_model(model.folder), [], []
    for prompt, tokens, passes in drafted_runs(model, engine, 10):
        with torch.no_grad():
            logits = reference(torch.tensor([prompt + tokens[:-1]])).logits[0, -NEW_TOKENS:]
        shortfalls += (logits.max(-1).values - logits[range(NEW_TOKENS), tokens]).tolist()
        all_passes.append(passes)
    engine.close()
    assert len(all_passes) == 10
    assert max(shortfalls) < 0.05
    assert np.count_nonzero(shortfalls) <= 0.01 * len(shortfalls)
    assert NEW_TOKENS / np.mean(all_passes) > 1.5


@pytest.mark.parametrize("quantize", ["none", "int8"])
def test_drafts_do_not_change_the_output(model, quantize):
    engine = load_engine(model, Settings(device="cpu", threads=1, quantize=quantize))
    for prompt, tokens, _ in drafted_runs(model, engine, 6):
        engine.reset()
        assert tokens == generate(engine, prompt, NEW_TOKENS)[0]
    engine.close()


def test_the_screened_head_ranks_as_the_whole_one_does(model):
    engine = load_engine(model, Settings(device="cpu", threads=1, quantize="int8"))
    tokens = model.tokenizer.encode((SOURCE / "utils.py").read_text(encoding="utf-8")[3000:])
    for start in range(0, 256, 64):
        tree = Tree.chain(tokens[start : start + 64])
        verdict = engine.backend.verify(0, start, tree, GREEDY, None)
        assert verdict.some_logits
        for row in range(len(tree)):
            logits = verdict.logits(row)
            best = np.argsort(-logits, kind="stable")[:TOP_K]
            assert np.array_equal(verdict.top_ids[row], best)
            shares = np.exp(logits - logits.max())
            assert np.allclose(verdict.top_probabilities[row], shares[best] / shares.sum(), 0.02)
    engine.close()
