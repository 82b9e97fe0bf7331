"""Renames that are finished with Tab, against those of the language's own server."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from rest_lsp.bench.support.desks import Room, indexed
from rest_lsp.bench.support.name_cases import code_words
from rest_lsp.bench.support.options import Count, Repository, benchmark
from rest_lsp.bench.support.referee import JudgeCommand, LanguageName, Referee
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.edits.page import Page
from rest_lsp.languages import language_for
from rest_lsp.progress import Progress
from rest_lsp.syntax.names import Names
from rest_lsp.syntax.reading import Reading

_MOST_FILES = 12  # that one rename changes; the judge takes long over more
_TRIES = 20  # for each rename that is wanted


class Case(NamedTuple):
    path: str
    offset: int  # of the definition
    old: str
    new: str
    texts: dict[str, tuple[str, str]]  # before and after, by path


@benchmark()
def renames(
    project: Repository,
    judge: JudgeCommand,
    language: LanguageName,
    progress: Progress,
    count: Count = 250,
) -> Report:
    """Whether Tab finishes a rename as the language's own server would."""
    counts: Counter[str] = Counter()
    with Referee(project, language, judge) as referee, indexed(project) as context:
        for case in cases(referee, count):
            progress("Renaming", counts["renames"], count)
            counts.update(verdicts(context, case))
    progress("Renaming", count, count)
    return {f"Renames in {project}": [scores(counts)]}, {"counts": counts}


def cases(referee: Referee, count: int) -> Iterator[Case]:
    """What random uses mean, if the project defines it. Each is renamed once."""
    chance, seen, found = random.Random(0), set[tuple[str, int]](), 0
    sizes = [len(referee.files[path]) for path in referee.paths]
    for path in chance.choices(referee.paths, sizes, k=_TRIES * count):
        if found == count:
            return
        referee.close_all()
        offset, old, _ = chance.choice([*code_words(path, referee.files[path])] or [(0, "", False)])
        for uri, position in referee.definitions(referee.show(path), offset)[:1]:
            if (
                not (home := referee.path_at(uri))
                or old in ("self", "cls", "this")
                or old[:2] == "__"
            ):
                continue
            at = referee.offset(referee.show(home), position)
            if (home, at) in seen | {(path, offset)} or not re.compile(rf"{old}\b").match(
                referee.files[home], at
            ):
                continue
            seen.add((home, at))
            new = old + ("_NEW" if old.isupper() else "_new" if "_" in old else "New")
            # At its definition, gopls would rename a receiver in every method.
            texts = referee.renamed(home, offset if home == path else at, new)
            case = Case(home, at, old, new, {p: (referee.files[p], it) for p, it in texts.items()})
            if is_plain(case):
                found += 1
                yield case


def is_plain(case: Case) -> bool:
    """Whether it changes the definition, and nothing but that word. jdtls also renames getters."""
    found = {path: spellings(case, *texts) for path, texts in case.texts.items()}
    return (
        all(found.values())
        and case.offset in (found.get(case.path) or ())
        and len(found) <= _MOST_FILES
    )


def verdicts(context: RepositoryContext, case: Case) -> list[str]:
    """The user makes the judge's change to the definition, and then only presses Tab."""
    room, (before, after) = Room(context), case.texts[case.path]
    desk = room.open(case.path)
    definitions = Names(desk.buffer.reading).at(case.offset)
    is_top_level = any(it.scopes[0].node.parent is None for it in definitions)
    written = (spellings(case, before, after) or {}).get(case.offset, case.new)
    desk.apply(TextEdit(case.offset, case.offset + len(case.old), written))
    room.follow(desk)

    wrong, unfinished = set(), set()
    for path in {*room.desks, *case.texts}:
        before = Room(context).open(path).text
        wanted = spellings(case, *case.texts.get(path, (before, before))) or {}
        made = spellings(case, before, room.open(path).text)
        if made is None or any(wanted.get(at) != it for at, it in made.items()):
            wrong.add(path)
        page = Page(Reading(before, language_for(path)))
        if any(page.prose(at) != "comment" for at in wanted.keys() - (made or {})):
            unfinished.add(path)
    found = {
        "renames": True,
        "wrong": wrong,
        "finished": case.path not in wrong | unfinished,
        "shared": is_top_level and len(case.texts) > 1,
        "finished everywhere": is_top_level and len(case.texts) > 1 and not wrong | unfinished,
    }
    return [name for name, holds in found.items() if holds]


def spellings(case: Case, before: str, after: str) -> dict[int, str] | None:
    """What stands where the old name was, if not itself. None if anything else has changed."""
    old, new, found, done, at = case.old, case.new, dict[int, str](), 0, 0
    forms = [f"{a}{between}{b}" for a, b in ((old, new), (new, old)) for between in (": ", " as ")]
    places = [it.start() for it in re.finditer(rf"\b{old}\b", before)]
    for place, following in pairwise([*places, len(before)]):
        at, kept = at + place - done, before[place + len(old) : following]
        form = next((it for it in (*forms, new, old) if after.startswith(it + kept, at)), None)
        if form is None:
            return None
        found |= {place: form} if form != old else {}
        at, done = at + len(form), place + len(old)
    is_whole = len(after) - at == len(before) - done
    return found if is_whole and after.startswith(before[: min(places, default=None)]) else None


def scores(counts: Counter[str]) -> Row:
    row: Row = {"renames": counts["renames"], "with a wrong edit": counts["wrong"]}
    row["finished in the file"] = counts["finished"]
    row["top-level, used elsewhere"] = counts["shared"]
    return row | {"finished everywhere": counts["finished everywhere"]}
