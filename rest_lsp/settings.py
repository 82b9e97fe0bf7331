"""Every setting, under one name as flag, REST_LSP_ variable, editor setting and TOML key."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from rest_lsp.errors import UserError
from rest_lsp.state import settings_file
from rest_lsp.text import decode_source

DRAFT_SOURCES = ("buffer", "repository", "corpus", "history", "recycle", "glide")
ENGINE_SETTINGS = ("model", "device", "quantize", "threads", "gpu_step")
"""Changing one of these needs another engine; the others apply to the next request."""

FORMAT_VERSION = 1
_LAYOUTS = (
    "codellama-spm codellama-psm qwen2.5-coder codegemma granite4 mellum starcoder2 starcoder "
    "seed-coder deepseek-coder left-to-right"
)
_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True)
_SWITCHES |= dict.fromkeys(("0", "false", "no", "off"), False)


def _setting(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"help": description, **rules})


@dataclass(frozen=True)
class Settings:
    model: str = _setting(
        "auto",
        "A hub id, OWNER/REPO:QUANT, ollama:NAME, a folder, a .gguf file, or auto (by hardware).",
    )
    device: str = _setting("auto", "auto, cpu, cuda, cuda:N or mps.")
    quantize: str = _setting(
        "auto",
        "none, int8 (CPU), int4 (CPU or CUDA), or auto: int4 only when 16 bits do not fit the GPU.",
        choices=("auto", "none", "int8", "int4"),
    )
    threads: int = _setting(0, "CPU threads for the model; 0 picks.", most=256)
    gpu_step: str = _setting(
        "auto",
        "On CUDA: auto, graphs (without Triton), or plain (without graphs either).",
        choices=("auto", "graphs", "plain"),
    )

    draft: str = _setting("all", f"all, none, or some of {','.join(DRAFT_SOURCES)}.")
    tree_size: int = _setting(0, "Drafted tokens a pass; 0 sizes it from pass times.", most=64)

    layout: str = _setting(
        "auto",
        "The prompt layout, or auto to guess it from the model.",
        choices=("auto", *_LAYOUTS.split()),
    )
    infill_order: str = _setting(
        "spm",
        "For models that know both: spm (the suffix first) or psm.",
        choices=("spm", "psm"),
    )
    typed_after_middle: bool = _setting(
        True, "Put the last lines after the middle marker, so that a key re-reads no suffix."
    )
    context_tokens: int = _setting(512, "Repository context in the prompt; 0 is off.", most=32768)
    prefix_tokens: int = _setting(1024, "Most text before the cursor.", least=16, most=32768)
    suffix_tokens: int = _setting(256, "Most text after the cursor.", most=32768)
    max_tokens: int = _setting(128, "Most tokens to generate.", least=1, most=32768)
    time_budget_ms: int = _setting(
        1500, "Then return the whole lines ready so far; 0 is no limit.", most=600_000
    )
    python_environment: str = _setting(
        "", "The environment whose packages are read, or its interpreter. Empty finds it."
    )
    guidance: bool = _setting(True, "Let the project's names and code vote on each token.")
    min_confidence: float = _setting(
        0.1, "Raise it for fewer, surer suggestions; 0 shows all.", most=1
    )

    learn: bool = _setting(True, "Adapt to the model and to you, and count suggestions.")
    enabled: bool = _setting(True, "Whether to suggest at all.")
    auto_import: bool = _setting(True, "Add the imports that an accepted suggestion needs.")
    disabled_languages: tuple[str, ...] = _setting((), "Language ids that get no suggestions.")
    next_edit: bool = _setting(True, "Offer the edit that your latest changes call for.")
    completion_menu: bool = _setting(False, "Also answer textDocument/completion.")
    daemon: bool = _setting(True, "Share one model between windows.")
    linger_s: float = _setting(300.0, "Keep the daemon after its last window closes.", most=10**7)
    idle_unload_s: float = _setting(900.0, "Free an idle model's memory; 0 is never.", most=10**7)

    @property
    def draft_sources(self) -> frozenset[str]:
        named = {"all": DRAFT_SOURCES, "none": ()}.get(self.draft, self.draft.split(","))
        return frozenset(name.strip() for name in named)


FIELDS = {setting.name: setting for setting in fields(Settings)}


def load_settings(overrides: Mapping[str, object] | None = None) -> Settings:
    """Flags or editor settings win over variables, which win over the settings file."""
    where = f" in {settings_file()}"
    values = {name: checked(name, value, where) for name, value in read_file().items()}
    for name in FIELDS:
        if text := os.environ.get(variable_for(name)):
            values[name] = checked(name, text, f" in {variable_for(name)}")
    for name, value in (overrides or {}).items():
        if value is not None:
            values[name] = checked(name, value)
    return Settings(**values)


def variable_for(name: str) -> str:
    return f"REST_LSP_{name.upper()}"


def read_file_text() -> str:
    try:
        text = decode_source(settings_file().read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if text is None:
        raise ValueError("it is not text")
    return text


def read_file() -> dict[str, Any]:
    """The file's values, not yet checked."""
    path = settings_file()
    try:
        values = tomllib.loads(read_file_text())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings in {path}: {error}. Fix or delete it.") from None
    if values.pop("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise UserError(f"{path} is in a format that this rest-lsp does not know. Upgrade it.")
    return values


def require_known(name: str, where: str = "") -> str:
    if name not in FIELDS:
        close = difflib.get_close_matches(name, FIELDS, n=1)
        advice = "Remove it." if where else "See `rest-lsp config list`."
        advice = f"Did you mean {close[0]}?" if close else advice
        raise UserError(f"Unknown setting {name!r}{where}. {advice}")
    return name


def checked(name: str, value: object, where: str = "") -> Any:
    require_known(name, where)
    try:
        return _parsed(name, value)
    except ValueError as expected:
        raise UserError(f"{name} cannot be {value!r:.60}{where}. Use {expected}.") from None


def _parsed(name: str, value: object) -> Any:
    """Raises ValueError with a description of what would be valid."""
    default, rules = FIELDS[name].default, FIELDS[name].metadata
    if isinstance(default, bool):
        if str(value).lower() not in _SWITCHES:
            raise ValueError("true or false")
        return _SWITCHES[str(value).lower()]
    if isinstance(default, int | float):
        return _number(type(default), value, rules.get("least", 0), rules["most"])
    if isinstance(default, tuple):
        return _names(value)
    if name == "draft":
        names = _names(value)
        if names not in (("all",), ("none",)) and not set(names) <= set(DRAFT_SOURCES):
            raise ValueError(rules["help"].rstrip("."))
        return ",".join(names) or "none"
    if not isinstance(value, str) or (default and not value.strip()):
        raise ValueError("a name")
    if name == "device" and not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
        raise ValueError(rules["help"].rstrip("."))
    if value not in rules.get("choices", (value,)):
        raise ValueError(" or ".join(rules["choices"]))
    if name == "model" and os.path.exists(path := os.path.expanduser(value)):  # noqa: PTH110, PTH111
        # The daemon has another working directory. A file keeps its name, which may be a link's.
        whole = Path(path).resolve() if Path(path).is_dir() else Path(path).absolute()
        return value if value == "auto" else str(whole)
    return value


def _number(kind: type, value: object, least: float, most: float) -> Any:
    try:
        number = float(str(value))
    except ValueError:
        number = float("nan")
    if not least <= number <= most or kind(number) != number:
        raise ValueError(f"a {'whole ' if kind is int else ''}number from {least} to {most}")
    return kind(number)


def _names(value: object) -> tuple[str, ...]:
    # Lua has one empty table, which arrives as an object.
    names = value.split(",") if isinstance(value, str) else [] if value == {} else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError("a list of names")
    return tuple(name.strip() for name in names if name.strip())
