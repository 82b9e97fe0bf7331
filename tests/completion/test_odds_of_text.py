"""What is shown depends on the odds of text, and not on how a vocabulary spells it."""

import ast
import inspect
import random
import re
from functools import cache

import pytest

from tests.completion.scripted import model_in
from tests.completion.test_guidance import project
from tests.completion.weighted import WeightedSession

VOCABULARIES = ("smollm", "qwen", "codellama")
ORDER = "def total_of(order):\n    value = order.‸\n    return value\n"
ROUNDING = "".join(f"def f{n}(order):\n    value = order.get_total().rounded()\n" for n in range(9))
LINES = 500


@pytest.mark.parametrize("name", VOCABULARIES)
@pytest.mark.parametrize(
    ("odds", "shown"),
    [
        ({"get_total()": 0.52, "get_total()\n    x = 1": 0.48}, "get_total()"),
        ({"get_total()": 0.3, "get_total()\n": 0.3, "get_total().rounded()": 0.4}, "get_total()"),
        ({"get_total": 0.9, "get_total().rounded()": 0.1}, "get_total"),
        ({"get_total()": 0.9, "get_total().rounded()": 0.1}, "get_total()"),
        ({"get_total()": 0.1, "get_total().rounded()": 0.9}, "get_total().rounded()"),
    ],
)
def test_the_project_has_no_say_in_where_the_line_ends(tmp_path, name, odds, shown):
    model = model_in(name)
    parts = project(tmp_path, model.tokenizer, {"other.py": ROUNDING})
    session = WeightedSession(ORDER, model=model, path=tmp_path / "order.py", **parts)
    assert session.holds(odds).shown() == shown


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_name_that_is_asked_for_comes_with_the_models_own(tmp_path, name):
    model = model_in(name)
    parts = project(tmp_path, model.tokenizer, {"other.py": ROUNDING})
    session = WeightedSession(ORDER, model=model, path=tmp_path / "order.py", **parts)
    session.holds(
        {"price": 0.5, "get_total()": 0.2, "get_total": 0.15, "get_total(1)": 0.15 - 1e-3}
    )
    texts = [it.text for it in session.complete(invoked=True).suggestions]
    assert texts[:2] == ["get_total()", "price"]


@cache
def real_lines():
    """The text before a cursor, the rest of its statement, and the text after that."""
    import argparse
    import configparser
    import logging
    import tarfile

    chance, found = random.Random(0), []
    for module in (argparse, configparser, logging, tarfile):
        lines = inspect.getsource(module).splitlines(keepends=True)
        for node in ast.walk(ast.parse("".join(lines))):
            is_simple = isinstance(node, ast.Assign | ast.Return | ast.Expr | ast.Raise)
            if is_simple and node.lineno == node.end_lineno:
                line = lines[node.lineno - 1].rstrip("\n")
                words = [it.start() for it in re.finditer(r"(?<=[.( ])\w", line)][1:3]
                if words and line.endswith((")", "]")) and line.isascii() and "#" not in line:
                    cut = chance.choice(words)
                    above = "".join(lines[max(0, node.lineno - 16) : node.lineno - 1])
                    below = "".join(lines[node.lineno : node.lineno + 5])
                    found.append((above + line[:cut], line[cut:], "\n" + below))
    return chance.sample(found, LINES)


def suggestions(model, root, odds_of):
    """For each line. The project's other file has it too, and goes on where it ends."""
    lines = [before.rpartition("\n")[2] + rest for before, rest, _ in real_lines()]
    other = "".join(f"{line.strip()}.strip()\n" for line in lines)
    parts = project(root, model.tokenizer, {"other.py": other})
    options = {"context_tokens": 0, "draft": "none"}
    session = WeightedSession("‸", model=model, path=root / "here.py", **parts, **options)
    for number, (before, rest, after) in enumerate(real_lines()):
        session.completer.forget(session.buffer.uri)
        session.before, session.after = before, after
        yield session.holds(odds_of(rest, random.Random(number))).shown()


def doubting(rest, chance):
    """Some weight on the true text, on its end, and on leaving it at two of its words."""
    odds = {rest: chance.uniform(0.2, 1), rest + "\n": chance.random()}
    odds[rest + chance.choice([".copy()", " or None", "[0]"])] = chance.random() / 2
    words = list(re.finditer(r"\w+", rest))
    for word in chance.choices(words, k=2):
        other = chance.choice(["name", "value", word[0] + "s", word[0] + "_list"])
        odds[rest[: word.start()] + other + rest[word.end() :]] = chance.random() / 2
    return odds


@pytest.mark.slow
def test_one_distribution_gives_one_suggestion_in_three_vocabularies(tmp_path):
    shown = [list(suggestions(model_in(name), tmp_path / name, doubting)) for name in VOCABULARIES]
    differing = [texts for texts in zip(*shown, strict=True) if len(set(texts)) > 1]
    assert len(differing) <= 0.02 * LINES, differing
    assert sum(map(bool, shown[0])) > 0.8 * LINES


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen", "codellama"])
@pytest.mark.parametrize("end", [0.9, 0.6])
def test_a_right_statement_keeps_its_closers_and_ends(tmp_path, name, end):
    def odds_of(rest, _):
        return {rest: end, rest + "\n": (1 - end) / 2, rest + ".strip()": (1 - end) / 2}

    shown = suggestions(model_in(name), tmp_path, odds_of)
    pairs = [(text, rest) for text, (_, rest, _) in zip(shown, real_lines(), strict=True)]
    short = [(text, rest) for text, rest in pairs if len(text) < len(rest)]
    long = [(text, rest) for text, rest in pairs if len(text) > len(rest)]
    assert len(short) <= 0.02 * LINES, short
    assert len(long) <= 0.01 * LINES, long
