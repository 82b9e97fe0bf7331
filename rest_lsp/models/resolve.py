"""From the `model` setting to a model on disk."""

import json
import logging
from pathlib import Path

from rest_lsp.errors import UserError
from rest_lsp.models import hardware, hub, ollama
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress, silent
from rest_lsp.settings import Settings
from rest_lsp.state import home, private_folder, write_atomically

log = logging.getLogger(__name__)

BY_SIZE = (
    "codellama/CodeLlama-7b-hf",
    "Qwen/Qwen2.5-Coder-1.5B",
    "Qwen/Qwen2.5-Coder-0.5B",
    "HuggingFaceTB/SmolLM2-360M",
    "HuggingFaceTB/SmolLM2-135M",
)
_CHOICES = Path("models", "auto.json")
_CHOICES_VERSION = 1


def open_model(settings: Settings, progress: Progress = silent, *, weights: bool = True) -> Model:
    """Downloads what is missing. With `weights=False`, only the tokenizer and the config."""
    if settings.model == "auto":
        name, path = _first_available(candidates(settings), progress, weights)
    else:
        name, path = settings.model, _find(settings.model, progress, weights)
    return Model.load(path, name, settings.infill_order, settings.layout)


def candidates(settings: Settings) -> tuple[str, ...]:
    """The largest model that stays interactive here, then its fallbacks."""
    gpu = hardware.gpu_memory_gib(settings.device)
    names, without_gpu = _fitting(gpu, settings), _fitting(0, settings)
    # The last check is slow, and a choice is only remembered once it has passed.
    if names == without_gpu or names[0] in _read_choices() or hardware.torch_can_use_cuda():
        return names
    log.warning("torch cannot use the GPU, so a model for the CPU is used. Run `rest-lsp doctor`.")
    return without_gpu


def _fitting(gpu: float, settings: Settings) -> tuple[str, ...]:
    # An "8 GB" card reports a little less.
    if gpu >= 15.5 or (gpu >= 7.5 and _may_use_int4(settings)):
        return BY_SIZE
    if gpu >= 5.5 or (
        hardware.likely_device(settings.device) == "mps" and hardware.memory_gib() >= 15
    ):
        return BY_SIZE[1:]
    if gpu or hardware.memory_gib() >= 5:
        return BY_SIZE[2:]
    return BY_SIZE[4:]


def not_yet_refused(names: tuple[str, ...]) -> tuple[str, ...]:
    """The candidates from the remembered choice on."""
    chosen = _read_choices().get(names[0])
    return names[names.index(chosen) :] if chosen in names else names


def _may_use_int4(settings: Settings) -> bool:
    from importlib.util import find_spec

    return settings.quantize in ("auto", "int4") and find_spec("bitsandbytes") is not None


def is_local(name: str) -> bool:
    """Whether a name is never looked up on the hub."""
    is_file = name.lower().endswith(".gguf") and ":" not in name
    return is_file or name.startswith((".", "~", ollama.PREFIX)) or Path(name).is_absolute()


def on_disk(name: str, *, weights: bool = True) -> Path | None:
    """A model's folder or GGUF file, or None if it is still to be downloaded."""
    if name.startswith(ollama.PREFIX):
        return ollama.find(name)
    if Path(name).is_dir() or Path(name).is_file():
        return _with_weights(name, Path(name)) if weights else Path(name)
    if is_local(name):
        raise UserError(f"There is no model folder or file {name}. Check the path.")
    return hub.cached(name, weights=weights)


def _find(name: str, progress: Progress, weights: bool) -> Path:
    path = on_disk(name, weights=weights) or hub.download(name, progress, weights=weights)
    return _with_weights(name, path) if weights else path


def _with_weights(name: str, path: Path) -> Path:
    if path.is_file() or hub.has_weights(path):
        return path
    fix = "Name the file." if any(path.glob("*.gguf")) else "Choose a model that has."
    if "gguf" in name.lower() and not is_local(name):
        fix = f"For a GGUF file, add its quantization, as in {name}:Q8_0."
    raise UserError(f"{name} has no complete safetensors weights. {fix}")


def _first_available(names: tuple[str, ...], progress: Progress, weights: bool) -> tuple[str, Path]:
    """Remembers its choice, because indexes and corpora are tied to the model's tokenizer."""
    record = private_folder(_CHOICES.parent.name) / _CHOICES.name
    choices, wanted = _read_choices(), names[0]
    names = not_yet_refused(names)
    for position, name in enumerate(names):
        try:
            folder = _find(name, progress, weights)
        except hub.ModelRefusedError:
            if name == names[-1]:
                raise
            log.warning("The hub will not serve %s; trying %s.", name, names[position + 1])
        except UserError:
            # The network may be back soon, so use what is here without remembering it.
            for other in names[position + 1 :]:
                if spare := hub.cached(other, weights=weights):
                    log.warning("Cannot download %s; using %s for now.", name, other)
                    return other, spare
            raise
        else:
            if choices.get(wanted) != name:
                content = {"version": _CHOICES_VERSION, "choices": {**choices, wanted: name}}
                write_atomically(record, json.dumps(content).encode())
            return name, folder
    raise AssertionError("the last candidate returns or raises")


def _read_choices() -> dict[str, str]:
    try:
        content = json.loads((home() / _CHOICES).read_bytes())
        return dict(content["choices"]) if content["version"] == _CHOICES_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
