"""Strings, tags, keyword blocks and the text after the cursor, language by language."""

import random

import pytest

from rest_lsp.completion.cursor import Cursor, Insertion
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.completion.fitting.grammars import LANGUAGES
from rest_lsp.completion.fitting.reasons import Reason
from tests.completion.scripted import CURSOR, check


def fitter_at(language, marked, sees_suffix=False):
    before, after = marked.split(CURSOR)
    return Fitter(Cursor(len(before), before, after, language), sees_suffix=sees_suffix)


def suggestion(language, marked, says, ending=Ending.MODEL, sees_suffix=False):
    """The model writes a character at a time, which tries every place where a token could end."""
    fitter = fitter_at(language, marked, sees_suffix)
    decided = (fitter.fit(says[:length], Ending.OPEN) for length in range(len(says) + 1))
    return (next(filter(None, decided), None) or fitter.fit(says, ending)).text


def cut_short(language, marked, says):
    """All that can be shown, wherever the output is cut."""
    fitter = fitter_at(language, marked)
    return {fitter.fit(says[:length], Ending.LIMIT).text for length in range(len(says) + 1)} - {""}


# language, buffer, the suggestion, and what the model says after it
STRINGS = [
    ("python", 'log(f"rows: {count(‸)}")\n', "rows", ')}")\n'),
    ("python", "x = f'{a!r:>{‸}}'\n", "width", "}}'\n"),
    ("python", 'x = f"{{‸}}"\n', "a: {b}", '}}"\n'),
    ("python", 'x = f"{row[‸]}"\n', "'a]'", ']}"\n'),
    ("python", 'x = r"‸"\n', "[^)]+\\\\", '"\n'),
    ("python", 'def f():\n    """Add.\n\n    Gives the‸"""\n    go()\n', " sum.", '"""\n'),
    ("python", 'def f():\n    """Add.\n\n    It is ‸"""\n', "n't (a", '"""\n'),
    ("python", 'def f():\n    """‸"""\n', "Add.\n\n    Twice.\n    ", '"""\n    go()\n'),
    ("python", 'q = """\nSELECT (‸\n"""\n', "a) FROM t", '\n"""\n'),
    ("python", 'def f():\n    """Add‸\n\n\ndef g():\n    """Go."""\n', ' two."""', "\n\n\ndef g"),
    ("javascript", "s = `id: ${pad(‸)}`;\n", "trim(a.id)", ")}`;\n"),
    ("javascript", "s = `a\n  ${‸}\n`;\n", "f(`b${c}`)", "}\n`;\n"),
    ("typescript", "log(`n: ${String(‸)}`);\n", "size({ a })", ")}`);\n"),
    ("javascript", "a = b.split(‸);\n", "/[^)/]+/", ");\n"),
    ("javascript", "a = b.replace(/'/‸);\n", "g, ''", ");\n"),
    ("javascript", "a = f(‸);\n", "b / c, d / e", ");\n"),
    ("javascript", "if (‸) {\n}\n", "/\\(/.test(a)", ") {\n"),
    ("shellscript", 'echo "n: $(‸)"\n', 'grep -c ")" "$f"', ')"\n'),
    ("shellscript", 'echo "${‸}"\n', "#rows[@]", '}"\n'),
    ("shellscript", "cat ‸\n", "<<EOF\n  it's (\nEOF", "\nls\n"),
    ("ruby", 'puts "a #{‸}"\n', 'b["c"].map { |d| d }', '}"\n'),
    ("ruby", "a.sub(‸)\n", "/[(']/, %w[)]", ")\n"),
    ("rust", "f(‸);\n", "r#\"a\")\"#, ')', '\\''", ");\n"),
    ("go", "f(‸)\n", "`a)\n\\`", ")\n"),
    ("c", "f(‸);\n", "'(' /* ) */, '\"'", ");\n"),
    ("lua", "f(‸)\n", "[[a)\nend]]", ")\n"),
    ("kotlin", 'println("a ${‸}")\n', 'f("b")', '}")\n'),
    ("makefile", "A = $(‸)\n", "subst ',x,$(B)", ")\n"),
    ("sql", "SELECT f(‸) FROM t;\n", "'it''s )'", ") FROM t;\n"),
    ("python", "# see f(‸)\n", "g(x)", ") too\n"),
    ("c", "/* a ‸ */\n", "b * c", " */\n"),
]
FOLLOWING_TEXT = [
    ("javascript", "a = ‸.trim();\n", "form.fields.id", ".trim();\n"),
    ("javascript", "a = ‸.trim();\n", "form.id", ";\n"),
    ("python", "a = ‸.strip()\n", "b.strip().c", ".strip()\n"),
    ("python", "    ‸.clear()\n", "seen", ".add(row)\n"),
    ("python", "a = ‸(b, c)\n", "self.run", "(d)\n"),
    ("python", "a = ‸  # why\n", "b + 1", "  # because\n"),
    ("python", "a = [‸ for b in c]\n", "f(b)", " for b in d]\n"),
    ("python", "if ‸:\n    go()\n", "a[1:] == {1: 2}", ":\n"),
    ("python", "get_‸name()\n", "user_", "name()\n"),
    ("python", "f(‸)\n", "a,\n  b", ")\n"),
    ("typescript", "let a: Map<‸> = b;\n", "string, Set<number>", "> = b;\n"),
    ("typescript", "a = <td><i>‸</td>;\n", "{b.c}</i>", "</td>;\n"),
    ("typescript", "a = <p>‸</p>;\n", "It's <b>(1</b>", "</p>;\n"),
    ("typescript", "a = <B c={d} ‸{...e} />;\n", "onF={() => g(1)} ", "{...e} />;\n"),
    ("typescript", "a = <B c={d} ‸{...e} />;\n", "onF={g} ", "/>;\n"),
    ("html", "<!-- end ‸ -->\n", "left-nav", " -->\n"),
    ("html", "<li>‸</li>\n", '<a href="/a">A</a>', "</li>\n"),
    ("html", "<div>‸</div>\n", "<div>a</div><br>", "</div>\n"),
    ("html", "<a ‸>b</a>\n", 'title="1 > 0"', ">c</a>\n"),
    ("html", "<ul>‸</ul>\n", "\n  <li>a</li>\n", "</ul>\n"),
    ("vue", "<td><i>{{ a }}‸</td>\n", "</i>", "</td>\n"),
    ("xml", "<a>‸</a>\n", "<link>b</link>", "</a>\n"),
]
BLOCKS = [
    ("lua", 'on("a", ‸)\n', "function()\n  if b then c() end\nend", ")\n"),
    ("lua", "for _, a in ‸\n", "pairs(b) do\n  go(a.ending)\nend", "\nstop()\n"),
    ("lua", "if a then\n  go()‸\nend\n", "", "\nend\n"),
    ("lua", "do\n  if a then\n    go()‸\nend\n", "\n  end", "\nend\n"),
    ("shellscript", "if [ -d a ‸\n", "]; then\n  cd a\nelse\n  echo done\nfi", "\nls\n"),
    ("shellscript", "‸\n", "case $1 in\n  a) go ;;\n  *)\n    stop\n    ;;\nesac", "\nls\n"),
    ("ruby", "def load‸\n", '\n  go("a") if b\nend', "\n\ndef c\n"),
    ("ruby", "class A\n  def b‸\nend\n", "\n    c\n  rescue D\n    e\n  end", "\nend\n"),
    ("ruby", "a.each ‸\n", "do |b|\n  b.end\nend", "\nc\n"),
    ("vim", 'if has("gui")‸\n', '\n  call A("gui") " it\'s on\nendif', "\n\n"),
    ("makefile", "ifdef A‸\n", "\nB = 1\nelse\nB = 2\nendif", "\n\nall:\n"),
    ("c", "#ifdef ‸\n", "A\nint b;\n#endif", "\nint c;\n"),
    ("python", "‸\n", "try:\n    go()\nexcept E:\n    stop()", "\nx = 1\n"),
    ("python", "‸\n", "@cache\ndef f():\n    go()", "\n\n\nx = 1\n"),
    ("python", "a = ‸\n", "1 + \\\n    2", "\nb = 1\n"),
    ("go", "func f() {\n\tif a {\n\t\tgo()‸\n\t}\n}\n", "\n\t} else {\n\t\tstop()", "\n\t}\n"),
    ("javascript", "function f() {\n  let a;\n‸}\n", "  for (;;) {\n    a++;\n  }\n", "}\n"),
    ("javascript", "function f() {\n  ‸\n    go();\n  }\n}\n", "if (a) {", "\n    stop();\n"),
    ("javascript", "function f() {\n  if (a) {\n    go();‸\n}\n", "\n  }", "\n}\n"),
    ("html", "<body>\n  <div‸\n</body>\n", ">\n    <p>a</p>\n  </div>", "\n</body>\n"),
    ("html", "{% if ‸\n{% endif %}\n", "a %}\n  <b>c</b>", "\n{% endif %}\n"),
    ("php", "foreach ($a as $b)‸\n", ":\n  echo $b;\nendforeach;", "\nc();\n"),
    ("typescript", "a = (\n  <b\n    c‸\n    d\n  >e</b>\n);\n", '="f"', ">\n"),
    ("html", '<p>\n  <a b="c"‸\n</p>\n', "\n    >d</a\n  >", "\n</p>\n"),
    ("html", "<p>\n  <i>a</i\n  >\n  <b‸\n</p>\n", ">c</b>", "\n</p>\n"),
    ("html", "<p>\n  <b>a</b‸\n</p>\n", ">", "\n</p>\n"),
    (
        "html",
        '<p>\n  <b c="d‸"\n    <i e="f">g</i>\n  </b>\n</p>\n',
        "",
        '">\n    <i e="f">g</i>\n  </b>\n',
    ),
    ("go", "a := ‸\nc`\n", "`b", "\nc`\n"),
    ("ruby", "a = <<~B‸\nB\n", "\n  c", "\nB\n"),
    ("shellscript", "‸\ncat <<A\nc\nA\n", "tee <<A\nb\nA", "\ncat <<A\n"),
    ("c", "#if A\n  b();\n‸\n  c();\n", "#endif", "\n  c();\n"),
    ("c", "  ‸\n#if A\n    c();\n#endif\n  }\n", "if (b) {", "\n#if A\n"),
    ("typescript", "a = (\n  <b\n    c\n  ‸\n    d\n  </b>\n);\n", ">", "\n    d\n"),
    ("rust", "a‸\na.b(\n    1,\n);\n", ".b(\n    2,\n);", "\na.b(\n"),
    ("html", "‸\n", "{% if a %}\n  <b>c</b>\n{% endif %}", "\n<p>\n"),
]
WHITE_SPACE = [
    ("makefile", "all:\n\tgo\n\nifeq ($(A),b)‸\nendif\n", "\n    C := d", "\nendif\n"),
    ("makefile", "all:\n\tgo\n\nifdef A‸\nendif\n", "\n    include a.mk", "\nendif\n"),
    ("makefile", "A = a \\\n  b\nall:‸\n", "\n\tgo", "\n\nb:\n"),
    ("go", "func f() {\n\ts := ‸\n}\n", "`a\n    b  \n`", "\n}\n"),
    ("shellscript", "f() {\n  cat ‸\n}\n", "<<-A\n\tb\n\tA", "\n}\n"),
    ("markdown", "- a\n\t- b\n\nc‸\n", " d  ", "\ne\n"),
    ("python", 'a = "‸"\n', "b ", '"\n'),
]


