"""The numbers, their file, and the grades that move them."""

import json
import re

import numpy as np
import pytest

from rest_lsp.completion.decoding import Ranking
from rest_lsp.completion.grading import Attempt, Trail, grade
from rest_lsp.guidance.guide import Vote
from rest_lsp.guidance.odds import sharpened
from rest_lsp.learning.learner import KNOBS, PRIOR, Learner, evidence_of_a_shift
from rest_lsp.learning.stored import forget_all
from tests.completion.scripted import model_in

LETTERS = "abcdefghijklmnopqrstuvwxyz"


def softmax(logits):
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


@pytest.mark.parametrize("factor", [0.5, 2])
def test_the_top_alone_gives_the_odds_of_scaled_logits(factor):
    logits = -2.2 * np.log(np.arange(1, 50_000)) / factor
    found = sharpened(softmax(logits)[:8].astype(np.float32), factor)
    assert found == pytest.approx(softmax(logits * factor)[:8], rel=0.05)


def taught(scale=1, votes=0.0):
    """By a user who writes as the unscaled model would. `votes` is their pull toward the truth."""
    tokenizer, chance, learner = model_in().tokenizer, np.random.default_rng(0), Learner("m")
    ids = np.array([tokenizer.encode(letter)[0] for letter in LETTERS[:8]])
    for _ in range(300):
        logits = -chance.uniform(1.8, 4) * np.log(np.arange(1, 50_000))
        wanted = min(chance.choice(len(logits), p=softmax(logits)), 8)
        top = softmax(logits * scale)[:8].astype(np.float32)
        pulls = votes * (np.arange(9) == wanted) + 2 * chance.standard_normal(9)
        vote = Vote([[it] for it in ids], np.log([*top, max(1 - top.sum(), 1e-4)]), pulls)
        attempt = Attempt(0, "", b"", "a", {(): Ranking([], [], (ids, top), vote)}, [])
        learner.take(grade(attempt, f"{LETTERS[wanted]} = 1", tokenizer))
    return learner


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_scaled_logits_are_undone_and_that_outlasts_a_restart(scale):
    (learner := taught(scale)).stored.flush()
    assert learner.learned.sharpness * scale == pytest.approx(1, abs=0.12)
    assert Learner("m").learned == learner.learned and Learner("another").learned == PRIOR


@pytest.mark.parametrize(("votes", "least", "most"), [(-2, 0, 0.05), (4, 0.8, 1)])
def test_guidance_counts_as_much_as_it_helps(votes, least, most):
    assert least <= taught(votes=votes).learned.guidance <= most


def test_a_number_moves_slowly_and_within_bounds():
    learner, steps = Learner("m"), []
    for _ in range(400):
        learner.take({"edits": evidence_of_a_shift("edits", 2, came_true=False)})
        steps.append(learner.learned.edits)
    assert np.abs(np.diff(steps)).max() < 0.031 and steps[-1] == KNOBS["edits"].grid[0]


def test_only_numbers_are_stored_and_damage_means_the_prior():
    (learner := taught(2)).stored.flush()
    file = learner.stored.path
    text = file.read_text()
    assert set(re.findall(r"[a-z]{2,}", text)) == {*KNOBS, "grades", "version"}
    sound = json.loads(text)
    changes = [{"version": 2}, {"chance": "x"}, {"edits": [1]}, {"chance": [float("nan")] * 12}]
    for damaged in [text[:-9], "[]", "", *(json.dumps(sound | it) for it in changes)]:
        file.write_text(damaged)
        assert Learner("m").learned == PRIOR


def test_a_reset_reaches_a_running_learner_and_stays():
    (learner := taught(2)).stored.flush()
    learner.take({"edits": evidence_of_a_shift("edits", 0, came_true=True)})
    assert forget_all() == 1
    learner.stored.flush()
    assert learner.learned == PRIOR and not learner.stored.path.exists()


def test_version_1_opens(home):
    file = Learner("owner/model").stored.path
    file.parent.mkdir()
    numbers = {"sharpness": [0] * 24, "guidance": [0.5] * 12, "chance": [0] * 12, "edits": [0] * 14}
    (home / "learned" / "model-c37eea824236.json").write_text(
        json.dumps({"version": 1, "grades": 7} | numbers)
    )
    assert (Learner("owner/model").learned.guidance, Learner("owner/model").grades) == (0.5, 7)


@pytest.mark.parametrize(
    ("keys", "shown", "is_graded"),
    [
        ([*"other(words, here)"], "", True),
        ([*"oz", "\b", *"ther(words, here)"], "", True),
        (["mine(a, b)", *";\nx"], "mine(a, b)", True),
        ([*"oth"], "", False),
        (["other(words, here) + more"], "", False),
        ([*"othe", "\b" * 4, *"other(words, here)"], "", False),
    ],
    ids=["typed", "a slip", "accepted", "too little", "pasted", "undone"],
)
def test_only_typing_grades(monkeypatch, keys, shown, is_graded):
    monkeypatch.setattr("rest_lsp.completion.grading.grade", lambda attempt, written, _: written)
    trail, text = Trail(), "x = "
    trail.follow(text, len(text))
    trail.add(Attempt(len(text), text, b"", "mine(a, b)", {}, []))
    trail.shown = shown
    for key in keys:
        text = text[: -len(key)] if "\b" in key else text + key
        trail.follow(text, len(text))
    assert [*trail.grades(None)] == [text[4:]] * is_graded


def test_a_jump_over_text_is_no_typing(monkeypatch):
    monkeypatch.setattr("rest_lsp.completion.grading.grade", lambda attempt, written, _: written)
    trail, text = Trail(), "x = a_long_name_that_was_there\n"
    trail.follow(text, 4)
    trail.add(Attempt(4, "x = ", b"", "b", {}, []))
    trail.follow(text, len(text) - 1)
    assert [*trail.grades(None)] == []
