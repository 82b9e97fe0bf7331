"""Whether suggestions fit, apart from whether they are good guesses: the model knows the text."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from statistics import fmean, median
from typing import Annotated

from typer import Option

from rest_lsp.bench.support.options import Repositories, benchmark
from rest_lsp.bench.support.oracle import CUTS, Hole, cut, rebuild
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.sources import Languages, sample, sources_in
from rest_lsp.languages import canonical
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_LANGUAGES = "python,tsx,go,rust,c,lua,ruby,shellscript,html,makefile"
_LONG_FILE = 20_000  # lines
_LONG_FILE_CUTS = 10  # in each language
_TRIES = 100  # places for each cut that is wanted


@benchmark()
def fitting(
    repositories: Repositories,
    settings: Settings,
    progress: Progress,
    languages: Languages = _LANGUAGES,
    cuts: Annotated[int, Option(min=1, help="Cuts of each kind in each language.")] = 50,
    seed: Annotated[int, Option(help="Chooses the cuts.")] = 0,
) -> Report:
    """How often accepting a model that says the true text rebuilds a file."""
    sources = sources_in(repositories, languages)
    records: list[Row] = []
    long_file: list[Row] = []
    for done, (language, texts) in enumerate(sources.items()):
        progress("Languages", done, len(sources))
        records += measure(texts, language, cuts, seed)
        joined = "".join(texts)
        lines = joined.splitlines(keepends=True) * (_LONG_FILE // joined.count("\n") + 1)
        long_file += measure(["".join(lines[:_LONG_FILE])], language, _LONG_FILE_CUTS, seed)
    progress("Languages", len(sources), len(sources))
    tables = {f"By {key}": _scores(records, key) for key in ("language", "cut", "model")}
    tables[f"Time: {hardware()}"] = [
        _times("as they are", records),
        _times(f"joined to {_LONG_FILE:,} lines", long_file),
    ]
    return tables, {"tables": tables, "failures": [r for r in records if r["result"] != "rebuilt"]}


def measure(texts: Sequence[str], language: str, count: int, seed: int) -> Iterator[Row]:
    """Each cut is tried once, by an infilling model and a left-to-right one in turn."""
    for kind in CUTS:
        found = _cuts(texts, kind, count, Random(f"{seed} {language} {kind}"))
        for number, (text, holes) in enumerate(islice(found, count)):
            infills = bool(number % 2)
            outcome = rebuild(text, holes, canonical(language), infills=infills)
            model = "infilling" if infills else "left to right"
            yield {"language": language, "cut": kind, "model": model} | vars(outcome)


def _cuts(
    texts: Sequence[str], kind: str, count: int, random: Random
) -> Iterator[tuple[str, list[Hole]]]:
    for text in sample(texts, _TRIES * count, random):
        if holes := cut(text, kind, random):
            yield text, holes


def _scores(records: list[Row], key: str) -> list[Row]:
    rows = []
    for name in [*dict.fromkeys(record[key] for record in records), "all"]:
        results = [record["result"] for record in records if name in (record[key], "all")]
        shares = {f"{it} %": 100 * results.count(it) / len(results) for it in ("rebuilt", "wrong")}
        rows.append({key: name, "cuts": len(results)} | shares)
    return rows


def _times(files: str, records: list[Row]) -> Row:
    """The first request of a cut reads the lines around it, which later ones find cached."""
    tokens = sum(record["tokens"] for record in records)
    return {
        "files": files,
        "ms a token": sum(record["fitting_ms"] for record in records) / tokens,
        "ms to read a new place, p50": median(record["reading_ms"][0] for record in records),
        "ms to read it again": fmean([ms for it in records for ms in it["reading_ms"][1:]] or [0]),
    }