@pytest.mark.parametrize(
    ("language", "marked", "wanted", "then"), STRINGS + FOLLOWING_TEXT + BLOCKS + WHITE_SPACE
)
def test_the_suggestion_is_what_the_buffer_lacks(language, marked, wanted, then):
    lead = marked.partition(CURSOR)[0].rpartition("\n")[2]
    lead = lead if not lead.strip() and f"{CURSOR}\n" in marked else ""
    assert suggestion(language, marked, lead + wanted + then) == wanted


@pytest.mark.parametrize("cases", [STRINGS, FOLLOWING_TEXT, BLOCKS, WHITE_SPACE], ids=len)
def test_every_prompt_layout_gives_the_same(cases):
    for language, marked, wanted, then in cases[:2]:
        result = marked.replace(CURSOR, wanted)
        check(marked, model_says=wanted + then, result=result, language=language)


@pytest.mark.parametrize("sees_suffix", [False, True])
@pytest.mark.parametrize(
    ("language", "marked", "says"),
    [
        ("python", "def f():\n    ‸.clear()\n", "for row in rows:"),
        ("python", "def f():\n    ‸.clear()\n", "total += 1\n"),
        ("python", "def f():\n    ‸\n", '    """'),
        ("python", "import a\n‸\nimport b\n", "import"),
        ("python", "import a\n‸\nimport b\n", "from c\n"),
        ("c", "a = ‸;\n", "// none;\n"),
        # It stands below.
        ("python", "def f():\n    ‸\n    # last\n    return a.b()\n", "    return a.b()\n"),
        ("python", "def f():\n    ‸\n    a.z = z\n    a.y = y\n", "    a.y = y\n"),
        ("python", "a.x = x‸\n# the height\na.y = y\n", "\na.y = y\n"),
        ("python", "a.x = x‸\na.y = y  # the height\n", "\na.y = y\n"),
        ("python", "a = 1‸\nb = f(\n    'c',\n    d,\n)\n", '\nb = f("c", d)  # e\n'),
        ("python", "a = 1‸\nb = f(c, d)\n", "\nb = f(\n    c,\n    d,\n)\n"),
        ("python", "add(‸)\nadd(b)\n", "b)\n"),
        ("javascript", 'a = f({‸\n  b: "c",\n  d: 1,\n});\n', ' b: "c", d: 1 });\n'),
        ("javascript", 'a = f({‸\n  b: "c", d: 1 });\n', '\n  b: "c",\n  d: 1,\n});\n'),
        ("javascript", "‸\n/* a */ b\n  .c()\n  .d();\n", "b.c().d();\n"),
        ("c", "a();‸\n// Then the rest.\nb();\n", "\n// Then the rest.\n"),
        ("c", "a();‸\n/* b\n * c */\nd();\n", "\n/* b\n * c */\n"),
        ("html", "<a></a>‸\n<style>\n  b {}\n</style>\n", "\n<style>\n  b {}\n</style>\n"),
        ("html", "<li>‸\n<b>a</b> c</li>\n", "\n<b>a</b> c</li>\n"),
        # It is the header of another file in the prompt.
        ("python", "a = b‸\n", "\n\n\n# c.py\nd = 1\n"),
        ("go", "a()\n‸", "// cmd/b/main.go\n"),
        ("makefile", "a = b\n‸", "# Makefile\n"),
        # Python would refuse the indentation.
        ("python", "if a:\n    b()\n    ‸\n    c()\n", "d()\n"),
        ("python", "if a:\n    b()\n    ‸\nelse:\n    c()\n", "d()\n"),
        ("python", "a()\n‸\n", "    b()\n"),
        ("python", "a()\n‸\n", "else:\n    b()\n"),
        # The spaces are part of a string.
        ("python", 'a = """\n    b\n    ‸\n"""\n', "  c\n"),
    ],
)
def test_nothing_is_suggested(language, marked, says, sees_suffix):
    assert suggestion(language, marked, says, sees_suffix=sees_suffix) == ""


