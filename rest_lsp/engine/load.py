"""Picks the backend for a model and a device."""

from dataclasses import replace

from rest_lsp.engine.backend import Backend
from rest_lsp.engine.checkpoint import Checkpoint
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError
from rest_lsp.models.auto import cpu_quantization
from rest_lsp.models.hardware import likely_device
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress, silent
from rest_lsp.settings import Settings


def load_engine(model: Model, settings: Settings, progress: Progress = silent) -> Engine:
    return Engine(_load_backend(model, settings, progress))


def check_model(model: Model) -> Shape | None:
    """Refuses what cannot load, reading headers only. Gives the shape of a Llama-shaped one."""
    try:
        shape = Shape.of(model.config)
    except KeyError as key:
        raise UserError(f"{model.name} has no {key} in its config. Download it again.") from None
    except (ValueError, TypeError, ArithmeticError):
        raise UserError(f"{model.name} has sizes that cannot be. Download it again.") from None
    _check_vocabulary(model)
    checkpoint = Checkpoint(model.path)
    for name, size in shape.tensors().items() if shape else ():
        checkpoint.find(name, size)
    return shape


def _load_backend(model: Model, settings: Settings, progress: Progress) -> Backend:
    shape = check_model(model)
    if _runs_on_cpu(settings.device):
        quantize = cpu_quantization(settings, model.name)
        settings = replace(settings, device="cpu", quantize=quantize)
    if shape is not None and settings.device == "cpu":
        from rest_lsp.engine.cpu.backend import CpuBackend

        return CpuBackend(model.path, shape, settings, progress)

    from rest_lsp.engine.torch.load import load_backend, mps_fault
    from rest_lsp.engine.torch.memory import TooLargeError

    if fault := mps_fault(shape, settings.device):
        cause = f"MPS failed its check: {fault}"
    else:
        try:
            return load_backend(model, settings, progress)
        except TooLargeError:
            # The same memory holds a quantized file as it is, where MPS needs most types unpacked.
            if settings.device != "auto" or likely_device("auto") != "mps":
                raise
            cause = "it does not fit the GPU's share of memory"
    backend = _load_backend(model, replace(settings, device="cpu"), progress)
    backend.notice = f"The model runs on the CPU, because {cause}."
    return backend


def _check_vocabulary(model: Model) -> None:
    """A marker past the weights, such as a padding token added later, is harmless while unused."""
    size, rows = model.tokenizer.size, model.config.get("vocab_size") or model.tokenizer.size
    prompt = model.layout.build([0], [0], files=[("", "")])
    if size > rows and (max(prompt) >= rows or any(model.tokenizer.pieces[rows:])):
        raise UserError(
            f"The tokenizer of {model.name} has {size:,} tokens, and its weights have only "
            f"{rows:,}. Use the tokenizer.json that the model was trained with."
        )


def _runs_on_cpu(device: str) -> bool:
    """Imports torch, which takes seconds, only when there may be an accelerator to ask about."""
    likely = likely_device(device)
    if likely == "cpu" or device != "auto":
        return likely == "cpu"
    import torch

    try:  # `is_available` is also true for a card that this build has no kernels for
        torch.ones(8, device=likely).sum().item()
    except (RuntimeError, AssertionError):
        return True
    return False
