"""The padded step against the plain one. Each test runs on the CPU, and on CUDA where there is one.

This file needs only torch, transformers, numpy and pytest: `python -m pytest -m cuda THIS_FILE`.
"""

import weakref
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from rest_lsp.bench.support.passes import random_weights
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.backend import MAX_ROWS
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.sampling import GREEDY, Sampling, choose
from rest_lsp.engine.torch import memory
from rest_lsp.engine.torch.attention import stock_attention
from rest_lsp.engine.torch.choice import make_verdict
from rest_lsp.engine.torch.device import dtype_for, free_bytes, freeing_on_failure, running
from rest_lsp.engine.torch.load import build_backend, precisions
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.engine.torch.packed import form_of
from rest_lsp.engine.torch.padded import ROW_BUCKETS, cuda_variants
from rest_lsp.engine.torch.products import UNPACKING, Products
from rest_lsp.engine.torch.selfcheck import device_fault
from rest_lsp.engine.tree import Tree
from tests.support.trees import (
    UNRECORDED,
    Oracle,
    generate,
    plain_backend,
    random_tokens,
    random_tree,
    reference_model,
    reference_tokens,
)

cuda = pytest.mark.cuda
DEVICES = ["cpu", pytest.param("cuda", marks=cuda)]
PLAN = MemoryPlan(slots=2, max_length=300)


@pytest.fixture(
    params=["cpu", pytest.param("graphs", marks=cuda), pytest.param("triton", marks=cuda)]
)
def build(request, tiny_model):
    """Makes a backend that has a padded step, or one that tried `change(variant)` first."""

    def build(plan=PLAN, dtype=torch.float32, change=None):
        backend = plain_backend(
            tiny_model, plan, "cpu" if request.param == "cpu" else "cuda", dtype
        )

        def variant():
            if request.param == "cpu":
                return UNRECORDED
            variants = cuda_variants(backend.model)
            if request.param == "graphs":
                return replace(variants[-1], spans=UNRECORDED.spans)
            if len(variants) == 1:
                pytest.skip("Triton needs Ampere or newer")
            return variants[0]

        backend.speed_up(change(variant) if change else [variant()])
        assert change or (backend.padded and backend.notice is None), backend.notice
        return backend

    return build


def assert_exact(backend, folder):
    prompt = random_tokens(np.random.default_rng(0), 90)
    expected = reference_tokens(reference_model(folder), prompt, 40)
    oracle = Oracle(prompt + expected, lambda random: random.integers(6))
    assert generate(Engine(backend), prompt, 40, proposer=oracle, tree_size=16)[0] == expected


def test_padded_step_gives_the_tokens_of_transformers(build, tiny_model):
    assert_exact(build(), tiny_model)


def test_every_read_goes_through_the_padded_step(build, monkeypatch):
    backend, random = build(), np.random.default_rng(0)
    monkeypatch.delattr(type(backend), "plain")
    engine = Engine(backend)
    for length in (5, 66, 130, 290):
        assert len(generate(engine, random_tokens(random, length), 2)[0]) == 2


