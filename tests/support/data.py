"""Published files that tests need, which have their own licences and are not kept here."""

import os
import shutil
from pathlib import Path

import pytest


def data_folder():
    folder = os.environ.get("REST_LSP_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set REST_LSP_TEST_DATA to a folder with HumanEval and real tokenizers")
    return Path(folder)


def save_published_tokenizer(family, folder):
    source = data_folder() / "tokenizers" / family
    if family == "qwen":  # published as a vocabulary and merges
        from transformers import AutoTokenizer

        AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    else:
        shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
