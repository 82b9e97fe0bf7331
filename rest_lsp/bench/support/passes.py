"""Times one verification pass against tree size, on random weights."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from rest_lsp.bench.support.report import Row, hardware, print_table, write_json
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.backend import Backend
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch import memory
from rest_lsp.engine.torch.device import dtype_for, free_bytes, open_device, release, wait
from rest_lsp.engine.torch.generic import TransformersBackend
from rest_lsp.engine.torch.llama import ReadWeight
from rest_lsp.engine.torch.load import build_backend, precisions
from rest_lsp.engine.torch.products import Products
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError

NODES = (0, 3, 7, 15, 16, 31, 64)
READS = (16, 64, 128, 256)
_PROBE_BYTES = 2**30  # or a pass's bytes, so that a cache helps the probe as it does a pass


@dataclass
class Timings:
    """The tables of one run. Each backend that is timed adds a column, and ours comes first."""

    name: str
    context: int
    repeats: int
    device: torch.device

    def __post_init__(self) -> None:
        self.config, self.shape = named_shape(self.name)
        most = self.shape.max_positions - max(READS)
        if not 1 <= self.context <= most or not 1 <= self.repeats <= 10_000:
            raise UserError(
                f"Out of range. Use a --context of 1 to {most}, --repeats of 1 to 10000."
            )
        self.passes: list[Row] = [{"nodes": nodes} for nodes in NODES]
        self.reads: list[Row] = [{"tokens": count} for count in READS]
        self.facts: Row = {"shape": self.name, "context": self.context, "host": hardware()}

    def add_ours(self, backend: Backend, pass_bytes: float, load_s: float) -> None:
        spare = free_bytes(self.device) // 3
        bandwidth = _bandwidth(self.device, int(min(_PROBE_BYTES, pass_bytes, spare)))
        self.add("rest-lsp ms", backend)
        floor = pass_bytes / bandwidth * 1000
        for row in self.passes:
            row |= {"floor ms": floor, "× floor": row["rest-lsp ms"] / floor}
        self.facts |= {"backend": backend.description, "notice": backend.notice, "load_s": load_s}
        self.facts |= {"torch": torch.__version__, "bytes_per_second": bandwidth}
        self.facts["agreement"] = _agreement(backend, self.shape, self.context, self.repeats)

    def add(self, column: str, backend: Backend) -> None:
        """Wall time of all that a step asks of a backend: upload, pass, choice, sync, `keep`."""
        random, context = np.random.default_rng(0), self.context

        def tokens(count: int) -> list[int]:
            return random.integers(self.shape.vocab, size=count).tolist()

        def read(start: int, prompt: list[int]) -> None:
            for done in range(0, len(prompt), backend.prefill_chunk):
                backend.read(0, start + done, prompt[done : done + backend.prefill_chunk])

        def step(tree: Tree) -> None:
            backend.verify(0, context, tree, GREEDY, np.zeros(len(tree), np.float32))
            if len(tree) > 2:
                backend.keep(0, context, [0, 2])

        read(0, tokens(context))
        for row in self.passes:
            rows = row["nodes"] + 1
            tree = Tree.of(tokens(rows), [(node - 1) // 2 for node in range(rows)])
            row[column] = _median_ms(partial(step, tree), self.repeats, self.device)
        for row in self.reads:
            work = partial(read, context, tokens(row["tokens"]))
            row[column] = _median_ms(work, min(self.repeats, 5), self.device)

    def report(self, json: Path | None) -> None:
        facts = self.facts
        title = f"{self.name}, {self.context} cached, {facts['backend']}"
        print_table(f"{title}, {facts['bytes_per_second'] / 1e9:.0f} GB/s", self.passes)
        print_table("Reading more of a prompt", self.reads)
        print(f"\nLoading, with any compiling and recording, took {facts['load_s']:.1f} s.")
        print(f"In passes of 16 rows, {facts['agreement']:.1%} chose the token they chose alone.")
        if facts["notice"]:
            print(facts["notice"])
        write_json(json, facts | {"rows": self.passes, "reads": self.reads})


def run(
    name: str, context: int, device_name: str, int4: bool, repeats: int, json: Path | None
) -> None:
    """Times the torch backend, on any device."""
    device = open_device(device_name)
    timings = Timings(name, context, repeats, device)
    shape, dtype = timings.shape, torch.bfloat16 if device.type == "cpu" else dtype_for(device)
    products, began = Products(shape, device, dtype), time.perf_counter()
    (precision, *_) = precisions({None: 1}, products, 2, "int4" if int4 else "none")
    memory.plan_memory(shape, 2, free_bytes(device), [precision])  # or refuses
    plan, read = memory.MemoryPlan(1, context + max(READS), int4), random_weights(device, dtype)
    with closing(build_backend(shape, read, plan, products=products)) as backend:
        needed = pass_bytes(shape, context, precision.bytes_each, 2)
        timings.add_ours(backend, needed, time.perf_counter() - began)
        if backend.padded:
            backend.padded = None
            timings.add("plain step ms", backend)
    room = free_bytes(device) - memory.weight_bytes(shape, 2, 2)
    if not int4 and memory.plan_caches(room, memory.token_bytes(shape, 2), context + max(READS)):
        peer = TransformersBackend(_eager_model(timings.config, device, dtype))
        timings.add("transformers ms", peer)
    timings.report(json)


def random_weights(device: torch.device, dtype: torch.dtype) -> ReadWeight:
    return lambda _, size: _randomized(torch.empty(size, dtype=dtype, device=device))


def pass_bytes(shape: Shape, context: int, layer_bytes: float, head_bytes: float) -> float:
    """Each weight of the layers and the head once, at these sizes, and a 16-bit cache once."""
    weights = memory.layer_weights(shape) * layer_bytes + shape.vocab * shape.hidden * head_bytes
    return weights + context * memory.token_bytes(shape, 2)


def _bandwidth(device: torch.device, size: int) -> float:
    """Bytes a second: the better of copying and of reading, so that the floor is not flattering."""
    source = torch.rand(size // 4, device=device)
    target = torch.empty_like(source)
    copy_ms = _median_ms(lambda: [target.copy_(source) for _ in range(8)], 3, device) / 8
    read_ms = _median_ms(lambda: [source.sum() for _ in range(8)], 3, device) / 8
    return max(2 * size / copy_ms, size / read_ms) * 1000


def _randomized(weight: torch.Tensor) -> torch.Tensor:
    """The spread of trained weights. Zeros would run faster than real data does."""
    return weight.uniform_(-0.035, 0.035) if weight.ndim > 1 else weight.uniform_(0.2, 0.6)


def _eager_model(config: dict[str, Any], device: torch.device, dtype: torch.dtype) -> Any:
    release(device)
    with torch.device("meta"):
        settings = transformers.AutoConfig.for_model(**config)
        model = transformers.AutoModelForCausalLM.from_config(settings, dtype=dtype)
    model.to_empty(device=device).eval().requires_grad_(False).tie_weights()
    for weight in [*model.parameters(), *model.buffers()]:
        _randomized(weight)
    return model


def _agreement(backend: Backend, shape: Shape, context: int, repeats: int) -> float:
    """How often drafts leave the choice alone. Random weights tie more often than trained ones."""

    def choices(start: int, tokens: list[int]) -> list[int]:
        draws = np.zeros(len(tokens), np.float32)
        return backend.verify(0, start, Tree.chain(tokens), GREEDY, draws).top_ids[:, 0].tolist()

    same = []
    for tokens in np.random.default_rng(0).integers(shape.vocab, size=(repeats, 16)).tolist():
        alone = [choices(context + row, [token])[0] for row, token in enumerate(tokens)]
        same.append(np.equal(alone, choices(context, tokens)))
    return float(np.mean(same))


def _median_ms(work: Callable[[], object], repeats: int, device: torch.device) -> float:
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        work()
        wait(device)
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times[1:])  # The first run warms up.
