import json
import subprocess
from pathlib import Path

import pytest

from rest_lsp import fitted
from rest_lsp.bench.fit import STAGES
from rest_lsp.bench.replay import Run, Shown, summarise
from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.scratch import write_tree
from rest_lsp.bench.support.typist import is_right
from tests.support.commands import refusal, rest_lsp

MOVED = "def describe(order):\n    return f'{order.number}: {order.total}'\n"
MONEY = "def format_cents(cents):\n    return str(cents / 100)\n"
OLD = {
    "money.py": MONEY + MOVED,
    "cart.py": "import money\n\n\ndef show(cart):\n    pass\n\n\nLAST = 1\n",
    "till.py": "import money\n\nprint(money.format_cents(5))\n",
}
ADDED = "print(money.format_cents(cart.total))"
NEW = OLD | {"cart.py": OLD["cart.py"].replace("pass", ADDED), "orders.py": MOVED}


@pytest.fixture
def pair(tmp_path):
    write_tree(tmp_path / "old", OLD)
    write_tree(tmp_path / "new", NEW)
    return [str(tmp_path / "old"), str(tmp_path / "new")]


def test_only_what_the_old_version_lacks_is_typed(pair):
    (versions,) = Versions.read(pair)
    (addition,), (use,) = versions.additions, versions.first_uses
    assert addition.body == ADDED
    assert addition.before + addition.body + addition.after == NEW["cart.py"]
    assert (use.line.body, use.name) == ("print(money.", "format_cents")


def test_git_revisions_give_the_same_as_folders(pair, tmp_path, monkeypatch):
    (tmp_path / "clone").mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for files in (OLD, NEW):
        write_tree(Path.cwd(), files)
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Change"]):
            subprocess.run(git + arguments, check=True, capture_output=True)
    revisions, folders = Versions.read(["HEAD~", "HEAD", *pair])
    assert (revisions.old, revisions.new) == (folders.old, folders.new) == (OLD, NEW)


def test_a_suggestion_that_stops_inside_the_wanted_word_is_wrong():
    assert is_right("total", "total + 1") and is_right("f(x)", "f(x)")
    assert not any(is_right(text, "total + 1") for text in ("tot", "total - 1", ""))


def test_late_answers_count_against_the_latency():
    shown = [Shown("", "a", False, True, True), Shown("", "b\nc", True, False, True)]
    name = Run("p", [None], name="total", offered=["", "total"])
    (row,) = summarise([Run("p", [1, 2, 3], shown, keys=3, keys_unaided=4), name])
    assert list(row.values()) == ["p", 2, 50, 100, 25, 1, 1, 0, 100, 3, None, 25]


def test_additions_and_names_are_typed_through_the_server(pair, tiny_model, tmp_path):
    report = tmp_path / "report.json"
    flags = ("--model", tiny_model, "--threads", 1, "--interval-ms", 5, "--json", report)
    assert "keys saved" in rest_lsp("bench", "replay", *pair, *flags).stdout
    results = json.loads(report.read_text())
    work = [(run["keys_unaided"], run["name"], len(run["offered"])) for run in results["runs"]]
    assert work == [(len(ADDED), "", 0), (0, "format_cents", 2)]


def test_bad_versions_are_refused(pair, tmp_path):
    assert "in pairs" in refusal("bench", "replay", pair[0])
    assert "adds no code" in refusal("bench", "replay", pair[0], pair[0])
    assert "nor a git revision" in refusal("bench", "replay", pair[0], "v9", cwd=tmp_path)


def test_one_command_remakes_every_fitted_file(pair, smollm, tmp_path):
    out = tmp_path / "fitted"
    for folder, method in zip(pair, ("warn", "warning"), strict=True):
        write_tree(Path(folder), {"log.py": "".join(f"log.{method}({it})\n" for it in "abc")})
    rest_lsp("bench", "fit", *pair, "--model", smollm, "--out", out)
    assert {file.stem for file in fitted.FOLDER.glob("*.json")} == set(STAGES)
    for stage in STAGES:
        made, shipped = json.loads((out / f"{stage}.json").read_text()), fitted.table(stage)
        assert made != shipped and made.keys() == shipped.keys()
        inputs, known = (it.get("linear", {}).keys() for it in (made, shipped))
        assert inputs <= known if stage == "edits" else inputs == known  # only the signs it saw


def test_votes_reports_gains_and_costs(pair, tiny_model, tmp_path):
    report = tmp_path / "report.json"
    rest_lsp("bench", "votes", *pair, "--model", tiny_model, "--threads", 1, "--json", report)
    results = json.loads(report.read_text())
    assert sum(row["won"] for row in results["gains"]) > 0
    assert 0 < results["costs"][0]["in guidance"] < results["costs"][0]["mean ms"]
