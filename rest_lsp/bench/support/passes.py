"""Times one verification pass of the torch backend against tree size, on random weights."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from rest_lsp.bench.support.report import hardware, print_table, write_json
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.backend import MAX_ROWS, Backend
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch import memory
from rest_lsp.engine.torch.device import dtype_for, free_bytes, open_device, release, wait
from rest_lsp.engine.torch.generic import TransformersBackend
from rest_lsp.engine.torch.llama import ReadWeight
from rest_lsp.engine.torch.load import build_backend
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError

NODES = (0, 3, 7, 15, 16, 31, 64)
READS = (16, 64, 128, 256)
_PROBE_BYTES = 2**30  # or the weights' size, so that a cache helps the probe as it does a pass


def run(
    name: str, context: int, device_name: str, int4: bool, repeats: int, json: Path | None
) -> None:
    config, shape = named_shape(name)
    if not 1 <= context <= shape.max_positions - MAX_ROWS or not 1 <= repeats <= 10_000:
        most = shape.max_positions - MAX_ROWS
        raise UserError(f"Out of range. Use a --context of 1 to {most}, --repeats of 1 to 10000.")
    device = open_device(device_name)
    dtype = torch.bfloat16 if device.type == "cpu" else dtype_for(device)
    memory.plan_memory(shape, 2, free_bytes(device), "int4" if int4 else "none")  # or refuses
    bandwidth = _bandwidth(device, min(_PROBE_BYTES, memory.weight_bytes(shape, 2, False)))
    floor = _bytes_read(shape, context, int4) / bandwidth * 1000

    began = time.perf_counter()
    plan = memory.MemoryPlan(1, context + max(READS), int4)
    backend = build_backend(shape, random_weights(device, dtype), plan)
    load_s = time.perf_counter() - began
    description, notice = backend.description, backend.notice
    times = {"rest-lsp ms": _time_passes(backend, shape, context, repeats, device)}
    agreement = _agreement(backend, shape, context, repeats)
    reads = {"rest-lsp ms": _time_reads(backend, context, repeats, device)}
    if backend.padded:
        backend.padded = None
        times["plain step ms"] = _time_passes(backend, shape, context, repeats, device)
        reads["plain step ms"] = _time_reads(backend, context, repeats, device)
    backend.close()
    # The peer always has 16-bit weights, which a card that needs --int4 cannot hold.
    room = free_bytes(device) - memory.weight_bytes(shape, 2, False)
    if memory.plan_caches(room, memory.token_bytes(shape, 2), context + MAX_ROWS):
        peer = TransformersBackend(_eager_model(config, device, dtype))
        times["transformers ms"] = _time_passes(peer, shape, context, repeats, device)

    rows = [
        {"nodes": nodes}
        | {column: values[index] for column, values in times.items()}
        | {"floor ms": floor, "× floor": times["rest-lsp ms"][index] / floor}
        for index, nodes in enumerate(NODES)
    ]
    print_table(f"{name}, {context} cached, {description}, {bandwidth / 1e9:.0f} GB/s", rows)
    read_rows = [
        {"tokens": count} | {column: values[index] for column, values in reads.items()}
        for index, count in enumerate(READS)
    ]
    print_table("Reading more of a prompt", read_rows)
    print(f"\nMaking the weights, and recording and checking any graphs, took {load_s:.1f} s.")
    print(f"In a pass of 16 rows, {agreement:.1%} chose the token that they chose alone.")
    if notice:
        print(notice)
    if device.type == "cpu":
        print("A CPU normally runs the fused backend instead, which `bench speed` times.")
    setup = {"shape": name, "context": context, "backend": description, "notice": notice}
    setup |= {"host": hardware(), "torch": torch.__version__, "bytes_per_second": bandwidth}
    results = {"rows": rows, "reads": read_rows, "load_s": load_s, "agreement": agreement}
    write_json(json, setup | results)


def random_weights(device: torch.device, dtype: torch.dtype) -> ReadWeight:
    return lambda _, size: _randomized(torch.empty(size, dtype=dtype, device=device))


def _bytes_read(shape: Shape, context: int, four_bit: bool) -> int:
    """Every weight once, except the embedding's unused rows, and every cached entry once."""
    unused = 0 if shape.tied_head else 2 * shape.vocab * shape.hidden
    return memory.weight_bytes(shape, 2, four_bit) - unused + context * memory.token_bytes(shape, 2)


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


def _time_passes(
    backend: Backend, shape: Shape, context: int, repeats: int, device: torch.device
) -> list[float]:
    """Wall time of all that a step asks of a backend: upload, pass, choice, sync, compaction."""
    random = np.random.default_rng(0)
    prompt = random.integers(shape.vocab, size=context).tolist()
    for start in range(0, context, backend.prefill_chunk):
        backend.read(0, start, prompt[start : start + backend.prefill_chunk])

    def step(tree: Tree) -> None:
        backend.verify(0, context, tree, GREEDY, np.zeros(len(tree), np.float32))
        if len(tree) > 2:
            backend.keep(0, context, [0, 2])

    times = []
    for nodes in NODES:
        tokens = random.integers(shape.vocab, size=nodes + 1).tolist()
        tree = Tree.of(tokens, [(row - 1) // 2 for row in range(nodes + 1)])
        times.append(_median_ms(partial(step, tree), repeats, device))
    return times


def _time_reads(backend: Backend, context: int, repeats: int, device: torch.device) -> list[float]:
    reads = (partial(backend.read, 0, context, range(count)) for count in READS)
    return [_median_ms(read, repeats, device) for read in reads]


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
