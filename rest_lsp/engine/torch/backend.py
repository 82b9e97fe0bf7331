"""Runs a Llama-shaped model on a torch device."""

import itertools
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.backend import MAX_ROWS, Verdict
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.torch.attention import Rows, stock_attention
from rest_lsp.engine.torch.choice import logits_match, make_verdict
from rest_lsp.engine.torch.device import describe, first_line, release, running, upload, wait
from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.memory import MemoryPlan
from rest_lsp.engine.torch.padded import (
    MOST_PADDING,
    ROW_BUCKETS,
    TREE_BUCKETS,
    PaddedStep,
    StepVariant,
)
from rest_lsp.engine.tree import Floats, Tree

# A mistake in the mask shows after a short context, and one in the split of keys after a long one.
_GROWTH = 512  # entries
_CHECKED_CONTEXTS = (600, 3)


class TorchBackend:
    """Runs the plain step, whose shapes follow the tree, unless `speed_up` succeeds."""

    def __init__(self, model: Llama, plan: MemoryPlan) -> None:
        shape = model.shape
        self.model = model
        self.slots, self.max_length = plan.slots, plan.max_length
        self.description = describe(
            model.device,
            next((f"int{it.bits}" for it, _ in model.forms.most_common(1)), model.dtype),
        )
        self.notice: str | None = None
        self.prefill_chunk = ROW_BUCKETS[-1] if model.device.type == "cuda" else 128
        self.timed_rows: Sequence[int] = TREE_BUCKETS
        self.padded: PaddedStep | None = None
        # Zeros, because a masked entry still reaches a product, where a NaN would spread.
        capacity = 0 if plan.grows else plan.max_length + MOST_PADDING
        size = (shape.layers, 2, shape.kv_heads, capacity, shape.head_dim)
        self.caches = [model.embedding.new_zeros(size) for _ in range(plan.slots)]

    def speed_up(self, variants: Sequence[StepVariant]) -> None:
        """Adopts the first padded step that can be built and agrees with the plain one."""
        failures = []
        for variant in variants:
            try:
                self.padded = self._checked_step(variant)
            except Exception as error:  # Drivers and compilers fail in more ways than one can list.
                failures.append(f"{variant.name} failed: {first_line(error)}.")
                for cache in self.caches:
                    cache.zero_()
                continue
            self.description += f", {variant.name}"
            # A pass costs the same anywhere in a bucket, so both edges are timed.
            self.timed_rows = sorted({*TREE_BUCKETS, *(rows + 1 for rows in TREE_BUCKETS[:-1])})
            break
        if failures:
            used = variant.name if self.padded else "the plain step"
            told = filter(None, [self.notice, *failures, f"Using {used}, which is slower."])
            self.notice = " ".join(told)

    @running()
    def read(self, slot: int, start: int, tokens: Sequence[int]) -> None:
        (self.padded or self.plain)(slot, start, Tree.chain(tokens))
        wait(self.model.device)  # Chunks left queued on the device could not be cancelled.

    @running()
    def verify(
        self, slot: int, start: int, tree: Tree, sampling: Sampling, draws: Floats
    ) -> Verdict:
        # Reading needs neither the head nor the choice, so they are queued behind the graph.
        logits = self.model.logits((self.padded or self.plain)(slot, start, tree))
        return make_verdict(logits[: len(tree)].float(), sampling, draws)

    def plain(self, slot: int, start: int, tree: Tree) -> Tensor:
        """The last hidden states."""
        rows = Rows(upload(Rows.pack(start, tree, len(tree)), self.model.device), len(tree))
        cache = self._holding(slot, start + len(tree))
        attend = stock_attention(self.model, cache, rows, start + len(tree))
        return self.model.hidden(rows.tokens, attend)

    @running()
    def keep(self, slot: int, start: int, rows: Sequence[int]) -> None:
        entries = self.caches[slot][..., start:, :]
        kept = upload(np.array(rows, np.int64), self.model.device)
        entries[..., : len(rows), :] = entries[..., kept, :]

    @running()
    def copy(self, source: int, target: int, length: int) -> None:
        self._holding(target, length)[..., :length, :] = self.caches[source][..., :length, :]

    def last_layer_cache(self, slot: int, start: int, end: int) -> tuple[Tensor, Tensor]:
        keys, values = self.caches[slot][-1, :, :, start:end]
        return keys, values

    def close(self) -> None:
        if self.caches:
            device = self.model.device
            self.padded, self.caches = None, []
            del self.model
            release(device)

    def _holding(self, slot: int, length: int) -> Tensor:
        """A slot's cache, with room for `length` entries."""
        if (missing := length - self.caches[slot].shape[-2]) > 0:
            self.caches[slot] = functional.pad(self.caches[slot], (0, 0, 0, missing + _GROWTH))
        return self.caches[slot]

    @running()
    def _checked_step(self, variant: StepVariant) -> PaddedStep:
        """Replays every graph on inputs other than those it was recorded with."""
        step = PaddedStep(self.model, self.caches, variant)
        random, vocab = np.random.default_rng(0), self.model.shape.vocab
        context = random.integers(vocab, size=min(_CHECKED_CONTEXTS[0], self.max_length)).tolist()
        for start in range(0, len(context), self.prefill_chunk):
            self.plain(0, start, Tree.chain(context[start : start + self.prefill_chunk]))
        for slot in range(1, self.slots):
            self.copy(0, slot, len(context))
        for length, (count, span) in itertools.product(_CHECKED_CONTEXTS, step.graphs):
            rows = min(count, self.max_length)
            tree = random_tree(random, rows, vocab)
            start = min(length, span - count, self.max_length - rows)
            # The last rows see the most of the tree, and more rows would need more memory.
            last = slice(max(0, rows - MAX_ROWS), rows)
            replayed = [
                self.model.logits(step.replay(count, span, slot, start, tree)[last])
                for slot in range(self.slots)
            ]
            expected = self.model.logits(self.plain(0, start, tree)[last]).float()
            if not all(logits_match(each, expected, self.model.dtype) for each in replayed):
                raise ArithmeticError(f"a pass of {rows} rows differs from the plain step")
        return step


def random_tree(random: np.random.Generator, rows: int, vocab: int) -> Tree:
    parents = [-1, *(int(random.integers(row)) for row in range(1, rows))]
    return Tree.of(random.integers(vocab, size=rows).tolist(), parents)
