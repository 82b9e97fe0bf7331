"""What this machine can run, found without importing torch into this process."""

import os
import platform
import shutil
import subprocess
import sys
import timeit
from functools import cache
from importlib.util import find_spec

import psutil

from rest_lsp.errors import command_line


def gpu_memory_gib(device: str = "auto") -> float:
    """The memory of the NVIDIA GPU that `device` names, or 0."""
    total = _ask_driver("memory.total", device)
    # A GPU that shares the host's memory reports none of its own.
    return memory_gib() if total == "[N/A]" else int(total) / 1024 if total.isdecimal() else 0


@cache
def free_gpu_memory_gib(device: str) -> float | None:
    """None if torch cannot use the GPU. Takes seconds: only running a kernel tells.

    torch may be a CPU build, too new for the driver, or without code for an older card.
    """
    code = (
        "import sys, torch; torch.ones(8, device=sys.argv[1]).sum().item(); "
        "print(torch.cuda.mem_get_info(sys.argv[1])[0])"
    )
    probe = [sys.executable, "-P", "-c", code, device if ":" in device else "cuda:0"]
    ran = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True)
    return None if ran.returncode else int(ran.stdout.split()[-1]) / 2**30


def gpu_capability(device: str = "auto") -> int:
    """86 for 8.6, or 0."""
    digits = _ask_driver("compute_cap", device).replace(".", "")
    return int(digits) if digits.isdecimal() else 0


def cure_for_gpu() -> str:
    """CUDA 13 needs driver 580 and a card from Turing on. PyPI's build for Windows has no CUDA."""
    driver, capability = _ask_driver("driver_version").partition(".")[0], gpu_capability()
    version = int(driver) if driver.isdecimal() else 0
    if capability >= 100 and version < 580:  # The older build has no kernels for Blackwell.
        return "update the NVIDIA driver to 580 or newer."
    build = "cu130" if version >= 580 and capability >= 75 else "cu126"
    # pipx makes environments without pip.
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pipx", "runpip", "rest-lsp"]
    index = f"https://download.pytorch.org/whl/{build}"
    install = [*pip, "install", "--force-reinstall", "torch", "--index-url", index]
    return f"run: {command_line(install)}"


def _ask_driver(field: str, device: str = "auto") -> str:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    program = shutil.which("nvidia-smi")
    if program is None or visible in ("", "-1") or device in ("cpu", "mps"):
        return ""
    index = int(device.partition(":")[2] or 0)
    try:
        card = visible.split(",")[index] if visible else index
        query = [program, f"--id={card}", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
        return subprocess.run(query, capture_output=True, text=True, timeout=20).stdout.strip()
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        return ""


@cache
def cpu_rates() -> tuple[float, float]:
    """Bytes read from memory and float32 operations, each a second, on all cores."""
    import numpy as np

    matrix = np.ones((2**16, 1024), np.float32)  # far larger than a processor's cache
    square = matrix[:1024].copy()
    reading = min(timeit.repeat(lambda: matrix @ square[0], number=1, repeat=5))
    multiplying = min(timeit.repeat(lambda: matrix[:1024] @ square, number=1, repeat=5))
    return matrix.nbytes / reading, 2 * 1024**3 / multiplying


def likely_device(device: str) -> str:
    """cpu, cuda or mps."""
    if device != "auto":
        return device.partition(":")[0]
    if gpu_memory_gib():
        return "cuda"
    return "mps" if (platform.system(), platform.machine()) == ("Darwin", "arm64") else "cpu"


def memory_gib() -> float:
    return psutil.virtual_memory().total / 2**30


def cores() -> int:
    """Physical cores that this process may use: a core's two threads share its arithmetic."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)
