"""Draws what `bench paper` measured, beside the paper's own figures."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rest_lsp.bench.support.published import BUFFER, CORPUS, MERGED, REST
from rest_lsp.bench.support.report import Row

_PAPER = "the paper (CodeLlama-7B)"
_PAPER_SIZES_MB, _PAPER_RATES = (900, 27_000), (1.96, 2.65)
_PAPER_TRIE_AND_RANDOM = 2.65, 2.51
_COLOURS = {REST: "C0", CORPUS: "C1", BUFFER: "C2", MERGED: "C3", _PAPER: "grey"}


def draw(tables: dict[str, list[Row]], model: str, folder: Path) -> None:
    figure, (left, right) = _figure(f"HumanEval, {model}, 64 nodes", (3, 2))
    rows = tables["drafters"]
    rates = {name: [row[name] for row in rows] for name in (REST, CORPUS, BUFFER, MERGED)}
    _bars(left, [row["sampling"] for row in rows], rates)
    rows = tables["choice"]
    rates = {REST: [row[REST] for row in rows], _PAPER: list(_PAPER_TRIE_AND_RANDOM)}
    _bars(right, [row["choice"] for row in rows], rates)
    figure.savefig(folder / "paper-drafters.png")

    figure, (left, right) = _figure(f"HumanEval, {model}, 64 nodes, greedy")
    left.semilogx(_PAPER_SIZES_MB, _PAPER_RATES, "s:", color=_COLOURS[_PAPER], label=_PAPER)
    _lines(left, tables["size"], "MB", "datastore size, MB")
    _lines(right, tables["suffix"], "longest suffix", "longest suffix, tokens")
    left.legend(fontsize="small")
    figure.savefig(folder / "paper-datastore.png")


def _figure(title: str, widths: tuple[int, int] = (1, 1)) -> tuple[Figure, list[Axes]]:
    figure = Figure((9, 3.6), dpi=100, layout="constrained")
    figure.suptitle(title)
    panels = list(figure.subplots(1, 2, sharey=True, width_ratios=widths))
    panels[0].set_ylabel("tokens per pass")
    return figure, panels


def _bars(axes: Axes, groups: list[str], rates: dict[str, list[float]]) -> None:
    width, places = 0.8 / len(rates), np.arange(len(groups))
    for number, (name, values) in enumerate(rates.items()):
        bars = axes.bar(places + number * width, values, width, color=_COLOURS[name], label=name)
        axes.bar_label(bars, fmt="%.2f", fontsize="small")
    axes.set_xticks(places + 0.4 - width / 2, groups)
    axes.margins(y=0.35)
    axes.legend(fontsize="small", ncols=len(rates) // 2, loc="upper center")


def _lines(axes: Axes, rows: list[Row], key: str, label: str) -> None:
    for name in (REST, CORPUS, BUFFER):
        points = [row[key] for row in rows], [row[name] for row in rows]
        axes.plot(*points, "o-", color=_COLOURS[name], label=name)
    axes.set_xlabel(label)
    axes.grid(alpha=0.3)
