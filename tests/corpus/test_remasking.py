"""A corpus that an earlier release built loses its keys, and nothing else."""

from rest_datastore import Document, Store, write_segment
from rest_lsp.corpus.library import Corpora, corpus_folder
from rest_lsp.corpus.remasking import start_remasking
from rest_lsp.indexing.credentials import RULES_VERSION, mask
from tests.corpus.samples import texts
from tests.support.service import eventually
from tests.support.workspaces import fake_key, text_on_disk

KEY = fake_key()
SEGMENTS = [
    ["x = 1\n", f'é = "東京"\nOpenAI(api_key="{KEY}")\nENV DB_PASSWORD Winter8651\n'],
    ["nothing to hide\n"],
]


def test_a_corpus_of_format_1_is_masked_in_place(words, tmp_path, home):
    tokenizer, turn = words.tokenizer, words.tokenizer.marker("<|turn|>")
    store = Store(corpus_folder(tokenizer, "test"), tokenizer.fingerprint, tokenizer.size)
    with store.writer() as writer:
        writer.info = {"model": words.name, "languages": ["python"]}
        for number, segment in enumerate(SEGMENTS):
            documents = [Document("", [turn, *tokenizer.encode(text)]) for text in segment]
            path = tmp_path / f"{number}.seg"
            write_segment(path, documents, tokenizer.fingerprint, tokenizer.size)
            writer.adopt(path)
    clean = store.snapshot().parts[1].segment.path
    assert KEY in text_on_disk(home, tokenizer)

    start_remasking(Corpora(tokenizer), words.path)

    eventually(lambda: store.snapshot().info.get("masking") == RULES_VERSION)
    assert texts(words) == [mask(text) for segment in SEGMENTS for text in segment]
    assert all(tokens[0] == turn for tokens in Corpora(tokenizer).documents("test"))
    assert store.snapshot().info["languages"] == ["python"] and store.check() == []
    assert KEY[8:20] not in text_on_disk(home, tokenizer) and clean.exists()
