"""`rest-lsp corpus`: build, list, check and remove."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import printable, progress_bars
from rest_lsp.corpus.recipe import Recipe, format_size, parse_shard_size, parse_size
from rest_lsp.errors import UserError
from rest_lsp.languages import canonical
from rest_lsp.settings import Settings

_HUB_SIZE = "1GB"

corpus = typer.Typer(no_args_is_help=True, help="Manage the corpora that drafts come from.")


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


@corpus.command()
@with_settings("model")
def build(
    settings: Settings,
    sources: Annotated[
        list[Path] | None, Argument(metavar="[SOURCE]...", help="Folders, Parquet or JSON Lines.")
    ] = None,
    stack: Annotated[str, _option("LANG,...", "These languages of The Stack.")] = "",
    dataset: Annotated[str, _option("ID", "Another dataset on the hub.")] = "",
    revision: Annotated[str, _option("REF", "The dataset's branch, tag or commit.")] = "main",
    environment: Annotated[
        bool, Option("--environment", help="The packages installed for SOURCE, or this folder.")
    ] = False,
    size: Annotated[str, _option("SIZE", f"The most on disk; {_HUB_SIZE} from the hub.")] = "",
    name: Annotated[str, _option("TEXT", "Replaces the corpus of this name.")] = "",
    language: Annotated[str, _option("LANG,...", "Keep only these languages.")] = "",
    licenses: Annotated[str, _option("SPDX,...", "Keep only these licences.", "--license")] = "",
    column: Annotated[str, _option("TEXT", "The column with the text or conversation.")] = "",
    exclude: Annotated[
        list[str] | None, _option("PATTERN", "Skip files, as in .gitignore.")
    ] = None,
    jobs: Annotated[
        int, Option(min=0, max=4096, metavar="N", help="Shards at once; 0 chooses.")
    ] = 0,
    shard_size: Annotated[str, _option("SIZE", "Text in a shard (128MB); bounds memory.")] = "",
    ray: Annotated[str, _option("ADDRESS", "Run the shards on this Ray cluster.")] = "",
    work_folder: Annotated[
        Path | None, _option("PATH", "Where shards go; with --ray, a folder that all nodes share.")
    ] = None,
) -> None:
    """Build a corpus. After an interruption, the same command resumes."""
    from rest_lsp.corpus.build import build_corpus, describe_skipped
    from rest_lsp.corpus.sources import environment_source, local_source
    from rest_lsp.corpus.workers import local_workers, ray_workers
    from rest_lsp.models.resolve import open_model

    from_hub = bool(stack or dataset)
    if from_hub == bool(sources or environment):
        raise UserError("Give one kind of source: paths, --environment, --stack or --dataset.")
    if work_folder and not work_folder.is_dir():
        raise UserError(f"There is no folder {work_folder}. Check --work-folder.")
    size = size or (_HUB_SIZE if from_hub else "")
    languages = {canonical(typed): typed for typed in _names(f"{stack},{language}")}
    recipe = Recipe(
        size=parse_size(size, "--size") if size else 0,
        languages=tuple(sorted(languages)),
        licenses=tuple(sorted(_names(licenses.lower()))),
        column=column,
        segment_text=parse_shard_size(shard_size),
    )

    # Every source is listed before any is built, so that a mistake in the last shows at once.
    if from_hub:
        from rest_lsp.corpus.hub import THE_STACK, dataset_source

        if stack and not languages:
            raise UserError("--stack needs a language, such as python.")
        plans = []
        for ours, typed in (languages or {"": ""}).items():
            source = dataset_source(dataset or THE_STACK, revision, typed, exclude or ())
            share = recipe.size // max(len(languages), 1)
            own = replace(recipe, size=share, languages=(ours,) if ours else ())
            plans.append((source, own, f"{name}-{ours}" if name and len(languages) > 1 else name))
    else:
        find = environment_source if environment else local_source
        plans = [(find(sources or [Path()], recipe, exclude or ()), recipe, name)]

    with progress_bars() as progress:
        model = open_model(settings, progress, weights=False)
        for source, own, called in plans:
            workers = ray_workers(ray, jobs) if ray else local_workers(jobs)
            built = build_corpus(
                model, source, own, workers, name=called, shared=work_folder, progress=progress
            ).describe()
            print(printable(f"Built {_summary(built)}"))
            if built["skipped"]:
                print(f"Skipped: {describe_skipped(built['skipped'])}")


@corpus.command("list")
def list_corpora(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Show every corpus, with its model, languages and origin."""
    from rest_lsp.corpus.library import entries

    corpora = [entry.describe() for entry in entries()]
    if as_json:
        print(json.dumps(corpora, indent=2))
        return
    if not corpora:
        print("No corpus yet. Try `rest-lsp corpus build --environment` in a project.")
    for about in corpora:
        print(printable(_summary(about) if "model" in about else about["name"]))
        for key in ("state", "model", "tokenizer", "sources", "revision", "licenses", "built"):
            if value := about.get(key):
                shown = value if isinstance(value, str) else ", ".join(value)
                print(printable(f"  {key:10}{shown}"))


@corpus.command()
def check(name: Annotated[str, Argument(help="Every corpus by default.")] = "") -> None:
    """Read every byte of a corpus and compare it with its checksums."""
    from rest_lsp.corpus.library import entries

    failed = []
    for entry in entries(name):
        problems = entry.check()
        print(printable(f"{entry.folder.name}: {'; '.join(problems) or 'sound'}"), flush=True)
        failed += [entry.folder.name] if problems else []
    if failed:
        raise UserError(f"Not sound: {', '.join(failed)}. Build again, or `corpus remove`.")


@corpus.command()
def remove(
    name: str,
    tokenizer: Annotated[str, _option("ID", "Which one, if several models have this name.")] = "",
) -> None:
    """Delete a corpus, or what an unfinished build left."""
    from rest_lsp.corpus.library import entries

    named = {entry.folder.parent.name: entry for entry in entries(name or "''")}
    chosen = [entry for key, entry in named.items() if tokenizer in ("", key)]
    if len(chosen) != 1:
        raise UserError(
            f"Say which {name} with --tokenizer: {', '.join(named)}. See `corpus list`."
        )
    chosen[0].remove()
    print(f"Removed {name}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _summary(about: dict[str, Any]) -> str:
    return (
        f"{about['name']}: {about['tokens']:,} tokens in {about['documents']:,} documents, "
        f"{format_size(about['bytes'])}, for {', '.join(about['languages']) or 'every language'}"
    )
