"""What can be shown about CodeLlama-7B on a GPU without one."""

import collections
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.sampling import GREEDY, Sampling
from rest_lsp.engine.torch.backend import TorchBackend
from rest_lsp.engine.torch.device import dtype_for
from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.load import precisions
from rest_lsp.engine.torch.memory import (
    GIB,
    WORKSPACE_BYTES,
    MemoryPlan,
    plan_memory,
    token_bytes,
    weight_bytes,
)
from rest_lsp.engine.torch.packed import INT4, form_of
from rest_lsp.engine.torch.padded import PaddedStep
from rest_lsp.engine.torch.products import Products
from rest_lsp.engine.torch.selfcheck import device_fault
from rest_lsp.errors import UserError
from tests import gpu_check
from tests.support.trees import UNRECORDED, random_tree

ROOT = Path(__file__).parents[2]
CODELLAMA = named_shape("codellama-7b")[1]


def meta_backend(shape, plan):
    """Meta tensors have shapes and no values, so whatever needs a value on the host raises."""

    def read(name, size):
        return torch.empty(size, dtype=torch.bfloat16, device="meta")

    return TorchBackend(Llama(shape, read, plan), plan)


def plan_for(free, quantize="auto", forms=None):
    products = Products(CODELLAMA, torch.device("cpu"), torch.bfloat16)
    return plan_memory(CODELLAMA, 2, free, precisions(forms or {None: 1}, products, 2, quantize))


def held_by(part):
    if isinstance(part, torch.Tensor):
        return part.nbytes
    inner = part if isinstance(part, list) else getattr(part, "__dict__", {}).values()
    return sum(map(held_by, inner))


class Trace(TorchDispatchMode):
    """Records operators with their arguments' shapes, and answers copies to the host with zeros."""

    def __init__(self):
        super().__init__()
        self.calls, self.downloads = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = tree_leaves((args, kwargs))
        shown = [(x.shape, x.device.type) if torch.is_tensor(x) else x for x in leaves]
        self.calls.append((str(operator), shown))
        if kwargs.get("device") == torch.device("cpu") and args[0].is_meta:
            self.downloads += 1
            return torch.zeros(args[0].shape)
        return operator(*args, **kwargs)


@pytest.fixture(scope="module")
def backend():
    backend = meta_backend(replace(CODELLAMA, layers=2), MemoryPlan(1, 4096))
    backend.padded = PaddedStep(backend.model, backend.caches, UNRECORDED)
    return backend


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(0.8, 0.9)], ids=["greedy", "nucleus"])
def test_a_step_has_static_shapes_and_one_sync(backend, sampling):
    traces = []
    for start in (1000, 2000):
        tree = random_tree(np.random.default_rng(start), 16)
        with Trace() as trace:
            backend.verify(0, start, tree, sampling, np.zeros(16, np.float32))
        traces.append(trace.calls.copy())
        with trace:
            backend.keep(0, start, [0, 2, 7])
        assert trace.downloads == 1
    assert traces[0] == traces[1]


def test_a_graph_touches_nothing_on_the_host(backend):
    """A host tensor would be frozen into the recording."""
    for (work,) in backend.padded.graphs.values():
        with Trace() as trace:
            work()
        assert "'cpu'" not in str(trace.calls)
        assert collections.Counter(name for name, _ in trace.calls)["aten.addmm_.default"] == 4


@pytest.mark.parametrize("peek", [torch.Tensor.item, torch.Tensor.nonzero, bool])
def test_tracing_would_notice_a_sync(backend, peek):
    with pytest.raises((RuntimeError, NotImplementedError)), Trace():
        peek(backend.model.norm[0])


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (8, MemoryPlan(slots=1, max_length=4096, four_bit=True)),
        (12, MemoryPlan(slots=3, max_length=4096, four_bit=True)),
        (16, MemoryPlan(slots=1, max_length=3735)),
        (24, MemoryPlan(slots=4, max_length=4096)),
        (80, MemoryPlan(slots=4, max_length=8425)),
    ],
)
def test_codellama_fits_each_card(card, expected):
    free = (card - 1) * GIB  # The CUDA context and a desktop take the rest.
    plan = plan_for(free)
    assert plan == expected
    backend = meta_backend(CODELLAMA, plan)
    caches = sum(cache.nbytes for cache in backend.caches)
    assert held_by(backend.model) + caches + 0.9 * WORKSPACE_BYTES < free


