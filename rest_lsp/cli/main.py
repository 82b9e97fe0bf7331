"""The `rest-lsp` command."""

import importlib
import logging
import pkgutil
import sys
from types import ModuleType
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


def _group() -> typer.Typer:
    # Typer's own tracebacks print local variables, which may hold source text.
    return typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _modules(package: str, words: list[str]) -> dict[str, ModuleType]:
    """A package has a module for each command. Imports the one that `words` name, or else all."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = [module.name for module in found if not module.ispkg]
    named = [name for name in names if [name.replace("_", "-")] == words[:1]]
    return {name: importlib.import_module(f"{package}.{name}") for name in named or names}


def application(arguments: list[str]) -> typer.Typer:
    """As much of the command tree as these arguments need."""
    app, bench = _group(), _group()
    app.callback()(_root)
    words = [word for word in arguments if word != "--"]
    if words[:1] == ["bench"]:
        for name, module in _modules("rest_lsp.bench", words[1:]).items():
            bench.command()(getattr(module, name))
    else:
        for module in _modules("rest_lsp.cli.commands", words).values():
            module.register(app)
    app.add_typer(bench, name="bench", help="Measure speed and quality.")
    return app


def _fail(message: str) -> NoReturn:
    print(f"rest-lsp: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(1)


def main() -> None:
    notices = logging.StreamHandler()
    notices.setFormatter(logging.Formatter("rest-lsp: %(message)s"))
    logging.getLogger("rest_lsp").addHandler(notices)

    try:
        application(sys.argv[1:])(prog_name="rest-lsp")
    except UserError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Close other programs, or choose a smaller model with --model.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
