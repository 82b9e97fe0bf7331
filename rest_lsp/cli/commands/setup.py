"""`rest-lsp setup`"""

from pathlib import Path
from typing import Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import YesFlag
from rest_lsp.settings import Settings


@with_settings()
def setup(
    settings: Settings,
    path: Annotated[Path, typer.Argument(help="A project that you work on.")] = Path(),
    yes: YesFlag = False,
) -> None:
    """Download and try the model, offer a corpus, and say what to do next in your editor."""
    from rest_lsp.cli import first_run

    first_run.check_gpu(settings)
    first_run.download_model(settings, yes)
    first_run.try_model(settings)
    first_run.offer_corpus(settings, path, yes)
    first_run.offer_tuning(settings, path, yes)
    first_run.show_next_steps()
