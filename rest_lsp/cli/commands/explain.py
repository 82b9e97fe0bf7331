"""`rest-lsp explain`"""

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.places import SETTINGS, Place, completed_at
from rest_lsp.cli.terminal import printable
from rest_lsp.settings import Settings


@with_settings(*SETTINGS)
def explain(place: Place, settings: Settings) -> None:
    """Show how the suggestion at a place comes about, or why there is none."""
    from rest_lsp.daemon.messages import Explain

    with completed_at(place, settings) as (_, client):
        text = client.ask(Explain())
    print(printable(text), end="")
