"""An index that is damaged under a running server."""

import os
import random

import pytest

from tests.support.commands import rest_lsp
from tests.support.service import eventually, texts, write_project

# A real model, which can know the end of this line only from the other file.
TEXT = "from prices import *\n\n\ndef price_with_tax(order):\n    return round(order.total"
ANSWER = " * (1 + order.quay_levy), 7)"
PRICES = f"def price_with_tax(order):\n    return round(order.total{ANSWER}\n"


def flip_bits(segment):
    generator = random.Random(0)
    with segment.open("r+b") as file:  # in place, so that the server's mapping sees it
        content = file.read()
        file.seek(0)
        file.write(bytes(byte ^ (generator.random() < 0.1) << 7 for byte in content))


def truncate(segment):
    os.truncate(segment, 0)


@pytest.mark.parametrize("damage", [flip_bits, pytest.param(truncate, marks=pytest.mark.posix)])
def test_damage_changes_no_unguided_text_and_is_mended(smollm, editors, tmp_path, home, damage):
    settings = {"model": smollm, "time_budget_ms": 0, "draft": "repository", "tree_size": 16}
    settings |= {"max_tokens": 20, "min_confidence": 0, "guidance": False}
    editor = editors([write_project(tmp_path, {"prices.py": PRICES})], settings)
    editor.wait_until_ready()

    def suggestion():
        uri = editor.open(tmp_path / "shop.py", TEXT)
        items = editor.complete(uri, len(TEXT))
        editor.close_document(uri)
        return texts(items)

    def is_whole():
        return rest_lsp("index", tmp_path, "--check", check=False).returncode == 0

    before = suggestion()
    assert before[0].startswith(ANSWER) and is_whole()
    counts = editor.wait_until_ready()
    assert counts["tokens_per_pass"] > 1.5, "the index gave no drafts"
    for segment in home.glob("workspaces/**/*.seg"):
        damage(segment)
    assert not is_whole()
    assert suggestion() == before
    assert editor.statistics()["passes"] > counts["passes"], "the answer came from a cache"
    editor.configure(settings | {"guidance": True})
    assert suggestion()[0].startswith(" * (1 + order.")
    editor.request("workspace/executeCommand", {"command": "rest-lsp.reindex"})
    eventually(is_whole)
