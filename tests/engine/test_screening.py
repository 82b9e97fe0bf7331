"""The screened head, against the same head read whole."""

import json

import numpy as np
import pytest

from rest_lsp.bench.support.random_models import save_random_weights
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.backend import FEW_TOKENS, TOP_K
from rest_lsp.engine.cpu.backend import CpuBackend
from rest_lsp.engine.cpu.packing import aligned_zeros
from rest_lsp.engine.cpu.records import STATE
from rest_lsp.engine.cpu.screening import ScreenedHead, is_worthwhile
from rest_lsp.engine.quantized import Weight
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Tree
from rest_lsp.progress import silent
from rest_lsp.settings import Settings

VOCAB, HIDDEN = 5000, 256


def test_only_a_large_head_of_many_bits_gets_a_copy():
    qwen, codellama = (named_shape(name)[1] for name in ("qwen2.5-coder-0.5b", "codellama-7b"))
    assert is_worthwhile(qwen, "Q8_0") and is_worthwhile(qwen, "BF16")
    assert not is_worthwhile(qwen, "Q6_K") and not is_worthwhile(codellama, "BF16")


@pytest.mark.parametrize("dtype", ["F16", "BF16", "Q8_0"])
def test_the_likeliest_are_exact_though_a_few_inputs_and_weights_are_huge(dtype):
    random = np.random.default_rng(0)
    values = random.standard_normal((VOCAB, HIDDEN), np.float32)
    values *= random.lognormal(0, 0.2, (VOCAB, 1)).astype(np.float32)
    inputs = random.standard_normal((40, HIDDEN), np.float32)
    values[:, 3] += 12  # which coarsens the steps of its neighbours
    inputs[:, 5] *= 30
    weight = {
        "F16": Weight("F16", values.astype(np.float16)),
        "BF16": Weight("BF16", (values.view(np.uint32) >> 16).astype(np.uint16)),
        "Q8_0": Weight("F32", values).as_q8(),
    }[dtype]
    assert np.abs(weight.float32() - values).max() < 0.2
    head, state, ids = ScreenedHead(weight, aligned_zeros), np.zeros(1, STATE), np.arange(VOCAB)
    state["screen"], state["normed"] = head.record(), inputs.ctypes.data
    state["hidden"] = state["stride"] = HIDDEN
    estimates, whole = inputs @ head.estimator.rows(ids).T, inputs @ weight.float32().T

    computed = 0
    for row, expected in enumerate(whole):
        assert np.allclose(head.logits(state, row), expected, atol=1e-3)
        few = random.choice(ids, FEW_TOKENS)
        assert np.allclose(head.logits_of(state, estimates, row, few), expected[few], atol=1e-3)
        allowed = ids[row % 3 :: 3]
        found = head.logits_of(state, estimates, row, allowed)
        best = np.argsort(-expected[allowed])[:TOP_K]
        assert np.array_equal(np.argsort(-found)[:TOP_K], best)
        assert np.allclose(found[best], expected[allowed[best]], atol=1e-3)
        computed += np.mean(found != estimates[row, allowed]) / len(whole)
    assert computed < 0.8


@pytest.mark.parametrize("quantize", ["none", "int8"])
def test_a_pass_ranks_as_the_whole_head_does_in_any_tree(tmp_path, quantize):
    config, shape = named_shape("tiny")
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_random_weights(tmp_path, shape, silent)
    backend = CpuBackend(tmp_path, shape, Settings(quantize=quantize, threads=2), silent)
    tokens, allowed = list(range(100, 130)), np.arange(1, shape.vocab, 7)

    def answer(verdict, row):
        top = verdict.top_ids[row].tolist(), verdict.top_probabilities[row].tolist()
        return *top, verdict.logits_of(row, allowed).tolist()

    verdict = backend.verify(0, 0, Tree.chain(tokens), GREEDY, None)
    assert verdict.some_logits
    for row in range(len(tokens)):
        shares = np.exp(logits := verdict.logits(row)) / np.exp(logits).sum()
        best = np.argsort(-logits, kind="stable")[:TOP_K]
        assert np.array_equal(verdict.top_ids[row], best)
        assert np.allclose(verdict.top_probabilities[row], shares[best], rtol=2e-3, atol=0)
    together = [answer(verdict.after(row), 0) for row in range(len(tokens))]
    for start, token in enumerate(tokens):
        alone = backend.verify(0, start, Tree.chain([token]), GREEDY, None)
        assert answer(alone, 0) == together[start]
    backend.close()