def test_an_entry_before_others_gets_its_comma_and_repeats_none():
    assert suggestion("python", "f(\n    a,\n    ‸\n    c,\n)\n", "    b)\n") == "b,"
    assert suggestion("python", "f(‸\n    c=1,\n)\n", "b=2, c=1)\n") == "b=2,"
    marked = "t = {\n  a = 1,‸\n  c = 3\n}\n"
    assert suggestion("lua", marked, "\n  b = 2 -- two\n}\n") == "\n  b = 2, -- two"
    marked = "f(\n    ‸\n    'c',\n)\n"
    assert suggestion("python", marked, "    'b'\n    'c',\n") == "'b'"


def test_a_statement_goes_on_to_its_semicolon():
    chain = "let a = b\n    .c()\n    .d();"
    for below in ("  e();\n", ""):
        assert (
            suggestion("rust", f"fn f() {{\n  z();\n  ‸\n{below}}}\n", f"  {chain}\n  g();\n")
            == chain
        )
    assert suggestion("rust", "fn f() {\n  a();‸\n}\n", "\n  b\n}\n") == "\n  b"
    assert suggestion("rust", "fn f() {\n  a();‸\n  c();\n}\n", "\n  b\n}\n") == ""
    assert suggestion("c", "‸\nint a;\n", "#include <b.h>\n#include <c.h>\n") == "#include <b.h>"


