import random

import pytest

from rest_lsp.completion import Selected
from tests.completion.scripted import INFILLING, LAYOUTS, Session, check, model_in


@pytest.mark.parametrize(
    ("marked", "says", "result"),
    [
        ("print(‸)", "total)\nmore()", "print(total)"),
        ("print(‸)", "total", "print(total)"),
        ("f(‸)", "g(x))\n", "f(g(x))"),
        ("f(‸)", "g(x)\n", "f(g(x))"),
        ("f(‸)", '")" + x)\n', 'f(")" + x)'),
        ("f(‸)", "x) + 1\n", "f(x)"),
        ("f([‸])", "1, 2], 3)\n", "f([1, 2])"),
        ("f([‸]", "1, 2])\n", "f([1, 2]"),
        ("f(g(x‸)", ", y))\n", "f(g(x, y))"),
        ("f(‸", "x)\ny = 1\n", "f(x)"),
        ("def f(‸):", "a, b):\n    pass\n", "def f(a, b):"),
        ('x = "‸"', 'hello"\n', 'x = "hello"'),
        ("x = '‸'", "it\\'s'\n", "x = 'it\\'s'"),
        ('f("‸")', 'a (b", 2)\n', 'f("a (b")'),
        ('f("a‸)', 'b")\n', 'f("ab")'),
        ('x = f"{‸}"', 'name}"\n', 'x = f"{name}"'),
        ('"""‸"""', 'Adds."""\n', '"""Adds."""'),
        ("# don't call f(‸)", "x) twice\n", "# don't call f(x)"),
        ("x = ‸;", "f(1); // one\n", "x = f(1);"),
        ("f(\n    a, ‸\n)\n", "b)\n", "f(\n    a, b\n)\n"),
        ("f(a, ‸\n  c)\n", "b,\n  c)\n", "f(a, b,\n  c)\n"),
        ("x = [‸]", "\n    1,\n    2,\n]\ny = 1\n", "x = [\n    1,\n    2,\n]"),
        ("  x = [‸]", "\n    1,\n      ]\n", "  x = [\n    1,\n  ]"),
        ("f(‸)", "[\n    1,\n    2,\n])\n", "f([\n    1,\n    2,\n])"),
        ("x = f(‸", "\n    1,\n    2,\n)\ny = 1\n", "x = f(\n    1,\n    2,\n)"),
    ],
)
def test_brackets_and_quotes_are_closed_once(marked, says, result):
    check(marked, model_says=says, result=result)


def test_a_lifetime_opens_no_string():
    check(
        "fn f<'a>(‸)", model_says="x: &'a str) {\n", result="fn f<'a>(x: &'a str)", language="rust"
    )


def test_a_nested_block_above_an_outer_brace_keeps_both_braces():
    check(
        "function f() {\n  ‸\n}\n",
        model_says="  if (x) {\n    go();\n  }\n}\nfunction g() {",
        result="function f() {\n  if (x) {\n    go();\n  }\n}\n",
        language="javascript",
    )
    check(
        "function f() {\n  if (x) {‸\n}\n",
        model_says="\n    go();\n  }\n}\n",
        result="function f() {\n  if (x) {\n    go();\n  }\n}\n",
        language="javascript",
    )


def test_a_block_whose_brace_is_below_does_not_get_another():
    says, result = "\n  go();\n  stop();\n}\n", "if (x) {\n  go();\n  stop();\n}\n"
    check("if (x) {‸\n}\n", model_says=says, result=result, language="c")
    check("if (x) {‸}\n", model_says=says, result=result, language="c")
    check("if (x) {‸\n", model_says=says, result=result, language="c")


def test_a_block_may_end_in_a_word():
    says = "\n  go()\nend\nexit()\n"
    check("if x then‸", model_says=says, result="if x then\n  go()\nend", language="lua")
    check("if x:‸", model_says="\n  go()\ne\n", result="if x:\n  go()")


def test_the_middle_of_a_line_is_completed_up_to_the_text_that_follows():
    check("f(‸b)", model_says="a, b)\n", result="f(a, b)")
    check("f(‸, b)", model_says="g(a, c), b)\n", result="f(g(a, c), b)")
    check("x = ‸ + 1", model_says="total + 1\n", result="x = total + 1")
    check("f(‸b)", model_says="a, ", result="f(a, b)", layouts=INFILLING)


def test_nothing_is_glued_to_the_word_after_the_cursor():
    check("f(‸b)", model_says="a, c)\n", result=None)
    check("pri‸nt(x)", model_says="nt(x)\n", result=None)
    check("if x:\n    ‸go()", model_says="stop()\n    more()", result=None)