def test_padded_step_equals_plain_step_at_every_bucket_edge(build):
    backend, random = build(), np.random.default_rng(0)
    counts = {rows + step for rows in ROW_BUCKETS for step in (-1, 0, 1)}
    counts -= {0, ROW_BUCKETS[-1] + 1}
    backend.plain(0, 0, Tree.chain(random_tokens(random, PLAN.max_length)))
    for count in sorted(counts):
        bucket = min(rows for rows in ROW_BUCKETS if rows >= count)
        edges = {span - bucket + step for span in UNRECORDED.spans for step in (-1, 0, 1)}
        for start in sorted({0, PLAN.max_length - count, *(max(edge, 0) for edge in edges)}):
            tree = random_tree(random, count)
            backend.caches[1].fill_(100)  # Stale entries, loud enough to show if one is read.
            backend.copy(0, 1, start)
            padded = backend.padded(1, start, tree)[:count]
            torch.testing.assert_close(padded, backend.plain(0, start, tree), atol=1e-3, rtol=0)
            written = [cache[..., : start + count, :] for cache in backend.caches]
            torch.testing.assert_close(*written, atol=2e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_logits_stay_near_those_of_transformers(build, tiny_model, dtype):
    backend, random = build(MemoryPlan(1, 200), dtype), np.random.default_rng(0)
    prompt, tree = random_tokens(random, 100), random_tree(random, 1)
    backend.read(0, 0, prompt)
    logits = backend.verify(0, 100, tree, GREEDY, np.zeros(1, np.float32)).logits(0)
    expected = reference_model(tiny_model)(torch.tensor([[*prompt, tree.tokens[0]]])).logits[0, -1]
    assert (torch.from_numpy(logits) - expected).norm() < 0.1 * expected.norm()


def test_4_bit_weights_are_small_and_drafts_do_not_change_their_output(build, tiny_model):
    backend, random = build(MemoryPlan(1, 200, four_bit=True)), np.random.default_rng(0)
    full = plain_backend(tiny_model, PLAN, backend.model.device)
    assert (
        backend.model.layers[0].qkv.packed.codes.nbytes * 8
        == full.model.layers[0].qkv.weight.nbytes
    )
    tree = random_tree(random, 16)
    logits = [each.model.logits(each.plain(0, 0, tree)).flatten() for each in (backend, full)]
    assert 0.85 < torch.cosine_similarity(*logits, dim=0) < 0.999

    engine, prompt = Engine(backend), random_tokens(random, 30)
    alone, _ = generate(engine, prompt, 16)
    oracle = Oracle(prompt + alone, lambda random: 7)
    assert generate(engine, prompt, 16, proposer=oracle, tree_size=16) == (alone, 2)


def ignoring_the_tree(model, cache, rows, span):
    rows.visible.copy_(torch.ones_like(rows.visible).tril())
    return stock_attention(model, cache, rows, span)


def poisoning_the_cache(model, cache, rows, span):
    cache.fill_(torch.nan)
    return stock_attention(model, cache, rows, span)


def waiting_for_the_device(model, cache, rows, span):
    """CUDA refuses to record this. Elsewhere nothing is recorded, so the refusal is imitated."""
    if not cache.is_cuda:
        raise RuntimeError("operation not permitted when stream is capturing\nand more lines")
    return stock_attention(model, cache, rows, max(span, int(rows.start)))


@pytest.mark.parametrize("fault", [ignoring_the_tree, poisoning_the_cache, waiting_for_the_device])
def test_a_faulty_step_falls_back_to_the_plain_one_and_says_so(build, tiny_model, fault):
    backend = build(change=lambda variant: [replace(variant(), name="Faulty", attention=fault)])
    assert backend.padded is None
    assert backend.notice.startswith("Faulty failed: ")
    assert backend.notice.endswith("Using the plain step, which is slower.")
    assert "\n" not in backend.notice
    assert_exact(backend, tiny_model)


def test_a_step_that_replays_nothing_gives_way_to_the_next_variant(build, tiny_model):
    def record_only(work):
        work()
        return lambda: None

    backend = build(change=lambda good: [replace(good(), name="Stale", record=record_only), good()])
    assert backend.padded is not None
    assert "Stale failed: a pass of 256 rows differs from the plain step" in backend.notice
    assert_exact(backend, tiny_model)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("temperature", "top_p"), [(1, 1), (0.2, 0.95), (1.5, 0.5), (1, 1e-9)])
def test_the_device_chooses_as_the_host_does(device, temperature, top_p):
    random, sampling = np.random.default_rng(0), Sampling(temperature, top_p)
    logits = random.normal(size=(MAX_ROWS, 3000)).astype(np.float32) * 3
    logits[::2] = logits[::2].round()  # Ties, as 16-bit logits have.
    logits[2] = 0
    draws = random.random(MAX_ROWS, np.float32)
    draws[:2] = 0, np.nextafter(np.float32(1), np.float32(0))
    verdict = make_verdict(torch.from_numpy(logits).to(device), sampling, draws)
    for row, scores in enumerate(logits):
        token, probability = choose(scores, sampling, float(draws[row]))
        assert verdict.sampled[0][row] == token
        assert verdict.sampled[1][row] == pytest.approx(probability, rel=1e-4)
        best, probability = choose(scores, GREEDY, 0)
        assert verdict.top_ids[row, 0] == best
        assert verdict.top_probabilities[row, 0] == pytest.approx(probability, rel=1e-4)
        assert scores[verdict.top_ids[row]].tolist() == sorted(scores, reverse=True)[:8]


