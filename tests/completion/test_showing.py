"""Where a doubted suggestion ends, from the probabilities of its tokens."""

import pytest

from rest_lsp.completion import Request
from rest_lsp.completion.candidate import Candidate
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.strands import Strands
from rest_lsp.context.buffer import Buffer
from rest_lsp.settings import Settings
from tests.completion.scripted import model_in


@pytest.fixture
def shown():
    """Each step is a sure text, or the likeliest tokens with their probabilities."""
    model = model_in("smollm")

    def show(before, *steps, unknown=(), min_confidence=Settings.min_confidence):
        cursor = Cursor.of(Request(Buffer("", None, "python", before + "\n"), len(before)))
        fitter, encode = Fitter(cursor, sees_suffix=False), model.tokenizer.encode
        rankings = []
        for step in steps:
            if isinstance(step, str):
                rankings += [[(token, 1.0)] for token in encode(step)]
            else:
                rankings += [[(*encode(text), chance) for text, chance in step.items()]]
        strands = Strands(model, b"", len(rankings), lambda tokens: rankings[len(tokens)])
        candidate = Candidate(strands, fitter, min_confidence, lambda word: word not in unknown)
        candidate.advance()
        return candidate.finish().text

    return show


def test_a_sure_start_is_not_staked_on_a_doubtful_end(shown):
    assert shown("x = ", "self.total", {" +": 0.9}, {" tax": 0.3}, "\n") == "self.total"
    assert shown("x = ", "self.total", {" +": 0.99}, {" tax": 0.99}, "\n") == "self.total + tax"


def test_doubt_inside_brackets_or_quotes_ends_the_suggestion_before_them(shown):
    assert shown("x = ", "parser.find('all', help='", {"Show": 0.05}, "')\n") == "parser.find"


def test_doubt_over_what_follows_a_name_counts_only_if_the_name_may_go_on(shown):
    assert shown("x = ", "order", {"(": 0.05, ".": 0.05, ",": 0.05}, "1, 2)\n") == "order"
    assert shown("x = ", "order", {"(": 0.08, **dict.fromkeys("_setdn", 0.07)}, "1)\n") == ""


def test_a_long_name_is_worth_more_risk_than_a_short_one(shown):
    assert shown("x = ", {"get": 0.25}, "_default_retry_policy\n") == "get_default_retry_policy"
    assert shown("x = ", {"get": 0.25}, "\n") == ""


def test_a_new_name_is_doubted_once_and_not_if_the_user_finished_it(shown):
    steps = {"(": 0.8}, "policy, policy, Policy)\n"
    for before in ("x = get", "x = policy"):
        assert shown(before, *steps, unknown={"policy", "Policy"}) == "(policy, policy, Policy)"


def test_an_unknown_name_has_to_be_likelier_to_be_shown(shown):
    def least_chance(**options):
        chances = (percent / 100 for percent in range(1, 101))
        return next(p for p in chances if shown("x = ", {"get": p}, "_policy\n", **options))

    assert least_chance(unknown={"get_policy"}) > least_chance() + 0.05


def test_min_confidence_is_the_dial(shown):
    steps = "self.total", {" +": 0.8}, " sales_tax", {" *": 0.15}, " 2\n"
    assert [shown("x = ", *steps, min_confidence=least) for least in (0, 0.1, 0.9)] == [
        "self.total + sales_tax * 2",
        "self.total + sales_tax",
        "self.total",
    ]
