"""A corpus is replaced and removed while a server maps it, which Windows makes hard."""

import json

import numpy as np

from rest_datastore import Store
from rest_lsp.corpus.library import Corpora, corpus_folder, entries
from rest_lsp.models.tokenizer import Tokenizer
from tests.support.models import tiny_tokenizer


def test_a_mapped_corpus_leaves_no_files_behind():
    def build(tokens):
        with Store(folder, tokenizer.fingerprint, tokenizer.size).writer(replace=True) as writer:
            writer.add("a", tokens)

    def after_seven():
        matches = server.for_language("").lookup(np.array([7], np.int32), depth=1)
        return matches.continuations.tolist()

    tokenizer = Tokenizer(json.loads(tiny_tokenizer().to_str()))
    folder = corpus_folder(tokenizer, "sample")
    build([7, 8])
    server = Corpora(tokenizer, budget_ms=0)
    build([7, 9])
    assert after_seven() == [[8]]
    server.refresh()
    assert after_seven() == [[9]] and len(list(folder.glob("*.seg"))) == 1

    entries("sample")[0].remove()
    assert entries() == [] and after_seven() == [[9]]
    server.refresh()
    assert server.for_language("") is None and not folder.exists()
