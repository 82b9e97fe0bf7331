"""A checkpoint in a published format whose weights are a table of next tokens."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

from rest_lsp.models.tokenizer import Tokenizer
from tests.support.data import save_published_tokenizer

# The architecture, the size of the vocabulary, and the marker that ends an infill.
FAMILIES = {"qwen": ("qwen2", 151936, "<|endoftext|>"), "codellama": ("llama", 32016, "▁<EOT>")}
_WIDTH, _MARGIN = 64, 25


def save_bigram_model(folder, family, odds):
    """Each text of `odds` is followed by the end marker, and that by more text."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    architecture, size, end = FAMILIES[family]
    save_published_tokenizer(family, folder)
    tokenizer, table = Tokenizer.load(folder), defaultdict(Counter)
    for text, weight in odds.items():
        tokens = [*tokenizer.encode(text), tokenizer.marker(end), *tokenizer.encode(" + leaked")]
        for token, following in pairwise(tokens):
            table[token][following] += weight
    sizes = {"hidden_size": _WIDTH, "intermediate_size": _WIDTH, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": size}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes))
    with torch.no_grad():
        for weight in model.parameters():
            weight.zero_()  # so the layer adds nothing to a token's embedding
        model.model.norm.weight.fill_(_WIDTH**-0.5)
        for column, (token, counts) in enumerate(table.items()):
            model.model.embed_tokens.weight[token, column] = 1
            for following, weight in counts.items():
                model.lm_head.weight[following, column] = _MARGIN + math.log(weight)
    model.save_pretrained(folder)
    return folder
