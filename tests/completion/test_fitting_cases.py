"""Buffers that once broke when a suggestion was accepted, with a scripted model and a real one."""

from typing import NamedTuple

import pytest

from rest_lsp.bench.parsing import parses
from rest_lsp.languages import language_of
from tests.completion.scripted import CURSOR, check
from tests.support.service import editors, write_project  # noqa: F401


class Case(NamedTuple):
    file: str
    marked: str
    wanted: str
    then: str  # what a model that cannot see past the cursor goes on with


def third(file, pattern, between="", names=("name", "city", "email")):
    """Two copies of `pattern`, and a third that lacks what stands in «»."""
    first, second, last = (pattern.replace("@@", name) for name in names)
    shown = (first + second).replace("«", "").replace("»", "") + between
    before, wanted, after = last.replace("»", "«").split("«")
    return Case(file, f"{shown}{before}{CURSOR}{after}", wanted, after)


RULE = "show:\n\t@echo done\n\n"
SYSTEMS = ("linux", "darwin", "freebsd")
PATTERNS = {
    "f-string": third("a.py", 'print(f"@@: {len(«@@»)}")\n'),
    "template": third("a.js", "const @@ = `@@: ${pad(«trim(user.@@)»)}`;\n"),
    "template in a call": third("a.ts", "log(`@@: ${String(«count(@@)»)}`);\n"),
    "substitution": third("a.sh", 'echo "@@: $(«wc -l "$@@"»)"\n'),
    "regex": third("a.js", "const @@ = raw.@@.split(«/[^)]+/»);\n"),
    "quote in a regex": third("a.js", 'const @@ = raw.@@.replace(/"/«g, ""»);\n'),
    "docstring": third(
        "a.py",
        'def @@(user):\n    """Read.\n\n    Gives the @@« of the user.»"""\n    return 1\n\n\n',
    ),
    "docstring's last word": third("a.py", 'def @@():\n    """Read.\n\n    Uses «@@.»"""\n\n\n'),
    "jsx": third("a.jsx", 'rows.push(<td id="@@"><b>«{user.@@}</b>»</td>);\n'),
    "member": third("a.js", "const @@ = «form.fields.@@».trim();\n"),
    "comment": third("a.html", '<div id="@@-bar"></div>\n<!-- end «@@-bar» -->\n'),
    "list item": third("a.html", '<li id="@@">«<a href="/@@">@@</a>»</li>\n'),
    "vue": third("a.vue", "<td><b>{{ user.@@ }}«</b>»</td>\n"),
    "lua function": third("a.lua", 'map("@@", «function()\n  run("@@")\nend»)\n\n'),
    "shell else": third(
        "a.sh", "if [ -f @@.txt «]; then\n  cat @@.txt\nelse\n  touch @@.txt\nfi»\n\n"
    ),
    "ruby end": third("a.rb", 'def @@«\n  run("@@")\nend»\n\n'),
    "vim endif": third("a.vim", 'if has("@@")«\n  call Enable("@@")\nendif»\n\n'),
    "make variable": third(
        "Makefile", "ifeq ($(OS),@@)«\n    TARGET := @@»\nendif\n\n", RULE, SYSTEMS
    ),
    "make include": third("a.mk", "ifeq ($(OS),@@)«\n    include @@.mk»\nendif\n\n", RULE, SYSTEMS),
}
POINT = "class Point:\n    def __init__(self, x, y, z):\n        self.x = x"
READ = 'def @@(row):\n    value = row["@@"]\n    «»return value.strip()\n\n\n'
NOTHING = {
    "below a comment": Case(
        "a.py",
        third("a.py", READ).marked.replace(CURSOR, f"{CURSOR}\n    # tidy it\n    "),
        "",
        "    return value.strip()\n",
    ),
    "wrapped": Case(
        "a.js",
        'const a = draw({ mode: "fill", alpha: 1 });\nconst b = draw({ mode: "fill", alpha: 1 });\n'
        'const c = draw({‸\n  mode: "fill",\n  alpha: 1,\n});\n',
        "",
        ' mode: "fill", alpha: 1 });\n',
    ),
    "second line": Case(
        "a.py",
        POINT + "\n        ‸\n        self.z = z\n        self.y = y\n",
        "",
        "        self.y = y\n",
    ),
    "past a comment": Case(
        "a.py", POINT + "‸\n        # down\n        self.y = y\n", "", "\n        self.y = y\n"
    ),
    "with a comment": Case(
        "a.py", POINT + "‸\n        self.y = y  # down\n", "", "\n        self.y = y\n"
    ),
}
# Here a model may say many things. These are what one did say, or was cut short at.
GUESSES = {
    "open string": Case(
        "a.py", "add('--all', help='Show all.')\nadd('--lo‸\n", "ng'", ", help='¿7"
    ),
    "triple quote": Case("a.py", "def report(store):\n    ‸\n    pass\n", "", '    """¿7'),
    "keyword": Case("a.py", "import os\n‸\nimport re\n", "", "import ¿7"),
    "before a dot": Case(
        "a.py", "def drop(seen, rows):\n    ‸seen.clear()\n", "", "for row in rows:\n"
    ),
    "header": Case("a.py", "email = read‸\n", "", "\n\n\n# z.py\n"),
}
CASES = PATTERNS | NOTHING | GUESSES


@pytest.mark.parametrize("name", CASES)
def test_in_every_prompt_layout(name):
    file, marked, wanted, then = CASES[name]
    result = marked.replace(CURSOR, wanted) if wanted else None
    check(marked, model_says=wanted + then, result=result, language=language_of(file), draft="none")


def test_an_attribute_before_a_spread_has_its_value():
    marked = "save = <Button label={label} ‸{...rest} />;\n"
    result = marked.replace(CURSOR, "onClick={save} ")
    check(marked, model_says="onClick={save} />;\n", result=result, language="typescript")
    check(marked, model_says="onClick=", result=None, language="typescript")


def test_a_block_above_a_brace_leaves_that_in_its_line_and_column():
    start, loop = (
        "function f() {\n  let total = 0;\n",
        "  for (const a of b) {\n    total += a;\n  }\n",
    )
    check(
        f"{start}‸}}\n", model_says=loop + "}\n", result=f"{start}{loop}}}\n", language="typescript"
    )


def test_through_the_server_with_a_real_model(smollm, editors, tmp_path):  # noqa: F811
    editor = editors([write_project(tmp_path, {})], {"model": smollm, "time_budget_ms": 0})
    editor.wait_until_ready()
    broken = {}
    for name, (file, marked, wanted, _) in CASES.items():
        uri = editor.open(tmp_path / file, marked.replace(CURSOR, ""), language_of(file))
        for item in editor.complete(uri, marked.index(CURSOR))[:1]:
            editor.accept(uri, item)
        text = editor.texts[uri]
        is_right = text == marked.replace(CURSOR, wanted)
        # A guess may be withheld, and may leave open the call that the user opened.
        is_whole = any(parses(text + end, "python") for end in ("", ")"))
        is_harmless = name in GUESSES and (is_whole or text == marked.replace(CURSOR, ""))
        if not (is_right or is_harmless):
            broken[name] = text
        editor.close_document(uri)
    assert broken == {}
