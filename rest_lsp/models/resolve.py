"""From the `model` setting to a model on disk."""

import logging
from pathlib import Path
from typing import NamedTuple

from rest_lsp.errors import UserError
from rest_lsp.models import auto, hub, ollama
from rest_lsp.models.downloads import has_weights
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress, silent
from rest_lsp.settings import Settings


class Forecast(NamedTuple):
    """Which model some settings lead to, and from where."""

    name: str
    source: Path | hub.Download
    remarks: tuple[str, ...] = ()  # why it is not the first choice
    wanted: str = ""  # the first choice, if this one only stands in for it

    def open(self, settings: Settings, progress: Progress, *, weights: bool = True) -> Model:
        path = self.source if isinstance(self.source, Path) else self.source.run(progress)
        if weights:
            _require_weights(self.name, path)
        if settings.model == "auto":
            auto.remember(settings, self.name, self.wanted or self.name)
        return Model.load(path, self.name, settings.infill_order, settings.layout)


def open_model(settings: Settings, progress: Progress = silent, *, weights: bool = True) -> Model:
    """Downloads what is missing. With `weights=False`, only the tokenizer and the config."""
    expected = forecast(settings, weights=weights)
    if expected.remarks:
        logging.getLogger(__name__).warning("%s", " ".join(expected.remarks))
    try:
        return expected.open(settings, progress, weights=weights)
    except hub.DownloadError as error:
        wanted = expected.wanted or expected.name
        if settings.model != "auto" or not (spare := _spare(wanted, error, weights=weights)):
            raise
        logging.getLogger(__name__).warning("%s", " ".join(spare.remarks))
        return spare.open(settings, progress, weights=weights)


def forecast(settings: Settings, *, weights: bool = True) -> Forecast:
    """Asks the hub only about what is not on disk, and changes nothing."""
    is_auto = settings.model == "auto"
    names, remarks = auto.candidates(settings) if is_auto else ((settings.model,), ())
    for rank, name in enumerate(names):
        try:
            source = on_disk(name, weights=weights) or hub.plan_download(name, weights=weights)
        except hub.ModelRefusedError:
            if name == names[-1]:
                raise
        except hub.DownloadError as error:
            if is_auto and (spare := _spare(names[0], error, weights=weights)):
                return spare._replace(remarks=(*remarks, *spare.remarks))
            raise
        else:
            if not rank:
                return Forecast(name, source, remarks)
            remark = f"The hub will not serve {' or '.join(names[:rank])}. Using {name} for now."
            return Forecast(name, source, (*remarks, remark), names[0])
    raise AssertionError("the last candidate returns or raises")


def _spare(wanted: str, cause: UserError, *, weights: bool) -> Forecast | None:
    """The next best model that is on disk."""
    for name in auto.BY_SIZE[auto.BY_SIZE.index(wanted) + 1 :]:
        if path := hub.cached(name, weights=weights):
            return Forecast(name, path, (f"{cause} Using {name} for now.",), wanted)
    return None


def is_local(name: str) -> bool:
    """Whether a name is never looked up on the hub."""
    is_file = name.lower().endswith(".gguf") and ":" not in name
    return is_file or name.startswith((".", "~", ollama.PREFIX)) or Path(name).is_absolute()


def on_disk(name: str, *, weights: bool = True) -> Path | None:
    """A model's folder or GGUF file, or None if it is still to be downloaded."""
    if name.startswith(ollama.PREFIX):
        return ollama.find(name)
    if Path(name).is_dir() or Path(name).is_file():
        return _require_weights(name, Path(name)) if weights else Path(name)
    if is_local(name):
        raise UserError(f"There is no model folder or file {name}. Check the path.")
    return hub.cached(name, weights=weights)


def _require_weights(name: str, path: Path) -> Path:
    if path.is_file() or has_weights(path):
        return path
    fix = "Name the file." if any(path.glob("*.gguf")) else "Choose a model that has."
    if "gguf" in name.lower() and not is_local(name):
        fix = f"For a GGUF file, add its quantization, as in {name}:Q8_0."
    raise UserError(f"{name} has no complete safetensors weights. {fix}")
