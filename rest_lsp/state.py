"""Where rest-lsp keeps its files. Nothing is ever written into a workspace."""

import os
import tempfile
from pathlib import Path

from rest_lsp.errors import UserError


def home() -> Path:
    if moved := os.environ.get("REST_LSP_HOME"):
        return Path(moved).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("rest-lsp", appauthor=False)


def settings_file() -> Path:
    if os.environ.get("REST_LSP_HOME"):
        return home() / "settings.toml"
    import platformdirs

    return platformdirs.user_config_path("rest-lsp", appauthor=False) / "settings.toml"


def private_folder(*parts: str) -> Path:
    """A writable folder under the home that only this user can enter: indexes hold source code."""
    folder = home()
    try:
        # A home that already exists may be shared with other programs, so it keeps its mode.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in parts:
            folder /= part
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}. Set REST_LSP_HOME to a writable folder."
        ) from None
    return folder


def is_really_in(path: Path, folder: Path) -> bool:
    """Whether `path` is below `folder` with no link on the way. Nothing else may be deleted."""
    if not path.is_relative_to(folder):
        return False
    return os.path.realpath(path) == str(folder.resolve() / path.relative_to(folder))


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """After a crash, `path` holds either its old content or all of `data`."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.chmod(mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