def test_one_statement_is_suggested_among_others():
    check("a = 1\nb = ‸", model_says="2\nc = 3\n", result="a = 1\nb = 2")
    check("a = 1‸", model_says="\nb = 2\nc = 3\n", result="a = 1\nb = 2")
    check("if ‸\n    go()", model_says="x:\n    stop()\n", result="if x:\n    go()")


def test_an_empty_block_is_filled_to_the_end_of_its_scope():
    body = "    a = 1\n\n    if a:\n        go()\n    return a"
    says = body + "\n\n\ndef g():\n    pass\n"
    check("def f():\n    ‸", model_says=says, result="def f():\n" + body)
    check("def f():‸", model_says="\n" + says, result="def f():\n" + body)
    check("def ‸", model_says="f():\n" + says, result="def f():\n" + body)


def test_the_next_scope_is_not_suggested_from_inside_this_one():
    check("def f():\n    return 1‸", model_says="\n\n\ndef g():\n    pass", result=None)
    check("def f():\n    return 1\n    ‸", model_says="\ndef g():\n    pass", result=None)


def test_decoding_stops_with_the_suggestion():
    session = Session("a = ‸", draft="none").says("1\n" + "b = 2\n" * 20)
    result = session.complete()
    assert session.model.tokenizer.decode(result.token_ids) == " 1\n"
    assert result.steps == len(result.token_ids)


def test_lines_that_already_follow_are_not_offered_again():
    check("a = 1\n‸\nb = 2\n", model_says="b = 2\n", result=None)
    check("a = 1‸\n\nb = 2\n", model_says="\nb = 2\n", result=None)
    check(
        "a = 1\n‸\nreturn_value()\n",
        model_says="if a:\n    go()\nreturn_value()\n",
        result="a = 1\nif a:\n    go()\nreturn_value()\n",
    )
    check(
        "def f():\n    a = 1\n    ‸\n    return a\n",
        model_says="    a += 1\n    return a\n",
        result="def f():\n    a = 1\n    a += 1\n    return a\n",
    )


def test_a_merely_similar_line_below_cuts_nothing():
    check("a = 1\n‸\nb[2] = 2\n", model_says="b[1] = 2\n", result="a = 1\nb[1] = 2\nb[2] = 2\n")
    check(
        "a = 1\n‸\nreturn a\n",
        model_says="if a:\n    go()\n    return a\nreturn a\n",
        result="a = 1\nif a:\n    go()\n    return a\nreturn a\n",
    )


@pytest.mark.parametrize("indent", ["    ", "  ", "\t"])
def test_a_blank_line_is_indented_as_the_model_says(indent):
    start = f"def f():\n{indent}if a:\n{indent * 2}go()\n"
    for typed in range(4):
        for wanted in (1, 2):
            line = indent * wanted + "stop()"
            check(f"{start}{indent * typed}‸", model_says=line + "\n", result=start + line)


def test_indentation_follows_the_file_when_the_model_does_not():
    says = "    if a:\n        go()\n"
    check("def f():\n\t‸", model_says=says, result="def f():\n\tif a:\n\t\tgo()")
    says = "\tif a:\n\t\tgo()\n"
    check("def f():\n  ‸", model_says=says, result="def f():\n  if a:\n    go()")


def test_only_a_dedent_replaces_anything():
    session = Session("if a:\n    go()\n    ‸").says("    stop()\n")
    (suggestion,) = session.complete().suggestions
    assert (suggestion.text, suggestion.start) == ("stop()", len(session.before))
    session = Session("if a:\n    go()\n    ‸").says("else:\n    stop()\nx = 1")
    assert session.accept() == "if a:\n    go()\nelse:\n    stop()"


def test_a_looping_model_is_stopped_early():
    for loop, kept in [
        ("    go(1)\n", "\n    go(1)"),
        ("    go(1)\n    go(2)\n    go(3)\n", "\n    go(1)\n    go(2)\n    go(3)"),
        ("    x = " + "a + " * 60, ""),
        ("\n", ""),
    ]:
        session = Session("def f():‸", max_tokens=500).says("\n" + loop * 50)
        assert len(session.complete().token_ids) < 50
        assert session.shown() == kept


@pytest.mark.parametrize("period", [1, 2, 3])
def test_accepting_five_times_in_a_row_does_not_loop(period):
    cycle = "".join(f"\nstep({number})" for number in range(period))
    session = Session("start()‸").says(cycle * 10)
    for _ in range(5):
        session.accept()
        session.idle()
    assert session.text == "start()" + cycle


