"""`rest-lsp tune`"""

import pkgutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import printable, progress_bars
from rest_lsp.errors import UserError
from rest_lsp.settings import ENGINE_SETTINGS, Settings

MINUTES = 10.0


@with_settings(*ENGINE_SETTINGS)
def tune(
    settings: Settings,
    path: Annotated[Path, Argument(help="A git repository that you work in.")] = Path(),
    minutes: Annotated[float, Option(min=0, max=1440, help="How long to try.")] = MINUTES,
    report: Annotated[
        Path | None, Option(help="Also write the figures here, with no code or paths.")
    ] = None,
) -> None:
    """Retype your recent commits with your model, and keep the prompt that saves most keys."""
    run(settings, path, minutes, report)


def run(settings: Settings, path: Path, minutes: float, report: Path | None) -> None:
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise UserError(f"Cannot write {report}. Name a file in a folder that exists.")
    trial = pkgutil.resolve_name("rest_lsp.bench.tuning.trial:tune")  # The benchmarks are above us.
    try:
        with progress_bars() as progress:
            text = trial(path, settings, minutes, report, progress)
    except KeyboardInterrupt:
        raise UserError("Tuning was interrupted, and nothing has changed.") from None
    print(printable(text))
