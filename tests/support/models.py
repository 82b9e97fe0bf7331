"""Tiny real models, saved as transformers saves them."""

import argparse
import functools
import json
import shutil
from pathlib import Path

SMOLLM = "HuggingFaceTB/SmolLM2-135M"
CODE = Path(argparse.__file__).read_text()[:20000] + "\tμ = '東京 😋'  \r\n\x0c"
MARKERS_AS_TEXT = "a <EOT> <PRE><FILL_ME></s> <|fim_middle|><fim_prefix><|endoftext|> <EOT><EOT>"

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
GRANITE = {
    "attention_multiplier": 0.11,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.6,
    "logits_scaling": 2.5,
    "rms_norm_eps": 0.01,
}
GRANITE4 = {
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 104,
    "position_embedding_type": "rope",
    "layer_types": ["attention"] * 2,
}
FAMILIES = {
    "llama": ("llama", {"num_key_value_heads": 4}),
    "llama3": ("llama", {"rope_parameters": LLAMA3_ROPE, "head_dim": 32}),
    "qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", {"head_dim": 24}),
    "granite": ("granite", GRANITE),
    "granite4": ("granitemoehybrid", GRANITE | GRANITE4),
}
"""What the project's own passes run: an architecture, and a config that shows its mistakes."""


def stock_qwen(folder):
    from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

    bpe = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    stock = Tokenizer(bpe)
    stock.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    added = json.loads((folder / "tokenizer_config.json").read_text())["added_tokens_decoder"]
    stock.add_tokens([AddedToken(t["content"], special=t["special"]) for t in added.values()])
    return stock


@functools.cache
def tiny_tokenizer(size=512, markers=("<|endoftext|>",)):
    """Byte-level BPE trained on a module of the standard library."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=list(markers),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([Path(argparse.__file__).read_text()], trainer)
    return tokenizer


def save_tiny_model(folder, architecture="llama", *, tokenizer=None, seed=0, dtype=None, **config):
    """Saves random weights and returns the folder. `tokenizer` is a folder to copy one from."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if tokenizer is None:
        tiny_tokenizer().save(str(folder / "tokenizer.json"))
    else:
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(tokenizer / name, folder / name)
    sizes = {
        "vocab_size": 512,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 2048,
        "bos_token_id": 0,
        "eos_token_id": 0,
        # With the usual small weights, a random model repeats one token whatever it attends to.
        "initializer_range": 0.2,
    }
    if architecture != "gpt2":
        sizes |= {"intermediate_size": 160, "num_key_value_heads": 2}
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes | config))
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:  # biases start at 0 and norms at 1, which would hide mistakes
                weight += 0.1 * torch.randn_like(weight)
    model.to(dtype or torch.float32).save_pretrained(folder)
    return folder
