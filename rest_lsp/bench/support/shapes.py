"""The config.json of real models, for benchmarks that run on random weights."""

from typing import Any

from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError

_KEYS = (
    "model_type",
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "tie_word_embeddings",
)
SHAPES = {
    "codellama-7b": ("llama", 32016, 4096, 11008, 32, 32, 32, False),
    "qwen2.5-coder-0.5b": ("qwen2", 151936, 896, 4864, 24, 14, 2, True),
    "qwen2.5-coder-1.5b": ("qwen2", 151936, 1536, 8960, 28, 12, 2, True),
    "smollm2-135m": ("llama", 49152, 576, 1536, 30, 9, 3, True),
    "tiny": ("llama", 32016, 64, 128, 2, 4, 2, False),
}
TOKENIZERS = {
    "codellama-7b": "codellama/CodeLlama-7b-hf",
    "qwen2.5-coder-0.5b": "Qwen/Qwen2.5-Coder-0.5B",
    "qwen2.5-coder-1.5b": "Qwen/Qwen2.5-Coder-1.5B",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M",
    "tiny": "codellama/CodeLlama-7b-hf",
}


def named_shape(name: str) -> tuple[dict[str, Any], Shape]:
    if name not in SHAPES:
        raise UserError(f"There is no shape {name!r:.60}. Use one of {', '.join(SHAPES)}.")
    config = dict(zip(_KEYS, SHAPES[name], strict=True))
    config |= {"max_position_embeddings": 16384, "rope_theta": 1e6, "rms_norm_eps": 1e-5}
    config |= {"bos_token_id": 1, "eos_token_id": 2}
    shape = Shape.of(config)
    assert shape is not None
    return config, shape
