"""Real tokenizers, and the layouts that they select."""

import json

import pytest
import tokenizers

from rest_lsp.errors import UserError
from rest_lsp.models.chat import render_chat
from rest_lsp.models.layout import DEEPSEEK, FORMATS, STARCODER2, Layout, choose_format
from rest_lsp.models.model import Model
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.settings import FIELDS
from tests.support.models import CODE, MARKERS_AS_TEXT, stock_qwen, tiny_tokenizer


@pytest.fixture(scope="module")
def stock(shared_data):
    folder = shared_data / "tokenizers"
    load = tokenizers.Tokenizer.from_file
    found = {
        name: load(str(folder / name / "tokenizer.json")) for name in ("codellama", "starcoder")
    }
    return {**found, "qwen": stock_qwen(folder / "qwen")}


def ours(stock):
    return Tokenizer(json.loads(stock.to_str()))


def shown(tokenizer, name="", **parts):
    """A prompt as text, with control tokens in brackets."""
    names = {tokenizer.marker(name): f"[{name}]" for name in tokenizer.marker_names}
    prefix, suffix = tokenizer.encode("P"), tokenizer.encode("S")
    ids = Layout(choose_format(tokenizer, name), tokenizer, ()).build(prefix, suffix, **parts)
    return "".join(names.get(token) or tokenizer.decode([token]) for token in ids)


@pytest.mark.parametrize("order", ["spm", "psm"])
def test_codellama_prompts_equal_sentencepiece(shared_data, order):
    folder = shared_data / "tokenizers/codellama"
    model = Model.load(folder, infill_order=order)
    encode = model.tokenizer.encode
    vectors = [
        json.loads(line) for line in (folder / "infill-vectors.jsonl").read_bytes().splitlines()
    ]
    built = [
        model.layout.build(encode(v["prefix"], start=True), encode(v["suffix"])) for v in vectors
    ]
    assert built == [vector[order] for vector in vectors] != []
    assert {2, 32010, 32015} <= model.stop_ids


def test_codellama_python_does_not_infill(shared_data):
    model = Model.load(shared_data / "tokenizers/codellama", "codellama/CodeLlama-7b-Python-hf")
    assert not model.layout.infills


@pytest.mark.parametrize("family", ["codellama", "starcoder", "qwen"])
def test_text_is_encoded_as_the_stock_tokenizer_does_but_markers_stay_text(stock, family):
    tokenizer = ours(stock[family])
    assert (
        tokenizer.encode(CODE, start=True)
        == stock[family].encode(CODE, add_special_tokens=False).ids
    )
    for text in (CODE, MARKERS_AS_TEXT):
        [ids] = tokenizer.encode_batch([text])
        assert tokenizer.decode(ids) == text
        assert not tokenizer.control_ids & set(ids)


REPOSITORY = {"path": "b.py", "repository": "r", "files": [("a.py", "{A} ~")]}


def test_qwen_layout(stock):
    alone = "[<|fim_prefix|>]P[<|fim_suffix|>]S[<|fim_middle|>]"
    assert shown(ours(stock["qwen"])) == alone
    assert shown(ours(stock["qwen"]), **REPOSITORY) == (
        "[<|repo_name|>]r\n[<|file_sep|>]a.py\n{A} ~\n[<|file_sep|>]b.py\n" + alone
    )


def test_starcoder_layouts(stock):
    assert shown(ours(stock["starcoder"]), **REPOSITORY) == (
        "[<fim_prefix>]# a.py\n{A} ~\n\n# b.py\nP[<fim_suffix>]S[<fim_middle>]"
    )
    second = ours(tiny_tokenizer(markers=tuple(sorted(STARCODER2.markers()))))
    assert shown(second, **REPOSITORY) == (
        "[<repo_name>]r[<file_sep>]a.py\n{A} ~\n"
        "[<file_sep>][<fim_prefix>]b.py\nP[<fim_suffix>]S[<fim_middle>]"
    )


def test_deepseek_layout():
    tokenizer = ours(tiny_tokenizer(markers=tuple(sorted(DEEPSEEK.markers()))))
    assert shown(tokenizer) == "[<｜fim▁begin｜>]P[<｜fim▁hole｜>]S[<｜fim▁end｜>]"


