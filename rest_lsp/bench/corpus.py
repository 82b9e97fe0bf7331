"""Builds a large corpus and one a tenth its size, and measures time, memory, disk and lookups."""

import itertools
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
from numpy.typing import NDArray
from typer import Argument, Option

from rest_datastore import Snapshot
from rest_lsp.bench.support.options import benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.scratch import scratch_folder, scratch_home
from rest_lsp.corpus.build import build_corpus
from rest_lsp.corpus.job import BATCH_TEXT
from rest_lsp.corpus.library import LOOKUP_BUDGET_MS, Corpora
from rest_lsp.corpus.recipe import Recipe, parse_shard_size, parse_size
from rest_lsp.corpus.sieve import sift
from rest_lsp.corpus.sources import CorpusSource, Input, local_source
from rest_lsp.corpus.workers import local_workers
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_HELD_OUT_FILES = 300
_ROUNDS = 10


@benchmark("model")
def corpus(
    settings: Settings,
    progress: Progress,
    sources: Annotated[list[Path], Argument(help="Folders of code.")],
    size: Annotated[str, Option(help="Of the large corpus; 6 bytes hold a token.")] = "1.21GB",
    shard_size: Annotated[str, Option(help="As for `corpus build`.")] = "",
    jobs: Annotated[int, Option(min=0, max=4096, help="As for `corpus build`.")] = 0,
    lookups: Annotated[int, Option(min=10, max=1_000_000)] = 20_000,
) -> Report:
    """Build time, memory, size and lookup time of a large corpus. Keeps nothing."""
    recipe = Recipe(parse_size(size, "--size"), segment_text=parse_shard_size(shard_size))
    source = local_source(sources, recipe, ())
    model = open_model(settings, progress, weights=False)
    held_out = min(_HELD_OUT_FILES, len(source.inputs) // 10)
    if not held_out:
        raise UserError("The benchmark holds some files out. Give it ten or more.")
    contexts = _contexts(source.inputs[-held_out:], recipe, model.tokenizer, 2 * lookups)
    source = source._replace(inputs=source.inputs[:-held_out])
    with scratch_folder() as home, scratch_home(home):
        builds, snapshots = _build(model, source, recipe, jobs, progress)
        lookup = _lookup_rows(snapshots, contexts)
    tables = {f"Corpus build ({hardware()})": builds, "Warm lookups of held-out code": lookup}
    return tables, {"hardware": hardware(), "model": model.name, "build": builds, "lookup": lookup}


def _build(
    model: Model, source: CorpusSource, recipe: Recipe, jobs: int, progress: Progress
) -> tuple[list[Row], dict[str, Snapshot]]:
    builds, snapshots, size = [], {}, recipe.size
    for name in ("large", "small"):
        with _memory_samples() as memory:
            began, sized = time.perf_counter(), replace(recipe, size=size)
            build_corpus(model, source, sized, local_workers(jobs), name=name, progress=progress)
            seconds = time.perf_counter() - began
        built = snapshots[name] = Corpora(model.tokenizer).snapshots[name]
        row: Row = {
            "corpus": name,
            "tokens": built.token_count,
            "segments": len(built.parts),
            "bytes a token": round(built.size / built.token_count, 3),
            "seconds": seconds,
            "peak MB, first half": max(memory[: len(memory) // 2 + 1]) / 1e6,
            "peak MB, second half": max(memory[len(memory) // 2 :]) / 1e6,
        }
        if name == "large":
            progress("Tokenizing alone", 0, 0)
            texts = itertools.islice(_texts(source.inputs, recipe), built.document_count)
            alone = built.token_count / _tokens_a_second(list(texts), model.tokenizer)
            row |= {"tokenizing alone": alone, "ratio": seconds / alone}
        builds.append(row)
        size = built.size // 10
    return builds, snapshots


def _texts(inputs: Sequence[Input], recipe: Recipe) -> Iterator[str]:
    kept = (sift(row, recipe) for source in inputs for row in source.rows(recipe, 0))
    return (text for text in kept if isinstance(text, str))


def _tokens_a_second(texts: list[str], tokenizer: Tokenizer) -> float:
    """The tokenizer at its best: text already in memory, every core busy, nothing kept."""
    ends = itertools.accumulate(map(len, texts))
    groups = itertools.groupby(texts, lambda _: next(ends) // BATCH_TEXT)
    batches = [list(group) for _, group in groups]
    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tokens = sum(pool.map(lambda batch: sum(map(len, tokenizer.encode_batch(batch))), batches))
    return tokens / (time.perf_counter() - began)


@contextmanager
def _memory_samples() -> Iterator[list[int]]:
    """What this process has gained since the start, plus all that its workers hold."""
    process, samples, stop = psutil.Process(), [0], threading.Event()
    before = process.memory_info().rss

    def sample() -> None:
        while not stop.wait(0.2):
            with suppress(psutil.Error):
                family = [process, *process.children()]
                samples.append(sum(member.memory_info().rss for member in family) - before)

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def _contexts(
    inputs: Sequence[Input], recipe: Recipe, tokenizer: Tokenizer, count: int
) -> NDArray[np.int32]:
    texts = [text[:20_000] for text in itertools.islice(_texts(inputs, recipe), _HELD_OUT_FILES)]
    tokens = np.array(list(itertools.chain(*tokenizer.encode_batch(texts))), np.int32)
    if len(tokens) < count + 16:
        raise UserError("The held-out files are too short. Give more files, or fewer --lookups.")
    starts = np.random.default_rng(0).choice(len(tokens) - 15, count, replace=False)
    return tokens[starts[:, None] + np.arange(16)]


def _lookup_rows(snapshots: dict[str, Snapshot], contexts: NDArray[np.int32]) -> list[Row]:
    searched = {n: Snapshot.join([s], budget_ms=LOOKUP_BUDGET_MS) for n, s in snapshots.items()}
    warm_up, timed = np.array_split(contexts, 2)
    for snapshot in searched.values():
        for part in snapshot.parts:
            np.frombuffer(part.segment.map, np.uint8)[::4096].sum()  # Maps every page.
        for context in warm_up:
            snapshot.lookup(context)
    times: dict[str, list[float]] = {name: [] for name in searched}
    matched = dict.fromkeys(searched, 0)
    # Taking turns spreads any change in the machine's speed over both.
    for block, name in itertools.product(np.array_split(timed, _ROUNDS), searched):
        for context in block:
            began = time.perf_counter()
            matches = searched[name].lookup(context)
            times[name].append((time.perf_counter() - began) * 1e6)
            matched[name] += int(matches.lengths[:1].sum())
    return [
        {
            "corpus": name,
            "mean suffix matched": matched[name] / len(timed),
            "mean µs": float(np.mean(spent)),
            "p99 µs": float(np.percentile(spent, 99)),
            "p99 / mean": float(np.percentile(spent, 99) / np.mean(spent)),
            "mean / small's": float(np.mean(spent) / np.mean(times["small"])),
        }
        for name, spent in times.items()
    ]
