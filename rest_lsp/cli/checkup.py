"""The checks of `rest-lsp doctor`. None downloads a model or changes an index."""

import logging
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from rest_lsp.corpus.library import entries
from rest_lsp.daemon.client import describe_daemons
from rest_lsp.daemon.failures import explain
from rest_lsp.engine.load import check_model
from rest_lsp.errors import UserError, missing_extra
from rest_lsp.glide import stored
from rest_lsp.indexing.roots import find_root
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models import hardware, hub
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import candidates, is_local, not_yet_refused, on_disk
from rest_lsp.settings import Settings
from rest_lsp.state import home, private_folder, settings_file

OK, NOTE, FAIL = "ok", "note", "FAIL"
SUBJECTS = ("state", "device", "model", "hub", "index", "corpus", "drafter", "daemon", "editors")
HUB_TIMEOUT_S = 10

Finding = tuple[str, str]


def examine(settings: Settings, workspace: Path) -> Iterator[tuple[str, str, str]]:
    """Yields subject, verdict and text. A check fails by raising, and the others still run."""
    checkup = Checkup(settings, workspace)
    for subject in SUBJECTS:
        try:
            for verdict, text in getattr(checkup, subject)():
                yield subject, verdict, text
        except Exception as error:
            yield subject, FAIL, explain(error)


class Checkup:
    def __init__(self, settings: Settings, workspace: Path) -> None:
        self._settings = settings
        self._workspace = workspace
        is_auto = settings.model == "auto"
        self._names = not_yet_refused(candidates(settings)) if is_auto else (settings.model,)
        self._local = is_local(settings.model)
        self._model: Model | None = None

    def state(self) -> Iterator[Finding]:
        free = shutil.disk_usage(private_folder("run")).free / 2**30
        where = f"{home()} has {free:.1f} GiB free; settings are read from {settings_file()}."
        yield (OK, where) if free >= 1 else (NOTE, f"{where} Free space, or set REST_LSP_HOME.")

    def device(self) -> Iterator[Finding]:
        asked = self._settings.device
        device = hardware.likely_device(asked)
        if self._settings.quantize == "int4" and device == "cuda" and not find_spec("bitsandbytes"):
            yield FAIL, str(missing_extra("int4", "int4"))
        if device != "cpu":
            import torch

            if device == "cuda" and torch.cuda.device_count() > int(asked.partition(":")[2] or 0):
                yield OK, f"cuda, {hardware.gpu_memory_gib(asked):.0f} GiB"
                return
            if device == "mps" and torch.backends.mps.is_available():
                yield OK, f"mps, {hardware.memory_gib():.0f} GiB"
                return
            cause = f"torch {torch.__version__} cannot use {device if asked == 'auto' else asked}."
            fix = "Install a build of torch and a driver for it, or set device to cpu."
            yield NOTE if asked == "auto" else FAIL, f"{cause} {fix}"
        yield OK, f"cpu, {hardware.cores()} cores, {hardware.memory_gib():.0f} GiB"

    def model(self) -> Iterator[Finding]:
        name = self._names[0]
        if (path := on_disk(name)) is None:
            yield NOTE, f"{name} is not on disk. The first start downloads it."
            return
        model = Model.load(path, name, self._settings.infill_order, self._settings.layout)
        check_model(model)
        self._model, layout = model, model.layout
        sees = (
            f"infills with the {layout.name} layout"
            if layout.infills
            else "continues left to right"
        )
        yield OK, f"{name} is on disk, and {sees}."
        if model.notice:
            yield NOTE, model.notice

    def hub(self) -> Iterator[Finding]:
        if self._local:
            yield OK, "Not needed: the model is a local one."
            return
        name = self._names[0]
        if (problem := _hub_problem(name)) is None:
            yield OK, f"The hub serves {name}."
        elif self._model:
            yield NOTE, f"The model is on disk and works offline. {problem}"
        elif self._settings.model == "auto" and _hub_problem(self._names[-1]) is None:
            yield NOTE, f"{problem} Until then a smaller model is used."
        else:
            yield FAIL, problem

    def index(self) -> Iterator[Finding]:
        if not self._workspace.exists():
            raise UserError(f"There is no folder {self._workspace}. Check the path.")
        if (root := find_root(self._workspace)) is None:
            yield NOTE, "This folder is in no project. Run `rest-lsp doctor PROJECT`."
        elif self._model is None:
            yield NOTE, "Not checked: an index belongs to a model's tokenizer."
        else:
            index = WorkspaceIndex(root, self._model.tokenizer)
            if index.store.check():
                yield FAIL, f"The index of {root} is damaged. Run `rest-lsp index` there."
            elif files := len(index.paths()):
                yield OK, f"{root}: {files:,} file{'s' * (files != 1)}, intact."
            else:
                yield NOTE, f"{root} is not indexed yet. Open it, or run `rest-lsp index` there."

    def corpus(self) -> Iterator[Finding]:
        corpora = [entry.describe() for entry in entries()]
        for corpus in corpora:
            if corpus["state"] in ("ready", "rebuilding"):
                yield OK, f"{corpus['name']}: {corpus['tokens']:,} tokens."
            else:
                verdict = FAIL if corpus["state"] == "damaged" else NOTE
                yield verdict, f"{corpus['name']} is {corpus['state']}. Build it again."
        if not corpora:
            yield OK, "None, and none is needed. `rest-lsp corpus build` adds one."

    def drafter(self) -> Iterator[Finding]:
        if self._model and (path := stored.drafter_path(self._model)).exists():
            stored.load(path, self._model)
            yield OK, f"{path} is intact."

    def daemon(self) -> Iterator[Finding]:
        daemons = describe_daemons()
        for daemon in daemons:
            verdict = FAIL if daemon["state"] == "error" else OK
            yield verdict, "pid {pid}: {message} (log: {log})".format(**daemon)
        if not daemons:
            yield OK, "Not running. An editor starts it when needed."

    def editors(self) -> Iterator[Finding]:
        if program := shutil.which("rest-lsp"):
            yield OK, f"Editors will find {program}."
        else:
            yield NOTE, f"rest-lsp is not on PATH. Add {Path(sys.executable).parent} to it."
        if nvim := shutil.which("nvim"):
            output = subprocess.run([nvim, "--version"], capture_output=True, text=True).stdout
            version = tuple(map(int, re.findall(r"\d+", output)[:2]))
            if version >= (0, 12):
                yield OK, "Neovim is new enough. Run :checkhealth rest-lsp to check its plugin."
            else:
                yield NOTE, "This Neovim has no inline completion. Install 0.12 or later."
        folders = [*Path.home().glob(".vscode*/extensions")]
        folders += Path.home().glob(".local/share/code-server/extensions")
        if any(any(folder.glob("rest-lsp.rest-lsp-*")) for folder in folders):
            yield OK, "The VS Code extension is installed."
        elif folders or shutil.which("code"):
            yield NOTE, "VS Code lacks the extension. Install it as docs/editors.md describes."


def _hub_problem(name: str) -> str | None:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, list_repo_files

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set. Unset it to download models."
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    repository, _, quantization = name.partition(":")
    try:
        file = hub.choose_file(name, list_repo_files(repository)) if quantization else "config.json"
        get_hf_file_metadata(hf_hub_url(repository, file), timeout=HUB_TIMEOUT_S)
    except UserError as error:
        return str(error)
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        return str(hub.explained(repository, error))
    return None
