"""From a model on disk to a backend on a torch device."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from rest_lsp.engine.backend import Backend
from rest_lsp.engine.checkpoint import Checkpoint
from rest_lsp.engine.quantized import FLOAT_TYPES
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.backend import TorchBackend
from rest_lsp.engine.torch.device import (
    dtype_for,
    free_bytes,
    freeing_on_failure,
    open_device,
    release,
    running,
)
from rest_lsp.engine.torch.llama import Llama, ReadWeight
from rest_lsp.engine.torch.memory import MemoryPlan, plan_memory
from rest_lsp.engine.torch.padded import cuda_variants
from rest_lsp.engine.torch.selfcheck import device_fault
from rest_lsp.errors import UserError
from rest_lsp.progress import Progress, silent

if TYPE_CHECKING:  # Benchmarks and tests load backends on GPU hosts that lack these imports.
    from rest_lsp.models.model import Model
    from rest_lsp.settings import Settings


def load_backend(model: "Model", settings: "Settings", progress: Progress = silent) -> Backend:
    device = open_device(settings.device)
    dtype, shape = dtype_for(device), Shape.of(model.config)
    if settings.threads:
        torch.set_num_threads(settings.threads)
    quantizable = shape is not None and device.type == "cuda"
    if settings.quantize == "int8" or (settings.quantize == "int4" and not quantizable):
        raise UserError(
            f"{model.name} cannot run as {settings.quantize} on {device}: Llama-shaped models "
            "have int8 and int4 on a CPU, and int4 on CUDA. Set quantize to auto."
        )
    if shape is None:
        from rest_lsp.engine.torch.generic import TransformersBackend
        from rest_lsp.engine.torch.pretrained import load_pretrained

        progress("Loading the model", 0, 0)
        with freeing_on_failure(device):
            return TransformersBackend(load_pretrained(model.folder, model.config, device, dtype))

    quantize = settings.quantize if quantizable else "none"
    plan = plan_memory(shape, dtype.itemsize, free_bytes(device), quantize)
    plan = replace(plan, grows=device.type == "mps")  # whose memory all other programs need too
    read = checkpoint_reader(model.path, device, dtype)
    with freeing_on_failure(device):
        return build_backend(shape, read, plan, progress, settings.gpu_step)


def mps_fault(shape: Shape | None, device_name: str) -> str | None:
    """Why MPS must not be used, if that is the device."""
    device = open_device(device_name)
    return device_fault(shape, device, dtype_for(device)) if device.type == "mps" else None


@running()
def build_backend(
    shape: Shape,
    read: ReadWeight,
    plan: MemoryPlan,
    progress: Progress = silent,
    step: str = "auto",
) -> TorchBackend:
    model = Llama(shape, read, plan, progress)
    release(model.device)
    backend = TorchBackend(model, plan)
    if model.device.type == "cuda" and step != "plain":
        progress("Recording CUDA graphs", 0, 0)
        backend.speed_up(cuda_variants(model, triton=step == "auto"))
    return backend


def checkpoint_reader(path: Path, device: torch.device, dtype: torch.dtype) -> ReadWeight:
    """Quantized weights become floats, which the memory plan may then round to its own 4 bits."""
    checkpoint = Checkpoint(path)

    def read(name: str, shape: tuple[int, ...]) -> torch.Tensor:
        weight = checkpoint.read(name, shape)
        tensor = torch.from_numpy(weight.data if weight.dtype in FLOAT_TYPES else weight.float32())
        if weight.dtype == "BF16":
            tensor = tensor.view(torch.bfloat16)
        return tensor.to(device).to(dtype)

    return read
