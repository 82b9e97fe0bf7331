"""A reading: its offsets, its errors, and what an edit does to it."""

import pytest

from rest_lsp.languages import LANGUAGES, language_for
from rest_lsp.syntax.reading import Reading, fact

PYTHON = language_for("a.py")


@pytest.mark.parametrize("language", [it for it in LANGUAGES if it.grammar], ids=lambda it: it.name)
def test_every_grammar_loads(language):
    assert Reading("\n", language).root is not None


def test_a_language_with_no_grammar_has_no_tree_and_no_errors():
    reading = Reading("main = (", language_for("a.hs"))
    assert (reading.root, reading.errors, reading.matches) == (None, [], [])


def test_the_file_name_picks_the_dialect_and_the_editor_picks_the_language():
    element = "const a = <p>b</p>;\n"
    assert not Reading(element, language_for("a.tsx", "typescript")).errors
    assert not Reading(element, language_for(None, "typescriptreact")).errors
    assert Reading(element, language_for("a.ts", "typescript")).errors
    assert language_for("a.txt", "python") == PYTHON


def test_offsets_count_code_points():
    reading = Reading('s = "😀é"\ngröße = 名前\n', PYTHON)
    names = reading.root.children[1].children[0].named_children
    assert [reading.text[slice(*name.byte_range)] for name in names] == ["größe", "名前"]
    assert not reading.errors


def test_an_edit_gives_the_tree_of_a_fresh_reading_and_leaves_the_old_one():
    old = Reading("def f(a):\n    return a\n\nx = 1\n", PYTHON)
    before = str(old.root)
    new = old.edited(7, 7, ", é=(\n2)")
    assert str(new.root) == str(Reading(new.text, PYTHON).root) != before == str(old.root)
    assert new.root.children[1].start_point == (4, 0)


def test_a_fact_is_worked_out_once_for_each_version():
    asked = []
    length = fact(lambda reading: asked.append(reading) or len(reading.text))
    reading = Reading("a\n", PYTHON)
    assert [length(reading), length(reading), length(reading.edited(0, 0, "b"))] == [2, 2, 3]
    assert len(asked) == 2
