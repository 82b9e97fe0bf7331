"""`rest-lsp models`: list, pull and remove."""

import json
from dataclasses import replace
from typing import Annotated

import typer

from rest_lsp.cli.terminal import printable, progress_bars
from rest_lsp.corpus.recipe import format_size
from rest_lsp.errors import UserError
from rest_lsp.settings import checked, load_settings

models = typer.Typer(no_args_is_help=True, help="Manage downloaded models.")


@models.command("list")
def list_models(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the downloaded models, with their use of the disk."""
    from rest_lsp.models import auto, downloads

    settings, found = load_settings(), downloads.downloaded()
    named = auto.remembered(settings) if settings.model == "auto" else settings.model
    in_use = next((it.name for it in downloads.meant_by(named or "", found)), None)
    rows = [
        {"name": it.name, "bytes": it.size, "complete": it.complete, "in_use": it.name == in_use}
        for it in found
    ]
    if as_json:
        return print(json.dumps(rows, indent=2))
    for it in found:
        remarks = ["in use"] * (it.name == in_use) + ["no weights"] * (not it.complete)
        print(printable(f"{format_size(it.size):>9}  {it.name}  {', '.join(remarks)}".rstrip()))
    total = f"{format_size(sum(it.size for it in found)):>9}  in all"
    print(total if found else "No model is downloaded. Run `rest-lsp setup`.")


@models.command()
def pull(name: Annotated[str, typer.Argument(help="The model setting by default.")] = "") -> None:
    """Download a model. It does not change which one is used."""
    from rest_lsp.models.resolve import open_model

    settings = load_settings()
    settings = replace(settings, model=checked("model", name or settings.model))
    with progress_bars() as progress:
        model = open_model(settings, progress)
    print(printable(f"{model.name} is in {model.path}"))


@models.command()
def remove(names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Delete the named downloads, and nothing else. Other programs may share them."""
    from rest_lsp.models import downloads
    from rest_lsp.models.resolve import is_local

    found = downloads.downloaded()
    if local := next(filter(is_local, names), None):
        raise UserError(f"{local} is no download of rest-lsp's. Use rm, or `ollama rm`.")
    # Every name is understood before anything goes.
    chosen = {it.name: it for it in (downloads.removable(name, found) for name in names)}
    for name, model in chosen.items():
        print(printable(f"Removed {name}, and freed {format_size(downloads.remove(model))}."))
    if kept := {path for model in chosen.values() for path in downloads.strangers(model, found)}:
        print("Kept these, which another program may need. `hf cache rm` deletes a repository.")
        print(printable("\n".join(f"  {path}" for path in sorted(kept))))
