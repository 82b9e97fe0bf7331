import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rest_lsp.corpus.library import Corpora, corpus_folder, locked
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from tests.corpus.samples import build, code, texts, write_files
from tests.support.commands import refusal, rest_lsp
from tests.support.models import tiny_tokenizer


def follows(corpora, model, language, text):
    context = np.array(model.tokenizer.encode(text), np.int32)
    rows = corpora.for_language(language).lookup(context, min_suffix=len(context)).continuations
    return {model.tokenizer.decode(row[row >= 0].tolist()) for row in rows}


def test_an_open_library_follows_builds_by_language(words, tmp_path):
    corpora = Corpora(words.tokenizer, budget_ms=0)
    assert corpora.for_language("python") is None
    build(words, write_files(tmp_path / "a", {"a.py": "name = one"}), name="a")
    build(words, write_files(tmp_path / "b", {"b.ts": "name = two"}), name="b")
    assert corpora.for_language("python") is None  # a decode must not look at the disk
    corpora.refresh()
    assert follows(corpora, words, "python", "name =") == {" one"}
    assert follows(corpora, words, "typescriptreact", "name =") == {" two"}
    assert follows(corpora, words, "", "name =") == {" one", " two"}
    assert corpora.for_language("rust") is None
    assert corpora.for_language("python") is corpora.for_language("python")

    build(words, write_files(tmp_path / "a", {"a.py": "name = three"}), name="a")
    corpora.refresh()
    assert follows(corpora, words, "python", "name =") == {" three"}
    rest_lsp("corpus", "remove", "a")
    corpora.refresh()
    assert corpora.for_language("python") is None


def test_a_spent_time_budget_gives_fewer_matches(words, tmp_path):
    build(words, write_files(tmp_path, {f"{n}.py": code(n) for n in range(30)}), segment_text=1000)
    context = np.array(words.tokenizer.encode("():\n   "), np.int32)
    hurried, patient = (Corpora(words.tokenizer, budget_ms=ms) for ms in (1e-5, 0))
    assert patient.for_language("python").lookup(context).total == 30
    assert hurried.for_language("python").lookup(context).total < 30


def test_each_tokenizer_has_its_own_corpora(words, tmp_path):
    folder = shutil.copytree(words.folder, tmp_path / "other")
    tiny_tokenizer(300).save(str(folder / "tokenizer.json"))
    other, source = Model.load(folder), write_files(tmp_path / "src", {"a.py": code(1)})
    mine = build(words, source)
    assert Corpora(other.tokenizer).for_language("python") is None
    build(other, source)
    assert "--tokenizer" in refusal("corpus", "remove", "test")
    rest_lsp("corpus", "remove", "test", "--tokenizer", mine["tokenizer"])
    assert Corpora(words.tokenizer).for_language("python") is None
    assert texts(other) == [code(1)]


def test_folders_of_one_name_do_not_replace_each_other(words, tmp_path):
    one, two = (write_files(tmp_path / n / "src", {"a.py": code(n)}) for n in "12")
    names = [build(words, source, name="")["name"] for source in (one, two, one, two)]
    assert names[0] == names[2] == "src" != names[1] == names[3]


def test_build_list_check_and_remove(words, tmp_path):
    source = write_files(tmp_path / "my code", {"a.py": code(1), "b.py": code(1)})
    built = rest_lsp("corpus", "build", source, "--model", words.folder)
    assert "1 duplicate" in built.stdout
    [listed] = json.loads(rest_lsp("corpus", "list", "--json").stdout)
    assert listed["tokens"] == len(words.tokenizer.encode(code(1)))
    assert (listed["name"], listed["sources"]) == ("my-code", [str(source)])
    assert "my-code: sound" in rest_lsp("corpus", "check").stdout

    [segment] = corpus_folder(words.tokenizer, "my-code").glob("*.seg")
    segment.write_bytes(segment.read_bytes()[:-9])
    result = rest_lsp("corpus", "check", "my-code", check=False)
    assert result.returncode == 1
    assert segment.name in result.stdout
    assert "damaged" in rest_lsp("corpus", "list").stdout
    corpora = Corpora(words.tokenizer)
    assert corpora.for_language("python") is None
    assert segment.name in corpora.problems[0]

    for name in ("", "..", "other"):
        assert "no corpus" in refusal("corpus", "remove", name)
    rest_lsp("corpus", "remove", "my-code")
    assert "No corpus" in rest_lsp("corpus", "list").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "one kind of source"),
        (["missing"], "Check the path"),
        (["."], "nothing to build"),
        ([".", "--name", "../up"], "cannot be called"),
        ([".", "--license", "mit"], "without --license"),
        ([".", "--ray", "local"], "HOST:PORT"),
    ],
)
def test_a_bad_command_gets_one_line(words, tmp_path, arguments, advice):
    assert advice in refusal("corpus", "build", *arguments, "--model", words.folder, cwd=tmp_path)


def test_two_builds_of_one_name_do_not_mix(words, tmp_path):
    with locked(corpus_folder(words.tokenizer, "test")):
        source = write_files(tmp_path, {"a.py": code(1)})
        assert "being built" in refusal(
            "corpus", "build", source, "--name", "test", "--model", words.folder
        )
    with pytest.raises(UserError, match="no corpus"):
        texts(words)


def test_a_corpus_of_format_1_still_opens(home):
    fixture = Path(__file__).parent / "format-1"
    shutil.copytree(fixture / "corpora", home / "corpora")
    model = Model.load(fixture)
    assert follows(Corpora(model.tokenizer, budget_ms=0), model, "python", "ab ") == {"ba\n"}
    assert "sample: 4 tokens in 1 documents" in rest_lsp("corpus", "list").stdout
