"""Keys, CRLF and astral characters anywhere in a real file survive every kind of offer."""

import inspect
import random
import shlex
import textwrap

import pytest

from tests.lsp.test_imports import EditingEditor
from tests.support.service import DEADLINE_S, write_project
from tests.support.workspaces import fake_key

FILES = {
    "money.py": "def format_cents(cents):\n    return cents\n\n\ndef tax_due(x):\n    return x\n",
    "rates.py": "def euro_rate():\n    return 1\n",
}
CUE, CALL = "    shown_to_user = ", "format_cents(euro_rate())"
IMPORTS = {"from money import format_cents", "from rates import euro_rate"}
FUNCTION = f"def total(items):\n    first = items[0]\n    log(items)\n{CUE}\n"


def spoiled(chance):
    """A module's lines, with keys and astral characters at the ends of some and between others."""
    lines = inspect.getsource(chance.choice([shlex, textwrap])).split("\n")[:70]
    lines = ["import os", "import sys", *(f"# {line}" for line in lines)]
    for _ in range(12):
        key, at = fake_key(chance.randrange(1000)), chance.choice([1, chance.randrange(len(lines))])
        extra = chance.choice(
            [f'API_KEY = "{key}"', "NOTE = '💶𝒳'", f'SIGN = "😀"; token = "{key}"']
        )
        if chance.random() < 0.5:
            lines.insert(at, extra)
        else:
            lines[at] += f"  # {extra}"
    return "\n".join([*lines, "", "", FUNCTION])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_an_offer_changes_nothing_but_what_it_offers(scripted, tmp_path, encoding):
    scripted.script[CUE] = CALL
    root = write_project(tmp_path, FILES)
    with EditingEditor([root], timeout=DEADLINE_S, encoding=encoding) as editor:
        editor.wait_until_ready()
        for seed in range(8):
            chance = random.Random(f"{encoding}{seed}")
            end = chance.choice(["\n", "\r\n"])
            text = spoiled(chance).replace("\n", end)
            uri = editor.open(root / f"file{seed}.py", text)

            start = text.rindex("total(items") + len("total(")
            cursor = editor.replace(uri, start, start + len("items"), "")
            for key in "rows":
                cursor = editor.insert(uri, cursor, key)
            while edit := editor.next_edit(uri, cursor):
                cursor = editor.accept_edit(uri, edit)
            (item,) = editor.complete(uri, editor.texts[uri].rindex(CUE) + len(CUE))
            editor.accept(uri, item)

            function = FUNCTION.replace("items", "rows").replace(CUE, CUE + CALL)
            expected = text.replace(FUNCTION.replace("\n", end), function.replace("\n", end))
            lines = editor.texts[uri].split(end)
            assert set(lines) >= IMPORTS
            kept = [line for line in lines if line and line not in IMPORTS]
            assert kept == [line for line in expected.split(end) if line]
            editor.close_document(uri)
