"""The engines that `bench speed` compares, behind one call."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rest_datastore import Searchable
from rest_lsp.bench.support.cases import Case
from rest_lsp.bench.support.holes import NEW_TOKENS, answer_length, decode_case
from rest_lsp.bench.support.llama_server import LlamaServer
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.tree import Tree
from rest_lsp.models.model import Model


@dataclass
class Lap:
    """One contender on one prompt."""

    tokens: list[int]  # the answer, up to the function's end or a loop
    timed_tokens: int  # peers time their first token with the prompt
    decode_ms: float
    prefill_ms: float
    passes: int = 0
    drafting_ms: float = 0


class Contender(Protocol):
    def run(self, case: Case, max_tokens: int) -> Lap: ...


@dataclass
class _Timed:
    drafter: Drafter
    milliseconds: float = 0

    def propose(self, *arguments: Any) -> Tree:
        return self._timed(self.drafter.propose, arguments)

    def observe(self, *arguments: Any) -> None:
        self._timed(self.drafter.observe, arguments)

    def _timed(self, call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        began = time.perf_counter()
        result = call(*arguments)
        self.milliseconds += (time.perf_counter() - began) * 1000
        return result


@dataclass
class Ours:
    """Keeps what it learns from one prompt for the next, different one, as the server does."""

    model: Model
    engine: Engine
    sources: frozenset[str] = frozenset()
    corpus: Searchable | None = None
    tree_size: int = 0
    cold: bool = True

    def __post_init__(self) -> None:
        self._memory = DraftMemory(self.model.tokenizer.size)

    def run(self, case: Case, max_tokens: int) -> Lap:
        if self.cold:
            self.engine.reset()
        drafter = None
        if self.sources:
            drafter = _Timed(case.drafter(self._memory, self.sources, self.corpus))
        run = decode_case(
            self.engine,
            self.model,
            case.prompt,
            drafter,
            indent=case.indent,
            max_tokens=max_tokens,
            tree_size=self.tree_size,
        )
        self._memory.add_output(case.prompt, run.tokens)
        drafting_ms = drafter.milliseconds if drafter else 0
        return Lap(
            run.tokens, len(run.tokens), run.decode_ms, run.prefill_ms, run.steps, drafting_ms
        )


class LlamaCpp:
    def __init__(self, model: Model, server: LlamaServer) -> None:
        self._model, self._server = model, server

    def run(self, case: Case, max_tokens: int) -> Lap:
        reply = self._server.complete(case.prompt, max_tokens, cache_prompt=False)
        # ik_llama.cpp does not tell its tokens.
        tokens, timings = self._model.tokenizer.encode(reply["content"]), reply["timings"]
        answer = _answer(self._model, case, tokens[:max_tokens])
        return Lap(
            answer, timings["predicted_n"] - 1, timings["predicted_ms"], timings["prompt_ms"]
        )


class Transformers:
    def __init__(self, model: Model, network: Any, prompt_lookup: int | None = None) -> None:
        self._model, self._network, self._prompt_lookup = model, network, prompt_lookup

    @staticmethod
    def load(model: Model, dtype: str, device: str) -> Any:
        os.environ["USE_HUB_KERNELS"] = "0"  # or it may fetch code from the hub
        from transformers import AutoModelForCausalLM, logging

        logging.disable_progress_bar()
        return AutoModelForCausalLM.from_pretrained(model.folder, dtype=dtype).to(device)

    def run(self, case: Case, max_tokens: int) -> Lap:
        import torch

        clock = _Clock()
        prompt = torch.tensor([case.prompt], device=self._network.device)
        output = self._network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=max_tokens,
            do_sample=False,
            pad_token_id=0,
            prompt_lookup_num_tokens=self._prompt_lookup,
            streamer=clock,
        )
        tokens = output[0, len(case.prompt) :].tolist()
        (began, _), (first, untimed), (last, _) = *clock.events[:2], clock.events[-1]
        answer = _answer(self._model, case, tokens)
        return Lap(
            answer, len(tokens) - untimed, last - first, first - began, len(clock.events) - 1
        )


class _Clock:
    """A transformers streamer. It is given the prompt, then each pass's tokens."""

    def __init__(self) -> None:
        self.events: list[tuple[float, int]] = []

    def put(self, tokens: Any) -> None:
        self.events.append((time.perf_counter() * 1000, tokens.numel()))

    def end(self) -> None:
        pass


def _answer(model: Model, case: Case, tokens: Sequence[int]) -> list[int]:
    return list(tokens[: answer_length(model, tokens, case.indent)])


def race(groups: Sequence[dict[str, Contender]], case: Case) -> dict[str, Lap]:
    """Runs every contender on one prompt.

    A group shares its arithmetic, and its first member uses no drafts. That member's answer sets
    how many tokens the others may write, so that no drafter is timed on a loop.
    """
    laps: dict[str, Lap] = {}
    limit = NEW_TOKENS
    for group in groups:
        (name, plain), *others = group.items()
        laps[name] = plain.run(case, limit)
        length = len(laps[name].tokens)
        if length < 2:
            return {}
        if len(laps) == 1:
            limit = length
        for name, contender in others:
            laps[name] = contender.run(case, length)
    return laps
