"""The `rest-lsp` command."""

import importlib
import io
import logging
import pkgutil
import sys
from typing import Annotated, NoReturn

import typer

from rest_lsp import __version__
from rest_lsp.cli.terminal import printable
from rest_lsp.errors import UserError


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rest-lsp {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fast inline code completion from a model on your own machine."""


def _group(package: str, words: list[str]) -> typer.Typer:
    """A package has a module for each command. Imports the one that `words` name, or else all."""
    # Typer's own tracebacks print local variables, which may hold source text.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    modules = {module.name.replace("_", "-"): module.name for module in found if not module.ispkg}
    for name in [word for word in words[:1] if word in modules] or modules:
        command = pkgutil.resolve_name(f"{package}.{modules[name]}:{modules[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _fail(message: str) -> NoReturn:
    print(f"rest-lsp: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(1)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows would get a code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices = logging.StreamHandler()
    notices.setFormatter(logging.Formatter("rest-lsp: %(message)s"))
    logging.getLogger("rest_lsp").addHandler(notices)

    words = [word for word in sys.argv[1:] if word != "--"]
    app = _group("rest_lsp.cli.commands", words)
    app.callback()(_root)
    bench = _group("rest_lsp.bench", words[1:]) if words[:1] == ["bench"] else typer.Typer()
    app.add_typer(bench, name="bench", help="Measure speed and quality.")
    try:
        app(prog_name="rest-lsp")
    except UserError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Close other programs, or choose a smaller model with --model.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