def test_a_recipe_keeps_its_tab():
    assert suggestion("makefile", "all:‸\n", "\n    go\n") == "\n\tgo"
    assert suggestion("makefile", "all:\n\t‸\n", "    go\n") == "go"


def test_an_unknown_language_gets_one_line():
    assert suggestion("cobol", "MOVE ‸\n", "A(1) TO B\nSTOP\n") == "A(1) TO B"
    assert suggestion("cobol", "a ‸\n", "b {\n  c\n}\n") == "b"
    assert suggestion("", "a‸\n", "\nb\n") == ""
    assert suggestion("", "a(‸)\n", "b, ')')\n") == "b, ')'"


@pytest.mark.parametrize(
    ("language", "marked", "says", "shown"),
    [
        ("python", "add('--lo‸\n", "ng', help='a b'", {"ng'", "ng', help='a b'"}),
        ("python", "‸\n", "from a.b import c, d\n", {"from a.b import c", "from a.b import c, d"}),
        ("python", "a = ‸\n", "b if c else 1.5\n", {"b", "b if c else 1.5"}),
        ("python", "a = ‸\n", 'f"{b}"\n', {'f"{b}"'}),
        ("python", "def f():\n    ‸\n", '    """Add two."""\n', {'"""Add two."""'}),
        ("python", "‸\n", "for a in self.b:\n", {"for a in self.b:"}),
        ("python", "f(‸)\n", "a, b=[1])", {"a", "a, b=[1]"}),
        ("rust", "let a: ‸\n", "Vec<Box<B>>;\n", {"Vec", "Vec<Box<B>>", "Vec<Box<B>>;"}),
        ("cpp", "vector<‸> a;\n", "pair<b, c>> a;", {"pair", "pair<b, c>"}),
        ("javascript", "f(‸);\n", "() => a);", {"() => a"}),
        ("ruby", "a.map { ‸ }\n", "|b, c| b }", {"|b, c| b"}),
        ("shellscript", "if a; then‸\nfi\n", "\n  b\nelif c; then", {"\n  b"}),
        ("ruby", "def a‸\n", "(b)\n  c\n  d\nend\n", {"(b)", "(b)\n  c\n  d\nend"}),
        ("lua", "‸\n", "if a then\n  b()\nend\n", {"if a then\n  b()\nend"}),
        ("html", "‸\n", "<p><b>a</b> c</p>\n", {"<p><b>a</b> c</p>"}),
        ("typescript", "a = <B ‸{...e} />;\n", "c={d} />", {"c={d} "}),
        (
            "typescript",
            "function f() {\n  ‸\n}\n",
            "  for (;;) {\n    go();\n  }\n",
            {"for (;;)", "for (;;) {\n    go();\n  }"},
        ),
    ],
)
def test_output_that_is_cut_short_ends_on_a_whole_unit(language, marked, says, shown):
    assert cut_short(language, marked, says) == shown


