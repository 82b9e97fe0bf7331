import json

from tests.corpus.samples import write_files
from tests.support.commands import rest_lsp
from tests.support.service import editors  # noqa: F401

PROMPT = "def read_settings(path):\n    with open(path)"


def test_a_running_server_drafts_from_a_new_corpus(smollm, editors, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("REST_LSP_MODEL", smollm)
    editor = editors()
    editor.wait_until_ready()
    pid = editor.statistics()["pid"]

    def generate():
        options = "--draft", "corpus", "--tree-size", "12", "--max-tokens", "16", "--json"
        return json.loads(rest_lsp("generate", *options, stdin=PROMPT).stdout)

    before = generate()
    rest_lsp("corpus", "build", write_files(tmp_path, {"a.py": PROMPT + before["text"]}))
    after = generate()

    assert after["token_ids"] == before["token_ids"]
    assert after["steps"] <= before["steps"] / 2
    statistics = editor.statistics()
    assert statistics["pid"] == pid
    assert statistics["passes"] >= before["steps"] + after["steps"]
