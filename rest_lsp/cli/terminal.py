"""What commands show on a terminal."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from rest_lsp.errors import UserError
from rest_lsp.progress import Progress, silent

YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Agree to every question.")]

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Escapes what a terminal would obey instead of showing. Tabs and newlines stay."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def agreed(question: str, yes: bool) -> bool:
    if yes:
        print(f"{question} yes", flush=True)
        return True
    try:
        answer = input(f"{question} [y/N] ")
    except EOFError:
        raise UserError("There is nobody to ask. Pass --yes to agree to everything.") from None
    return answer.strip().lower() in ("y", "yes")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar on stderr for the work in hand, with the time left. Nothing when stderr is a pipe."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )

    def show(what: str, done: int, total: int) -> None:
        for task in display.tasks:
            if done < task.completed or task.total != (total or None):
                display.remove_task(task.id)
        if not display.tasks:
            display.add_task("", total=total or None)
        display.update(display.task_ids[0], description=printable(what), completed=done)
        if total and done >= total:
            display.remove_task(display.task_ids[0])

    with display:
        yield show
