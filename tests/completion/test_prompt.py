import argparse
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rest_lsp.completion.healing import Healer
from rest_lsp.completion.prompt import PromptBuilder
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.indexing.workspace import WorkspaceIndex
from tests.completion.scripted import LAYOUTS, Session, model_in

SOURCE = Path(argparse.__file__).read_text()
METHOD = SOURCE.index("    def ", 30_000)


REAL = ["smollm", "codellama-spm", "codellama-psm", "qwen", "starcoder"]


@pytest.mark.parametrize("name", REAL)
def test_tokenizing_in_pieces_equals_tokenizing_whole(name):
    model = model_in(name)
    builder = PromptBuilder(model, 4096)
    for text in (SOURCE[:30_000], "a\n\n\tb \n  東京 c\n🎉x\r\nit's é\u0301 \n\n", "one line", ""):
        assert builder.encode(text) == model.tokenizer.encode(text)


@pytest.mark.parametrize("name", REAL)
def test_a_cursor_at_any_offset_inside_a_word_continues_that_word(name):
    model, start, line = model_in(name), "def f(μ):\n", "    return response.headers['東京']"
    session = Session("‸", model=model, draft="none")
    whole = model.tokenizer.encode(start + line)
    for offset in range(len(line) - 1):
        session.completer.forget(session.buffer.uri)
        session.show(start + "‸\n\nx = 1\n")
        session.says(line + "\n␄")
        session.show(f"{start}{line[:offset]}‸\n\nx = 1\n")
        result = session.complete()
        assert session.accept() == f"{start}{line}\n\nx = 1\n"
        # The model wrote the word in its usual tokens, not as a typed half and the rest.
        if line[:offset].endswith(("re", "retur", "resp", "respons")):
            word = b" return" if offset < 10 else b" response"
            (token,) = (token for token in whole if model.tokenizer.pieces[token] == word)
            assert token in result.token_ids


def test_a_byte_token_never_stands_in_for_the_token_with_the_same_bytes():
    tokenizer = model_in("codellama").tokenizer
    healer, byte_s, letter_s = Healer(tokenizer), 118, 29879
    assert tokenizer.pieces[byte_s] == tokenizer.pieces[letter_s] == b"s"
    for typed in (b"s", b"sx"):  # `sx` is two tokens
        allowed = healer.allowed(typed, [])
        assert letter_s in allowed and byte_s not in allowed
    # A line break has no other token, and neither has a lone byte of a character.
    assert list(healer.allowed(b"\n", [])) == [13]
    assert 0xF0 + 3 in healer.allowed("🎉".encode(), [])


@pytest.mark.parametrize("name", REAL)
def test_markers_in_a_file_stay_text(name):
    model = model_in(name)
    markers = " <EOT> <FILL_ME> </s> <|fim_middle|> <|endoftext|> <fim_suffix> <PRE>"
    prompts = [
        Session(f"# {text}\nx = 1\n‸\n# {text}\n", model=model).complete().prompt_token_ids
        for text in ("plain", markers)
    ]
    plain, marked = ([t for t in ids if t in model.tokenizer.control_ids] for ids in prompts)
    assert plain == marked
    assert model.tokenizer.decode(prompts[1]).count(markers) == 1 + model.layout.infills


def tokens_read_per_key(model, keys, *, closes_brackets=False, **settings):
    """Types with no suggestion to type through, so that every key reaches the engine."""
    rest = SOURCE[SOURCE.index("\n\n", METHOD + keys) :]
    session = Session(f"{SOURCE[:METHOD]}‸{rest}", model=model, draft="none", **settings)
    session.says("␄").idle()
    reads = []
    for key in SOURCE[METHOD : METHOD + keys]:
        session.before += key
        if closes_brackets and key in "()":
            session.after = ")" + session.after if key == "(" else session.after[1:]
        reads.append(session.complete().prompt_tokens_read)
    return reads


