"""Writes a model's folder as a GGUF file, by the conventions of llama.cpp's converter."""

import json

import gguf
import numpy as np
from gguf import TokenType

from rest_lsp.engine.quantized import FLOAT_TYPES, Weight

SCALES = {
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}


def random_weight(random, dtype, rows, columns):
    """The package cannot make K-quants, but any bytes are one, given small enough scales."""
    kind = gguf.GGMLQuantizationType[dtype]
    if not dtype.endswith("_K"):
        data = gguf.quantize(0.2 * random.standard_normal((rows, columns), np.float32), kind)
        return Weight(dtype, data.view(FLOAT_TYPES.get(dtype, np.uint8)))
    blocks = random.integers(256, size=(rows * columns // 256, gguf.GGML_QUANT_SIZES[kind][1]))
    blocks = blocks.astype(np.uint8)
    scales = blocks[:, -2:] if dtype == "Q6_K" else blocks[:, :4]
    units = {"Q4_K": [4e-4, 3e-3], "Q5_K": [2e-4, 3e-3], "Q6_K": [1e-4]}[dtype]
    scales.view(np.float16)[:] = random.uniform(0.5, 1, (len(blocks), 1)) * units
    return Weight(dtype, blocks.reshape(rows, -1))


def vocabulary_keys(tokenizer, size, pre="gpt-2"):
    """`tokenizer` is the content of a byte-level tokenizer.json."""
    tokens, types = [f"[PAD{i}]" for i in range(size)], [TokenType.UNUSED] * size
    for piece, token in tokenizer["model"]["vocab"].items():
        tokens[token], types[token] = piece, TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    keys = {"model": "gpt2", "pre": pre, "tokens": tokens, "merges": merges}
    keys |= {"token_type": list(map(int, types)), "eos_token_id": 0}
    return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}


def write_gguf(path, keys, tensors):
    writer = gguf.GGUFWriter(path, keys["general.architecture"])
    for key, value in keys.items():
        if key != "general.architecture":
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, weight in tensors.items():
        writer.add_tensor(name, weight.data, raw_dtype=gguf.GGMLQuantizationType[weight.dtype])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def save_gguf(folder, path, keys=None, tensors=None):
    """`keys` and `tensors` are added to the folder's, or replace them."""
    from safetensors.numpy import load_file

    config = json.loads((folder / "config.json").read_text())
    family, heads = config["model_type"], config["num_attention_heads"]
    head_dim = config.get("head_dim") or config["hidden_size"] // heads
    own = {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": heads,
        "attention.head_count_kv": config["num_key_value_heads"],
        "attention.key_length": head_dim,
        "attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "rope.freq_base": float(config["rope_parameters"]["rope_theta"]),
    } | {key: float(config[name]) for name, key in SCALES.items() if name in config}
    all_keys = {"general.architecture": family} | {f"{family}.{k}": v for k, v in own.items()}
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    all_keys |= vocabulary_keys(tokenizer, config["vocab_size"]) | (keys or {})

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], own["block_count"])
    converted = {}
    for name, values in load_file(folder / "model.safetensors").items():
        if family in ("llama", "granite") and name.endswith(("q_proj.weight", "k_proj.weight")):
            halves = values.reshape(-1, 2, head_dim // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        converted[names.get_name(name, (".weight", ".bias"))] = Weight("F32", values)
    return write_gguf(path, all_keys, converted | (tensors or {}))
