"""What is served with no model pass."""

from dataclasses import replace
from functools import partial

import pytest

from rest_lsp.completion import Suggestion, rebase
from tests.completion import scripted
from tests.completion.scripted import LAYOUTS, model_in
from tests.completion.test_prompt import SOURCE


@pytest.fixture(params=LAYOUTS)
def new_session(request):
    return partial(scripted.Session, model=model_in(request.param))


def shown_without_a_pass(session):
    shown = session.shown()
    assert session.backend.passes == 0
    return shown


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_typing_through_and_backspacing_need_no_pass(new_session, end):
    start, rest = f"import a{end}def f", f"(x):{end}    go(x){end}    return x"
    session = new_session(f"{start}‸{end}").says("(x):\n    go(x)\n    return x\n\nx")
    assert session.shown() == rest
    offsets = [offset for offset in range(len(rest)) if rest[offset - 1] != "\r"]
    for offset in [*offsets, *reversed(offsets)]:
        session.before = start + rest[:offset]
        assert shown_without_a_pass(session) == rest[offset:]
    session.before = start[:-1]
    assert shown_without_a_pass(session) == "f" + rest


def test_typing_through_survives_brackets_that_the_editor_closes(new_session):
    session = new_session("x = ‸\n").says('join(a, "b") + c\n')
    session.complete()
    for marked, rest in [
        ("x = join(‸)\n", 'a, "b"'),
        ('x = join(a, "‸")\n', "b"),
        ('x = join(a, "b")‸\n', " + c"),
    ]:
        session.show(marked)
        assert shown_without_a_pass(session) == rest


def test_backspacing_over_a_slip_brings_the_suggestion_back(new_session):
    session = new_session("x = ‸").says("first()\n", "guess()\n")
    session.complete()
    session.before += "g"
    assert session.shown() == "uess()"
    session.before = "x = "
    assert shown_without_a_pass(session) == "first()"


def test_an_edit_nearby_or_a_new_setting_asks_the_model_again(new_session):
    session = new_session("a = 1\nx = ‸\nb = 2").says("first()\n")
    for marked in ("a = 1\nx = ‸\nb = 2", "a = 2\nx = f‸\nb = 2", "a = 1\nx = f‸\nb = 3"):
        session.show(marked)
        assert not session.complete().cached
    assert session.complete().cached
    session.settings = replace(session.settings, max_tokens=5)
    assert not session.complete().cached


def test_the_next_suggestion_is_prefetched(new_session):
    session = new_session("a = ‸").says("1\nb = 2\nc = 3\n")
    session.complete()
    for text in ("a = 1", "a = 1\nb = 2", "a = 1\nb = 2\nc = 3"):
        session.idle()
        assert session.accept() == text
        assert session.backend.passes == 0


def test_the_last_suggestion_drafts_the_next_after_a_departure(new_session):
    tail = " = compute(width, height, depth, scale=2.5, name='box')\n"
    session = new_session("import a\nvolume‸", draft="history").says(tail, "s" + tail)
    first = session.complete()
    session.before += "s"
    second = session.complete()
    assert second.suggestions[0].text == tail.rstrip()
    assert second.steps <= first.steps / 2


def test_drafts_do_not_change_the_tokens(new_session):
    results = [
        new_session("go(a, b)\nstop()\ngo(‸", draft=draft)
        .says("a, b)\nstop()\ngo(a, b)\n")
        .complete()
        for draft in ("none", "all")
    ]
    assert results[0].token_ids == results[1].token_ids
    assert results[0].steps > results[1].steps


def test_opening_warms_the_cache_and_switching_files_keeps_it(new_session):
    session = new_session("‸").says("␄")
    files = {"file:///a.py": SOURCE[:20_000], "file:///b.py": SOURCE[30_000:50_000]}
    for uri, text in files.items():
        session.buffer, session.before = replace(session.buffer, uri=uri), text
        session.idle()
    for uri, text in files.items():
        session.buffer, session.before = replace(session.buffer, uri=uri), text + "x"
        result = session.complete()
        assert result.prompt_tokens_read <= 4 < 500 < len(result.prompt_token_ids)


def test_a_cancelled_request_stops_within_a_pass_and_its_reading_is_kept(new_session):
    session = new_session(SOURCE[:20_000] + "‸").says("␄")
    session.backend.passes = 0
    running = session.completer.complete(session.request(), session.settings)
    next(running), next(running)
    running.close()
    assert session.backend.passes == 2
    result = session.complete()
    assert result.prompt_tokens_read == len(result.prompt_token_ids) - 2 * 64


@pytest.mark.parametrize(
    ("now", "rest"),
    [
        ("x = ‸\ny", "first(\n  a)"),
        ("x = fir‸\ny", "st(\n  a)"),
        ("x = first(\n ‸\ny", " a)"),
        ("x = fix‸\ny", None),
        ("z = fir‸\ny", None),
        ("x = fir‸\nz", None),
        ("x = first(\n  a)‸\ny", None),
        ("x = \ny‸", None),
    ],
)
def test_a_late_reply_is_rebased_on_what_was_typed_or_dropped(new_session, now, rest):
    request, offset = new_session("x = ‸\ny").request(), now.index("‸")
    rebased = rebase(Suggestion("first(\n  a)", 4, 4), request, now.replace("‸", ""), offset)
    assert rebased == (rest and Suggestion(rest, offset, offset))
