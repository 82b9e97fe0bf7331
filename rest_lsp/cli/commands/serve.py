"""`rest-lsp serve`"""

import os
from typing import Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.settings import FIELDS, Settings
from rest_lsp.state import home, private_folder


@with_settings(*FIELDS)
def serve(
    context: typer.Context,
    settings: Settings,
    stdio: Annotated[
        bool, typer.Option("--stdio", help="Accepted for editors that pass it.")
    ] = False,
) -> None:
    """Run the language server on standard input and output."""
    from rest_lsp.lsp import server

    # Editors start servers in the workspace, where a folder could pose as a hub model.
    # So the server leaves, and reads the settings again from the flags as they were typed.
    if os.environ.get("REST_LSP_HOME"):
        os.environ["REST_LSP_HOME"] = str(home())
    os.chdir(private_folder("run"))
    server.serve({name: context.params[name] for name in FIELDS})
