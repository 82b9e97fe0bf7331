"""The model's pass with static shapes and buffers, which CUDA can record and replay.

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
from rest_lsp.engine.torch.device import GraphRecorder, Work
from rest_lsp.engine.torch.llama import Attend, Llama
from rest_lsp.engine.tree import Tree

TREE_BUCKETS = (1, 4, 8, 16, 32, 64, MAX_ROWS)
ROW_BUCKETS = (*TREE_BUCKETS, 128, 192, 256)  # the larger ones only read prompts
MOST_PADDING = 64  # a cache needs this many entries beyond its longest sequence


@dataclass(frozen=True)
class StepVariant:
    """One way to build a padded step."""

    name: str
    attention: Attention
    spans: Sequence[int]
    """Context lengths that get a graph of their own, besides the whole cache."""
    record: Callable[[Work], Work]


def cuda_variants(model: Llama, triton: bool = True) -> list[StepVariant]:
    """The fastest first. Triton needs Ampere for its matrix units, and blocks in powers of two."""
    stock = StepVariant("CUDA graphs", stock_attention, (1024, 2048, 4096, 8192), GraphRecorder())
    capable = torch.cuda.get_device_capability(model.device) >= (8, 0)
    if triton and capable and model.shape.head_dim in (16, 32, 64, 128):
        return [
            StepVariant("CUDA graphs with Triton", _triton_attention, (), GraphRecorder()),
            stock,
        ]
    return [stock]


def _triton_attention(model: Llama, cache: Tensor, rows: Rows, span: int) -> Attend:
    from rest_lsp.engine.torch.kernels import split_attention

    processors = torch.cuda.get_device_properties(cache.device).multi_processor_count
    return split_attention(model, cache, rows, processors)


class PaddedStep:
    """Records every graph at once, so that no keystroke waits for one or sees it fail."""

    def __init__(self, model: Llama, caches: list[Tensor], variant: StepVariant) -> None:
        device, capacity = model.device, caches[0].shape[3]
        self._spans = [span for span in variant.spans if span + MOST_PADDING < capacity]
        self._spans.append(capacity)
        self._hidden = model.embedding.new_empty(ROW_BUCKETS[-1], model.shape.hidden)
        self._rows = {
            count: Rows(torch.from_numpy(Rows.pack(0, Tree.chain([0]), count)).to(device), count)
            for count in ROW_BUCKETS
        }
        self.graphs: dict[tuple[int, int], list[Work]] = {}
        """For a number of rows and a span, each slot's graph."""
        # The largest first, so that the others fit in its scratch memory.
        for count, span in itertools.product(ROW_BUCKETS[::-1], self._spans[::-1]):
            if count <= span:
                buffers = self._rows[count], span, self._hidden[:count]
                self.graphs[count, span] = [
                    variant.record(partial(_pass, model, variant.attention, slot, *buffers))
                    for slot in caches
                ]

    def __call__(self, slot: int, start: int, tree: Tree) -> Tensor:
        count = next(count for count in ROW_BUCKETS if count >= len(tree))
        span = next(span for span in self._spans if span >= start + count)
        return self.replay(count, span, slot, start, tree)

    def replay(self, count: int, span: int, slot: int, start: int, tree: Tree) -> Tensor:
        """The last hidden states of `count` rows, in a buffer that the next pass overwrites."""
        inputs = torch.from_numpy(Rows.pack(start, tree, count))
        self._rows[count].packed.copy_(inputs, non_blocking=True)
        self.graphs[count, span][slot]()
        return self._hidden[:count]


def _pass(
    model: Llama, attention: Attention, cache: Tensor, rows: Rows, span: int, hidden: Tensor
) -> None:
    hidden.copy_(model.hidden(rows.tokens, attention(model, cache, rows, span)))