@pytest.mark.parametrize("name", REAL)
def test_typing_reads_only_the_last_few_tokens_again(name):
    reads = tokens_read_per_key(model_in(name), 400, closes_brackets=True)
    print(f"{name}: median {statistics.median(reads)}, most {max(reads)} of {len(reads)} keys")
    assert statistics.median(reads) <= 2
    assert max(reads) <= 8


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("below", [SOURCE[SOURCE.index("\n\n", METHOD) :], "\n", ""], ids=len)
def test_enter_backspace_and_auto_closed_brackets_keep_the_cache(layout, below):
    above = SOURCE[:METHOD]
    session = Session(f"{above}x‸{below}", model=model_in(layout), draft="none").says("␄")
    session.idle()
    for edited in ["x(‸)", "x([‸])", "x([\n  ‸\n])", "x([\n  a‸\n])", "x([‸])", "x‸", "‸"]:
        session.show(above + edited + below)
        assert session.complete().prompt_tokens_read <= 8, edited
    session.show(f"{above.rstrip()}‸{below}")
    assert session.complete().prompt_tokens_read <= 8


def test_typed_text_follows_the_middle_marker_and_the_split_moves_only_while_idle():
    model, typed = model_in("qwen"), SOURCE[METHOD : METHOD + 2000]
    session = Session(f"{SOURCE[:300]}\na\nb\nc‸\nbelow\n", model=model).says("␄")

    def middle():
        ids = session.complete().prompt_token_ids
        return model.tokenizer.decode(ids[ids.index(model.tokenizer.marker("<|fim_middle|>")) :])

    assert middle().startswith("a\nb\n")
    for start in range(0, len(typed), 250):
        session.before += typed[start : start + 250]
        assert middle().startswith("a\nb\nc" + typed[:start])
    session.idle()
    session.before += "x"
    assert middle().count("\n") <= 3


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cold_key_gets_a_short_prompt_until_the_long_one_is_read(layout):
    marked = f"{SOURCE[:METHOD]}x‸\n{SOURCE[METHOD:]}"
    session, patient = (Session(marked, model=model_in(layout)).says("␄") for _ in range(2))
    session.engine.pass_ms *= 10
    assert session.complete(hurried=True).prompt_tokens_read <= 400
    idle = session.completer.idle(session.request(), session.settings)
    for _ in range(10):
        next(idle)
    idle.close()
    session.before += "y"
    assert session.complete(hurried=True).prompt_tokens_read <= 4

    session.idle()

    result = session.complete(hurried=True)
    assert not result.cached and result.prompt_tokens_read <= 4
    assert len(result.prompt_token_ids) >= len(patient.complete().prompt_token_ids) > 600


def test_a_fast_engine_needs_no_short_prompt_and_reads_ahead_in_long_passes():
    cold, opened = (Session(SOURCE[:METHOD] + "x‸").says("␄") for _ in range(2))
    for session in cold, opened:
        session.engine.pass_ms[:] = np.linspace(5, 7, len(session.engine.pass_ms))
    assert cold.complete(hurried=True).prompt_tokens_read > 600
    opened.backend.prefill_chunk, opened.backend.passes = 512, 0
    opened.idle()
    assert opened.backend.passes == 2


def test_the_window_moves_in_rare_jumps():
    reads = tokens_read_per_key(model_in("codellama-spm"), 1500, prefix_tokens=400)
    assert 1 <= sum(read > 20 for read in reads) <= 6


def test_an_edit_above_the_window_keeps_the_cache():
    session = Session(SOURCE[:METHOD] + "    def ‸").says("␄")
    assert session.complete().prompt_tokens_read > 500
    session.before = "import os\n" + session.before + "x"
    assert session.complete().prompt_tokens_read <= 4


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "marked",
    ["‸", "x‸", " ‸", SOURCE + "‸" + SOURCE, "x=1;" * 50_000 + "‸", "🎉" * 5000 + "‸" + "🎉" * 5000,
     " " * 50_000 + "‸", "a\n" + " " * 50_000 + "x‸", "\n" * 50_000 + "‸"],
    ids=range(9),
)  # fmt: skip
def test_any_buffer_fits_a_small_cache(layout, marked):
    session = Session(marked, model=model_in(layout), max_length=256)
    session.backend.scripts = [b"nothing"]
    session.idle()
    assert len(session.complete().prompt_token_ids) <= 256 - 64


