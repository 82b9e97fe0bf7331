"""`rest-lsp config`: get, set, unset and list."""

import os
import stat
import sys
from typing import Annotated

import typer

from rest_lsp.cli.terminal import printable
from rest_lsp.settings import (
    FIELDS,
    checked,
    load_settings,
    read_file,
    read_file_text,
    require_known,
    variable_for,
)
from rest_lsp.state import private_folder, settings_file, write_atomically

config = typer.Typer(no_args_is_help=True, help="Read and change the settings file.")

Name = Annotated[str, typer.Argument(help="A setting, as `config list` names it.")]


@config.command()
def get(name: Name) -> None:
    """Print the value in force. An editor's own settings win over it."""
    name = require_known(name.replace("-", "_"))
    print(_shown(getattr(load_settings(), name)))


@config.command("list")
def list_settings() -> None:
    """Print every setting, and where its value comes from."""
    settings, stored = load_settings(), read_file()
    print(printable(f"# {settings_file()}"))
    for name in FIELDS:
        origin = "file" if name in stored else "default"
        origin = variable_for(name) if os.environ.get(variable_for(name)) else origin
        print(f"{name:<20} {_shown(getattr(settings, name)):<28} {origin}")


@config.command("set", context_settings={"ignore_unknown_options": True})
def set_value(name: Name, value: str) -> None:
    """Store a value. Open editors use it from their next request."""
    name = name.replace("-", "_")
    _store(name, checked(name, value))
    if os.environ.get(variable := variable_for(name)):
        print(f"rest-lsp: {variable} is set, and wins over the file.", file=sys.stderr)


@config.command()
def unset(name: Name) -> None:
    """Go back to the default. It also removes a key that is no setting."""
    _store(name if name in read_file() else require_known(name.replace("-", "_")), None)


def _store(name: str, value: object) -> None:
    import tomlkit
    from filelock import FileLock

    path = settings_file().resolve()  # a link into a repository of dotfiles stays a link
    with FileLock(private_folder("run") / "settings.lock"):
        read_file()  # refuses a file that cannot be understood, before anything is written
        document = tomlkit.parse(read_file_text())
        if value is None:
            document.pop(name, None)
        else:
            document[name] = list(value) if isinstance(value, tuple) else value
        line_end, mode = os.linesep, 0o600
        if path.exists():
            line_end = "\r\n" if b"\r" in path.read_bytes() else "\n"
            mode = stat.S_IMODE(path.stat().st_mode)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, tomlkit.dumps(document).replace("\n", line_end).encode(), mode)


def _shown(value: object) -> str:
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return printable(text.lower() if isinstance(value, bool) else text)
