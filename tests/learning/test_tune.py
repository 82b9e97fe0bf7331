"""`rest-lsp tune`, with scripted models on a real repository."""

import json
import subprocess

import numpy as np
import pytest

from rest_lsp.bench.support.scratch import write_tree
from rest_lsp.bench.tuning import trial
from rest_lsp.cli.commands import tune
from rest_lsp.engine.engine import Engine
from rest_lsp.errors import UserError
from rest_lsp.learning.choices import Choices
from rest_lsp.settings import Settings
from tests.completion.scripted import ScriptedBackend, model_in
from tests.support.commands import refusal

ASKED = Settings(context_tokens=0, guidance=False)
OLD = {f"part{n}.py": f"import shelf{n}\n" for n in range(10)}
NEW = {path: f"{OLD[path]}weight{n} = shelf{n}.measure(kind={n})\n" for n, path in enumerate(OLD)}


@pytest.fixture
def repository(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.run(["git", "-C", root, *identity, *arguments], check=True)

    (root := tmp_path / "shop").mkdir()
    git("init", "-q")
    for files in (OLD, NEW):
        write_tree(root, files)
        git("add", ".")
        git("commit", "-qm", "More")
    return root


class PlainBackend(ScriptedBackend):
    """It ends its text at once if anything but its own words follows the middle marker."""

    prompt = (0,)

    def verify(self, slot, start, tree, sampling, draws):
        middle, scripts = self.model.tokenizer.marker("<|fim_middle|>"), self.scripts
        if self.prompt[-1] != middle:
            self.scripts = [b"\0"]
        verdict, self.scripts = super().verify(slot, start, tree, sampling, draws), scripts
        return verdict

    def text(self, tokens):
        return super().text(tokens).rpartition(b".py\n")[2]


@pytest.fixture
def backend(monkeypatch):
    model = model_in("qwen")
    backend = PlainBackend(model, 2048)
    backend.scripts = [text.encode() for text in NEW.values()]
    engine, keys = Engine(backend), trial.Completer._suggest

    def noting(self, document, request, prompt, *rest):
        backend.prompt = prompt.ids
        return keys(self, document, request, prompt, *rest)

    monkeypatch.setattr(trial.Completer, "_suggest", noting)
    monkeypatch.setattr(engine, "close", lambda: None)
    monkeypatch.setattr(trial, "open_model", lambda *_: model)
    monkeypatch.setattr(trial, "load_engine", lambda *_: engine)
    return backend


@pytest.mark.slow
def test_a_model_that_knows_only_plain_infilling_gets_it(backend, repository, tmp_path, capsys):
    tune.run(ASKED, repository, 5, report := tmp_path / "report.json")
    assert "typed text before the middle marker. Its gain is beyond" in capsys.readouterr().out
    choices = Choices(backend.model.name)
    assert not choices.applied_to(ASKED).typed_after_middle
    assert choices.applied_to(Settings(learn=False)).typed_after_middle
    assert json.loads(report.read_text())["passages"] == len(NEW)
    assert not any(it in report.read_text() for it in ("shelf", "part1", str(tmp_path)))
    assert not subprocess.check_output(["git", "-C", repository, "status", "--porcelain"])


def test_with_no_real_difference_little_changes():
    chance = np.random.default_rng(0)
    arms = [trial.Arm(str(n), {"guidance": False} if n == 4 else {}) for n in range(5)]
    runs = (chance.poisson(chance.uniform(10, 90, (30, 1)), (30, 5)) for _ in range(400))
    assert sum(bool(trial.winners(arms, keys)) for keys in runs) <= 400 / 20
    assert trial.winners(arms, np.array([[30, 30, 20, 30, 25]] * 12)) == [arms[4], arms[2]]


def test_an_interruption_changes_nothing(backend, repository, home, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(backend, "verify", interrupt)
    with pytest.raises(UserError, match="interrupted, and nothing has changed"):
        tune.run(ASKED, repository, 5, None)
    assert not (home / "learned").exists() and not any((home / "bench").iterdir())


def test_a_folder_with_no_history(tmp_path, monkeypatch):
    monkeypatch.delenv("REST_LSP_LEARN")
    assert "has no history to tune on" in refusal("tune", tmp_path)
