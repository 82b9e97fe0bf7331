"""`bench step` for the fused CPU backend, which loads only from files."""

import time
from contextlib import closing
from pathlib import Path

import torch

from rest_lsp.bench.support.passes import READS, Timings, pass_bytes
from rest_lsp.bench.support.random_models import GGUF_TYPES, random_checkpoint
from rest_lsp.cli.terminal import progress_bars
from rest_lsp.engine.cpu.backend import CpuBackend
from rest_lsp.engine.torch.device import free_bytes
from rest_lsp.errors import UserError
from rest_lsp.models.hardware import cores
from rest_lsp.settings import Settings

_BYTES = {"F16": 2, "Q8_0": 34 / 32, "Q4_0": 18 / 32}


def run(name: str, context: int, settings: Settings, repeats: int, json: Path | None) -> None:
    timings = Timings(name, context, repeats, torch.device("cpu"))
    layers, head = GGUF_TYPES.get(settings.quantize, ("F16", "F16"))
    needed = pass_bytes(timings.shape, context, _BYTES[layers], _BYTES[head])
    if needed > free_bytes(timings.device):
        raise UserError(f"{name} needs {needed / 1e9:.1f} GB of memory. Use a smaller --shape.")
    torch.set_num_threads(settings.threads or cores())  # for the bandwidth
    with progress_bars() as progress, random_checkpoint(name, progress) as folder:
        began = time.perf_counter()
        backend = CpuBackend(folder, timings.shape, settings, progress)
        load_s = time.perf_counter() - began
    with closing(backend):
        if context > (most := backend.max_length - max(READS)):
            raise UserError(f"Out of range. On a CPU, use a --context of up to {most}.")
        timings.add_ours(backend, needed, load_s)
    timings.report(json)
