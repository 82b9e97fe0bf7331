"""The decode loop: propose a tree, verify it in one pass, keep the path that the model chose."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rest_lsp.engine.backend import MAX_ROWS, Backend, Verdict
from rest_lsp.engine.proposer import Proposer, TreeBudget
from rest_lsp.engine.sampling import GREEDY, Sampling, choose
from rest_lsp.engine.scoring import score_branches
from rest_lsp.engine.slots import Slots
from rest_lsp.engine.timing import measure_passes
from rest_lsp.engine.tree import Floats, Tree
from rest_lsp.errors import UserError

Chooser = Callable[[Sequence[int], Verdict, int], tuple[int, float] | None]
"""Given the output so far and its row of a verdict, the next token and its probability, or None
for the model's own choice. It is asked only along the accepted path, so drafts cannot sway it."""

# A keystroke leaves a few prompt tokens unread. They share the first pass with its drafts.
_MAX_UNREAD = 8


@dataclass(frozen=True)
class Step:
    """One model pass. A pass that only reads the prompt emits no tokens."""

    tokens: list[int]
    probabilities: list[float]
    read: int  # prompt tokens
    milliseconds: float


class Engine:
    """One thread uses an engine. Its generators may take turns; to cancel one, stop iterating."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.max_length = backend.max_length
        self.description = backend.description
        self.pass_ms = measure_passes(backend)
        self.on_step: Callable[[Step], None] = lambda step: None
        self._slots = Slots(backend)

    @property
    def user(self) -> str:
        """Whose prompts are being read. No user's cache serves another."""
        return self._slots.user

    @user.setter
    def user(self, name: str) -> None:
        self._slots.user = name

    @property
    def notice(self) -> str | None:
        return self.backend.notice

    @property
    def cached(self) -> int:
        """How many entries of the live slot `last_layer_cache` may read."""
        return self._slots.live_length

    def cached_length(self, prompt: Sequence[int]) -> int:
        return self._slots.cached_length(prompt)

    def tokens_read_in(self, milliseconds: float) -> int:
        """An estimate. It is never so few that a pass would be mostly waiting for the weights."""
        one, most = float(self.pass_ms[0]), float(self.pass_ms[-1])
        per_token = max((most - one) / (MAX_ROWS - 1), one / 1000)
        return max(int(max(milliseconds - one, one) / per_token), _MAX_UNREAD)

    def last_layer_cache(self, start: int, end: int) -> tuple[Any, Any]:
        return self.backend.last_layer_cache(self._slots.live, start, end)

    def reset(self) -> None:
        """Forgets every cached prompt."""
        self._slots = Slots(self.backend)

    def close(self) -> None:
        self.backend.close()

    def warm(self, prompt: Sequence[int]) -> Generator[Step, None, None]:
        """Reads a prompt into the cache, so that generating from it starts at once."""
        self._check(prompt)
        while self.cached_length(prompt) < len(prompt):
            yield self._read(self._slots.claim(prompt), prompt)

    def generate(
        self,
        prompt: Sequence[int],
        *,
        max_tokens: int,
        stop_ids: frozenset[int] = frozenset(),
        proposer: Proposer | None = None,
        tree_size: int = 0,
        sampling: Sampling = GREEDY,
        chooser: Chooser | None = None,
    ) -> Generator[Step, None, None]:
        """Ends after a stop id, after `max_tokens`, or when the cache is full."""
        self._check(prompt)
        tokens = list(prompt)
        cached = self._slots.claim(tokens[:-1])
        output = _Output(
            min(max_tokens, self.max_length - len(tokens)), stop_ids, sampling, chooser
        )

        while not output.finished:
            if not self._slots.is_live(cached):  # another generator has had a turn
                cached = self._slots.claim(tokens[:-1])
            if len(tokens) - len(cached) > _MAX_UNREAD:
                yield self._read(cached, tokens[:-1])
                continue
            began = time.perf_counter()
            start, unread = len(cached), tokens[len(cached) : -1]
            read = 0 if output.tokens else len(unread) + 1
            budget = self._budget(len(tokens), len(unread), output.room, tree_size)
            tree = proposer.propose(tokens, budget) if proposer else Tree.chain(tokens[-1:])

            draws = np.concatenate([np.zeros(len(unread), np.float32), output.draws_for(tree)])
            rows = tree.below(unread) if unread else tree
            verdict = self.backend.verify(self._slots.live, start, rows, sampling, draws)
            verdict = verdict.after(len(unread))
            path, emitted, probabilities = output.follow(tree, verdict)
            if proposer:
                proposer.observe(tree, verdict, path, emitted)

            if path[-1] != len(path) - 1:
                self.backend.keep(self._slots.live, start + len(unread), path)
            tokens += emitted
            cached += tokens[start:-1]
            yield self._step(emitted, probabilities, read, began)

    def score(
        self, prompt: Sequence[int], branches: Sequence[Sequence[int]]
    ) -> Generator[None, None, list[float] | None]:
        """The log-probability of each branch after a short prompt. None if no slot is spare."""
        slot = self._slots.spare()
        if slot is None or not prompt or len(prompt) + MAX_ROWS > self.max_length:
            return None
        slots, claims = self._slots, self._slots.claims
        steps = score_branches(self.backend, slot, prompt, branches)
        while (scores := next(steps)) is None:
            yield
            if (self._slots, slots.claims) != (slots, claims):  # the slot may have been taken
                return (yield from self.score(prompt, branches))
        return scores

    def _read(self, cached: list[int], prompt: Sequence[int]) -> Step:
        began = time.perf_counter()
        chunk = prompt[len(cached) : len(cached) + self.backend.prefill_chunk]
        self.backend.read(self._slots.live, len(cached), chunk)
        cached += chunk
        return self._step([], [], len(chunk), began)

    def _step(self, tokens: list[int], probabilities: list[float], read: int, began: float) -> Step:
        self.on_step(
            step := Step(tokens, probabilities, read, (time.perf_counter() - began) * 1000)
        )
        return step

    def _budget(self, length: int, unread: int, room: int, tree_size: int) -> TreeBudget:
        nodes = min(tree_size or MAX_ROWS, MAX_ROWS - 1 - unread, self.max_length - length)
        pass_ms = None if tree_size else self.pass_ms[unread : unread + nodes + 1]
        return TreeBudget(nodes, room - 1, pass_ms)

    def _check(self, prompt: Sequence[int]) -> None:
        if len(prompt) == 0:
            raise UserError("The prompt is empty. Give some text to continue.")
        if len(prompt) >= self.max_length:
            raise UserError(
                f"The prompt has {len(prompt):,} tokens, and this model's cache holds "
                f"{self.max_length:,} with the answer. Shorten it."
            )


