"""Both ways of drafting against the training pass, and CaPE's tree."""

from contextlib import closing

import numpy as np
import pytest
import torch

from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.proposer import TreeBudget
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.glide import stored
from rest_lsp.glide.cape import PublishedProposer, expand
from rest_lsp.glide.network import Masks, Network
from rest_lsp.glide.source import load_learned
from rest_lsp.glide.stored import DEPTH
from rest_lsp.glide.teacher import Teacher
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.drafters import install, random_weights
from tests.support.models import save_tiny_model
from tests.support.trees import generate, plain_backend, random_tokens

LENGTH = 1200
# In log probabilities. The CPU's chain rounds weights and inputs to 8 bits.
TOLERANCE = {"torch": 1e-3, "cuda": 1e-3, "cpu": 0.2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    # No size is a whole number of the CPU kernel's panels.
    sizes = {"hidden_size": 72, "num_attention_heads": 6, "head_dim": 40}
    folder = tmp_path_factory.mktemp("odd")
    return Model.load(save_tiny_model(folder, max_position_embeddings=LENGTH, **sizes))


@pytest.fixture(
    scope="module", params=["torch", "cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def engine(model, kind):
    if kind == "cpu":
        made = load_engine(model, Settings(device="cpu", threads=1))
    else:
        plan, device = MemoryPlan(slots=3, max_length=LENGTH), "cuda" if kind == "cuda" else "cpu"
        made = Engine(plain_backend(model.folder, plan, device))
    with closing(made):
        yield made


def guess_after(engine, source, tokens, unread=0):
    engine.reset()
    list(engine.warm(tokens[: -1 - unread]))
    return source.guess(tokens, floor=0.0)


def training_pass(model, weights, tokens, phase, monkeypatch):
    """Log probabilities by token id, from the teacher's cache of the whole text and the mask."""
    monkeypatch.setattr("rest_lsp.glide.teacher.fastest_dtype", lambda _: torch.float32)
    shape = stored.target_shape(model)
    network = Network.of(shape, weights).requires_grad_(False)
    example = Teacher(model, network.vocabulary, torch.device("cpu")).run([*tokens, 0])
    masks = Masks.in_blocks(shape, torch.arange(len(tokens)), phase, torch.float32)
    rows = network.row_of[torch.tensor([tokens])]
    logits = network(rows, example.keys[None], example.values[None], masks)[0]
    by_id = torch.full((len(tokens), shape.vocab), -torch.inf)
    by_id[:, network.vocabulary] = logits.log_softmax(-1)
    return by_id.numpy()


@pytest.mark.parametrize(("length", "cross"), [(2, True), (35, True), (300, True), (37, False)])
def test_training_mask_equals_drafting_step_by_step(
    model, engine, kind, length, cross, monkeypatch
):
    weights = random_weights(model, cross_attention=cross)
    install(model, weights)
    prompt = random_tokens(np.random.default_rng(length), length)
    source = load_learned(model, engine, cross_attention=cross)
    ids, probabilities = guess_after(engine, source, prompt)

    def error(phase):
        text = [*prompt, *ids[:-1, 0].tolist()]
        expected = training_pass(model, weights, text, phase, monkeypatch)[-DEPTH:]
        return np.abs(np.take_along_axis(expected, ids, 1) - np.log(probabilities)).max()

    block_starts_at_root = (1 - length) % DEPTH
    assert ids.shape == (DEPTH, 8)
    assert error(block_starts_at_root) < TOLERANCE[kind]
    if cross:
        assert error((block_starts_at_root + 1) % DEPTH) > 2 * TOLERANCE[kind]


def test_cache_follows_edits_slots_and_the_window(model, engine):
    """A source with a past answers as a new one does."""
    install(model, random_weights(model))
    source, random = load_learned(model, engine), np.random.default_rng(0)
    texts = [random_tokens(random, length) for length in (20, 490, 900)]
    for _ in range(30):
        text = texts[random.integers(3)]
        kept = max(2, len(text) - random.choice([0, 0, 3, 60, 600]))
        text[kept:] = random_tokens(random, random.choice([1, 4, 50, 200]))
        del text[LENGTH - 20 :]
        proposer = PublishedProposer(source, cape=True)
        text += generate(engine, text, 5, proposer=proposer)[0]
        answers = source.guess(text, floor=0.0), load_learned(model, engine).guess(text, floor=0.0)
        for old, new in zip(*answers, strict=True):
            np.testing.assert_allclose(old, new, atol=1e-5)


def test_entries_that_the_target_has_not_read_yet_are_not_used(model, engine):
    install(model, random_weights(model))
    random = np.random.default_rng(0)
    prompt, answers = random_tokens(random, 50), []
    for _ in range(2):
        engine.reset()
        list(engine.warm(prompt[:44] + random_tokens(random, 6)))  # left behind as stale entries
        next(engine.generate(prompt[:44], max_tokens=1))
        answers.append(load_learned(model, engine).guess(prompt, floor=0.0)[1])
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("length", [1, LENGTH - 10])
@pytest.mark.parametrize("cape", [False, True])
def test_output_is_unchanged_at_both_ends_of_the_cache(model, engine, length, cape):
    install(model, random_weights(model))
    prompt = random_tokens(np.random.default_rng(1), length)
    proposer = PublishedProposer(load_learned(model, engine), cape=cape)
    drafted, _ = generate(engine, prompt, 20, proposer=proposer)
    assert drafted == generate(engine, prompt, 20)[0]


def test_cape_tree_has_the_published_shape():
    ids = np.arange(1, 33, dtype=np.int32).reshape(4, 8)
    tree = expand(99, ids, np.array([[0.29], [0.59], [0.79], [0.81]], np.float32))
    children = [tree.tokens[tree.parents == row].tolist() for row in range(len(tree))]
    assert tree.tokens[:5].tolist() == [99, 1, 9, 17, 25]
    assert children[:4] == [[*range(1, 9)], [*range(9, 15)], [*range(17, 21)], [25, 26]]
    assert not any(children[4:])


def test_cape_steps_down_at_each_threshold_itself():
    ids = np.arange(8, dtype=np.int32)[None]
    sizes = [len(expand(0, ids, np.array([[p]], np.float32))) - 2 for p in (0, 0.3, 0.6, 0.8, 1)]
    assert sizes == [7, 5, 3, 1, 1]


@pytest.mark.parametrize(("nodes", "depth"), [(0, 9), (3, 9), (6, 9), (64, 2), (64, 0)])
def test_cape_keeps_to_the_budget(model, engine, nodes, depth):
    install(model, random_weights(model))
    engine.reset()
    proposer = PublishedProposer(load_learned(model, engine), cape=True)
    tree = proposer.propose([5, 6], TreeBudget(nodes, depth))
    assert len(tree) <= nodes + 1
    assert tree.depths().max() == min(nodes, depth, DEPTH)
