"""Models of real shapes with random weights, which take as long as trained ones."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rest_lsp.bench.support.shapes import TOKENIZERS, named_shape
from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

Sizes = dict[str, tuple[int, ...]]

_POOL_VALUES = 4_000_037  # a prime, so that no two rows of a matrix are alike
# The layers' type and the head's, for each value of `quantize`.
GGUF_TYPES = {"int8": ("Q8_0", "Q8_0"), "int4": ("Q4_0", "Q8_0")}


@contextmanager
def random_checkpoint(name: str, progress: Progress) -> Iterator[Path]:
    """A temporary folder with the weights and config.json."""
    config, shape = named_shape(name)
    size = checkpoint_bytes(shape)
    with tempfile.TemporaryDirectory(prefix="rest-lsp-", ignore_cleanup_errors=True) as scratch:
        if shutil.disk_usage(scratch).free < size:
            raise UserError(
                f"The checkpoint takes {size / 1e9:.1f} GB. Set TMPDIR to a larger disk."
            )
        folder = Path(scratch, "model")
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        save_random_weights(folder, shape, progress)
        yield folder


@contextmanager
def random_model(name: str, tokenizer: str | None, progress: Progress) -> Iterator[Path]:
    """The same with a real tokenizer, which also decides the prompt's layout."""
    config, shape = named_shape(name)
    source = open_model(Settings(model=tokenizer or TOKENIZERS[name]), progress, weights=False)
    if source.tokenizer.size > shape.vocab:
        raise UserError(f"{source.name} has more tokens than {name}. Use that shape's tokenizer.")
    config |= {key: source.config.get(key) for key in ("bos_token_id", "eos_token_id")}
    with random_checkpoint(name, progress) as folder:
        (folder / "config.json").write_text(json.dumps(config))
        for file in source.folder.glob("tokenizer*.json"):
            shutil.copyfile(file, folder / file.name)
        yield folder


def checkpoint_bytes(shape: Shape) -> int:
    return sum(2 * math.prod(size) for size in shape.tensors().values())


def save_random_weights(folder: Path, shape: Shape, progress: Progress) -> None:
    """bfloat16, a shard for each layer. Every matrix repeats one pool from a random offset."""
    random = np.random.default_rng(0)
    pool = (0.02 * random.standard_normal(_POOL_VALUES, np.float32)).view(np.uint32) >> 16
    pool, one = pool.astype(np.uint16), np.uint16(0x3F80)
    shards = list(_shards(shape))
    files: dict[str, str] = {}
    for number, sizes in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        files |= dict.fromkeys(sizes, file)
        with (folder / file).open("wb") as stream:
            stream.write(_header(sizes))
            for name, size in sizes.items():
                values = [one] if "norm" in name else np.roll(pool, random.integers(len(pool)))
                stream.write(np.resize(values, size).data)
        progress("Saving random weights", number, len(shards))
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def _shards(shape: Shape) -> Iterator[Sizes]:
    for weights in (shape.outer_weights(), *map(shape.layer_weights, range(shape.layers))):
        yield {name: size for parts in weights.values() for name, size in parts.items()}


def _header(sizes: Sizes) -> bytes:
    entries, end = {}, 0
    for name, size in sizes.items():
        begin, end = end, end + 2 * math.prod(size)
        entries[name] = {"dtype": "BF16", "shape": size, "data_offsets": [begin, end]}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def save_random_gguf(model: Model, quantize: str) -> Path:
    """A twin of a random model for llama.cpp, in its folder. Only for Qwen's tokenizer."""
    import gguf

    shape, random = Shape.of(model.config), np.random.default_rng(0)
    if shape is None or model.tokenizer.marker("<|fim_middle|>") is None:
        raise UserError("Only Qwen's shapes are made for llama-server. Pass --gguf too.")
    path, family = model.folder / "peer.gguf", model.config["model_type"]
    writer = gguf.GGUFWriter(path, family)
    writer.add_block_count(shape.layers)
    writer.add_context_length(shape.max_positions)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.intermediate)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_rope_freq_base(shape.rope["rope_theta"])
    writer.add_layer_norm_rms_eps(shape.norm_eps)

    # llama.cpp finds the infill markers by their names.
    described = json.loads((model.folder / "tokenizer.json").read_bytes())
    pieces = {token: piece for piece, token in described["model"]["vocab"].items()}
    markers = {added["id"]: added["content"] for added in described["added_tokens"]}
    named, kinds = pieces | markers, gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([named.get(token, f"[PAD{token}]") for token in range(shape.vocab)])
    writer.add_token_types(
        [kinds.CONTROL if token in markers else kinds.NORMAL for token in range(shape.vocab)]
    )
    merges = described["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    writer.add_eos_token_id(min(markers))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], shape.layers)
    layers, head = GGUF_TYPES.get(quantize, ("F16", "F16"))
    for name, size in shape.tensors().items():
        stored = "F32" if len(size) == 1 else layers if ".layers." in name else head
        kind = gguf.GGMLQuantizationType[stored]
        values = 0.02 * random.standard_normal((251, size[-1]), np.float32) + ("norm" in name)
        rows = gguf.quantize(values, kind)
        data = rows[0] if len(size) == 1 else np.resize(rows, (size[0], rows.shape[1]))
        writer.add_tensor(names.get_name(name, (".weight", ".bias")) or name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
