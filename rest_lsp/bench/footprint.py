"""Saves a random checkpoint of a real model's shape, and has `serve` answer a request from it."""

import re
import time
from dataclasses import replace
from pathlib import Path

import psutil

from rest_lsp.bench.support.options import ShapeName, TokenizerName, benchmark
from rest_lsp.bench.support.random_models import checkpoint_bytes, random_model
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.service import own_service
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_BEFORE, _AFTER = "def mean(values):\n    total = ", "\n    return total / len(values)\n"


@benchmark("device", "quantize", "threads")
def footprint(
    settings: Settings,
    progress: Progress,
    shape: ShapeName = "codellama-7b",
    tokenizer: TokenizerName = None,
) -> Report:
    """Serve a random checkpoint of a real model's size, and report the peak memory."""
    with random_model(shape, tokenizer, progress) as model:
        progress("Loading the model and asking it", 0, 0)
        row = {"checkpoint GB": checkpoint_bytes(named_shape(shape)[1]) / 1e9}
        row |= _serve(model, model.with_name("project"), settings)
    title = f"{shape} on random weights, {hardware()}"
    return {title: [row]}, {"shape": shape, "host": hardware(), **row}


def _serve(model: Path, project: Path, settings: Settings) -> Row:
    project.mkdir()
    # A random model is sure of nothing, and a 7B on a CPU is slow.
    settings = replace(settings, model=str(model), min_confidence=0, time_budget_ms=0, max_tokens=8)
    began = time.perf_counter()
    with own_service([project], settings) as editor:
        loaded = time.perf_counter()
        uri = editor.open(project / "mean.py", _BEFORE + _AFTER)
        items = editor.complete(uri, len(_BEFORE))
        answered = time.perf_counter()
        statistics = editor.wait_until_ready()
        return {
            "peak GB": _peak_bytes(statistics["pid"]) / 1e9,
            "load s": loaded - began,
            "answer s": answered - loaded,
            "passes": statistics["passes"],
            "suggestion": ascii(items[0]["insertText"]) if items else None,
        }


def _peak_bytes(pid: int) -> int:
    """Resident memory at its highest. macOS keeps no such mark, so there it is the present one."""
    status = Path(f"/proc/{pid}/status")
    if status.exists() and (found := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return int(found[1]) * 1024
    usage = psutil.Process(pid).memory_info()
    return int(getattr(usage, "peak_wset", usage.rss))