@pytest.mark.parametrize("device", DEVICES)
def test_running_out_of_memory_raises_memory_error(device):
    with pytest.raises(MemoryError), running():
        torch.empty(2**58, dtype=torch.uint8, device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_failed_load_frees_its_memory_while_the_error_is_kept(device):
    device, shape, made = torch.device(device), named_shape("tiny")[1], []

    def read(name, size):
        weight = torch.ones((2**58,) if "layers.1" in name else size, device=device)
        made.append(weakref.ref(weight))
        return weight

    free_bytes(device)
    before = torch.cuda.memory_reserved()
    with pytest.raises(MemoryError) as kept, freeing_on_failure(device):
        build_backend(shape, read, PLAN)
    assert kept.value.__traceback__
    assert len(made) > 9
    assert not any(weight() is not None for weight in made)
    assert torch.cuda.memory_reserved() <= before


@cuda
@pytest.mark.parametrize("step", ["graphs", "plain"])
def test_a_setting_turns_triton_or_graphs_off(step):
    read = random_weights(torch.device("cuda"), torch.float16)
    backend = build_backend(named_shape("tiny")[1], read, PLAN, step=step)
    assert backend.description.endswith({"graphs": "CUDA graphs", "plain": "float16"}[step])
    assert (backend.padded is None, backend.notice) == (step == "plain", None)


@cuda
@pytest.mark.parametrize("name", ["codellama-7b", "qwen2.5-coder-1.5b"])
def test_a_real_gpu_passes_the_self_check_of_mps(name):
    device = torch.device("cuda")
    assert device_fault(named_shape(name)[1], device, dtype_for(device)) is None


@cuda
@pytest.mark.parametrize("card", [8, 12, 16, 24])
def test_codellama_stays_within_its_memory_plan(card):
    device, shape = torch.device("cuda"), named_shape("codellama-7b")[1]
    products, free = Products(shape, device, dtype_for(device)), free_bytes(device)
    plan = memory.plan_memory(
        shape, 2, (card - 1) * memory.GIB, precisions({None: 1}, products, 2, "auto")
    )
    way = next(precisions({None: 1}, products, 2, "int4" if plan.four_bit else "none"))
    planned = memory.weight_bytes(shape, 2, way.bytes_each) + memory.WORKSPACE_BYTES
    planned += plan.slots * plan.max_length * memory.token_bytes(shape, 2)
    if free < planned:
        pytest.skip("needs a larger card")
    read = random_weights(device, dtype_for(device))
    with closing(build_backend(shape, read, plan, products=products)) as backend:
        prompt = random_tokens(np.random.default_rng(0), plan.max_length - 70)
        oracle = Oracle(prompt, lambda random: 0)
        generate(
            Engine(backend), prompt, 4, proposer=oracle, tree_size=64, sampling=Sampling(1, 0.9)
        )
        assert backend.notice is None
        assert free - torch.cuda.mem_get_info()[0] <= planned
    assert free - free_bytes(device) < memory.WORKSPACE_BYTES / 2  # Loaded kernels stay.


@cuda
def test_cuda_reports_one_sync_a_step(tiny_model, recwarn):
    backend = plain_backend(tiny_model, PLAN, "cuda", torch.float16)
    backend.speed_up(cuda_variants(backend.model))
    tree = random_tree(np.random.default_rng(0), 9)
    torch.cuda.set_sync_debug_mode("warn")
    recwarn.clear()
    try:
        backend.verify(0, 20, tree, Sampling(0.8, 0.9), np.zeros(9, np.float32))
        backend.keep(0, 20, [0, 3])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in recwarn) == 1


@cuda
@pytest.mark.parametrize("stored", ["Q4_0", "Q4_K", "Q5_K", "Q6_K", "Q8_0"])
def test_every_product_is_right_on_this_card(stored):
    device, form = torch.device("cuda"), form_of(stored, 256)
    products = Products(named_shape("qwen2.5-coder-1.5b")[1], device, dtype_for(device))
    assert products.best(form) is not UNPACKING
    assert products.failures == {}
