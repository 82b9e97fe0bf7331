"""`rest-lsp train-drafter`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import printable, progress_bars
from rest_lsp.errors import UserError
from rest_lsp.settings import Settings

if TYPE_CHECKING:
    from rest_lsp.glide.stored import Effort
    from rest_lsp.glide.training import Score

_MAX_MINUTES = 30 * 24 * 60


@with_settings("model", "device", "threads", "layout", "infill_order")
def train_drafter(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Folders of code, or built corpora.")
    ],
    settings: Settings,
    minutes: Annotated[float, typer.Option(metavar="N", help="How long this run trains.")] = 60,
    restart: Annotated[
        bool, typer.Option("--restart", help="Replace the saved drafter instead of resuming it.")
    ] = False,
    ablation: Annotated[
        bool,
        typer.Option("--ablation", help="Also train one without cross-attention, for bench glide."),
    ] = False,
) -> None:
    """Train a GliDe drafter for the model, which then uses it without further settings."""
    from rest_lsp.glide.documents import read_documents
    from rest_lsp.glide.examples import Examples
    from rest_lsp.glide.stored import drafter_path, target_shape
    from rest_lsp.models.resolve import open_model

    if not 0 < minutes <= _MAX_MINUTES:
        raise UserError(f"--minutes is {minutes:g}. Give more than 0 and at most {_MAX_MINUTES:,}.")
    with progress_bars() as progress:
        model = open_model(settings, progress)
        target_shape(model)
        examples = Examples(model, read_documents(sources, model.tokenizer, progress))
        progress("Loading the model", 0, 0)
        from rest_lsp.glide.training import Trainer, use_threads  # slow: after the input's checks

        use_threads(settings.threads)
        trainer = Trainer(model, examples, settings.device, ablation=ablation, restart=restart)
        try:
            trainer.run(minutes * 60, _report, progress)
        except KeyboardInterrupt:
            print("Stopped and saved. Run the command again, without --restart, to go on.")
            raise
    print(printable(f"Saved {drafter_path(model)}."))
    print("A running server takes it up when it next loads the model, as after rest-lsp stop.")


def _report(effort: "Effort", scores: Sequence["Score"]) -> None:
    own, *others = (f"loss {g.loss:.3f}, acceptance {g.acceptance:.1%}" for g in scores)
    print(
        f"{effort.seconds / 60:.1f} min ({effort.cpu_seconds / 60:.1f} of CPU), "
        f"{effort.target_tokens:,} tokens: held-out {own}",
        *(f"without cross-attention {other}" for other in others),
        sep="; ",
        flush=True,
    )