def test_a_name_from_an_earlier_cell_is_in_the_prompt():
    session = Session("summary = ‸", context=RepositoryContext(None, model_in().tokenizer)).says(
        "␄"
    )
    for name in ("quarterly_revenue", "yearly_revenue"):
        result = session.complete(earlier_cells=(f"{name} = load()\n",))
        assert f"{name} = load()\n" in session.model.tokenizer.decode(result.prompt_token_ids)


class Project:
    def __init__(self, root):
        self.shapes, tokenizer = root / "shapes.py", model_in().tokenizer
        self.shapes.write_text("def circle_area(radius):\n    return 3 * radius**2\n")
        self.index = WorkspaceIndex(root, tokenizer)
        self.index.update()
        self.context = RepositoryContext(self.index, tokenizer)
        marked, path = "import shapes\n\narea = shapes.‸", root / "main.py"
        self.session = Session(marked, path=path, index=self.index, context=self.context).says("␄")

    def prompt(self, **options):
        result = self.session.complete(**options)
        return self.session.model.tokenizer.decode(result.prompt_token_ids)


def test_new_context_is_read_while_idle_and_never_holds_up_a_key(tmp_path):
    project = Project(tmp_path)
    session = project.session
    assert "circle_area" not in project.prompt()
    project.context.refresh()
    session.backend.prefill_chunk, session.backend.passes = 2, 0
    idle = session.completer.idle(session.request(), session.settings)
    while not session.backend.passes:
        next(idle)
    idle.close()

    session.before += "c"
    assert session.complete().prompt_tokens_read <= 4
    session.idle()
    session.before += "i"
    result = session.complete()
    assert result.prompt_tokens_read <= 4
    assert "circle_area" in session.model.tokenizer.decode(result.prompt_token_ids)


def test_a_change_to_another_file_reaches_the_next_prompt(tmp_path):
    project = Project(tmp_path)
    project.context.refresh()
    assert "circle_area" in project.prompt()
    project.shapes.write_text("def square_area(side):\n    return side**2\n")
    project.index.update()
    prompt = project.prompt()
    assert "square_area" in prompt and "circle_area" not in prompt

    text = "def ring_area(inner, outer):\n    pass\n"
    unsaved = replace(project.session.buffer, uri="file:///shapes", path=project.shapes, text=text)
    assert "def ring_area(inner, outer):" in project.prompt(open_buffers=(unsaved,))


@pytest.mark.parametrize(
    ("said", "typed", "survives"),
    [("␄", "", False), ("circus(1)\n", "", False), ("circus(1)\n", "circ", False),
     ("circus(1)\n", "circus(", True)],
)  # fmt: skip
def test_better_context_drops_what_was_cached_unless_it_is_being_typed(
    tmp_path, said, typed, survives
):
    project = Project(tmp_path)
    session = project.session.says(said)
    session.complete()
    session.before += typed
    assert session.complete().cached
    project.context.refresh()
    session.idle()
    assert session.complete().cached == survives


def test_a_change_to_another_file_drops_what_was_cached_even_with_no_context(tmp_path):
    project = Project(tmp_path)
    session = project.session
    session.settings = replace(session.settings, context_tokens=0)
    session.complete()
    assert session.complete().cached
    project.shapes.write_text("def square_area(side):\n    return side**2\n")
    project.index.update()
    assert not session.complete().cached


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("language", ["gitcommit", "git-commit"])
def test_the_diff_below_a_commit_message_comes_before_it(name, language):
    model, diff = model_in(name), "diff --git a/cart.py b/cart.py\n+def total(): ...\n"
    session = Session(f"Sum the‸\n# Please enter a message\n{diff}", model=model, language=language)
    prompt = model.tokenizer.decode(session.complete().prompt_token_ids)
    assert prompt.index("+def total()") < prompt.index("Sum")
