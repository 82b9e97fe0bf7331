"""The verification step with static shapes and buffers, which CUDA can record and replay.

Launched from Python, a 7B's few hundred kernels take longer to start than to run.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from rest_lsp.engine.backend import MAX_ROWS
from rest_lsp.engine.torch.attention import Attention, Rows, stock_attention
from rest_lsp.engine.torch.llama import Attend, Llama
from rest_lsp.engine.tree import Tree

ROW_BUCKETS = (1, 4, 8, 16, 32, 64, MAX_ROWS)
MOST_PADDING = 32  # a cache needs this many entries beyond its longest sequence

Work = Callable[[], object]


@dataclass(frozen=True)
class StepVariant:
    """One way to build a padded step."""

    name: str
    attention: Attention
    spans: Sequence[int]
    """Context lengths that get a graph of their own, besides the whole cache."""
    record: Callable[[Work], Work]


def cuda_variants(model: Llama) -> list[StepVariant]:
    """The fastest first. Triton needs Ampere for its matrix units, and blocks in powers of two."""
    spans = (1024, 2048, 4096, 8192)
    variants = [StepVariant("CUDA graphs", stock_attention, spans, GraphRecorder())]
    capable = torch.cuda.get_device_capability(model.device) >= (8, 0)
    if capable and model.shape.head_dim in (16, 32, 64, 128):
        variants.insert(
            0, StepVariant("CUDA graphs with Triton", _triton_attention, (), GraphRecorder())
        )
    return variants


def _triton_attention(model: Llama, cache: Tensor, rows: Rows, span: int) -> Attend:
    from rest_lsp.engine.torch.kernels import split_attention

    processors = torch.cuda.get_device_properties(cache.device).multi_processor_count
    return split_attention(model, cache, rows, processors)


class GraphRecorder:
    """Its graphs never run at the same time, so they share their scratch memory."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def __call__(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        # This also restores the current stream, which torch.cuda.graph does not when it fails.
        with torch.cuda.stream(self._stream):
            work()  # Compiling kernels and setting up cuBLAS cannot be recorded.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                work()
        return graph.replay


class PaddedStep:
    """Records every graph at once, so that no keystroke waits for one or sees it fail."""

    def __init__(self, model: Llama, caches: list[Tensor], variant: StepVariant) -> None:
        device, capacity = model.device, caches[0].shape[3]
        self._spans = [span for span in variant.spans if span + MOST_PADDING < capacity] + [
            capacity
        ]
        self._logits = torch.empty(MAX_ROWS, model.shape.vocab, dtype=torch.float32, device=device)
        self._rows = {
            count: Rows(torch.from_numpy(Rows.pack(0, Tree.chain([0]), count)).to(device), count)
            for count in ROW_BUCKETS
        }
        self.graphs: dict[tuple[int, int, int], Work] = {}
        # The largest first, so that the others fit in its scratch memory.
        buckets = itertools.product(ROW_BUCKETS[::-1], self._spans[::-1], range(len(caches)))
        for count, span, slot in buckets:
            if count > span:
                continue
            rows, logits = self._rows[count], self._logits[:count]
            work = partial(_pass, model, variant.attention, caches[slot], rows, span, logits)
            self.graphs[slot, count, span] = variant.record(work)

    def __call__(self, slot: int, start: int, tree: Tree) -> Tensor:
        count = next(count for count in ROW_BUCKETS if count >= len(tree))
        span = next(span for span in self._spans if span >= start + count)
        return self.replay((slot, count, span), start, tree)

    def replay(self, bucket: tuple[int, int, int], start: int, tree: Tree) -> Tensor:
        """The logits, in a buffer that the next pass overwrites."""
        count = bucket[1]
        inputs = torch.from_numpy(Rows.pack(start, tree, count))
        self._rows[count].packed.copy_(inputs, non_blocking=True)
        self.graphs[bucket]()
        return self._logits[: len(tree)]


def _pass(
    model: Llama, attention: Attention, cache: Tensor, rows: Rows, span: int, logits: Tensor
) -> None:
    logits.copy_(model.logits(model.hidden(rows.tokens, attention(model, cache, rows, span))))
