"""The compiled pass, for each weight type."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch

from rest_lsp.engine.cpu.backend import CpuBackend
from rest_lsp.engine.cpu.machine import AVX512
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.progress import silent
from rest_lsp.settings import Settings
from tests.support.models import save_tiny_model
from tests.support.trees import generate, random_tokens, reference_model

# No size is a multiple of a panel.
AWKWARD = {
    "hidden_size": 120,
    "intermediate_size": 200,
    "vocab_size": 523,
    "num_attention_heads": 3,
}


@pytest.fixture(scope="module", params=["float32", "float16", "bfloat16", "int8", "int4"])
def loaded(request, tmp_path_factory):
    kind = request.param
    dtype = torch.bfloat16 if "int" in kind else getattr(torch, kind)
    folder = tmp_path_factory.mktemp(kind)
    save_tiny_model(folder, "qwen2", dtype=dtype, num_key_value_heads=1, **AWKWARD)
    settings = Settings(quantize=kind if "int" in kind else "none", threads=2)
    backend = CpuBackend(folder, Shape.of(Model.load(folder).config), settings, silent)
    assert kind in backend.description
    yield backend, folder
    backend.close()


def logits_of(backend, start, tree):
    verdict = backend.verify(0, start, tree, GREEDY, None)
    return np.array([verdict.logits(row) for row in range(len(tree))]), verdict


def test_logits_and_likeliest_tokens_match_transformers(loaded):
    backend, folder = loaded
    tokens = random_tokens(np.random.default_rng(0), 130)
    kind = backend.description.split(", ")[1]

    @torch.no_grad()
    def reference(dtype):
        return reference_model(folder, dtype)(torch.tensor([tokens])).logits[0, 90:].float().numpy()

    def error(logits):
        return np.abs(logits - expected).mean() / expected.std()

    expected = reference("float32")
    backend.read(0, 0, tokens[:90])
    logits, verdict = logits_of(backend, 90, Tree.chain(tokens[90:]))
    limits = {"float32": 1e-5, "int8": 0.08, "int4": 0.6}
    assert error(logits) < (limits.get(kind) or error(reference(kind)))
    top = torch.tensor(logits).softmax(-1).topk(verdict.top_ids.shape[1])
    assert np.array_equal(verdict.top_ids, top.indices)
    assert np.allclose(verdict.top_probabilities, top.values, atol=1e-5)


def test_a_row_does_not_depend_on_the_other_rows_by_one_bit(loaded):
    backend, _ = loaded
    random = np.random.default_rng(1)
    for start, rows in [(0, 5), (27, 13), (61, 65)]:
        if start:
            backend.read(0, 0, random_tokens(random, start))
        parents = [-1, *(random.integers(max(0, row - 5), row) for row in range(1, rows))]
        tree = Tree.of(random_tokens(random, rows), parents)
        together, _ = logits_of(backend, start, tree)
        for depth, row in enumerate(np.flatnonzero(tree.visibility()[-1])):
            alone, _ = logits_of(backend, start + depth, Tree.chain([tree.tokens[row]]))
            assert np.array_equal(alone[0], together[row])


def test_a_pass_past_the_cache_is_refused(loaded):
    backend, _ = loaded
    with pytest.raises(ValueError, match="past the cache"):
        backend.read(0, backend.max_length - 1, [1, 2])


SSE = "+sse2,+sse4.1,+sse4.2,+64bit"
OLDER_PROCESSORS = {"nehalem": SSE}  # the integer tiles for no instruction set in particular
if AVX512:
    OLDER_PROCESSORS["haswell"] = f"{SSE},+avx,+avx2,+fma,+f16c,+bmi,+bmi2"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for another x86 processor")
@pytest.mark.parametrize("name", OLDER_PROCESSORS)
def test_the_same_holds_when_compiled_for_an_older_processor(name):
    older = {**os.environ, "NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": OLDER_PROCESSORS[name]}
    chosen = "tiles or (transformers or one_bit) and (bfloat16 or int8)"
    tiles = __file__.replace("cpu_backend", "tiles")
    command = [sys.executable, "-m", "pytest", "-q", __file__, tiles, "-k", chosen]
    result = subprocess.run(command, env=older, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_a_cancelled_prompt_resumes_and_other_prompts_stay_cached(tiny_model):
    engine = load_engine(Model.load(tiny_model), Settings(device="cpu"))
    random = np.random.default_rng(2)
    first, second = random_tokens(random, 400), random_tokens(random, 300)
    expected = generate(engine, first, 5)[0]
    engine.reset()
    read = next(engine.generate(first, max_tokens=5)).read
    assert 0 < engine.cached_length(first) == read < 400
    generate(engine, second, 5)
    steps = list(engine.generate(first, max_tokens=5))
    assert sum(step.read for step in steps) == 400 - read
    assert [token for step in steps for token in step.tokens] == expected
    assert engine.cached_length(second) == 300
    engine.close()


def test_a_truncated_checkpoint_is_named(tmp_path):
    weights = save_tiny_model(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load_engine(Model.load(tmp_path), Settings(device="cpu"))
