"""What `model = "auto"` means here. It never steps down for good, and seldom changes.

The record has three tables. `choices` has the model last used on each kind of hardware, `wanted`
the one that suits it once that is known, and `quantize` each model's measured precision.
Version 1 lacks `wanted`, and its choices may be steps down.
"""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from rest_lsp.models import hardware
from rest_lsp.settings import Settings
from rest_lsp.state import home, private_folder, write_atomically


class Needs(NamedTuple):
    parameters: float
    gpu_gib: float  # free, for the weights, 2,048 cached tokens and working space
    gpu_gib_int4: float


MODELS = {
    "codellama/CodeLlama-7b-hf": Needs(6.74e9, 14.2, 5.8),
    "Qwen/Qwen2.5-Coder-1.5B": Needs(1.54e9, 3.6, 2.1),
    "Qwen/Qwen2.5-Coder-0.5B": Needs(0.49e9, 1.6, 1.2),
    "HuggingFaceTB/SmolLM2-360M": Needs(0.36e9, 1.4, 1.1),
    "HuggingFaceTB/SmolLM2-135M": Needs(0.13e9, 1.0, 0.8),
}
BY_SIZE = tuple(MODELS)
_RECORD = Path("models", "auto.json")
_RECORD_VERSION = 2
_TABLES = ("choices", "wanted", "quantize")
_CPU = "cpu"  # the record's key for a measured choice; the others are from `_by_size`
# What keeps up with typing: a token written, and a short prompt's 400 tokens read.
_LONGEST_PASS_S, _LONGEST_COLD_READ_S = 0.03, 0.6


def candidates(settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The choice and its fallbacks; then remarks on what a GPU would otherwise get."""
    key, last = _key(settings), remembered(settings)
    if (wanted := key if last == key else _read()["wanted"].get(key)) in MODELS:
        return _from(wanted), ()
    names, remarks = _choose(settings)
    # A card that another program fills today gets no smaller model than it had.
    return (names, remarks) if last is None or last in names[1:] else (_from(last), ())


def _choose(settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if hardware.gpu_memory_gib(settings.device):
        if (free := hardware.free_gpu_memory_gib(settings.device)) is not None:
            return _fitting_gpu(free, settings)
        return _from(_for_cpu(settings)), (
            "torch cannot use the GPU, so the CPU runs the model. Run `rest-lsp doctor`.",
        )
    key = _key(settings)
    return _from(_for_cpu(settings) if key == _CPU else key), ()


def remembered(settings: Settings) -> str | None:
    chosen = _read()["choices"].get(_key(settings))
    return chosen if chosen in MODELS else None


def remember(settings: Settings, name: str, wanted: str) -> None:
    record, key = _read(), _key(settings)
    record["choices"][key] = name
    if key == _CPU:  # What fits a GPU depends on other programs, so that is asked again.
        record["wanted"][key] = wanted
        if name not in record["quantize"]:
            record["quantize"][name] = "none" if _sustains(name, 2, settings) else "int8"
    if record != _read():
        content = json.dumps({"version": _RECORD_VERSION, **record})
        write_atomically(private_folder(_RECORD.parent.name) / _RECORD.name, content.encode())


def cpu_quantization(settings: Settings, name: str) -> str:
    """The `quantize` setting, with what was measured for an automatic choice in place of auto."""
    if settings.model == settings.quantize == "auto":
        return _read()["quantize"].get(name, "auto")
    return settings.quantize


def _from(name: str) -> tuple[str, ...]:
    return BY_SIZE[BY_SIZE.index(name) :]


def _fitting_gpu(free: float, settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    four_bit = _may_use_int4(settings)
    needs = {name: it.gpu_gib_int4 if four_bit else it.gpu_gib for name, it in MODELS.items()}
    best, first = BY_SIZE[0], next((name for name in needs if needs[name] <= free), BY_SIZE[-1])
    remarks = [f"{best} needs {needs[best]} GiB, and the GPU has {free:.1f} free. Using {first}."]
    return _from(first), () if first == best else tuple(remarks)


def _for_cpu(settings: Settings) -> str:
    roomy = hardware.memory_gib() >= 11 and settings.quantize != "none"
    return BY_SIZE[1] if roomy and _sustains(BY_SIZE[1], 1, settings) else _by_size(0, settings)


def _key(settings: Settings) -> str:
    """Stands for the hardware, and so does not change with what other programs use of it."""
    gpu, choices = hardware.gpu_memory_gib(settings.device), _read()["choices"]
    with_gpu, without = _by_size(gpu, settings), _by_size(0, settings)
    # The probe is slow, and a choice is only remembered once it has passed.
    if gpu and (with_gpu in choices or hardware.free_gpu_memory_gib(settings.device) is not None):
        return with_gpu
    is_unmeasured_choice = without in choices and _CPU not in choices
    is_apple = hardware.likely_device(settings.device) == "mps"
    return without if is_unmeasured_choice or is_apple else _CPU


def _by_size(gpu: float, settings: Settings) -> str:
    """By memory alone. An "8 GB" card reports a little less."""
    if gpu >= 15.5 or (gpu >= 7.5 and _may_use_int4(settings)):
        return BY_SIZE[0]
    is_apple = hardware.likely_device(settings.device) == "mps"
    if gpu >= 5.5 or (is_apple and hardware.memory_gib() >= 15):
        return BY_SIZE[1]
    return BY_SIZE[2] if gpu or hardware.memory_gib() >= 5 else BY_SIZE[4]


def _sustains(name: str, weight_bytes: int, settings: Settings) -> bool:
    """Writing is bound by memory and reading by arithmetic, which 8 bits do twice as fast."""
    bytes_per_s, flops = hardware.cpu_rates()
    flops *= min((settings.threads or 8) / hardware.cores(), 1) * 2 / weight_bytes
    parameters = MODELS[name].parameters
    writes = parameters * weight_bytes / bytes_per_s <= _LONGEST_PASS_S
    return writes and 400 * 2 * parameters / flops <= _LONGEST_COLD_READ_S


def _may_use_int4(settings: Settings) -> bool:
    """Without Triton or torch's kernel for Ampere, 4 bits are too slow to choose unasked."""
    is_quick = find_spec("triton") or hardware.gpu_capability(settings.device) >= 80
    return settings.quantize == "int4" or (settings.quantize == "auto" and bool(is_quick))


def _read() -> dict[str, dict[str, str]]:
    try:
        content = json.loads((home() / _RECORD).read_bytes())
        if content["version"] in (1, _RECORD_VERSION):
            return {table: dict(content.get(table, {})) for table in _TABLES}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return {table: {} for table in _TABLES}
