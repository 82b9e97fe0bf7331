"""`rest-lsp doctor`"""

from pathlib import Path
from typing import Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import printable
from rest_lsp.errors import UserError
from rest_lsp.settings import ENGINE_SETTINGS, Settings


@with_settings(*ENGINE_SETTINGS)
def doctor(
    settings: Settings,
    path: Annotated[Path, typer.Argument(help="A workspace whose index to check.")] = Path(),
) -> None:
    """Check the device, model, hub access, index and editors, and say how to fix each."""
    from rest_lsp.cli.checkup import FAIL, examine

    failures = 0
    for subject, verdict, text in examine(settings, path):
        failures += verdict == FAIL
        print(printable(f"{verdict:<5} {subject:<8} {text}"), flush=True)
    if failures:
        raise UserError(f"{failures} of the checks failed. Each line above has its fix.")
