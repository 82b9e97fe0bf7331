"""Learning and counting behind a real `serve`."""

import pytest

from rest_lsp.learning.learner import Learner
from tests.support.commands import rest_lsp
from tests.support.service import editors, eventually, scripted  # noqa: F401


def session(editors, scripted, learn):  # noqa: F811
    scripted.script = {"total = sum(": "prices) + tax\n"}
    editor = editors(settings={"learn": learn})
    model, text = editor.wait_until_ready()["model"], "def bill(prices, tax):\n    total = sum("
    uri = editor.open("untitled:a", text)
    cursor = editor.accept(uri, editor.complete(uri, len(text))[0])
    for key in "\n    return 12345":
        editor.complete(uri, cursor)
        cursor = editor.insert(uri, cursor, key)
    editor.wait_until_ready()
    editor.close()
    eventually(lambda: not scripted.service.scheduler._jobs and not scripted.service._windows)
    return Learner(model)


def test_typing_is_graded_and_counted_and_a_reset_forgets_it(editors, scripted, home):  # noqa: F811
    learner = session(editors, scripted, learn=True)
    eventually(lambda: learner.grades)
    assert not any("prices" in it.read_text() for it in (home / "learned").iterdir())

    report = rest_lsp("stats").stdout
    (row,) = (line.split() for line in report.split("\n") if line.startswith("python"))
    assert (row[1:3], row[-2:]) == (["1", "1"], [str(len("prices) + tax") - 1), "█" * 24])
    assert editors().request("rest-lsp/usage", {})["text"] == report

    rest_lsp("stats", "--reset")
    assert "No suggestions" in rest_lsp("stats").stdout and not learner.grades


@pytest.mark.slow
def test_nothing_is_stored_when_it_is_off(editors, scripted, home):  # noqa: F811
    session(editors, scripted, learn=False)
    assert not (home / "learned").exists()
