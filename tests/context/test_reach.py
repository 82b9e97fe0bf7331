"""Only names that the file could use are offered, and only code is taken for code."""

import pytest

from rest_lsp.context.ranking import guess_names
from rest_lsp.context.similar import find_similar
from rest_lsp.context.source import Source
from rest_lsp.languages import language_for

GO = {
    "store/paths.go": "package store\n\nfunc cleanKey(key string) string {\n\treturn key\n}\n",
    "store/store_test.go": "package store\n\nfunc fakeDisk() {}\n"
    + "".join(f"func TestCase{i}(t *testing.T) {{\n\tfakeDisk()\n}}\n" for i in range(27)),
    "wire/wire.go": "package wire\n\nfunc Encode() {}\nfunc padFrame() {}\n",
}


def test_go_outside_a_test_gets_its_packages_helper_and_no_tests(project):
    repository = project(GO)
    marked = 'package store\n\nimport "x/wire"\n\nfunc Put(name string) {\n\t‸'
    cursor = repository.cursor("store/store.go", marked)
    guesses = guess_names(cursor, find_similar(cursor, []), [])
    assert {guess.definition.name for guess in guesses} == {"cleanKey", "Encode"}
    text = repository.text("store/store.go", marked)
    assert "func cleanKey(key string)" in text
    assert "TestCase" not in text


@pytest.mark.parametrize(
    ("path", "text", "user", "usable"),
    [
        ("a/x_test.go", "func helper() {}", "a/y_test.go", True),
        ("a/x_test.go", "func helper() {}", "b/y_test.go", False),
        ("tests/kit.py", "def helper(): ...", "tests/test_a.py", True),
        ("tests/kit.py", "def helper(): ...", "app.py", False),
        ("a.spec.ts", "export function helper() {}", "app.ts", False),
        ("a.ts", "function helper() {}\nexport const other = 1;", "b.ts", False),
        ("a.ts", "function helper() {}\nexport { helper };", "b.ts", True),
        ("a.ts", "const helper = 1;\nexport default helper;", "b.ts", True),
        ("a.js", "function helper() {}\nmodule.exports = { helper };", "b.js", True),
        ("A.java", "class A {\n  private void helper() {}\n}", "B.java", False),
        ("A.java", "class A {\n  void helper() {}\n}", "B.java", True),
        ("a.c", "static int helper(void) {}", "b.c", False),
        ("a.h", "static inline int helper(void) {}", "b.c", True),
    ],
)
def test_who_can_use_a_name(project, path, text, user, usable):
    assert bool(project({path: text}).cursor(user, "‸").resolve("helper")) == usable


def test_a_test_case_is_no_name_for_another_test_file(project):
    cursor = project({"test_a.py": "def test_login(): ...\n"}).cursor("test_b.py", "‸")
    assert cursor.resolve("test_login") is None


def test_an_import_proves_that_a_name_can_be_used(project):
    repository = project({"web/test/client.py": "class Browser: ...\n"})
    assert repository.cursor("a.py", "from web.test.client import Browser\n‸").resolve("Browser")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "TEXT = '''\ndef ghost(): ...\n'''\ndef real(): ..."),
        ("a.py", 'TEXT = """a \\"""\ndef ghost(): ...\n"""\ndef real(): ...'),
        ("a.py", "TEXT = 'a\\\ndef ghost(): ...'\ndef real(): ..."),
        ("a.ts", "use(`\nfunction ghost() {}\n${x}`);\nfunction real() {}"),
        ("a.ts", "use(/[`']/);\nfunction real() {}\nuse(`\nfunction ghost() {}\n`);"),
        ("a.go", "var TEXT = `\nfunc ghost() {}\n\\`\nfunc real() {}"),
        ("a.rs", 'const TEXT: &\'static str = r#"\nfn ghost() {} "\n"#;\nfn real() {}'),
        ("a.rs", 'const Q: char = \'"\';\nconst TEXT: &str = "\nfn ghost() {}";\nfn real() {}'),
        ("a.java", 'class A {\n  String t = """\n  void ghost() {}\n  """;\n  void real() {}\n}'),
        ("a.cpp", 'auto text = R"x(\nvoid ghost() {} )"\n)x";\nvoid real() {}'),
        ("a.cs", 'var text = @"""\nclass ghost {}\n";\nclass real {}'),
        ("a.rb", "TEXT = <<~CODE\ndef ghost\nCODE\ndef real\nend"),
        ("a.sh", "cat <<'EOF'\nfunction ghost {\nEOF\nfunction real {\n}"),
        ("a.lua", "text = [[\nfunction ghost()\n]]\nfunction real()\nend"),
    ],
)
def test_a_line_inside_a_long_string_is_not_code(path, text):
    source = Source(path, text, language_for(path))
    assert "ghost" not in source.code
    [real] = [definition for definition in source.definitions if definition.name == "real"]
    assert "real" in text.split("\n")[real.line]


def test_a_line_inside_a_long_string_is_not_quoted(project):
    template = "PAGE = '''\ndef render_page(title): ...\n'''\ndef render_list(rows): ...\n"
    text = project({"views.py": template}).text("a.py", "render_‸")
    assert "render_list(rows)" in text
    assert "render_page" not in text
