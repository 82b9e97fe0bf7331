"""The checks of `rest-lsp doctor`. None downloads a model or changes an index."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rest_lsp.cli import editors
from rest_lsp.context.environments import Hints, environment_for
from rest_lsp.corpus.library import entries
from rest_lsp.corpus.recipe import format_size
from rest_lsp.daemon.client import describe_daemons
from rest_lsp.daemon.failures import explain
from rest_lsp.engine.load import check_model
from rest_lsp.errors import UserError
from rest_lsp.glide import stored
from rest_lsp.indexing.roots import find_root
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models import auto, hardware, hub
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import forecast, is_local, on_disk
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.settings import Settings
from rest_lsp.state import home, private_folder, settings_file

OK, NOTE, FAIL = "ok", "note", "FAIL"
SUBJECTS = (
    "state",
    "device",
    "model",
    "hub",
    "index",
    "python",
    "corpus",
    "drafter",
    "daemon",
    "editors",
)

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
        self._name = settings.model
        self._hub: Finding = OK, "Not needed."
        self._model: Model | None = None

    def state(self) -> Iterator[Finding]:
        free = shutil.disk_usage(private_folder("run")).free / 2**30
        where = f"{home()} has {free:.1f} GiB free; settings are read from {settings_file()}."
        yield (OK, where) if free >= 1 else (NOTE, f"{where} Free space, or set REST_LSP_HOME.")

    def python(self) -> Iterator[Finding]:
        root, chosen = self._workspace.resolve(), self._settings.python_environment
        found = environment_for(root, root, Hints.here(chosen))
        if chosen and not (found and found.found_by == "python_environment"):
            yield FAIL, f"{chosen} has no site-packages. Mend or unset python_environment."
        elif found:
            yield OK, f"{found.site}, from {found.found_by}."
        else:
            yield OK, "No environment here. To read one's packages, set python_environment."

    def device(self) -> Iterator[Finding]:
        asked = self._settings.device
        device = hardware.likely_device(asked)
        if device == "cuda":
            if (free := hardware.free_gpu_memory_gib(asked)) is not None:
                yield OK, f"cuda, {hardware.gpu_memory_gib(asked):.0f} GiB, {free:.1f} GiB free"
                return
            fix = f"To mend that, {hardware.cure_for_gpu()}"
            yield NOTE if asked == "auto" else FAIL, f"torch cannot use the GPU. {fix}"
        elif device == "mps":
            import torch

            if torch.backends.mps.is_available():
                yield OK, f"mps, {hardware.memory_gib():.0f} GiB"
                return
            fix = "Upgrade macOS, or set device to cpu."
            yield NOTE if asked == "auto" else FAIL, f"torch cannot use mps. {fix}"
        yield OK, f"cpu, {hardware.cores()} cores, {hardware.memory_gib():.0f} GiB"

    def model(self) -> Iterator[Finding]:
        try:
            name, source, remarks, _ = forecast(self._settings)
        except UserError as error:
            if is_local(self._name):
                raise
            self._hub = FAIL, str(error)
            yield NOTE, "Not on disk, and it cannot be downloaded."
            return
        self._name = name
        yield from ((NOTE, remark) for remark in remarks)
        if isinstance(source, hub.Download):
            self._hub = OK, f"The hub serves {name}."
            source.require_room()
            size = format_size(source.size)
            yield NOTE, f"{name} is not on disk. `rest-lsp setup` downloads it ({size})."
            return
        model = Model.load(source, name, self._settings.infill_order, self._settings.layout)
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
        yield self._hub

    def index(self) -> Iterator[Finding]:
        if not self._workspace.exists():
            raise UserError(f"There is no folder {self._workspace}. Check the path.")
        if (root := find_root(self._workspace)) is None:
            yield NOTE, "This folder is in no project. Run `rest-lsp doctor PROJECT`."
        elif (tokenizer := self._tokenizer()) is None:
            yield NOTE, "Not checked: an index belongs to a model's tokenizer."
        else:
            index = WorkspaceIndex(root, tokenizer)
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
        if (version := editors.neovim_version()) is not None:
            if version >= editors.OLDEST_NEOVIM:
                yield OK, "Neovim is new enough. Run :checkhealth rest-lsp to check its plugin."
            else:
                yield NOTE, editors.NEOVIM_TOO_OLD
        if installed := editors.vscode_has_extension():
            yield OK, "The VS Code extension is installed."
        elif installed is False:
            yield NOTE, "VS Code lacks the extension. `rest-lsp setup` shows how to install it."

    def _tokenizer(self) -> Tokenizer | None:
        """`rest-lsp index` downloads no weights, so an index can be older than they are."""
        if self._model:
            return self._model.tokenizer
        name = auto.remembered(self._settings) if self._name == "auto" else self._name
        with suppress(UserError):
            if name and (path := on_disk(name, weights=False)):
                return Model.load(path, name).tokenizer
        return None
