import json

import pytest

from rest_lsp.bench.names import Trial
from rest_lsp.bench.support.name_cases import line_cases, name_cases, without_unused_imports
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.support.commands import refusal, rest_lsp

FILES = {
    "prices.py": "def apply_discount(order):\n    return order\n\nclass Basket:\n"
    "    def append(self, item): ...\n    def total_price(self): ...\n",
    "shop.py": "from prices import Basket, apply_discount\n\n"
    "def pay(basket: Basket, items):\n    items.append(1)\n    # total_price is given away here\n"
    "    basket.total_price()\n    apply_discount(basket)\n"
    "    after_the_cut(apply_discount(items))\n",
}


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "shop"
    root.mkdir()
    for path, text in FILES.items():
        (root / path).write_text(text)
    return root


def test_cases_are_first_uses_of_foreign_names_that_the_buffer_does_not_hold():
    cases = {case.answer: case for case in name_cases(FILES, keep_imports=False)}
    assert cases.keys() == {"Basket", "apply_discount"}
    assert cases["Basket"].before == "\ndef pay(basket: "
    assert cases["apply_discount"].before.startswith("from prices import Basket\n")
    assert cases["apply_discount"].before.endswith("basket.total_price()\n    ")


def test_keeping_imports_gives_the_same_cases_with_the_file_as_it_is():
    kept, strict = (name_cases(FILES, keep_imports=keep) for keep in (True, False))
    assert [case.answer for case in kept] == [case.answer for case in strict]
    assert all(FILES[case.path].startswith(case.before + case.answer) for case in kept)


@pytest.mark.parametrize(
    ("imports", "left"),
    [
        ("from a import (\n    used,  # why\n    later,\n)\n", "from a import (used)\n"),
        ("from a import later as used, other\nimport os\n", "from a import later as used\n"),
        ("import {\n  later,\n  used } from './a';\n", "import {used} from './a';\n"),
        ("import { later } from './later';\nimport other from './used';\n", ""),
        ("use crate::a::later;\nuse a::{later, used};\n", "use a::{used};\n"),
        ("import a.b.later;\nimport a.b.used;\n", "import a.b.used;\n"),
        ('#include "a.h"\n', '#include "a.h"\n'),
    ],
)
def test_imports_of_names_not_yet_used_are_removed(imports, left):
    assert without_unused_imports(imports + "used()") == left + "used()"


def test_ordinary_lines_are_whole_lines_of_code():
    answers = {case.answer for case in line_cases(FILES, 100)}
    assert {"return order", "items.append(1)"} <= answers
    assert not any("import" in answer or "#" in answer for answer in answers)


def test_the_index_holds_nothing_after_the_cut_and_is_restored(repository, tmp_path, tiny_model):
    model = open_model(Settings(model=str(tiny_model)), weights=False)
    trial = Trial(repository, tmp_path / "scratch", model, None)

    def stored():
        return model.tokenizer.decode(trial.index.snapshot().get("shop.py").tokens.tolist())

    for case in name_cases(trial.files, keep_imports=False):
        with trial.cut(case) as request:
            assert stored() == case.before
            assert "after_the_cut" not in trial.prompt(request, Settings())
        assert stored() == FILES["shop.py"]


def test_the_command_measures_any_folder_and_leaves_nothing(repository, tmp_path, tiny_model, home):
    report = tmp_path / "report.json"
    rest_lsp("bench", "names", repository, "--model", tiny_model, "--lines", 1, "--json", report)
    without, with_context = json.loads(report.read_text())["rows"]
    assert (without["context_tokens"], without["in_prompt %"]) == (0, 0)
    assert (with_context["names"], with_context["in_prompt %"]) == (2, 100)
    assert with_context["completed %"] == with_context["exact %"] == 0  # the weights are random
    assert {path.name: path.read_text() for path in repository.iterdir()} == FILES
    assert not list(home.rglob("manifest*"))


def test_a_folder_without_cases_is_refused(tmp_path, tiny_model):
    options = ("--model", tiny_model, "--prompt-only")
    assert "is not a folder" in refusal("bench", "names", tmp_path / "none", *options)
    assert "uses a name from another" in refusal("bench", "names", tmp_path, *options)
