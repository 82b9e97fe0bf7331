"""`rest-lsp http`"""

import contextlib
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from rest_lsp.cli.options import with_settings
from rest_lsp.errors import UserError, missing_extra
from rest_lsp.settings import ENGINE_SETTINGS, Settings


@with_settings(*ENGINE_SETTINGS)
def http(
    settings: Settings,
    host: Annotated[str, Option(help="Any but a loopback address needs --keys.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8012,
    workspace: Annotated[
        list[Path] | None, Option(help="A project whose names are used. May be repeated.")
    ] = None,
    keys: Annotated[
        Path | None, Option(help="A TOML file of API keys and their workspaces.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(help="A name that clients reach it by. May be repeated.")
    ] = None,
) -> None:
    """Serve completions to plugins that speak to llama-server, OpenAI or Ollama."""
    if not (find_spec("aiohttp") and find_spec("prometheus_client")):
        raise missing_extra("Serving HTTP", "http")
    import asyncio

    from rest_lsp.http.access import Grant, grants_in, is_loopback
    from rest_lsp.http.asking import Refusal
    from rest_lsp.http.server import Server

    if not keys and (allow_host or not is_loopback(host)):
        raise UserError("Other machines could use the model and read its projects. Pass --keys.")
    folders = tuple(it.resolve() for it in workspace or ())
    for folder in (it for it in folders if not it.is_dir()):
        raise UserError(f"{folder} is not a folder. Name a project's folder.")
    grants = grants_in(keys, folders) if keys else [Grant("", "", folders)]
    server = Server(replace(settings, daemon=True), grants, allow_host or ())
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(server.run(host, port))
    except Refusal as error:
        raise UserError(str(error)) from None
    except OSError as error:
        raise UserError(
            f"Cannot listen: {error.strerror}. Choose another --host or --port."
        ) from None
