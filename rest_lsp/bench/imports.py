"""Imports that are deleted and come back, by what the language's own server makes of them."""

import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from rest_lsp.auto_import.importer import Importer
from rest_lsp.bench.support.desks import Room, indexed
from rest_lsp.bench.support.options import Count, Repository, benchmark
from rest_lsp.bench.support.referee import JudgeCommand, LanguageName, Referee
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.progress import Progress
from rest_lsp.syntax.imports import links_of, statements_in
from rest_lsp.syntax.names import Names


class Case(NamedTuple):
    path: str
    name: str
    deletion: TextEdit
    use: int  # counted from the end of the text, which no import moves


@benchmark()
def imports(
    project: Repository,
    judge: JudgeCommand,
    language: LanguageName,
    progress: Progress,
    count: Count = 250,
) -> Report:
    """Whether a deleted import comes back, and leads to the same definition."""
    counts, times = Counter[str](), []
    with Referee(project, language, judge) as referee, indexed(project) as context:
        for case in cases(context, referee.paths):
            if counts.total() == count:
                break
            progress("Importing", counts.total(), count)
            if wanted := meaning(referee, case, referee.files[case.path]):
                began = time.perf_counter()
                text = restored(context, case)
                times.append((time.perf_counter() - began) * 1000)
                counts[verdict(referee, case, text, wanted)] += 1
            referee.show(case.path)
            referee.close_all()
    progress("Importing", count, count)
    row: Row = {"deleted": counts.total()} | {it: counts[it] for it in ("right", "wrong", "silent")}
    row["median ms"] = median(times) if times else None
    return {f"Imports in {project}": [row]}, row


def cases(context: RepositoryContext, paths: list[str]) -> list[Case]:
    """Each name that a file imports once, outside any function, and uses. In a shuffled order."""
    found = [case for path in paths for case in _cases_in(path, Room(context).open(path).buffer)]
    random.Random(0).shuffle(found)
    return found


def restored(context: RepositoryContext, case: Case) -> str | None:
    buffer = Room(context).open(case.path).buffer.edited(case.deletion)
    edit = Importer(context, buffer, len(buffer.text) - case.use).edit_for([case.name])
    return edit.applied_to(buffer.text) if edit else None


def meaning(referee: Referee, case: Case, text: str) -> list[object]:
    """A definition in the file itself is the import, which the judge could not follow."""
    uri = referee.show(case.path, text)
    return [it for it in referee.definitions(uri, len(text) - case.use) if it[0] != uri]


def verdict(referee: Referee, case: Case, text: str | None, wanted: list[object]) -> str:
    if text is None:
        return "silent"
    try:
        if case.path.endswith(".py"):
            compile(text, case.path, "exec", dont_inherit=True)
    except SyntaxError:
        return "wrong"
    return "right" if any(it in wanted for it in meaning(referee, case, text)) else "wrong"


def _cases_in(path: str, buffer: Buffer) -> Iterator[Case]:
    names, text = Names(buffer.reading), buffer.text
    statements = [it for it in statements_in(buffer.reading) if not it.exports]
    for name in links_of(buffer.reading).bound:
        own = [it for it, scope in names.bindings(name).items() if not scope.node.parent]
        if len(own) != 1 or "imported" not in own[0].tags or name == "annotations":
            continue
        uses = [
            it for it in names.mentions(name) if it.role == "use" and names.meaning(it) is own[0]
        ]
        statement = next((it for it in statements if it.start <= own[0].start < it.end), None)
        if not (statement and uses and uses[0].start > statement.end):
            continue
        item = rf"(?:type )?(?:[\w*]+ as )?\b{re.escape(name)}\b"
        start, end = statement.start, statement.end
        listed = re.compile(rf"{item},\s*|,\s*{item}").finditer(text, start, end)
        span = next((it.span() for it in listed if it.start() <= own[0].start < it.end()), None)
        bound_here = [
            it
            for it in links_of(buffer.reading).bound
            if any(start <= b.start < end for b in names.bindings(it))
        ]
        if len(bound_here) == 1 or not span:
            is_indented = text[start - 1 : start] == " "
            deletion = TextEdit(start, end, "pass") if is_indented else TextEdit(start, end + 1, "")
        else:
            deletion = TextEdit(*span, "")
        yield Case(path, name, deletion, len(text) - uses[-1].start)
