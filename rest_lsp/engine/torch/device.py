"""What differs between CUDA, MPS and the CPU."""

import gc
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel

from rest_lsp.errors import UserError

# Only CUDA's allocator has an exception of its own.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|ALLOC_FAILED")
# cuDNN's attention, the default on an H100, plans anew for every context length.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Work = Callable[[], object]


def open_device(name: str) -> torch.device:
    if name == "auto":
        name = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else name
    kind, _, number = name.partition(":")
    index = int(number) if number.isdecimal() else 0
    if kind == "cuda" and index < torch.cuda.device_count() and torch.cuda.is_available():
        torch.cuda.set_device(index)
        return torch.device(kind, index)
    if kind == "cpu" or (kind == "mps" and torch.backends.mps.is_available()):
        return torch.device(kind)
    raise UserError(
        f"torch {torch.__version__} finds no device {name}. "
        "Install a build of torch and a driver for it, or set device to auto."
    )


def dtype_for(device: torch.device) -> torch.dtype:
    """bfloat16 cannot overflow where float16 can, but cards before Ampere only emulate it."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0):
        return torch.float16
    return torch.float32 if device.type == "cpu" else torch.bfloat16


def describe(device: torch.device, dtype: torch.dtype | str) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{name}, {str(dtype).removeprefix('torch.')}"


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        release(device)
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    import psutil

    return psutil.virtual_memory().available


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Does not wait for CUDA, which takes its own copy of pageable memory. MPS does not."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def release(device: torch.device) -> None:
    """Gives the memory of freed tensors back to other programs."""
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()


@contextmanager
def running() -> Iterator[None]:
    """Surrounds all work on a device, as a `with` block or a decorator."""
    try:
        with torch.no_grad(), sdpa_kernel(_ATTENTION):
            yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(first_line(error)) from None
        raise


@contextmanager
def freeing_on_failure(device: torch.device) -> Iterator[None]:
    """An error's traceback holds every tensor that was loaded, for as long as the error is kept."""
    try:
        yield
    except BaseException as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        gc.collect()
        release(device)
        raise


class GraphRecorder:
    """Its graphs never run at the same time, so they share their scratch memory."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = _recording_stream(torch.cuda.current_device())

    def __call__(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        # This also restores the current stream, which torch.cuda.graph does not when it fails.
        with torch.cuda.stream(self._stream):
            work()  # Compiling kernels and setting up cuBLAS cannot be recorded.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                work()
        return graph.replay


@cache
def _recording_stream(device: int) -> torch.cuda.Stream:
    """One for all loads, because cuBLAS keeps scratch memory for every stream it has seen."""
    return torch.cuda.Stream(device)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
