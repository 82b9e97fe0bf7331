"""Training on a tiny model, and what a user then gets from it."""

import json
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from rest_lsp.errors import UserError
from rest_lsp.glide import stored
from rest_lsp.glide.documents import read_documents
from rest_lsp.glide.examples import Examples
from rest_lsp.glide.training import Trainer
from rest_lsp.models.model import Model
from tests.support.commands import REST_LSP, refusal, rest_lsp
from tests.support.models import save_tiny_model, tiny_tokenizer

CODE = Path(json.__file__).parent
NO_DAEMON = {"REST_LSP_DAEMON": "0", "REST_LSP_THREADS": "1"}
PROMPT = "def load(path):\n    with open(path) as file:\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    # Smaller weights than usual make a target whose choices a short training can learn.
    options = {"max_position_embeddings": 128, "initializer_range": 0.05}
    return Model.load(save_tiny_model(tmp_path_factory.mktemp("short"), **options))


@pytest.fixture(scope="module")
def examples(model):
    return Examples(model, read_documents([str(CODE)], model.tokenizer))


def train(trainer, count):
    """Ctrl-C after `count` examples, since a loaded machine would get nowhere in a fixed time."""
    left = iter(range(count - 1, -1, -1))

    def interrupt(*_):
        if not next(left):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.run(3600, lambda *_: None, interrupt)


@pytest.fixture(scope="module")
def trained(model, examples, tmp_path_factory):
    """The home that holds a drafter and its ablation, and their grades before and after."""
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REST_LSP_HOME", str(folder))
        trainer = Trainer(model, examples, ablation=True)
        before = trainer.scores()
        train(trainer, 60)
    return folder, before, trainer.scores()


@pytest.fixture
def drafter(trained, model, home):
    shutil.copytree(trained[0], home, dirs_exist_ok=True)
    return stored.drafter_path(model)


def test_training_lowers_held_out_loss(trained):
    for before, after in zip(*trained[1:], strict=True):
        assert after.loss < before.loss - 0.5
        assert after.acceptance > before.acceptance + 0.05


def test_an_interrupted_run_resumes_where_it_was(trained, drafter, model, examples):
    resumed = Trainer(model, examples)
    assert resumed.scores()[0].loss == pytest.approx(trained[2][0].loss, abs=0.01)
    train(resumed, 1)
    assert stored.load(drafter, model).effort.target_tokens == 61 * 128
    with pytest.raises(UserError, match="whole training"):
        Trainer(model, examples, ablation=True)
    assert Trainer(model, examples, restart=True).scores()[0] == trained[1][0]


def test_a_long_run_saves_along_the_way(model, examples, monkeypatch):
    monkeypatch.setattr("rest_lsp.glide.training._CHECKPOINT_SECONDS", 0)

    def crash(*_):
        raise SystemError

    trainer = Trainer(model, examples)
    with pytest.raises(SystemError):
        trainer.run(3600, lambda effort, _: effort.target_tokens and crash())
    assert stored.load(stored.drafter_path(model), model).effort.target_tokens == 128


def test_ctrl_c_saves_a_drafter_for_qwens_architecture(tmp_path):
    model = Model.load(save_tiny_model(tmp_path, "qwen2", max_position_embeddings=64))
    # A shell's background job inherits an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*REST_LSP, "train-drafter", CODE, "--model", tmp_path, "--threads", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        try:
            assert "held-out loss" in process.stdout.readline()
            process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert ("Stopped and saved" in output, errors) == (True, "")
    stored.load(stored.drafter_path(model), model)


def generate(model, draft):
    flags = ["--model", model.folder, "--draft", draft, "--max-tokens", 60, "--tree-size", 16]
    result = rest_lsp("generate", *flags, "--json", stdin=PROMPT, env=NO_DAEMON)
    return json.loads(result.stdout), result.stderr


def test_glide_saves_passes_and_changes_nothing_even_when_damaged(model, drafter):
    (plain, _), (drafted, _) = generate(model, "none"), generate(model, "glide")
    assert drafted["token_ids"] == plain["token_ids"]
    assert drafted["steps"] < plain["steps"]

    drafter.write_bytes(drafter.read_bytes()[:1000])
    without, notice = generate(model, "glide")
    assert (without["token_ids"], without["steps"]) == (plain["token_ids"], plain["steps"])
    assert f"{drafter} is damaged" in notice


def test_the_command_trains_on_a_corpus(model):
    rest_lsp("corpus", "build", CODE, "--name", "json", "--model", model.folder)
    output = rest_lsp("train-drafter", "json", "--minutes", 0.005, "--model", model.folder).stdout
    assert output.count("held-out loss") == 2
    assert stored.load(stored.drafter_path(model), model).effort.target_tokens > 0


def test_bench_compares_every_variant(model, drafter, tmp_path):
    problems, report = tmp_path / "problems.jsonl", tmp_path / "report.json"
    problems.write_text(json.dumps({"prompt": PROMPT}))
    rest_lsp("bench", "glide", "--humaneval", problems, "--model", model.folder, "--json", report)
    rows = {row["drafts"]: row for row in json.loads(report.read_text())["tables"]["HumanEval"]}
    assert {"no cross-attention", "retrieval", "all merged"} < rows.keys()
    assert {row["same output"] for row in rows.values()} == {"1/1"}
    assert rows["GliDe with CaPE"]["acceptance %"] >= rows["GliDe"]["acceptance %"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "neither a folder nor a corpus"),
        (["."], "has no source files"),
        ([CODE, "--minutes", "0"], "more than 0"),
        ([CODE, "--minutes", "nan"], "more than 0"),
    ],
)
def test_bad_input_is_refused(model, tmp_path, arguments, cause):
    assert cause in refusal("train-drafter", *arguments, "--model", model.folder, cwd=tmp_path)


def test_secret_and_ignored_files_are_not_learned(model, tmp_path):
    files = {"kept.py": "a = 1\n", "local.py": "b = 2\n", ".env": "c=3\n", ".gitignore": "local.py"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    documents = read_documents([str(tmp_path)], model.tokenizer)
    assert [model.tokenizer.decode(document.tolist()) for document in documents] == ["a = 1\n"]


def test_a_copied_file_is_not_both_learned_and_held_out(model):
    examples = Examples(model, [np.array([1, n % 50], np.int32) for n in range(100)])
    held_out, training = (
        {int(d[1]) for d in side} for side in (examples.held_out, examples.training)
    )
    assert held_out and held_out.isdisjoint(training) and len(held_out | training) == 50


def test_an_infilling_model_is_taught_in_its_own_layout(tmp_path):
    markers = ("<|endoftext|>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>")
    save_tiny_model(tmp_path, max_position_embeddings=128)
    tiny_tokenizer(markers=markers).save(str(tmp_path / "tokenizer.json"))
    model = Model.load(tmp_path)
    examples = Examples(model, [np.arange(n, n + 40, dtype=np.int32) for n in (100, 200)])
    example = next(examples.draw(examples.training, seed=0))[:43]
    suffix, middle = (example.index(model.tokenizer.marker(name)) for name in markers[2:])
    text = example[1:suffix] + example[middle + 1 :] + example[suffix + 1 : middle]
    assert text == examples.training[0].tolist()
