"""How benchmarks print and save their results. Only the standard library, for bare GPU hosts."""

import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Report = tuple[dict[str, list[Row]], object]
"""Tables by title, and what --json writes."""


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Prints Markdown, which reads well in a terminal and pastes into the docs."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [columns, *([_cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def write_json(path: Path | None, data: object) -> None:
    if path is not None:
        path.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")


def hardware() -> str:
    name = platform.processor() or platform.machine()
    details = Path("/proc/cpuinfo")
    if details.exists() and (found := re.search(r"model name\s*: (.*)", details.read_text())):
        name = found[1]
    return f"{name}, {os.cpu_count()} cores"
