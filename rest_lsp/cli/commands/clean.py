"""`rest-lsp clean`"""

import shutil
from pathlib import Path

from rest_lsp.cli.terminal import YesFlag, agreed, printable
from rest_lsp.corpus.recipe import format_size
from rest_lsp.state import home, is_really_in


def clean(yes: YesFlag = False) -> None:
    """Offer to delete the indexes of projects that are gone, and abandoned downloads."""
    from rest_lsp.indexing.roots import orphaned_indexes
    from rest_lsp.models.downloads import abandoned

    indexes = [index for index in orphaned_indexes() if is_really_in(index.folder, home())]
    offers = {index.folder: f"the index of {index.root}" for index in indexes}
    for piece in abandoned():
        repository = piece.parts[-3].removeprefix("models--").replace("--", "/")
        offers[piece] = f"an abandoned download of {repository}"
    freed = 0
    for path, what in offers.items():
        size = _size(path)
        if agreed(printable(f"Delete {what} ({format_size(size)})?"), yes):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            freed += size
    print(f"Freed {format_size(freed)}." if offers else "There is nothing to clean.")


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if file.is_file())
