"""Compiles one half of the kernels into numba's cache: `model` or `drafts`."""

import json
import sys
import tempfile
from pathlib import Path


def model():
    from rest_lsp.bench.support.random_models import save_random_weights
    from rest_lsp.bench.support.shapes import named_shape
    from rest_lsp.engine.load import load_engine
    from rest_lsp.models.model import Model
    from rest_lsp.progress import silent
    from rest_lsp.settings import Settings
    from tests.support.models import tiny_tokenizer

    with tempfile.TemporaryDirectory() as name:
        folder, (config, shape) = Path(name), named_shape("tiny")
        (folder / "config.json").write_text(json.dumps(config))
        tiny_tokenizer().save(str(folder / "tokenizer.json"))
        save_random_weights(folder, shape, silent)
        load_engine(Model.load(folder), Settings(device="cpu", threads=1)).close()


def drafts():
    from rest_lsp.drafting.drafter import prepare

    prepare()


if __name__ == "__main__":
    {"model": model, "drafts": drafts}[sys.argv[1]]()