@pytest.mark.parametrize(("bytes_each", "spare"), [(2, 0), (INT4.bytes_each, 256 * 2**20)])
def test_the_plan_counts_the_bytes_that_are_allocated(bytes_each, spare):
    backend = meta_backend(CODELLAMA, MemoryPlan(1, 2048, four_bit=bool(spare)))
    planned = weight_bytes(CODELLAMA, 2, bytes_each) - spare
    assert planned == pytest.approx(held_by(backend.model), rel=1e-3)
    assert token_bytes(CODELLAMA, 2) == backend.caches[0][..., 0, :].nbytes == 512 * 1024


@pytest.mark.parametrize(
    ("stored", "card", "is_kept"), [("Q4_K", 8, True), ("Q8_0", 12, True), ("Q8_0", 8, False)]
)
def test_a_file_is_rounded_again_only_if_it_would_not_run(stored, card, is_kept):
    plan = plan_for((card - 1) * GIB, forms={form_of(stored, 4096): 1})
    assert (bool(plan.kept), plan.four_bit) == (is_kept, not is_kept)


def test_a_model_that_does_not_fit_is_refused_with_the_way_out():
    with pytest.raises(UserError, match=r"needs 14.2 GiB.* 11.0 GiB free.*quantize to int4"):
        plan_for(11 * GIB, "none")
    with pytest.raises(UserError, match=r"needs 5.8 GiB.*smaller model\.$"):
        plan_for(4 * GIB)


@pytest.mark.parametrize(("card", "dtype"), [((7, 5), torch.float16), ((8, 6), torch.bfloat16)])
def test_the_type_follows_the_card(monkeypatch, card, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card)
    assert dtype_for(torch.device("cuda")) == dtype


def ignoring_the_mask(attend, queries, keys, values, mask):
    return attend(queries, keys, values)


def wrong_for_one_row(attend, queries, keys, values, mask):
    return attend(queries, keys, values.flip(2) if queries.shape[2] == 1 else values, mask)


@pytest.mark.parametrize("fault", [None, ignoring_the_mask, wrong_for_one_row])
def test_the_self_check_tells_rounding_from_a_faulty_kernel(monkeypatch, fault):
    sound = torch.nn.functional.scaled_dot_product_attention

    def attend(*inputs):
        return fault(sound, *inputs) if fault and inputs[0].itemsize == 2 else sound(*inputs)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attend)
    found = device_fault(None, torch.device("cpu"), torch.bfloat16)
    assert found == (fault and "its results differ from the CPU's")


def test_gpu_check_fails_without_a_gpu_and_still_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu_check.main(tmp_path / "report.txt")
    report = (tmp_path / "report.txt").read_text()
    assert "torch's CUDA" in report
    assert "nothing was checked" in report
    assert str(Path("tests/engine/test_cuda.py")) in gpu_check.CUDA_TESTS


BARE_HOST = """
import runpy, sys
absent = "typer rich numba platformdirs pygls lsprotocol watchdog pathspec hypothesis"
sys.modules.update(dict.fromkeys(absent.split()))
import pytest
chosen = "tokens_of_transformers or one_sync"
assert pytest.main(["-q", "-k", chosen, "tests/engine/test_cuda.py"]) == 0
sys.argv[1:] = "--shape tiny --context 40 --repeats 1".split()
runpy.run_module("rest_lsp.bench.step", run_name="__main__")
"""


def test_the_cuda_tests_and_bench_step_run_on_a_bare_host():
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(
        [sys.executable, "-c", BARE_HOST], cwd=ROOT, env=env, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "transformers ms" in result.stdout
    assert "× floor" in result.stdout