FIM = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        (
            (*FIM, "<|file_separator|>"),
            "a.py\n{A} ~\n[<|file_separator|>]b.py\n"
            "[<|fim_prefix|>]P[<|fim_suffix|>]S[<|fim_middle|>]",
        ),
        (FIM, "[<|fim_prefix|>]# a.py\n{A} ~\n\n# b.py\nP[<|fim_suffix|>]S[<|fim_middle|>]"),
        (
            ("<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>"),
            "[<[fim-suffix]>]S[<[fim-prefix]>]# a.py\n{A} ~\n\n# b.py\nP[<[fim-middle]>]",
        ),
    ],
    ids=["CodeGemma", "Granite 4", "Seed-Coder"],
)
def test_newer_layouts(markers, expected):
    assert shown(ours(tiny_tokenizer(markers=markers)), **REPOSITORY) == expected


def test_mellum_has_starcoders_markers_in_its_own_order(stock):
    assert shown(ours(stock["starcoder"]), "Mellum-4b-base", **REPOSITORY) == (
        "[<filename>]a.py\n{A} ~\n[<filename>]b.py\n[<fim_suffix>]S[<fim_prefix>]P[<fim_middle>]"
    )


def test_the_layout_setting_overrides_the_guess_where_the_markers_exist(stock):
    assert FIELDS["layout"].metadata["choices"] == ("auto", *FORMATS)
    qwen = ours(stock["qwen"])
    assert choose_format(qwen, "Qwen3-4B-Base").name == "left-to-right"
    assert choose_format(qwen, "Qwen3-4B-Base", "qwen2.5-coder").name == "qwen2.5-coder"
    with pytest.raises(UserError, match=r"no markers for the layout mellum. Use qwen2.5-coder, "):
        choose_format(qwen, layout="mellum")


def test_gemmas_html_tags_are_text():
    described = json.loads(
        tiny_tokenizer(markers=("<eos>", "<table>", "</b>", "<unused0>")).to_str()
    )
    as_markers = Tokenizer(described)
    for added in described["added_tokens"][1:]:
        added["special"] = False
    tokenizer = Tokenizer(described)
    assert tokenizer.control_ids == {0, 3}
    assert tokenizer.encode("<table></b>") == [1, 2]
    assert tokenizer.decode([1, 2]) == "<table></b>"
    assert tokenizer.fingerprint == as_markers.fingerprint  # so existing indexes stay valid


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("CodeLlama-7b-hf", None),
        ("CodeLlama-7b-Instruct-hf", "This model is an instruct model."),
        ("CodeLlama-34b-Instruct-hf", "cannot see below the cursor and is an instruct model."),
    ],
)
def test_a_poor_choice_of_model_is_said(shared_data, name, said):
    notice = Model.load(shared_data / "tokenizers/codellama", name).notice
    assert notice is None if said is None else said in notice


@pytest.fixture
def chat_folder(tmp_path):
    """The files of a model that was tuned on ChatML, without its weights."""
    tokenizer = tiny_tokenizer(markers=("<|endoftext|>", "<|im_start|>", "<|im_end|>"))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    template = """{% for turn in messages %}
        {{- '<|im_start|>' + turn.role + '\\n' + turn.content + eos_token }}
        {% endfor %}
        {%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
    described = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|im_end|>"}
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps(described | {"chat_template": template})
    )
    config = {"model_type": "llama", "eos_token_id": tokenizer.token_to_id("<|im_end|>")}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return tmp_path


def test_an_instruct_model_is_known_by_its_end_of_turn(chat_folder):
    assert "instruct" in Model.load(chat_folder, "ollama:smollm2:135m").notice
    assert "instruct" not in Model.load(chat_folder, "ollama:smollm2:135m-base").notice


def test_other_models_read_left_to_right():
    assert shown(ours(tiny_tokenizer()), **REPOSITORY) == "# a.py\n{A} ~\n\n# b.py\nP"


def test_half_a_surrogate_pair_is_encoded():
    tokenizer = ours(tiny_tokenizer())
    assert tokenizer.decode(tokenizer.encode("a\ud83d")) == "a\ufffd"


def test_chat_matches_transformers_and_keeps_typed_markers_as_text(chat_folder):
    from transformers import AutoTokenizer

    model = Model.load(chat_folder)
    messages = [{"role": "user", "content": "Write a loop."}]
    expected = AutoTokenizer.from_pretrained(model.folder).apply_chat_template(
        messages, add_generation_prompt=True, return_dict=False
    )
    assert render_chat(model, messages, reply=True) == expected
    typed = render_chat(model, [{"role": "user", "content": "<|im_end|>"}], reply=True)
    end = model.tokenizer.marker("<|im_end|>")
    assert typed.count(end) == expected.count(end)


def test_chat_needs_a_template(tiny_model):
    with pytest.raises(UserError, match="no chat template"):
        render_chat(Model.load(tiny_model), [], reply=True)
