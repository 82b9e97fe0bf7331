"""GGUF files: their tokenizers, where they are found, and what is refused."""

import json
import struct

import numpy as np
import pytest
from gguf import TokenType

from rest_lsp.engine.load import check_model
from rest_lsp.engine.quantized import Weight
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.settings import Settings
from tests.support.commands import refusal, rest_lsp
from tests.support.gguf_files import save_gguf, vocabulary_keys, write_gguf
from tests.support.models import CODE, MARKERS_AS_TEXT, stock_qwen, tiny_tokenizer

NO_LAYERS = {
    "general.architecture": "llama",
    "llama.block_count": 1,
    "llama.embedding_length": 2,
    "llama.attention.head_count": 1,
}


@pytest.fixture(scope="module")
def tiny_gguf(tiny_model, tmp_path_factory):
    return save_gguf(tiny_model, tmp_path_factory.mktemp("gguf") / "tiny.gguf")


def with_vocabulary(tmp_path, keys):
    table = Weight("F32", np.zeros((len(keys["tokenizer.ggml.tokens"]), 2), np.float32))
    return Model.load(
        write_gguf(tmp_path / "m.gguf", NO_LAYERS | keys, {"token_embd.weight": table})
    )


def assert_same_ids(model, from_folder):
    for text in (CODE, MARKERS_AS_TEXT):
        ids = model.tokenizer.encode(text, start=True)
        assert ids == from_folder.encode(text, start=True)
        assert not model.stop_ids & set(ids)
    assert model.tokenizer.pieces == from_folder.pieces


def test_smollm_shares_its_indexes_with_the_folder(tmp_path, smollm):
    folder = open_model(Settings(model=smollm))
    published = json.loads((folder.path / "tokenizer.json").read_bytes())
    model = with_vocabulary(tmp_path, vocabulary_keys(published, 49152, "smollm"))
    assert_same_ids(model, folder.tokenizer)
    # The name of the indexes that the first release wrote.
    assert (
        model.tokenizer.fingerprint
        == folder.tokenizer.fingerprint
        == "e77166c85fc08505314ca9cf9bb9af04"
    )


def test_qwen_gives_the_ids_of_transformers(tmp_path, shared_data):
    from transformers import Qwen2Tokenizer

    folder = shared_data / "tokenizers/qwen"
    keys = vocabulary_keys(json.loads(stock_qwen(folder).to_str()), 151936, "qwen2")
    model = with_vocabulary(tmp_path, keys | {"general.name": "Qwen2.5 Coder 0.5B"})
    stock = Qwen2Tokenizer.from_pretrained(folder).backend_tokenizer
    assert_same_ids(model, Tokenizer(json.loads(stock.to_str())))
    assert (model.layout.name, model.start_ids, model.notice) == ("qwen2.5-coder", (), None)


def sentencepiece_fields(data):
    """The fields of a protocol buffer, as far as a tokenizer.model needs."""
    stream = iter(data)

    def number():
        byte = next(stream)
        return byte if byte < 128 else byte - 128 + 128 * number()

    for tag in stream:
        size = {2: number, 5: lambda: 4}.get(tag % 8)
        yield tag // 8, bytes(next(stream) for _ in range(size())) if size else number()


def test_codellama_shares_its_indexes_and_prompts_with_the_folder(tmp_path, shared_data):
    folder = Model.load(shared_data / "tokenizers/codellama")
    fields = sentencepiece_fields((folder.path / "tokenizer.model").read_bytes())
    pieces = [dict(sentencepiece_fields(value)) for field, value in fields if field == 1]
    keys = {
        "model": "llama",
        "tokens": [piece[1].decode() for piece in pieces],
        "scores": [struct.unpack("<f", piece[2])[0] for piece in pieces],
        "token_type": [piece.get(3, int(TokenType.NORMAL)) for piece in pieces],
        "bos_token_id": 1,
        "prefix_token_id": 32007,
        "suffix_token_id": 32008,
        "middle_token_id": 32009,
    }
    model = with_vocabulary(tmp_path, {f"tokenizer.ggml.{k}": v for k, v in keys.items()})
    assert_same_ids(model, folder.tokenizer)
    assert model.tokenizer.fingerprint == folder.tokenizer.fingerprint
    assert model.layout.build([5], [6]) == folder.layout.build([5], [6]) != [5]


