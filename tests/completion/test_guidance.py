"""The project's votes, with scripted and random models. test_real_model.py has a trained one."""

import random
import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from rest_lsp.bench.support.scratch import write_tree
from rest_lsp.completion import Request
from rest_lsp.completion.completer import Completer
from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.torch.load import load_backend
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import silent
from rest_lsp.settings import Settings
from tests.completion.scripted import Session, finish, model_in
from tests.completion.test_prompt import REAL, SOURCE

VCS = "def rebase_in_progress():\n    return False\n"
ABOVE = "import vcs\n\n\ndef tidy():\n    if vcs"


def project(root, tokenizer, files):
    write_tree(root, files)
    index = WorkspaceIndex(root, tokenizer)
    index.update()
    context = RepositoryContext(index, tokenizer)
    context.refresh()
    return {"index": index, "context": context}


def session(root, model, files=(), **options):
    parts = project(root, model.tokenizer, {"vcs.py": VCS, **dict(files)})
    options |= {"model": model, "path": root / "tidy.py", "context_tokens": 0}
    return Session(ABOVE + "‸\n", **parts, **options)


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("typed", [".", ".r", ".reb", ".rebase_"])
def test_a_model_in_doubt_is_led_to_the_name_with_any_tokenizer(tmp_path, name, typed):
    wanted, shown = ".rebase_in_progress():", []
    for guidance in (False, True):
        editor = session(tmp_path, model_in(name), guidance=guidance, min_confidence=0)
        editor.says(f"{typed}¿dy():\n␄", wanted + "\n␄")
        editor.before += typed
        shown.append(typed + editor.shown())
    assert shown == [typed + "dy():", wanted]


def test_an_explanation_names_the_token_that_was_overruled(tmp_path):
    editor = session(tmp_path, model_in(), min_confidence=0)
    editor.says(".reb¿dy():\n␄", ".rebase_in_progress():\n␄")
    editor.before += ".reb"
    result = finish(editor.completer.complete(editor.request(), editor.settings))
    text = editor.completer.explain(editor.request(), result, 1.0)
    assert re.search(r"What guidance changed\n.*'a\w*' instead of the model's 'd\w*'", text), text


def test_a_model_that_is_sure_has_its_way_and_its_logits_stay_on_the_device(tmp_path):
    editor = session(tmp_path, model_in()).says(".never_heard_of_it()\n")
    logits, fetched = editor.backend.logits, []
    editor.backend.logits = lambda tokens: fetched.append(tokens) or logits(tokens)
    assert editor.shown() == ".never_heard_of_it()"
    assert len(fetched) <= 3  # to heal `vcs`


def test_the_saved_copy_of_the_half_typed_line_has_no_vote(tmp_path):
    shown = []
    for saved in ("", ABOVE + ".\n"):
        editor = session(
            tmp_path / str(len(saved)), model_in(), {"tidy.py": saved}, min_confidence=0
        )
        editor.says(".¿\n", ".rebase_in_progress():\n␄")
        editor.before += "."
        shown.append(editor.shown())
    assert shown == ["rebase_in_progress():"] * 2


@pytest.mark.parametrize("backend", ["cpu", "torch"])
def test_drafts_change_no_guided_suggestion(tiny_model, tmp_path, backend):
    settings = Settings(model=str(tiny_model), device="cpu", threads=1, time_budget_ms=0)
    settings = replace(settings, max_tokens=16, prefix_tokens=96, context_tokens=0)
    model = open_model(settings)
    parts = project(tmp_path, model.tokenizer, {"other.py": SOURCE[20_000:50_000]})
    load = {"cpu": load_engine, "torch": lambda *it: Engine(load_backend(*it, silent))}[backend]
    chance, steered, passes = random.Random(0), 0, np.zeros(3, int)
    with closing(load(model, settings)) as engine:
        for offset in chance.sample(range(1000, 8000), 12):
            text = SOURCE[50_000:][:offset]
            request = Request(Buffer("file:///a.py", tmp_path / "a.py", "python", text), offset)
            settings = replace(settings, min_confidence=chance.choice([0, 0, 0.01]))
            arms = [{"draft": "none"}, {"tree_size": 24}, {"guidance": False}]
            plain, drafted, bare = results = [
                finish(
                    Completer(model, engine, **parts).complete(request, replace(settings, **arm))
                )
                for arm in arms
            ]
            assert (plain.token_ids, plain.suggestions) == (drafted.token_ids, drafted.suggestions)
            steered += bare.token_ids != plain.token_ids
            passes += [result.steps for result in results]
    assert steered >= 6 and passes[1] < passes[0]
