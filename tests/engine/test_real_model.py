"""SmolLM2-135M on real code, with the real drafter."""

import argparse
from pathlib import Path

import numpy as np
import pytest

from rest_lsp.bench.support.cases import hole_cases
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Tree
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.support.trees import generate, reference_model, reference_tokens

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


def test_drafted_tokens_equal_transformers_in_float32(model):
    engine, reference = (
        load_engine(model, Settings(device="cpu", threads=1)),
        reference_model(model.folder),
    )
    all_passes = []
    for prompt, tokens, passes in drafted_runs(model, engine, 30):
        assert tokens == reference_tokens(reference, prompt, NEW_TOKENS)
        all_passes.append(passes)
    engine.close()
    assert len(all_passes) == 30
    assert NEW_TOKENS / np.mean(all_passes) > 1.5


def test_drafts_do_not_change_int8_output(model):
    engine = load_engine(model, Settings(device="cpu", threads=1, quantize="int8"))
    for prompt, tokens, _ in drafted_runs(model, engine, 12):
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
