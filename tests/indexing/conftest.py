import json

import pytest

from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models.tokenizer import Tokenizer
from tests.support.models import tiny_tokenizer


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A user's home folder with no git settings."""
    folder = tmp_path / "user"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer(json.loads(tiny_tokenizer().to_str()))


@pytest.fixture
def index(root, tokenizer):
    return WorkspaceIndex(root, tokenizer)
