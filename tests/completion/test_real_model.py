from dataclasses import replace

import pytest

from rest_lsp.bench.support.scratch import write_tree
from rest_lsp.completion import Request
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.raw import continue_text
from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.errors import UserError
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.completion.scripted import CURSOR, finish

SETTINGS = Settings(time_budget_ms=0, max_tokens=24)
CODE = "def total_price(prices):\n    result = sum(prices)\n    "


@pytest.fixture(scope="module")
def loaded(smollm):
    settings = Settings(model=smollm, device="cpu", threads=1)
    model = open_model(settings)
    engine = load_engine(model, settings)
    yield model, engine
    engine.close()


def suggest(loaded, marked, **options):
    buffer = Buffer("file:///a.py", None, "python", marked.replace(CURSOR, ""))
    request = Request(buffer, marked.index(CURSOR), **options)
    return [it.text for it in finish(Completer(*loaded).complete(request, SETTINGS)).suggestions]


def test_a_line_is_finished_from_any_offset(loaded):
    line = "return result"
    for offset in range(1, len(line)):
        assert suggest(loaded, f"{CODE}{line[:offset]}‸")[0] == line[offset:]


def test_an_empty_call_gets_a_suggestion(loaded):
    assert suggest(loaded, f"{CODE}print(‸)") == ["result"]
    assert suggest(loaded, "print(‸)")


def test_an_invoked_request_gives_three_different_candidates(loaded):
    assert len(set(suggest(loaded, f"{CODE}if ‸", invoked=True))) == 3


class Typing:
    """Keys with no pause between them, so the prompt keeps the context that it began with."""

    def __init__(self, loaded, root, files, before, **options):
        write_tree(root, files)
        index = WorkspaceIndex(root, loaded[0].tokenizer)
        index.update()
        context = RepositoryContext(index, loaded[0].tokenizer)
        context.refresh()
        self.completer = Completer(*loaded, index=index, context=context)
        self.file, self.text, self.settings = root / "new.py", before, replace(SETTINGS, **options)
        self.shown()

    def shown(self, keys=""):
        for key in keys or [""]:
            self.text += key
            request = Request(
                Buffer("file:///new.py", self.file, "python", self.text), len(self.text)
            )
            result = finish(self.completer.complete(request, self.settings))
        return "".join(it.text for it in result.suggestions)


VCS = {"vcs.py": "def is_in_rebase_state():\n    return False\n"}
STORE = {"pkg/store.py": "def open_ledger(path):\n    return open(path)\n"}


@pytest.mark.parametrize(
    ("files", "before", "keys", "rest"),
    [
        (VCS, "import vcs\n\n\ndef tidy():\n    ", "if vcs.is_in", "_rebase_state"),
        (STORE, "import os\n", "from pkg.store import ", "open_ledger"),
        (STORE, "from pkg import store\n\n\ndef load(path):\n    ", "with store.", "open_ledger"),
    ],
    ids=["half a name", "an import", "a dot"],
)
def test_a_name_from_another_file_arrives_while_typing(loaded, tmp_path, files, before, keys, rest):
    assert Typing(loaded, tmp_path, files, before).shown(keys).startswith(rest)


@pytest.mark.parametrize("guidance", [False, True])
def test_without_context_only_guidance_knows_the_name(loaded, tmp_path, guidance):
    typing = Typing(loaded, tmp_path, VCS, "import vcs\nvcs.", context_tokens=0, guidance=guidance)
    assert typing.shown("is_in").startswith("_rebase_state") == guidance


def test_a_new_name_stays_possible(loaded, tmp_path):
    before = "def get_width(box):\n    return box.width\n\n\ndef get_hei"
    assert Typing(loaded, tmp_path, VCS, before).shown().startswith("ght")


def test_plain_continuation_has_no_stop_rules(loaded):
    result = finish(continue_text(*loaded, "1, 2, 3,\n4, 5, 6,\n7", SETTINGS, sampling=GREEDY))
    assert result.suggestions[0].text.startswith(", 8, 9,\n10, 11")
    assert len(result.token_ids) == SETTINGS.max_tokens


@pytest.mark.parametrize("text", ["", "word " * 20_000, "x" * 10**7], ids=len)
def test_plain_continuation_refuses_an_empty_or_overlong_input(loaded, text):
    with pytest.raises(UserError, match=r"nothing to continue|Shorten"):
        finish(continue_text(*loaded, text, SETTINGS, sampling=GREEDY))
