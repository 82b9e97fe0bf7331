"""How indexing scales: a copy of a tree of real files, and a tenth of it."""

import multiprocessing
import operator
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from math import inf
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
from typer import Argument, Option

from rest_lsp.bench.support.options import benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.scratch import scratch_folder, scratch_home
from rest_lsp.errors import UserError
from rest_lsp.indexing.backoff import Backoff
from rest_lsp.indexing.live import LiveIndex
from rest_lsp.indexing.reading import read_source
from rest_lsp.indexing.roots import require_workspace
from rest_lsp.indexing.selection import FileSelector, load
from rest_lsp.indexing.update import BATCH_CHARACTERS
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of
from rest_lsp.models.resolve import open_model
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

SAVES = 60
BURST = 10  # Files edited at once in the long run, as by a rename across a project.


@benchmark("model")
def index(
    settings: Settings,
    progress: Progress,
    source: Annotated[Path, Argument(help="A folder of code. It is copied, never changed.")],
    files: Annotated[int, Option(min=20, max=100_000, help="In the larger tree.")] = 10_000,
    edits: Annotated[int, Option(min=0, max=1_000_000, help="In the long run.")] = 10_000,
    appends: Annotated[int, Option(min=1, max=10_000, help="To a table, two a second.")] = 40,
) -> Report:
    """A full index, a run with no changes, a save and a long run of edits. Keeps nothing."""
    source = require_workspace(source)
    model = open_model(settings, progress, weights=False)
    paths = _choose(source, files)
    tables: dict[str, list[Row]] = {"build": [], "saves": [], "edits": []}
    with scratch_folder() as scratch, scratch_home(scratch / "state"):
        for name, chosen in (("tenth", paths[::10]), ("whole", paths)):
            progress(f"Indexing {len(chosen):,} files", 0, 0)
            root = scratch / name
            for path in chosen:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / path, root / path)
            # A process for each tree, so that peak memory is that tree's alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                tables["build"].append(pool.submit(_build, root, model.path, chosen).result())
                progress(f"Editing among {len(chosen):,} files", 0, 0)
                count = edits if name == "whole" else 0
                editing = pool.submit(_edit, root, model.path, paths[::10], count)
                saves, tables["edits"] = editing.result()
                tables["saves"].append(saves)
                if name == "whole":
                    tables["appends"] = [pool.submit(_append, root, model.path, appends).result()]
    titled = {
        f"Indexing ({hardware()})": tables["build"],
        "From a save until a lookup finds it": tables["saves"],
        "A long run of edits": tables["edits"],
        "A table that grows twice a second": tables["appends"],
    }
    return titled, {"hardware": hardware(), "model": model.name, **tables}


def _choose(source: Path, count: int) -> list[str]:
    candidates = [path for path in FileSelector(source).walk().files if language_of(path)]
    random.Random(0).shuffle(candidates)
    chosen = []
    for path in candidates:
        if load(str(source / path))[1] is None:
            chosen.append(path)
        if len(chosen) == count:
            return sorted(chosen)
    raise UserError(f"{source} has {len(chosen):,} source files, not {count:,}. Lower --files.")


