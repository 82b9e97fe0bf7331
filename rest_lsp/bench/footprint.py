"""Saves a random checkpoint of a real model's shape, and has `serve` answer a request from it."""

import json
import math
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
from typer import Option

from rest_lsp.bench.support.options import ShapeName, benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.service import own_service
from rest_lsp.bench.support.shapes import named_shape
from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

Sizes = dict[str, tuple[int, ...]]

_BEFORE, _AFTER = "def mean(values):\n    total = ", "\n    return total / len(values)\n"
_POOL_VALUES = 4_000_037  # a prime, so that no two rows of a matrix are alike


@benchmark("device", "quantize", "threads")
def footprint(
    settings: Settings,
    progress: Progress,
    shape: ShapeName = "codellama-7b",
    tokenizer: Annotated[
        str, Option(help="The hub id or folder of a model whose tokenizer to use.")
    ] = "codellama/CodeLlama-7b-hf",
) -> Report:
    """Serve a random checkpoint of a real model's size, and report the peak memory."""
    config, sizes = named_shape(shape)
    source = open_model(replace(settings, model=tokenizer), progress, weights=False)
    if source.tokenizer.size > sizes.vocab:
        raise UserError(f"{tokenizer} has more tokens than {shape}. Use that shape's tokenizer.")
    size = sum(2 * math.prod(size) for shard in _shards(sizes) for size in shard.values())
    with tempfile.TemporaryDirectory(prefix="rest-lsp-") as scratch:
        if shutil.disk_usage(scratch).free < size:
            raise UserError(
                f"The checkpoint takes {size / 1e9:.1f} GB. Set TMPDIR to a larger disk."
            )
        model = Path(scratch, "model")
        model.mkdir()
        for file in source.folder.glob("tokenizer*.json"):
            shutil.copyfile(file, model / file.name)
        (model / "config.json").write_text(json.dumps(config))
        save_random_weights(model, sizes, progress)
        progress("Loading the model and asking it", 0, 0)
        row = {"checkpoint GB": size / 1e9, **_serve(model, Path(scratch, "project"), settings)}
    title = f"{shape} on random weights, {hardware()}"
    return {title: [row]}, {"shape": shape, "host": hardware(), **row}


def save_random_weights(folder: Path, shape: Shape, progress: Progress) -> None:
    """bfloat16, a shard for each layer. Every matrix repeats one pool from a random offset."""
    random = np.random.default_rng(0)
    pool = (0.02 * random.standard_normal(_POOL_VALUES, np.float32)).view(np.uint32) >> 16
    pool, one = pool.astype(np.uint16), np.uint16(0x3F80)
    shards = list(_shards(shape))
    files: dict[str, str] = {}
    for number, sizes in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        files |= dict.fromkeys(sizes, file)
        with (folder / file).open("wb") as stream:
            stream.write(_header(sizes))
            for name, size in sizes.items():
                values = [one] if "norm" in name else np.roll(pool, random.integers(len(pool)))
                stream.write(np.resize(values, size).data)
        progress("Saving random weights", number, len(shards))
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def _shards(shape: Shape) -> Iterator[Sizes]:
    for weights in (shape.outer_weights(), *map(shape.layer_weights, range(shape.layers))):
        yield {name: size for parts in weights.values() for name, size in parts.items()}


def _header(sizes: Sizes) -> bytes:
    entries, end = {}, 0
    for name, size in sizes.items():
        begin, end = end, end + 2 * math.prod(size)
        entries[name] = {"dtype": "BF16", "shape": size, "data_offsets": [begin, end]}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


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
