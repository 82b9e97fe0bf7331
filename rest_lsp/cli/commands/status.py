"""`rest-lsp status`"""

import json
from typing import Any

from rest_lsp.cli.results import JsonFlag
from rest_lsp.cli.terminal import printable


def status(as_json: JsonFlag = False) -> None:
    """Show the daemon's model, memory, workspaces and speed."""
    from rest_lsp.daemon.client import describe_daemons
    from rest_lsp.daemon.statistics import NO_SERVICE

    # There is one daemon for each model in use. The one with the most windows comes first.
    daemons = sorted(describe_daemons(), key=lambda daemon: -daemon["windows"])
    if as_json:
        first, *others = daemons or [{**NO_SERVICE, "log": None}]
        print(json.dumps({**first, "others": others}))
    elif daemons:
        print(printable("\n\n".join(map(_describe, daemons))))
    else:
        print("No daemon is running. An editor starts one when it needs it.")


def _describe(daemon: dict[str, Any]) -> str:
    latency = daemon["latency_ms"]
    rows = [
        ("Daemon", f"pid {daemon['pid']}, version {daemon['version']}"),
        ("Model", daemon["model"] or "-"),
        ("State", f"{daemon['state']}: {daemon['message']}"),
        ("Memory", f"{daemon['memory_bytes'] / 2**20:,.0f} MiB"),
        ("Windows", daemon["windows"]),
        *(
            ("Workspace", f"{it['root']} ({it['files']:,} files{', indexing' * it['indexing']})")
            for it in daemon["workspaces"]
        ),
        (
            "Requests",
            "{requests:,} ({cache_hits:,} cached, {accepted:,} accepted)".format(**daemon),
        ),
        (
            "Latency",
            "-" if latency["p50"] is None else "p50 {p50} ms, p95 {p95} ms".format(**latency),
        ),
        ("Tokens/pass", daemon["tokens_per_pass"] or "-"),
        ("Log", daemon["log"]),
    ]
    return "\n".join(f"{name:<12} {value}" for name, value in rows)