def test_a_token_limit_ends_on_a_whole_line():
    lines = ["    first = 1", "    second = first + 2", "    third = second + 3"]
    shown = set()
    for limit in range(1, 45):
        shown.add(Session("def f():‸", max_tokens=limit).says("\n".join(["", *lines, "x"])).shown())
    whole = {"\n".join(["", *lines[:count]]) for count in (1, 2, 3)}
    assert whole <= shown <= whole | {""}


def test_a_limit_leaves_no_bracket_open():
    for limit in range(1, 25):
        text = Session("f(‸)", max_tokens=limit).says('first(a, "b"), [c, d])').accept()
        assert text in {"f()", "f(first)", 'f(first(a, "b"))', 'f(first(a, "b"), [c, d])'}


def test_a_block_cut_short_leaves_its_closer_on_a_line_of_its_own():
    check("if (x) {‸}", model_says="\n  go();\n  ¿7;\n}", result="if (x) {\n  go();\n}")
    check("if (x) {‸}", model_says="\n  return Math.max(¿7);\n}", result=None)


def test_a_time_limit_gives_the_whole_lines_that_are_ready(monkeypatch):
    session = Session("def f():‸", time_budget_ms=1000, draft="none")
    session.says("".join(f"\n    value_{number} = {number}" for number in range(9)))
    monkeypatch.setattr("time.perf_counter", lambda: session.backend.passes * 0.06)
    session.backend.passes = 0
    lines = session.shown().split("\n")[1:]
    assert 1 <= len(lines) < 5
    assert lines == [f"    value_{number} = {number}" for number in range(len(lines))]


def test_what_the_model_doubts_is_not_shown():
    check("x = ‸", model_says="¿guess(1)\n", result=None)
    check("x = 1‸", model_says="\nif ¿7:\n", result=None)
    check("x = ‸", model_says="self.name(¿7)\n", result="x = self.name")
    check("if x:‸", model_says="\n    go()\n    stop(¿7)\n", result="if x:\n    go()")
    check("x = ‸", model_says="¿guess(1)\n", result="x = guess(1)", min_confidence=0)


def test_no_control_token_reaches_the_user_even_from_an_accepted_draft():
    for layout in LAYOUTS:
        session = Session("total = ‸", model=model_in(layout)).says("first + second␄ + third\n")
        tokens = session.model.tokenizer.encode("total = first + second")
        draft = [*tokens, session.backend.control, *session.model.tokenizer.encode(" + third\n")]
        for _ in range(5):
            session.completer._memory.add_output([], draft)
        result = session.complete()
        assert result.steps < len(result.token_ids)
        assert [suggestion.text for suggestion in result.suggestions] == ["first + second"]


def test_terminal_escapes_and_broken_characters_are_not_suggested():
    check("x = ‸", model_says="name \x1b[2J\n", result="x = name")
    for limit in range(1, 12):
        assert "\ufffd" not in Session("x = ‸", max_tokens=limit).says("東 京 🎉\n").shown()
    check("μ = '東‸", model_says="京 🎉'\n", result="μ = '東京 🎉'")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_line_end_and_bom_twins_get_the_same_prompt_and_answer(layout):
    marked, result = (
        "import a\n\ndef f():‸\n\nx = 1\n",
        "import a\n\ndef f():\n  go()\n  stop()\n\nx = 1\n",
    )
    prompts = set()
    for bom, end in [("", "\n"), ("", "\r\n"), ("\ufeff", "\n"), ("\ufeff", "\r\n"), ("", "\r")]:
        session = Session(bom + marked.replace("\n", end), model=model_in(layout))
        session.says("\n  go()\r\n  stop()\nx")
        prompts.add(tuple(session.complete().prompt_token_ids))
        assert session.accept() == bom + result.replace("\n", end)
    assert len(prompts) == 1


