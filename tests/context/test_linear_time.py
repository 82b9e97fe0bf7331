"""No text makes reading a file, or a position in it, take more than linear time.

Texts repeat a few pieces of syntax, which is what makes a pattern backtrack or start again. They
are timed by the thread's own clock, at two lengths, so a busy machine changes little.
"""

import os
import random
import re
import time

import pytest

from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.unbound import unbound
from rest_lsp.context.catalog import Outline
from rest_lsp.context.files import Files, Overlay
from rest_lsp.context.source import Source
from rest_lsp.languages import language_for
from rest_lsp.syntax.names import Names

TEXTS = int(os.environ.get("REST_LSP_FUZZ_TEXTS", "100"))
FAMILIES = ["python", "typescript"] * 3 + ["cpp", "go", "rust", "java", "csharp", "sql", "ruby"]
PIECES = [
    *"(){}[]<>,.;:=*/\\'\"`#$@&?!_- \t\n\n\na1",
    *["import ", "from ", "export ", "use ", "pub ", "type ", "as ", "require(", "default "],
    *["template<", "template<> ", "class ", "struct ", "typedef ", "def ", "func ", "impl"],
    *["const ", "static ", " for ", "::", "->", "self.", "with ", "create table ", "add ", "Name"],
    *["/*", "//", '"""', "<<EOF", 'R"(', 'r#"', "\\\n", "    ", "import {", "import (", "a b "],
]


def read(text, family):
    language = language_for(None, family)
    source = Source("a", text, language)
    Outline.of(source)
    for definition in source.definitions[:3]:
        source.signature(definition.line)
    if family in ("python", "typescript"):
        script = Script(source.reading)
        for name in ("a", "Name"):
            unbound(Names(source.reading), name)
        assert script.top <= len(text)
    files = Files(None)
    files.overlay({"a": Overlay(text, language)})
    files.surroundings("a", None, text, text[:600], max(0, len(text) - 2000)).receiver_members()


def seconds(work, text):
    start = time.thread_time()
    work(text)
    return time.thread_time() - start


def grows_faster_than_linearly(work, start, unit, end=""):
    short, long = (start + unit * (length // len(unit)) + end for length in (2000, 16_000))
    # Eight times the text takes eight times as long, or 64 times if it is quadratic.
    return all(
        (took := seconds(work, long)) > 0.05 and took > 24 * seconds(work, short) for _ in range(3)
    )


def test_the_measure_tells_a_quadratic_pattern():
    assert grows_faster_than_linearly(re.compile(r"\{[^}]*\}").findall, "", "{")


@pytest.mark.parametrize(
    ("family", "unit"),
    [("cpp", "template<> " * 21 + "\n"), ("cpp", "template<> "), ("typescript", "import {\n")],
)
def test_texts_that_were_slow(family, unit):
    assert seconds(lambda text: read(text, family), unit * 12) < 1
    assert not grows_faster_than_linearly(lambda text: read(text, family), "", unit)


def test_random_repetitions():
    rng, slow = random.Random(0), []
    for _ in range(TEXTS):
        family = rng.choice(FAMILIES)
        parts = ["".join(rng.choices(PIECES, k=rng.randint(least, 3))) for least in (0, 1, 0)]
        if grows_faster_than_linearly(lambda text, family=family: read(text, family), *parts):
            slow.append((family, *parts))
    assert not slow
