import json

import pytest

from rest_lsp.bench.edits import replay, scores
from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.hunks import Revision
from rest_lsp.bench.support.scratch import write_tree
from rest_lsp.context.buffer import TextEdit
from tests.support.commands import refusal, rest_lsp

OLD = """\
def total(items):
    first = items[0]
    rest = items[1:]
    return first + sum(rest)


LIMIT = 10
"""
NEW = OLD.replace("items", "rows").replace("10", "20")


@pytest.mark.parametrize(
    ("old", "new", "written", "is_right"),
    [
        ("a = «List»[int]\n", "a = list[int]\n", "list", True),
        ("a = «List»[int]\n", "a = list[int]\n", "set", False),
        ("a = «List»[List[int]]\n", "a = list[list[int]]\n", "list", True),  # one step of two
        ("a = «List»[List[int]]\n", "a = List[list[int]]\n", "list", False),
        ("def f(\n    a: «List»,\n    b: List,\n):\n", "def f(a: list, b: list):\n", "list", True),
        ("a = «List»()\nb = 1\n", "a = List()\nb = 2\n", "list", False),
        ("a = «f(List)»\nb = 1\n", "b = 1\n", "List", False),  # in a line that they deleted
    ],
)
def test_an_edit_is_right_only_if_the_authors_made_it(old, new, written, is_right):
    edit = TextEdit(old.index("«"), old.index("»") - 1, written)
    assert Revision(old.replace("«", "").replace("»", ""), new).agrees(edit) == is_right


def test_a_wrong_offer_and_a_missed_repeat_both_count():
    old = OLD + "# items\n"
    new = NEW.replace("rows[1:]", "[]") + "# rows\n"
    tally = replay(Versions("shop", {"a.py": old}, {"a.py": new}), 1, None)
    assert scores(tally) == {
        "offered": 2, "right %": 50, "repeated": 2, "found %": 50, "unrelated": 2, "silent %": 100,
    }  # fmt: skip


def test_the_command_reports_with_and_without_the_model(tiny_model, tmp_path):
    old, new, report = tmp_path / "old", tmp_path / "new", tmp_path / "report.json"
    write_tree(old, {"shop.py": OLD})
    write_tree(new, {"shop.py": NEW})
    assert "No source file was edited" in refusal("bench", "edits", old, old)

    rest_lsp("bench", "edits", old, new, "--model", tiny_model, "--threads", 1, "--json", report)
    results = json.loads(report.read_text())
    totals = {
        row["judgement"]: row["found %"] for row in results["rows"] if row["project"] == "all"
    }
    assert totals == {"with the model": 100, "without": 100}
    assert [row["count"] > 0 for row in results["times"]] == [True] * 3
