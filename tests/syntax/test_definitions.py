"""What each grammar finds where patterns went wrong, and after an edit."""

import argparse
import inspect
import random

import pytest

from rest_lsp.context.source import Source
from rest_lsp.languages import language_for


def read(path, text, **options):
    return Source(path, text, language_for(path), **options)


def defined(path, text, **options):
    found = read(path, text, **options).definitions
    return " ".join(f"{it.owner}.{it.name}".lstrip(".") for it in found)


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.tsx", "const tip = <p>src/*</p>;\nfunction below() {}\n", "tip below"),
        ("a.php", "<?php\n# lib/*.php\nclass Cart { public $rows; }\n", "Cart Cart.rows"),
        (
            "a.rb",
            "=begin\nit's\ndef ghost\n=end\nclass Cart\n  def add; end\nend\n",
            "Cart Cart.add",
        ),
        ("a.cs", "class Cart {\n  int Size {\n    get;\n    set;\n  }\n}\n", "Cart Cart.Size"),
        ("a.py", "half = total // 2; rest = 1\n", "half rest"),
        ("a.sh", "DEST=/tmp\ndeploy() {\n  local to=1\n}\n", "DEST deploy"),
        ("a.vue", "<template>it's</template>\n<script setup>\nconst rows = 1\n</script>\n", "rows"),
        ("a.svelte", "<script>\nfunction save() {}\n</script>\n<p>{#if a}{/if}</p>\n", "save"),
        ("a.lua", "local Cart = {}\nfunction Cart:add(x)\n  local y = 1\nend\n", "Cart Cart.add"),
        ("a.hs", "main = print 1\n", ""),
    ],
)
def test_definitions(path, text, names):
    assert defined(path, text) == names


def test_the_line_being_typed_defines_nothing_and_still_opens_its_block():
    above, line = "class Cart {\n", "  add(row) {"
    text = f"{above}\n    if (row) {{}}\n  }}\n  size() {{}}\n}}\n"
    assert defined("a.ts", text, left_out=(len(above), line)) == "Cart Cart.size"


def test_a_broken_line_costs_no_other_definition():
    assert defined("a.py", "first = f(2,\ndef second():\n    pass\n").endswith("second")


@pytest.mark.parametrize("text", ["ab=1;" * 50_000, "ab = " + "[\n" * 900 + "]\n" * 900])
def test_a_minified_or_deeply_nested_file_is_read_as_words(text):
    source = read("a.js", text)
    assert source.definitions == [] and "ab" in source.words


def test_a_new_version_reads_as_it_would_afresh():
    def facts(source):
        return source.definitions, source.imports, source.links, source.code

    chance, lines = random.Random(0), inspect.getsource(argparse).split("\n")
    whole = before = read("a.py", "\n".join(lines))
    compared = 0
    for _ in range(40):
        edited, at = lines.copy(), chance.randrange(len(lines))
        edited[at : at + chance.randrange(3)] = chance.sample(lines, chance.randrange(3))
        fresh = read("a.py", text := "\n".join(edited))
        before = read("a.py", text, like=chance.choice([whole, before]))
        if not (fresh.reading.errors or before.reading.errors):  # a parser may recover two ways
            assert facts(before) == facts(fresh)
            compared += 1
    assert compared > 20
