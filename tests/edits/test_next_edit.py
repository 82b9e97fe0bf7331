"""Repeated changes, calls that lack a parameter, and what the history leaves out."""

import math

import pytest

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits import choosing
from tests.edits.desk import Desk

TOTAL = """
    def total(items, tax):
        first = items[0]
        rate = 'high'
        return sum(items) + tax
    """


@pytest.fixture
def renamed():
    desk = Desk(TOTAL)
    desk.original = desk.text
    desk.type("(«items»,", "rows")
    return desk


@pytest.mark.parametrize(
    ("lines", "changes", "offered"),
    [
        pytest.param(
            ["logger.warn('a')", "logger.warn('b', c)", "logger.warn(d)", "warnings.append(e)"],
            [(".«warn»('a'", "warning"), (".«warn»('b'", "warning")],
            ["logger.warning(d)"],
            id="a word",
        ),
        pytest.param(
            ["a: Optional[int] = None", "b: Optional[str] = None", "c: Optional[list[T]] = None"],
            [("«Optional[int]»", "int | None"), ("«Optional[str]»", "str | None")],
            ["c: list[T] | None = None"],
            id="around code that is kept",
        ),
        pytest.param(
            ["a = get(first)", "b = get(second)", "c = get(url(third))", "d = put(fourth)"],
            [("first«»)", ", timeout=5"), ("second«»)", ", timeout=5")],
            ["c = get(url(third), timeout=5)"],
            id="a last argument",
        ),
    ],
)
def test_a_change_is_repeated_at_the_places_like_it(lines, changes, offered):
    desk = Desk("".join(f"{line}\n" for line in lines))
    for place, text in changes:
        desk.type(place, text)
    assert desk.tab() == offered


def test_an_unrelated_change_gets_no_offer():
    desk = Desk("retries = 3\nworkers = 3\nif retries > 3:\n    stop()\n")
    desk.type("retries > «3»", "5")
    assert desk.offer() is None


@pytest.mark.parametrize(("preference", "is_offered"), [(20, True), (-20, False), (None, False)])
def test_the_model_decides_a_doubtful_edit_and_is_not_asked_about_a_sure_one(
    preference, is_offered, monkeypatch
):
    def judge(text, proposal):
        asked.append(proposal.edit.text)
        yield
        return preference

    asked, doubtful = [], choosing.LEAST_ODDS - 0.1
    monkeypatch.setattr(choosing, "prior_odds", lambda signs: doubtful if signs else math.inf)
    desk = Desk("log.warn(a)\nlog.warn(b)\n", judge=judge)
    desk.type("«warn»(a", "warning")
    assert bool(desk.offer()) == is_offered

    desk = Desk(TOTAL, judge=judge)
    desk.type("(«items»,", "rows")
    assert desk.offer() and asked == ["warning"]


def test_calls_get_a_new_parameter():
    desk = Desk("""
        def send(host, data):
            pass
        def main(port):
            send(name, pack(a, b))
            send(name, data=b"")
            send(
                name,
                body,
            )
            send(name, port, body)
            socket.send(name, body)
        """)
    desk.type("(host«», data", ", port")
    assert desk.tab() == ["send(name, port, pack(a, b))", 'send(name, port, data=b"")', "port,"]


def test_calls_of_a_method_get_a_new_parameter():
    desk = Desk(
        "class Cart {\n  add(item: Item) {}\n  fill(count) {\n    this.add(apple);\n  }\n}\n",
        "typescript",
    )
    desk.type("item: Item«»)", ", count: number")
    assert desk.tab() == ["this.add(apple, count);"]


def test_calls_lose_a_parameter():
    desk = Desk("def send(host, port, data): ...\nsend(a, b, c)\nsend(a, data=c, port=b)\n")
    desk.type("host«, port»", "")
    assert desk.tab() == ["send(a, c)", "send(a, data=c)"]


def test_a_call_in_a_conditional_is_no_definition():
    desk = Desk("function g(rows) {}\nconst x = ok ? g(rows) : other\n", "typescript")
    desk.type("g(rows«») {", ", limit")
    assert desk.tab() == ["const x = ok ? g(rows, limit) : other"]


def test_one_changed_value_is_no_pattern():
    desk = Desk("self.first = None\nself.second = None\nself.third = None\n")
    desk.type("first = «None»", "0")
    assert desk.offer() is None


def test_an_edit_that_adds_a_syntax_error_is_not_taken():
    buffer = Desk("use(a)\n").buffer
    assert buffer.takes(TextEdit(4, 5, "b")) and not buffer.takes(TextEdit(4, 5, "b("))


def test_a_parameter_with_a_default_breaks_no_call():
    desk = Desk("def send(host):\n    pass\nsend(name)\n")
    desk.type("(host«»)", ", port=80")
    assert desk.offer() is None


def test_keystrokes_on_a_line_are_one_change(renamed):
    (change,) = renamed.history.past.changes
    assert change.old == "def total(items, tax):\n"
    assert renamed.text[change.start : change.end] == "def total(rows, tax):\n"


def test_undo_is_no_change_and_redo_brings_the_change_back(renamed):
    done, offer = renamed.text, renamed.offer()
    renamed.set(renamed.original)
    assert renamed.history.past.changes == ()
    renamed.set(done)
    renamed.cursor = 0
    assert renamed.offer() == offer


def test_an_edit_that_was_undone_does_not_come_back(renamed):
    before, edit, text_hash = renamed.text, renamed.offer(), renamed.history.text_hash
    renamed.apply(edit)
    renamed.history.accept(edit, text_hash)
    renamed.set(before)
    assert renamed.tab() == ["return sum(rows) + tax"]


def test_a_dismissed_edit_does_not_come_back_when_its_place_moves(renamed):
    renamed.history.dismiss(renamed.offer(), renamed.history.text_hash)
    renamed.apply(TextEdit(0, 0, "# Prices\n"))
    assert renamed.tab() == ["return sum(rows) + tax"]


def test_going_on_without_an_edit_that_was_shown_ends_the_offers(renamed):
    renamed.history.offer(edit := renamed.offer(), "rename")
    renamed.history.show(edit, renamed.history.text_hash)
    renamed.type("'«high»'", "low")
    assert renamed.offer() is None


def test_a_formatter_teaches_nothing_and_leaves_a_rename_pending(renamed):
    wrapped = renamed.text.replace("(rows, tax)", "(\n    rows,\n    tax,\n)")
    renamed.set(wrapped.replace("'", '"'))
    assert len(renamed.history.past.changes) == 1
    assert sorted(renamed.tab()) == ["first = rows[0]", "return sum(rows) + tax"]


def test_a_tool_that_changes_several_places_at_once_teaches_nothing():
    desk = Desk("log.warn(a)\n\nlog.warn(b)\n\nlog.warn(c)\n")
    desk.set(desk.text.replace("warn", "warning", 2))
    assert desk.history.past.changes == ()


def test_a_parameter_renamed_in_two_methods_is_offered_in_the_third():
    method = "    def {}_password(self, name: str) -> None:\n        self.keyring.{}(name)\n\n"
    desk = Desk("class Vault:\n" + "".join(method.format(it, it) for it in ("get", "set", "drop")))
    desk.type("get_password(self, «name»", "repo_name")
    assert desk.tab() == ["self.keyring.get(repo_name)"]
    desk.type("set_password(self, «name»", "repo_name")
    assert desk.tab()[-2:] == [
        "def drop_password(self, repo_name: str) -> None:",
        "self.keyring.drop(repo_name)",
    ]
