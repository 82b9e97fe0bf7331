"""The benchmarks that a real language server judges."""

import json

import pytest

from rest_lsp.bench.renames import Case, spellings
from rest_lsp.bench.support.scratch import write_tree
from tests.editors.service import find_tool
from tests.support.commands import refusal, rest_lsp

FILES = {
    "money.py": "def cents(amount):\n    return amount * 100\n",
    "cart.py": "from money import cents\nfrom odd import Thing as Other\n\ncents(Other())\n",
    "odd.py": "class Thing: ...\n",
}


@pytest.mark.parametrize(
    ("after", "found"),
    [("f(b, a)", {2: "b"}), ("f(a, a: b)", {5: "a: b"}), ("g(b, a)", None), ("f(b, a);", None)],
)
def test_only_the_name_may_change(after, found):
    assert spellings(Case("", 0, "a", "b", {}), "f(a, a)", after) == found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected"),
    [("renames", {"renames": 2, "finished": 2}), ("imports", {"right": 1, "silent": 1})],
)
def test_pyright_judges(tmp_path, command, expected):
    judge = find_tool("pyright-langserver") or pytest.skip(".ci/editors installs pyright")
    write_tree(root := tmp_path / "shop", FILES)
    flags = ["--judge", f"{judge} --stdio", "--language", "python", "--count", "2"]
    rest_lsp("bench", command, root, *flags, "--json", tmp_path / "out.json")
    data = json.loads((tmp_path / "out.json").read_text())
    assert expected.items() <= data.get("counts", data).items()


def test_a_judge_that_does_not_start(tmp_path):
    write_tree(tmp_path, FILES)
    flags = ["--judge", "no-such-server", "--language", "python"]
    assert "Check --judge" in refusal("bench", "renames", tmp_path, *flags)
