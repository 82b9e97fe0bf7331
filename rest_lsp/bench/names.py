"""How often a name from another file reaches the prompt, and the suggestion."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from rest_lsp.bench.support.name_cases import CutFile, line_cases, name_cases
from rest_lsp.bench.support.options import Repositories, benchmark
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.bench.support.scratch import scratch_home, write_tree
from rest_lsp.bench.support.steps import finish
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.document_prompt import DocumentPrompt
from rest_lsp.completion.prompt import PromptBuilder
from rest_lsp.completion.request import Request
from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_NAME_TOKENS, _LINE_TOKENS = 12, 32


@benchmark(*ENGINE_SETTINGS, "context_tokens", "prefix_tokens", "guidance", "min_confidence")
def names(
    repositories: Repositories,
    settings: Settings,
    progress: Progress,
    cases: Annotated[int, Option(min=0, help="Names to try in each repository.")] = 40,
    lines: Annotated[int, Option(min=0, help="Ordinary lines to try in each.")] = 40,
    keep_imports: Annotated[
        bool, Option("--keep-imports", help="Leave the import of the name in the buffer.")
    ] = False,
    prompt_only: Annotated[
        bool, Option("--prompt-only", help="Only look in the prompt; run no model.")
    ] = False,
) -> Report:
    """How often a name defined in another file is in the prompt, and is completed."""
    records = []
    model = open_model(settings, progress, weights=not prompt_only)
    loaded = nullcontext() if prompt_only else closing(load_engine(model, settings, progress))
    with loaded as engine:
        for root in repositories:
            records += measure(root, model, engine, settings, cases, lines, keep_imports, progress)
    rows = summarise(records)
    imports = "kept" if keep_imports else "of unused names removed"
    data = {"model": model.name, "keep_imports": keep_imports, "rows": rows, "cases": records}
    return {f"Names from other files: {model.name}, imports {imports}": rows}, data


class Trial:
    """A throwaway copy of a repository, indexed, whose files can be cut."""

    def __init__(self, root: Path, scratch: Path, model: Model, engine: Engine | None) -> None:
        self._model, self._engine = model, engine
        copy = scratch / "copy" / root.resolve().name
        copy.mkdir(parents=True)
        with scratch_home(scratch / "state"):
            original = WorkspaceIndex(root, model.tokenizer)
            self.index = WorkspaceIndex(copy, model.tokenizer)
        original.update()
        self.files = {path: text for path in original.paths() if (text := original.text(path))}
        write_tree(copy, self.files)
        self.index.update()
        self.context = RepositoryContext(self.index, model.tokenizer)
        self.context.refresh()
        self._requests = 0

    @contextmanager
    def cut(self, case: CutFile) -> Iterator[Request]:
        """Meanwhile the disk and the index hold no more of the file than the buffer does."""
        write_tree(self.index.root, {case.path: case.before})
        self.index.update([case.path])
        self._requests += 1  # a new document, so that nothing is remembered of another case
        uri, file = f"case:{self._requests}", self.index.root / case.path
        yield Request(Buffer(uri, file, language_of(file), case.before), len(case.before))
        write_tree(self.index.root, {case.path: self.files[case.path]})
        self.index.update([case.path])
        while self.index.merge():
            pass

    def prompt(self, request: Request, settings: Settings) -> str:
        length = self._engine.max_length if self._engine else self._model.max_positions
        document = DocumentPrompt(PromptBuilder(self._model, length), self.context, settings)
        return self._model.tokenizer.decode(document.fresh(request).ids)

    def suggestion(self, request: Request, settings: Settings) -> str:
        """What accepting would put after the cursor."""
        assert self._engine
        completer = Completer(self._model, self._engine, context=self.context, index=self.index)
        shown = finish(completer.complete(request, settings)).suggestions
        if not shown:
            return ""
        accepted: str = request.buffer.text[: shown[0].start] + shown[0].text
        return accepted[request.offset :] if accepted.startswith(request.buffer.text) else ""


def measure(
    root: Path,
    model: Model,
    engine: Engine | None,
    settings: Settings,
    names: int,
    lines: int,
    keep_imports: bool,
    progress: Progress,
) -> list[Row]:
    """A record for each case and each of two budgets: none, and the settings'."""
    settings = replace(settings, time_budget_ms=0)
    records: list[Row] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trial = Trial(root, Path(scratch), model, engine)
        cases = [("name", c) for c in name_cases(trial.files, keep_imports=keep_imports)[:names]]
        if names and not cases:
            raise UserError(f"No file in {root} uses a name from another. Name a larger project.")
        cases += [("line", case) for case in line_cases(trial.files, lines if engine else 0)]
        with closing(trial.context):
            for done, (kind, case) in enumerate(cases):
                progress(root.name, done, len(cases))
                with trial.cut(case) as request:
                    for tokens in dict.fromkeys((0, settings.context_tokens)):
                        arm = replace(settings, context_tokens=tokens)
                        score = _score_name if kind == "name" else _score_line
                        records.append(
                            {"repository": root.resolve().name, "context_tokens": tokens}
                            | {"kind": kind, "path": case.path, "answer": case.answer}
                            | score(trial, request, arm, case.answer, engine is not None)
                        )
        progress(root.name, len(cases), len(cases))
    return records


def _score_name(trial: Trial, request: Request, settings: Settings, name: str, decode: bool) -> Row:
    word = re.compile(rf"\b{re.escape(name)}\b")
    record: Row = {"in_prompt": bool(word.search(trial.prompt(request, settings)))}
    if decode:
        settings = replace(settings, max_tokens=_NAME_TOKENS + len(name) // 2)
        text = trial.suggestion(request, replace(settings, min_confidence=0))
        completed = bool(word.match(text))
        shown = completed and bool(word.match(trial.suggestion(request, settings)))
        record |= {"suggestion": text, "completed": completed, "shown": shown}
    return record


def _score_line(trial: Trial, request: Request, settings: Settings, line: str, _: bool) -> Row:
    text = trial.suggestion(request, replace(settings, max_tokens=_LINE_TOKENS, min_confidence=0))
    return {"suggestion": text, "exact": text.partition("\n")[0].rstrip() == line}


def summarise(records: list[Row]) -> list[Row]:
    """A row for each repository and budget, and for all repositories together."""
    repositories = list(dict.fromkeys(record["repository"] for record in records))
    groups = [(name, [r for r in records if r["repository"] == name]) for name in repositories]
    rows = []
    for name, group in groups + [("all", records)] * (len(groups) > 1):
        for tokens in dict.fromkeys(record["context_tokens"] for record in group):
            arm = [record for record in group if record["context_tokens"] == tokens]
            row: Row = {"repository": name, "context_tokens": tokens}
            counts = Counter(record["kind"] for record in arm)
            for kind, scores in (
                ("name", ("in_prompt", "completed", "shown")),
                ("line", ("exact",)),
            ):
                if counts[kind]:
                    row[f"{kind}s"] = counts[kind]
                for score in scores:
                    if hits := [bool(record[score]) for record in arm if score in record]:
                        row[f"{score} %"] = round(100 * sum(hits) / len(hits), 1)
            rows.append(row)
    return rows
