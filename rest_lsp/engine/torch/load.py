"""From a model on disk to a backend on a torch device."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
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
from rest_lsp.engine.torch.memory import MemoryPlan, Precision, plan_memory
from rest_lsp.engine.torch.packed import INT4, Form, Packed, form_of
from rest_lsp.engine.torch.padded import cuda_variants
from rest_lsp.engine.torch.products import UNPACKING, Products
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

    products = Products(shape, device, dtype, triton=settings.gpu_step == "auto")
    quantize = settings.quantize if quantizable else "none"
    with freeing_on_failure(device):
        ways = precisions(_forms_in(model.path, shape), products, dtype.itemsize, quantize)
        plan = plan_memory(shape, dtype.itemsize, free_bytes(device), ways)
        plan = replace(plan, grows=device.type == "mps")  # whose memory other programs need too
        read = checkpoint_reader(model.path, device, dtype, plan.kept)
        return build_backend(shape, read, plan, progress, settings.gpu_step, products)


def precisions(
    forms: Mapping[Form | None, int], products: Products, item_bytes: int, quantize: str
) -> Iterator[Precision]:
    """The best first. `forms` counts the layers' weights, with None for floats."""

    def precision(kept: Iterable[Form], four_bit: bool = False) -> Precision:
        def size(form: Form | None) -> float:
            form = form if form in held else INT4 if four_bit else None
            return products.best(form).bytes_each or form.bytes_each if form else item_bytes

        held = frozenset(kept)
        total = sum(size(form) * count for form, count in forms.items())
        return Precision(total / max(sum(forms.values()), 1), four_bit, held)

    packed = [form for form in forms if form]
    if quantize != "int4":  # Floats are quicker than unpacking at each pass.
        yield precision(it for it in packed if products.best(it) is not UNPACKING)
    if quantize != "none":
        yield precision(packed, quantize == "int4")
        # Only now is a file rounded again, since it would not run otherwise.
        yield precision((it for it in packed if it.bits == 4), four_bit=True)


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
    products: Products | None = None,
) -> TorchBackend:
    model = Llama(shape, read, plan, progress, products.best if products else lambda _: UNPACKING)
    release(model.device)
    backend = TorchBackend(model, plan)
    if products and model.forms:
        form = model.forms.most_common(1)[0][0]
        backend.description += f" by {products.best(form).name}"
        if products.best(form) is UNPACKING and form in products.failures:
            cause = products.failures[form][0]
            backend.notice = f"The weights are unpacked at each pass, which is slow. {cause}."
    if model.device.type == "cuda" and step != "plain":
        progress("Recording CUDA graphs", 0, 0)
        backend.speed_up(cuda_variants(model, triton=step == "auto"))
    return backend


def _forms_in(path: Path, shape: Shape) -> Counter[Form | None]:
    checkpoint, forms = Checkpoint(path), Counter[Form | None]()
    for name, size in shape.tensors().items():
        if _is_in_a_layer(name, size):
            forms[form_of(checkpoint.find(name, size).dtype, size[1])] += math.prod(size)
    return forms


def _is_in_a_layer(name: str, size: tuple[int, ...]) -> bool:
    return len(size) == 2 and name.startswith("model.layers.")


def checkpoint_reader(
    path: Path, device: torch.device, dtype: torch.dtype, kept: Set[Form] = frozenset()
) -> ReadWeight:
    checkpoint = Checkpoint(path)

    def read(name: str, shape: tuple[int, ...]) -> torch.Tensor | Packed:
        weight = checkpoint.read(name, shape)
        if _is_in_a_layer(name, shape) and form_of(weight.dtype, shape[1]) in kept:
            return Packed.of(weight, device)
        tensor = torch.from_numpy(weight.data if weight.dtype in FLOAT_TYPES else weight.float32())
        if weight.dtype == "BF16":
            tensor = tensor.view(torch.bfloat16)
        return tensor.to(device).to(dtype)

    return read
