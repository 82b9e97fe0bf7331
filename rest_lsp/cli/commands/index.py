"""`rest-lsp index`"""

import os
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.terminal import printable, progress_bars
from rest_lsp.errors import UserError
from rest_lsp.settings import Settings

if TYPE_CHECKING:
    from rest_lsp.indexing.update import Report
    from rest_lsp.indexing.workspace import WorkspaceIndex

EXAMPLES = 3


@with_settings("model")
def index(
    settings: Settings,
    path: Annotated[
        Path | None, typer.Argument(help="The workspace.", show_default="the current project")
    ] = None,
    list_paths: Annotated[
        bool, typer.Option("--list", help="Print the indexed paths, one a line.")
    ] = False,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="Print every skipped path and its reason.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Verify the stored index, and change nothing.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Follow changes until interrupted.")
    ] = False,
) -> None:
    """Bring a workspace's index up to date."""
    from rest_lsp.indexing.roots import find_root, require_workspace
    from rest_lsp.indexing.workspace import WorkspaceIndex
    from rest_lsp.models.resolve import open_model

    if list_paths + skipped + check + watch > 1:
        raise UserError("--list, --skipped, --check and --watch do not combine. Choose one.")
    root = require_workspace(path or find_root(Path.cwd()) or Path.cwd())
    with progress_bars() as progress:
        workspace = WorkspaceIndex(root, open_model(settings, progress, weights=False).tokenizer)
        if check:
            return _check(workspace)
        report = workspace.update(progress=progress)
        while workspace.merge():
            pass
    for problem in report.repaired:
        _say(f"Rebuilt a damaged part of the index: {problem}.", error=True)
    if list_paths:
        for relative in workspace.paths():
            _list(relative)
    elif skipped:
        for relative, reason in sorted(report.skipped.items()):
            _list(f"{relative}\t{reason}")
    else:
        _summarize(workspace, report)
    if watch:
        _watch(workspace)


def _check(workspace: "WorkspaceIndex") -> None:
    if not workspace.store.exists():
        raise UserError(f"{workspace.root} has no index for this model. Run `rest-lsp index`.")
    if problems := workspace.store.check():
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise UserError(
            f"The index is damaged: {problems[0]}{more}. Run `rest-lsp index` to rebuild it."
        )
    if outdated := len(workspace.outdated_paths()):
        return _say(
            f"The index of {workspace.root} is sound, but an earlier release masked {outdated:,} "
            "of its files. They are not used until `rest-lsp index` or an editor updates them."
        )
    _say(f"The index of {workspace.root} is sound: {_size(workspace)}.")


def _summarize(workspace: "WorkspaceIndex", report: "Report") -> None:
    changes = f"{len(report.tokenized):,} tokenized, {len(report.removed):,} removed"
    _say(f"Indexed {workspace.root}: {_size(workspace)} ({changes}).")
    by_reason = defaultdict(list)
    for relative, reason in sorted(report.skipped.items()):
        by_reason[reason].append(relative)
    for reason, paths in sorted(by_reason.items()):
        _say(f"  Skipped, {reason}: {_some(paths)}")


def _watch(workspace: "WorkspaceIndex") -> None:
    from rest_lsp.indexing.live import LiveIndex

    def show(changed: list[str], removed: list[str]) -> None:
        for verb, paths in (("Updated", changed), ("Removed", removed)):
            if paths:
                _say(f"{verb} {_some(paths)}")

    workspace.subscribe(show)
    live = LiveIndex(workspace, notice=lambda message: _say(message, error=True))
    try:
        live.start()
        live.wait_idle()
        _say("Watching for changes. Press Ctrl-C to stop.")
        while not threading.Event().wait(1 if os.name == "nt" else None):
            pass  # On Windows, only a wait that ends lets Ctrl-C through.
    except KeyboardInterrupt:
        live.stop()


def _size(workspace: "WorkspaceIndex") -> str:
    files, tokens = len(workspace.paths()), workspace.snapshot().token_count
    return f"{files:,} file{'s' * (files != 1)}, {tokens:,} tokens"


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - EXAMPLES:,} more" if len(paths) > EXAMPLES else ""
    return ", ".join(paths[:EXAMPLES]) + more


def _say(line: str, *, error: bool = False) -> None:
    print(printable(line).replace("\n", "\\n"), file=sys.stderr if error else None, flush=True)


def _list(line: str) -> None:
    if sys.stdout.isatty():
        return _say(line)
    # A program gets the name's own bytes, so that it can open the file.
    sys.stdout.buffer.write(os.fsencode(line.replace("\n", "\\n")) + b"\n")
