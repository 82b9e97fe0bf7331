"""Whether a file still parses once the real model's suggestion is accepted."""

import ast
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Annotated

from typer import Option

from rest_lsp.bench.support.options import Repositories, benchmark
from rest_lsp.bench.support.oracle import auto_closed
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.bench.support.sources import Languages, sample, sources_in
from rest_lsp.bench.support.steps import finish
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.cursor import indentation
from rest_lsp.completion.request import Request, Result
from rest_lsp.context.buffer import Buffer
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.languages import canonical
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

# Each language's own parser. All read standard input, and run none of it.
_PARSERS = {
    "go": "gofmt",
    "lua": "luac -p -",
    "ruby": "ruby -c",
    "rust": "rustfmt --edition 2021",
    "shellscript": "bash -n",
    "tsx": "esbuild --loader=tsx",
}
_NEIGHBOURS = 5  # lines in a row are tried, which share most of their prompt
_TRIES = 20  # files for each cursor that is wanted
_SHOWN = 300  # characters on either side of the cursor, in a report


@benchmark(*ENGINE_SETTINGS, "prefix_tokens", "max_tokens", "min_confidence")
def parsing(
    repositories: Repositories,
    settings: Settings,
    progress: Progress,
    languages: Languages = "python",
    cursors: Annotated[int, Option(min=1, help="Cursors in each language.")] = 100,
    seed: Annotated[int, Option(help="Chooses the cursors.")] = 0,
) -> Report:
    """How often a file that parsed still does after a suggestion is accepted."""
    sources = sources_in(repositories, languages)
    for language in sources.keys() - {"python"}:
        if language not in _PARSERS:
            raise UserError(f"{language} has no parser. Choose from python, {', '.join(_PARSERS)}.")
        if not shutil.which(program := _PARSERS[language].split()[0]):
            raise UserError(f"{language} is parsed by {program}. Install it, and put it on PATH.")
    model, records = open_model(settings, progress), []
    settings = replace(settings, time_budget_ms=0)
    with closing(load_engine(model, settings, progress)) as engine:
        completer = Completer(model, engine)
        for language, texts in sources.items():
            found = requests(texts, language, cursors, Random(f"{seed} {language}"))
            for done, (place, request) in enumerate(islice(found, cursors), 1):
                result = finish(completer.complete(request, settings))
                record = {"language": language, "cursor": place}
                records.append(record | judge(request, result, model, language))
                progress(language, done, cursors)
    tables = {f"By {key}: {model.name}": _scores(records, key) for key in ("language", "cursor")}
    return tables, {"tables": tables, "cursors": records}


def parses(text: str, language: str) -> bool:
    if language != "python":
        command = _PARSERS[language].split()
        return not subprocess.run(command, input=text.encode(), capture_output=True).returncode
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True


def requests(
    texts: Sequence[str], language: str, count: int, random: Random
) -> Iterator[tuple[str, Request]]:
    """Cursors on lines that are being written, in files that parse without those lines."""
    for number, text in enumerate(sample(texts, _TRIES * count, random)):
        lines = list(re.finditer(r"^.*\w.*$", text, re.MULTILINE))
        first = random.randrange(len(lines) or 1)
        for line in lines[first : first + _NEIGHBOURS]:
            above, below = text[: line.start()], text[line.end() :]
            if parses(above + below, language):
                place, typed, rest = random.choice(_stages(line[0], random))
                after = rest + below
                buffer = Buffer(f"case:{number}", None, canonical(language), above + typed + after)
                yield place, Request(buffer, len(above + typed))


def _stages(line: str, random: Random) -> list[tuple[str, str, str]]:
    """What may stand before and after the cursor, as `line` is typed."""
    stages = [("blank line", indentation(line), ""), ("finished line", line, "")]
    column = random.choice([it.start() for it in re.finditer(r"\b", line)])
    if holes := auto_closed(line + "\n", column, random):
        rest = "".join(line[end] for _, end in holes[:-1]) + line[holes[-1][0] :]
        return [*stages, ("auto-closed", line[:column], rest)]
    return [*stages, ("half a line", line[:column], "")]


def judge(request: Request, result: Result, model: Model, language: str) -> Row:
    text, offset = request.buffer.text, request.offset
    output = model.tokenizer.decode(result.token_ids)
    record: Row = {"before": text[:offset][-_SHOWN:], "after": text[offset:][:_SHOWN]}
    record |= {"output": output, "shown": "", "ends statement": False}
    for shown in result.suggestions[:1]:
        accepted = text[: shown.start] + shown.text + text[shown.end :]
        record |= {"shown": shown.text, "parses": parses(accepted, language)}
        record["ends statement"] = ends_statement(shown.text, output, text[offset : offset + 1])
    return record


def ends_statement(shown: str, output: str, following: str) -> bool:
    """Whether the model, and no limit, ended the last line there, and that is no block's header.

    It is told from the output and not by the fitter, which would be judging itself.
    """
    last = shown.strip().rpartition("\n")[2].strip()
    ended = re.search(rf"{re.escape(last)}[ \t]*(?:\n|{re.escape(following or '$')})", output)
    return bool(ended) and not last.endswith(":")


def _scores(records: list[Row], key: str) -> list[Row]:
    rows = []
    for name in [*dict.fromkeys(record[key] for record in records), "all"]:
        own = [record for record in records if name in (record[key], "all")]
        row: Row = {key: name, "cursors": len(own)}
        for group in ("shown", "ends statement"):
            parsed = [record["parses"] for record in own if record[group]]
            row |= {group: len(parsed), f"{group}, parses": sum(parsed)}
        rows.append(row)
    return rows
