"""Whatever is drafted, every backend emits the tokens of transformers' `generate`."""

import numpy as np
import pytest
import torch

from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.torch.load import load_backend
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.models import FAMILIES, save_tiny_model
from tests.support.trees import (
    UNRECORDED,
    Oracle,
    generate,
    random_tokens,
    reference_model,
    reference_tokens,
)

POSITIONS = 192
OTHERS = {
    "gpt2": ("gpt2", {}),
    "starcoder2, windowed": ("starcoder2", {"sliding_window": 12}),
    "gemma2, half windowed": (
        "gemma2",
        {"sliding_window": 12, "head_dim": 16, "tie_word_embeddings": False},
    ),
}
CASES = [
    *((model, backend) for model in FAMILIES for backend in ("cpu", "plain", "padded")),
    *((model, "transformers") for model in OTHERS),
    *(pytest.param((model, "CUDA graphs"), marks=pytest.mark.cuda) for model in FAMILIES),
]
DRAFTS = {
    "right": lambda random: 7,
    "wrong": lambda random: 0,
    "partly right": lambda random: random.integers(5),
}


@pytest.fixture(scope="module", params=CASES, ids=" on ".join)
def pair(request, tmp_path_factory):
    """An engine, and a function that gives the reference's continuation."""
    name, kind = request.param
    architecture, config = (FAMILIES | OTHERS)[name]
    folder = tmp_path_factory.mktemp("model")
    save_tiny_model(folder, architecture, max_position_embeddings=POSITIONS, **config)
    model, settings = Model.load(folder), Settings(device="cpu", threads=1)
    if kind in ("cpu", "transformers"):
        engine = load_engine(model, settings)
    elif kind == "CUDA graphs":
        with pytest.MonkeyPatch.context() as patch:  # In 16 bits a near-tie could flip.
            patch.setattr("rest_lsp.engine.torch.load.dtype_for", lambda device: torch.float32)
            engine = load_engine(model, Settings(device="cuda"))
    else:
        backend = load_backend(model, settings)
        backend.speed_up([UNRECORDED] if kind == "padded" else [])
        engine = Engine(backend)
    assert engine.notice is None
    assert kind == "plain" or kind in engine.description
    reference = reference_model(folder)
    yield engine, lambda prompt, count: reference_tokens(reference, prompt, count)
    engine.close()


@pytest.mark.parametrize("drafts", DRAFTS)
def test_drafts_change_only_the_number_of_passes(pair, drafts):
    engine, reference = pair
    random = np.random.default_rng(len(drafts))
    for length, nodes in [(1, 7), (37, 16), (140, 64)]:
        prompt = random_tokens(random, length)
        expected = reference(prompt, 24)
        oracle = Oracle(prompt + expected, DRAFTS[drafts])
        tokens, passes = generate(engine, prompt, 24, proposer=oracle, tree_size=nodes)
        assert tokens == expected
        assert passes in {"right": [3], "wrong": [24], "partly right": range(4, 24)}[drafts]


def test_a_stop_token_inside_a_draft_ends_the_output(pair):
    engine, reference = pair
    prompt = random_tokens(np.random.default_rng(1), 20)
    expected = reference(prompt, 16)
    stop = next(index for index in range(2, 7) if expected[index] not in expected[:index])
    oracle = Oracle(prompt + expected, DRAFTS["right"])
    options = {"proposer": oracle, "tree_size": 12, "stop_ids": frozenset({expected[stop]})}
    assert generate(engine, prompt, 16, **options) == (expected[: stop + 1], 1)
    # The drafts that followed the stop must not be left in the cache.
    prompt += [*expected[: stop + 1], 5, 6]
    assert generate(engine, prompt, 6)[0] == reference(prompt, 6)


@pytest.mark.parametrize("room", [1, 2, 19])
def test_a_full_cache_ends_the_output(pair, room):
    engine, reference = pair
    assert engine.max_length == POSITIONS
    prompt = random_tokens(np.random.default_rng(room), POSITIONS - room)
    expected = reference(prompt, room)
    oracle = Oracle(prompt + expected, DRAFTS["partly right"])
    assert generate(engine, prompt, 100, proposer=oracle, tree_size=64)[0] == expected


def test_prompts_that_share_prefixes_reuse_and_copy_slots(pair):
    engine, reference = pair
    random = np.random.default_rng(2)
    texts = [random_tokens(random, 120)]
    for _ in range(10):
        earlier = texts[random.integers(len(texts))]
        shared = random.choice([10, 30, len(earlier) - 3, len(earlier)])
        prompt = (earlier[:shared] + random_tokens(random, random.choice([1, 4, 70])))[:180]
        expected = reference(prompt, 6)
        oracle = Oracle(prompt + expected, DRAFTS["partly right"])
        assert generate(engine, prompt, 6, proposer=oracle, tree_size=9)[0] == expected
        texts.append(prompt + expected)


def test_a_seed_gives_the_same_sample_with_and_without_drafts(pair):
    engine, reference = pair
    prompt = random_tokens(np.random.default_rng(3), 15)
    sampling = Sampling(temperature=0.9, top_p=0.8, seed=4)
    alone, _ = generate(engine, prompt, 24, sampling=sampling)
    assert alone != reference(prompt, 24)
    oracle = Oracle(prompt + alone, DRAFTS["right"])
    drafted = generate(engine, prompt, 24, sampling=sampling, proposer=oracle, tree_size=20)
    assert drafted == (alone, 3)
