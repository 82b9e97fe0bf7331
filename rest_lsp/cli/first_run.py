"""The steps of `rest-lsp setup`."""

import shutil
import sys
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from rest_lsp.cli import editors
from rest_lsp.cli.terminal import agreed, printable, progress_bars
from rest_lsp.context.buffer import Buffer
from rest_lsp.corpus.library import entries
from rest_lsp.corpus.recipe import format_size
from rest_lsp.daemon.client import connected
from rest_lsp.daemon.messages import Complete, Location, Sync
from rest_lsp.errors import UserError
from rest_lsp.indexing.roots import find_root
from rest_lsp.indexing.selection import FileSelector
from rest_lsp.languages import language_of
from rest_lsp.models import hardware
from rest_lsp.models.resolve import forecast
from rest_lsp.settings import Settings

_SAMPLE = "def average(numbers):\n    total = sum(numbers)\n    return"
_NOT_CODE = {"", "ini", "json", "markdown", "plaintext", "restructuredtext", "toml", "xml", "yaml"}
_FILES_COUNTED = 5000
_LEAST_SHARE = 0.15  # of a project's code files, for a language to get a corpus


def check_gpu(settings: Settings) -> None:
    has_gpu = hardware.likely_device(settings.device) == "cuda"
    if has_gpu and hardware.free_gpu_memory_gib(settings.device) is None:
        _say(f"torch cannot use your GPU. To mend that, {hardware.cure_for_gpu()}")


def download_model(settings: Settings, yes: bool) -> None:
    expected = name, source, remarks, _ = forecast(settings)
    for remark in remarks:
        _say(remark)
    if isinstance(source, Path):
        _say(f"The model is {name}, and it is on disk.")
    else:
        size, free = format_size(source.size), format_size(source.require_room())
        _say(f"The model is {name}: {size} to download, with {free} free.")
        if not agreed("Download it?", yes):
            raise UserError("Nothing was downloaded. To choose: rest-lsp config set model NAME")
    with progress_bars() as progress:
        expected.open(settings, progress)


def try_model(settings: Settings) -> None:
    _say("Loading it. The first time, this compiles kernels for your machine.")
    sync = Sync(("untitled:setup",), (Buffer("untitled:setup", None, "python", _SAMPLE),))
    question = Complete(Location("untitled:setup", len(_SAMPLE)))
    settings = replace(settings, min_confidence=0)
    with progress_bars() as progress, connected(settings, progress, sync=sync) as client:
        result = client.ask(question)
    text = result.suggestions[0].text if result.suggestions else ""
    _say(f"A test suggestion, in {result.prefill_ms + result.decode_ms:.0f} ms:")
    _say("\n".join(f"  {line}" for line in f"{_SAMPLE}«{text}»".split("\n")))


def offer_corpus(settings: Settings, path: Path, yes: bool) -> None:
    """A corpus only adds speed, so one that cannot be built does not end the set-up."""
    from huggingface_hub import get_token

    from rest_lsp.cli.commands.corpus import build
    from rest_lsp.corpus.sources import package_folders

    if entries():
        return _say("A corpus is in place.")
    if (root := find_root(path)) is None:
        return _say("For more speed, run `rest-lsp setup` again in a project, to build a corpus.")
    offers: list[tuple[str, dict[str, object]]] = []
    if get_token() and (languages := ",".join(_main_languages(root))):
        if find_spec("pyarrow"):
            offers.append((f"The Stack ({languages}; 1 GB)", {"stack": languages}))
        else:
            _say("With the 'stack' extra, a corpus could come from The Stack.")
    if package_folders(root):
        what = "this project's installed packages"
        offers.append((what, {"sources": [root], "environment": True}))
    for what, arguments in offers:
        if agreed(f"A corpus makes suggestions faster. Build one from {what}?", yes):
            try:
                return build(model=settings.model, **arguments)
            except UserError as error:
                _say(f"No corpus was built. {error}")


def offer_tuning(settings: Settings, path: Path, yes: bool) -> None:
    """Only a person starts it, for it takes minutes."""
    from rest_lsp.cli.commands import tune

    root = find_root(path)
    if not (root and (root / ".git").exists() and settings.learn):
        return None
    question = f"Spend {tune.MINUTES:.0f} minutes on finding the best prompt for your code?"
    if yes or not agreed(question, yes):
        return _say("To fit the prompt to your model and your code, run `rest-lsp tune`.")
    try:
        tune.run(settings, root, tune.MINUTES, None)
    except UserError as error:
        _say(str(error))


def show_next_steps() -> None:
    steps = [step for step in (editors.vscode_step(), editors.neovim_step()) if step]
    if not shutil.which("rest-lsp"):
        steps.insert(
            0, f"Add {Path(sys.executable).parent} to PATH, so that editors find rest-lsp."
        )
    _say("\n".join(["", *steps]) if steps else "No editor was found. See docs/editors.md.")


def _main_languages(root: Path) -> list[str]:
    files = FileSelector(root).walk(max_files=_FILES_COUNTED).files
    counts = Counter(language for file in files if (language := language_of(file)) not in _NOT_CODE)
    return [name for name, count in counts.most_common(3) if count >= _LEAST_SHARE * counts.total()]


def _say(text: str) -> None:
    print(printable(text), flush=True)
