"""Installs and models that are out of the ordinary."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.models import save_tiny_model
from tests.support.trees import generate

ROOT = Path(__file__).parents[2]
USE_KERNELS = """
import os, rest_datastore.search, rest_lsp.engine.cpu.backend, rest_lsp.glide.cpu_chain
from rest_lsp.drafting.memory import Text
assert all(m.__file__.startswith(os.getcwd()) for m in (rest_datastore, rest_lsp))
Text().extend([1, 2, 3])
"""


@pytest.mark.parametrize("has_state_folder", [True, False])
def test_kernels_run_from_a_read_only_install_and_home(tmp_path, home, has_state_folder):
    """A file stands where each cache folder would go, which stops root as well."""
    for package in (ROOT / "rest_lsp", ROOT / "datastore/rest_datastore"):
        shutil.copytree(package, tmp_path / package.name, ignore=lambda *_: ["__pycache__"])
    for folder in list(tmp_path.glob("**/")):
        (folder / "__pycache__").touch()
    blocked = str(tmp_path / "__pycache__")
    env = os.environ | {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": ""}
    env |= {} if has_state_folder else {"REST_LSP_HOME": ""}
    command = [sys.executable, "-c", USE_KERNELS]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert any(home.glob("kernels/*/evidence.link*")) == has_state_folder


def with_more_tokens(folder, words=(), markers=()):
    file = str(save_tiny_model(folder) / "tokenizer.json")
    tokenizer = Tokenizer.from_file(file)
    tokenizer.add_tokens(list(words))
    tokenizer.add_special_tokens(list(markers))
    tokenizer.save(file)
    return Model.load(folder)


@pytest.mark.parametrize(
    "more",
    [{"words": ["frobnicate"]}, {"markers": ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]}],
)
def test_tokens_that_the_weights_lack_are_refused_at_load(tmp_path, more):
    with pytest.raises(UserError, match=r"has 51\d tokens, and its weights have only 512"):
        load_engine(with_more_tokens(tmp_path, **more), Settings(device="cpu"))


def test_an_unused_marker_past_the_weights_does_no_harm(tmp_path):
    model = with_more_tokens(tmp_path, markers=["<pad>"])
    engine = load_engine(model, Settings(device="cpu", threads=1))
    assert len(generate(engine, model.tokenizer.encode("<pad>"), 3)[0]) == 3
    engine.close()