def test_accepting_again_and_again_under_a_limit_leaves_every_brace_closed():
    body = "  for (const a of b) {\n    if (a) {\n      go(a);\n    }\n  }\n  return b;\n"
    for limit in range(1, len(body)):
        written = ""
        for _ in range(4):
            says = body[len(written) :][:limit]
            marked = f"function f() {{\n{written}‸\n}}\n"
            written += suggestion("typescript", marked, says, Ending.LIMIT)
            assert written.count("{") == written.count("}") and body.startswith(written)


def test_any_text_in_any_language_gives_a_start_of_the_output():
    atoms = [
        *"()[]{}<>\"'`:;,.#/\\=$",
        "\n",
        "\n",
        "\n  ",
        " ",
        " ",
        "x",
        "é",
        "if ",
        "end",
        "else",
    ]
    atoms += ["<a>", "</a>", "${", '"""', "/*", "*/", "<<A", "\nA", "do", "// ", "f'"]
    generator, suggested = random.Random(0), 0
    for _ in range(2000):
        before, after, says = (
            "".join(generator.choices(atoms, k=generator.randrange(size))) for size in (10, 6, 10)
        )
        language = generator.choice([*LANGUAGES, ""])
        fitter = fitter_at(language, f"{before}‸{after}", generator.random() < 0.5)
        for ending in Ending:
            text = (fitter.fit(says, ending) or Insertion("")).text
            assert "".join(says.split()).startswith("".join(text.split()).removesuffix(","))
            suggested += bool(text)
    assert suggested > 500


@pytest.mark.parametrize(
    ("language", "marked", "says", "reason"),
    [
        ("python", "a = ‸\n", "1\nb = 2\n", Reason.STATEMENT),
        ("python", "def f():‸\n", "\n    a()", Reason.MODEL),
        ("python", "a = ‸.b()\n", "c.b()\n", Reason.REJOINS),
        ("python", "f(‸b)\n", "a, c\n", Reason.NO_JOIN),
        ("python", "f(\n    a, ‸\n)\n", "b)\n", Reason.CLOSER),
        ("python", "a = ‸\n", "f(1", Reason.UNCLOSED),
        ("python", "a()\n‸\n", "    b()\n", Reason.INDENTATION),
        ("python", "a = 1‸\nb = 2\n", "\nb = 2\n", Reason.DUPLICATE),
        ("python", "a = ‸\n", "b + " * 20, Reason.LOOP),
        ("python", "def f():\n    a()‸\n", "\n\n\ndef g():\n", Reason.SCOPE),
        ("python", "a = b‸\n", "\n# c.py\n", Reason.HEADER),
        ("cobol", "a‸\n", "\nb\n", Reason.ONE_LINE),
    ],
)
def test_the_rule_that_ends_a_suggestion_is_named(language, marked, says, reason):
    assert fitter_at(language, marked).fit(says, Ending.MODEL).reason == reason
