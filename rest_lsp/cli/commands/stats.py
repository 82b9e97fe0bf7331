"""`rest-lsp stats`"""

from typing import Annotated

from typer import Option

from rest_lsp.cli.terminal import printable


def stats(
    reset: Annotated[
        bool, Option("--reset", help="Forget these counts, and all that was learned or tuned.")
    ] = False,
) -> None:
    """Show suggestions shown and taken, keys saved and waits, by week and by language."""
    from rest_lsp.learning.stored import forget_all
    from rest_lsp.learning.usage import Usage

    if reset:
        print("All is as it was shipped." if forget_all() else "Nothing has been learned yet.")
    else:
        print(printable(Usage().report()), end="")