def test_the_item_selected_in_the_menu_is_extended():
    session = Session("x = os.getcwd‸\n").says("().strip()\n")
    session.show("x = os.ge‸\n")
    (suggestion,) = session.complete(selected=Selected(7, 9, "getcwd")).suggestions
    assert (suggestion.text, suggestion.start, suggestion.end) == ("getcwd().strip()", 7, 9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_invoked_request_gives_different_candidates(layout):
    session = Session("x = f(‸)", model=model_in(layout))
    session.says("a, ¿1, ¿3)\n", "a, 2)\n", "a, 1, 4)\n")
    texts = [suggestion.text for suggestion in session.complete(invoked=True).suggestions]
    assert sorted(texts) == ["a, 1, 3", "a, 1, 4", "a, 2"] and texts[0] == "a, 1, 3"
    assert len(session.says("a)\n").complete(invoked=True).suggestions) == 1


def test_accepting_never_changes_text_outside_the_range():
    atoms = [*"()[]{}\"'`:;,#\\=", "\n", "\n", "\n    ", "\n\t", " ", "x", "name", "μ", "🎉", "\f"]
    generator, suggested = random.Random(0), 0
    sessions = [Session("‸", model=model_in(layout), draft="none") for layout in LAYOUTS]
    for _ in range(600):
        before, after, says = (
            "".join(generator.choices(atoms, k=generator.randrange(size))) for size in (12, 6, 14)
        )
        end, session = generator.choice(["\n", "\r\n"]), generator.choice(sessions)
        session.completer.forget(session.buffer.uri)
        session.show(f"a{end}" + f"{before}‸{after}".replace("\n", end))
        text, offset = session.says(says).text, len(session.before)
        for suggestion in session.complete(invoked=generator.random() < 0.2).suggestions:
            suggested += 1
            replaced = text[suggestion.start : suggestion.end]
            assert suggestion.start <= suggestion.end == offset
            assert not replaced.strip(" \t")
            assert not replaced or text[suggestion.start - 1] == "\n"
            assert suggestion.text.strip()
            assert not {"\r", "\n"} & set(suggestion.text.replace(end, ""))
        accepted = session.accept()
        assert accepted.startswith(text[:offset].rstrip(" \t")) and accepted.endswith(text[offset:])
    assert suggested > 100


@pytest.mark.parametrize(
    ("marked", "says"),
    [
        ("class A {\n  add(\n    row:‸\n    return 1;\n  }\n}\n", " Row,\n  ): number {"),
        ("class A {\n  add(row: Row‸\n    return 1;\n  }\n}\n", ")\n  {"),
        ("x = (\n  <div>\n    <Fie‸\n      b={2}\n    />\n  </div>\n);\n", "ld\n      a={1}"),
        ("function f() {\n  all.map((it) => {\n    add(‸\n\nf();\n", "it)\n  })\n\n  return 1\n}"),
    ],
)
def test_what_an_infilling_model_ended_itself_is_kept_whole(marked, says):
    result = marked.replace("‸", says)
    check(marked, model_says=says, result=result, layouts=INFILLING, language="typescriptreact")


def test_an_infilling_model_that_writes_on_gives_one_statement():
    marked, says = (
        "function f() {\n  add(‸\n",
        "a);\n" + "".join(f"  g{n}({'x' * n});\n" for n in range(9)),
    )
    check(marked, model_says=says, result=marked.replace("‸", "a);"), language="typescript")


def test_a_fence_is_suggested_with_its_end():
    says = "\nmake\n```\n\nMore\n"
    check("```sh‸\n", model_says=says, result="```sh\nmake\n```\n", language="markdown")


def test_a_line_of_a_macro_keeps_its_backslash():
    marked = "#define F \\\n  do { \\\n    a = 0; \\\n    b‸\n  } while (0)\n"
    result = marked.replace("‸", " = 1; \\")
    says = " = 1; \\\n" + "".join(f"    {name} = {name * 3}(); \\\n" for name in "cdefghij")
    check(marked, model_says=says, result=result, language="c")


def test_a_hole_in_a_very_long_line_is_filled():
    rows = ", ".join(f'{{"id": {n}, "tag": "t{n}"}}' for n in range(1, 90))
    marked, says = f'rows = [{{"id": 0, "tag": "‸"}}, {rows}]\n', f't0"}}, {rows}'
    check(marked, model_says=says, result=marked.replace("‸", "t0"), layouts=LAYOUTS[:1])


@pytest.mark.parametrize(
    ("above", "typed", "says", "line"),
    [
        ("try:\n    run()\n", "    exc", "ept OSError:", "except OSError:"),
        ("try:\n    if ok:\n        run()\n", "        fin", "ally:", "finally:"),
        ("if a:\n    if b:\n        run()\n", "        el", "se:", "    else:"),
        ("if a:\n    if b:\n        run()\n", "el", "se:", "else:"),
        ("try:\n    run()\n", "    exc", "ess = 1", "    excess = 1"),
    ],
)
def test_a_clause_goes_under_its_header(above, typed, says, line):
    check(f"{above}{typed}‸", model_says=says + "␄", result=above + line)
