"""The error that users see."""

import os
import shlex
import subprocess


class UserError(Exception):
    """Something the user can fix. The message is one line: the cause, then the fix."""


def command_line(words: list[str]) -> str:
    """For the user to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def missing_extra(feature: str, extra: str) -> UserError:
    return UserError(
        f"{feature} needs the '{extra}' extra. In rest-lsp's checkout, "
        f"run pipx install --force '.[{extra}]', or pip install."
    )