class _Output:
    """The tokens of one generation, and the rules that choose and end them."""

    def __init__(
        self, limit: int, stop_ids: frozenset[int], sampling: Sampling, chooser: Chooser | None
    ) -> None:
        self.tokens: list[int] = []
        self._limit = limit
        self._stop_ids = stop_ids
        self._sampling = sampling
        self._chooser = chooser

    @property
    def room(self) -> int:
        return self._limit - len(self.tokens)

    @property
    def finished(self) -> bool:
        return self.room <= 0 or (bool(self.tokens) and self.tokens[-1] in self._stop_ids)

    @cached_property
    def _draws(self) -> Floats:
        random = np.random.default_rng(self._sampling.seed)
        return random.random(self._limit + MAX_ROWS, np.float32)

    def draws_for(self, tree: Tree) -> Floats:
        if self._sampling.greedy:
            return np.zeros(len(tree), np.float32)
        return self._draws[len(self.tokens) + tree.depths()]

    def follow(self, tree: Tree, verdict: Verdict) -> tuple[list[int], list[int], list[float]]:
        """Walks down from the root while the model's choice is a child. A miss is still emitted."""
        edges = zip(tree.parents.tolist(), tree.tokens.tolist(), strict=True)
        children = {edge: row for row, edge in enumerate(edges)}
        path, probabilities = [], []
        row: int | None = 0
        while row is not None and not self.finished:
            token, probability = self._choose(verdict, row)
            path.append(row)
            probabilities.append(probability)
            self.tokens.append(token)
            row = children.get((row, token))
        return path, self.tokens[-len(path) :], probabilities

    def _choose(self, verdict: Verdict, row: int) -> tuple[int, float]:
        if self._chooser and (chosen := self._chooser(self.tokens, verdict, row)):
            return chosen
        if self._sampling.greedy:
            return int(verdict.top_ids[row, 0]), float(verdict.top_probabilities[row, 0])
        if verdict.sampled:
            return int(verdict.sampled[0][row]), float(verdict.sampled[1][row])
        return choose(verdict.logits(row), self._sampling, float(self._draws[len(self.tokens)]))