def _build(root: Path, model: Path, paths: list[str]) -> Row:
    tokenizer = Tokenizer.load(model)
    started = time.perf_counter()
    index = WorkspaceIndex(root, tokenizer)
    index.update()
    while index.merge():
        pass
    full, peak = time.perf_counter() - started, _peak_megabytes()

    started = time.perf_counter()
    report = WorkspaceIndex(root, tokenizer).update()
    unchanged = time.perf_counter() - started
    if report.tokenized:
        raise RuntimeError("a run with no changes tokenized files")
    started = time.perf_counter()
    command = [sys.executable, "-P", "-m", "rest_lsp", "index", str(root), "--model", str(model)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with_start = time.perf_counter() - started

    tokenizing, tokens = _time_tokenizing(root, model, paths), index.snapshot().token_count
    return {
        "files": len(index.paths()),
        "M tokens": tokens / 1e6,
        "tokenizing s": tokenizing,
        "full index s": full,
        "ratio": full / tokenizing,
        "s per M tokens": full / tokens * 1e6,
        "peak MB": peak,
        "masked lines per million": 1e6 * _masked_share(root, paths),
        "no change s": unchanged,
        "no change %": 100 * unchanged / full,
        "no change, whole command s": with_start,
    }


def _time_tokenizing(root: Path, model: Path, paths: list[str]) -> float:
    """The tokenizer alone, on every core: reading and decoding the files is not counted."""
    tokenizer, batches, size = Tokenizer.load(model), list[list[str]]([[]]), 0
    for path in paths:
        batches[-1].append(load(str(root / path))[0])
        if (size := size + len(batches[-1][-1])) >= BATCH_CHARACTERS:
            batches, size = [*batches, []], 0
    started = time.perf_counter()
    for batch in batches:
        tokenizer.encode_batch(batch)
    return time.perf_counter() - started


def _masked_share(root: Path, paths: list[str]) -> float:
    masked = lines = 0
    for path in paths:
        before, after = read_source(root / path).split("\n"), load(str(root / path))[0].split("\n")
        masked, lines = masked + sum(map(operator.ne, before, after)), lines + len(before)
    return masked / lines


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return float(psutil.Process().memory_info().peak_wset / 1e6)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def _edit(root: Path, model: Path, saved: list[str], edits: int) -> tuple[Row, list[Row]]:
    index, rng = WorkspaceIndex(root, Tokenizer.load(model)), random.Random(0)
    # These saves come faster than a person's, and would be made to wait.
    live, committed = LiveIndex(index, backoff=Backoff(burst_s=inf)), threading.Event()
    index.subscribe(lambda changed, removed: committed.set())

    def save(paths: list[str]) -> float:
        """Adds a line to each file, and returns the milliseconds until lookups find them all."""
        lines = [f"\nedit_{rng.getrandbits(64)} = 1\n" for _ in paths]
        contexts = [np.array(index.tokenizer.encode(line[:-5])[-12:], np.int32) for line in lines]
        texts = [index.text(path) or "" for path in paths]
        started = time.perf_counter()
        for path, text, line in zip(paths, texts, lines, strict=True):
            (root / path).write_text(text + line, encoding="utf-8")
        while not all(index.snapshot().lookup(c, min_suffix=len(c)).total for c in contexts):
            if not committed.wait(120):
                raise RuntimeError("a saved file never became searchable")
            committed.clear()
        return 1000 * (time.perf_counter() - started)

    def roomy(paths: list[str]) -> list[str]:
        return [path for path in paths if (root / path).stat().st_size < 900_000]

    live.start()
    try:
        live.wait_idle()
        paths, saved = roomy(index.paths()), roomy(saved)
        save(saved[:1])  # Loads the compiled lookup.
        times = [save([rng.choice(saved)]) for _ in range(SAVES)]
        usage = [_usage(0, index)] if edits else []
        for fifth in range(1, 6 if edits else 0):
            for _ in range(bursts := max(edits // 5 // BURST, 1)):
                save(rng.sample(paths, BURST))
            live.wait_idle()
            usage.append(_usage(fifth * bursts * BURST, index))
    finally:
        live.stop()
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return {"files": len(index.paths()), "median ms": median, "p95 ms": slow}, usage


def _append(root: Path, model: Path, rows: int) -> Row:
    """What following the workspace costs while one 815 KB file in it keeps growing."""
    table = root / "growing.csv"
    table.write_text("".join(f"{number:09},1.25,open\n" for number in range(40_750)))
    live = LiveIndex(WorkspaceIndex(root, Tokenizer.load(model)))
    live.start()
    try:
        live.wait_idle()
        started, used = time.perf_counter(), time.process_time()
        for number in range(rows):
            with table.open("a") as file:
                file.write(f"{number:09},2.50,paid\n")
            time.sleep(0.5)
        share = (time.process_time() - used) / (time.perf_counter() - started)
    finally:
        live.stop()
    return {"rows": rows, "% of a core": 100 * share}


def _usage(edits: int, index: WorkspaceIndex) -> Row:
    process = psutil.Process()
    memory = process.memory_info()
    return {
        "edits": edits,
        "memory MB": memory.rss / 1e6,
        "of it not files, MB": (memory.rss - getattr(memory, "shared", 0)) / 1e6,
        "descriptors": (getattr(process, "num_handles", None) or process.num_fds)(),
        "threads": process.num_threads(),
        "segments": len(index.snapshot().parts),
        "disk MB": index.snapshot().size / 1e6,
    }
