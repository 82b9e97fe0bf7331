"""`rest-lsp complete`"""

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.places import SETTINGS, Place, completed_at
from rest_lsp.cli.results import JsonFlag, print_result
from rest_lsp.settings import Settings


@with_settings(*SETTINGS)
def complete(place: Place, settings: Settings, as_json: JsonFlag = False) -> None:
    """Print what the editor would suggest at a place in a file."""
    with completed_at(place, settings) as (result, _):
        pass
    print_result(result, as_json)
