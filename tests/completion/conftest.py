import json
import shutil
from functools import cache

import pytest

from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.support.models import SMOLLM


@pytest.fixture(scope="session")
def real_model(request, tmp_path_factory):
    """A model with a published tokenizer and no weights."""

    @cache
    def load(name):
        if name == "smollm":
            return open_model(Settings(model=SMOLLM), weights=False)
        family, _, order = name.partition("-")
        source = request.getfixturevalue("shared_data") / "tokenizers" / family
        folder = tmp_path_factory.mktemp("model")
        if family == "qwen":  # published as a vocabulary and merges
            from transformers import AutoTokenizer

            AutoTokenizer.from_pretrained(source).save_pretrained(folder)
        else:
            shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
        (folder / "config.json").write_text(json.dumps({"bos_token_id": 1}))
        return Model.load(folder, infill_order=order or "spm")

    return load