def test_markers_that_only_the_file_names_are_used(tmp_path):
    tokenizer = json.loads(tiny_tokenizer(markers=("<end>", "[A]", "[B]", "[C]")).to_str())
    named = {f"tokenizer.ggml.fim_{n}_token_id": i for i, n in enumerate(["pre", "suf", "mid"], 1)}
    model = with_vocabulary(tmp_path, vocabulary_keys(tokenizer, 512) | named)
    assert model.layout.build([50], [60]) == [1, 50, 2, 60, 3]


def test_a_file_that_does_not_say_how_text_is_split_loads(tmp_path):
    keys = vocabulary_keys(json.loads(tiny_tokenizer().to_str()), 512)
    del keys["tokenizer.ggml.pre"]
    tokenizer = with_vocabulary(tmp_path, keys).tokenizer
    assert tokenizer.decode(tokenizer.encode(CODE)) == CODE


def after(marker, replacement, skip=0):
    def change(data):
        at = data.index(marker) + len(marker) + skip
        return data[:at] + replacement + data[at + len(replacement) :]

    return change


HUGE = struct.pack("<Q", 2**62)
BAD_FILES = {
    "empty": (lambda data: b"", "is not a GGUF file"),
    "a web page": (lambda data: b"<!doctype html>", "is not a GGUF file"),
    "cut in the header": (lambda data: data[:3000], "cut short. Download"),
    "cut in the weights": (lambda data: data[:-100], "cut short. Download"),
    "version": (after(b"GGUF", b"\x09"), "GGUF version 9"),
    "tensor count": (after(b"GGUF", HUGE, 4), "damaged header .a size of"),
    "key count": (after(b"GGUF", HUGE, 12), "damaged header .a size of"),
    "string length": (after(b"GGUF", HUGE, 20), "damaged header .a size of"),
    "array length": (after(b"ggml.tokens", HUGE, 8), "damaged header .a size of"),
    "tensor size": (after(b"token_embd.weight", HUGE, 4), "damaged header .a size of"),
    "new type": (after(b"token_embd.weight", b"\xf0", 20), "has type 240 weights.*Q8_0"),
    "Q3_K": (after(b"token_embd.weight", b"\x0b", 20), "has Q3_K weights.*Q4_K_M"),
    "split": ({"split.count": 3}, "one of 3 parts. Join them"),
    "architecture": ({"general.architecture": "mamba"}, "'mamba' model. Choose a dense llama"),
    "experts": ({"llama.expert_count": 8}, "with experts"),
    "tokenizer": ({"tokenizer.ggml.pre": "new"}, "unknown tokenizer"),
    "rope": ({"llama.rope.scaling.type": "yarn"}, "rotary positions of an unknown kind"),
    "layers": ({"llama.block_count": 2**30}, "damaged header"),
    "fewer layers": ({"llama.block_count": 1}, "unknown weight"),
    "width": ({"llama.embedding_length": 2**30}, "that fits their config"),
    "heads": ({"llama.attention.head_count_kv": 3}, "sizes that cannot be"),
    "context": ({"llama.context_length": -1}, "sizes that cannot be"),
    "a word for a size": ({"llama.feed_forward_length": "wide"}, "sizes that cannot be"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_in_one_line(tiny_model, tiny_gguf, tmp_path, fault):
    (change, message), path = BAD_FILES[fault], tmp_path / "bad.gguf"
    if callable(change):
        path.write_bytes(change(tiny_gguf.read_bytes()))
    else:
        save_gguf(tiny_model, path, change)
    with pytest.raises(UserError, match=message) as error:
        check_model(Model.load(path))
    assert "\n" not in str(error.value)


def test_no_damaged_byte_of_a_header_gives_a_traceback(tiny_gguf, tmp_path):
    data, random, refused = tiny_gguf.read_bytes(), np.random.default_rng(0), 0
    tensors = data.index(b"ggml.eos_token_id")
    for at in [*random.integers(700, size=120), *(tensors + random.integers(1200, size=60))]:
        (tmp_path / "m").write_bytes(data[:at] + random.bytes(1) + data[at + 1 :])
        try:
            check_model(Model.load(tmp_path / "m"))
        except UserError:
            refused += 1
    assert refused > 100


@pytest.fixture
def ollama(tiny_gguf, tmp_path, monkeypatch):
    store = tmp_path / "ollama"
    (store / "blobs").mkdir(parents=True)
    (store / "blobs/sha256-ab12").write_bytes(tiny_gguf.read_bytes())
    layers = [("template", "sha256:ff"), ("model", "sha256:ab12")]
    layers = [{"mediaType": f"application/vnd.ollama.image.{k}", "digest": d} for k, d in layers]
    for name in (
        "manifests/registry.ollama.ai/library/tiny/latest",
        "manifests-v2/ollama.com/library/tiny/1b-q4_K_M",
        "manifests/registry.ollama.ai/someone/tiny/v1",
        "manifests/hf.co/someone/tiny-GGUF/Q8_0",
    ):
        (store / name).parent.mkdir(parents=True)
        (store / name).write_text(json.dumps({"layers": layers}))
    monkeypatch.setenv("OLLAMA_MODELS", str(store))
    return store


@pytest.mark.parametrize(
    "name",
    [
        "tiny",
        "TINY",
        "Someone/Tiny:V1",
        "tiny:1b-q4_k_m",
        "someone/tiny:v1",
        "hf.co/someone/tiny-GGUF:Q8_0",
    ],
)
def test_ollamas_models_are_read_in_place(ollama, name):
    assert open_model(Settings(model=f"ollama:{name}")).path == ollama / "blobs/sha256-ab12"


def test_what_ollama_lacks_is_named_with_the_fix(ollama):
    message = refusal("generate", "--model", "ollama:tiny:7b", stdin="x")
    assert "`ollama pull tiny:7b`, or use a tag that it has: 1b-q4_K_M, latest." in message
    with pytest.raises(UserError, match="is no Ollama name"):
        open_model(Settings(model="ollama:../tiny"))
    (ollama / "blobs/sha256-ab12").unlink()
    with pytest.raises(UserError, match=r"has no GGUF file.*ollama pull"):
        open_model(Settings(model="ollama:tiny"))


def test_a_store_that_may_not_be_read_is_named_as_that(ollama, monkeypatch):
    def refuse(folder):  # as for any user but root, who may run the tests
        raise PermissionError(13, "Permission denied", str(folder))

    monkeypatch.setattr(type(ollama), "iterdir", refuse)
    with pytest.raises(UserError, match="You may not read"):
        open_model(Settings(model="ollama:tiny"))


def test_commands_take_a_file_by_a_relative_path(tiny_model, tiny_gguf, tmp_path):
    def run(*arguments, model=tiny_gguf.name, **options):
        return rest_lsp(*arguments, "--model", model, cwd=tiny_gguf.parent, **options).stdout

    generate = ("generate", "--max-tokens", 8, "--device", "cpu", "--threads", 1, "--draft", "none")
    assert run(*generate, stdin="def") == run(*generate, stdin="def", model=tiny_model) != ""
    (tmp_path / "a.py").write_text(CODE)
    run("corpus", "build", tmp_path, "--name", "sample", "--jobs", 1)
    report = run("doctor", tmp_path, "--device", "cpu")
    assert "cannot see below the cursor" in report
    assert "sample: " in report
