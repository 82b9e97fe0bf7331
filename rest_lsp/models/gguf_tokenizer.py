"""A GGUF file's vocabulary as a tokenizer.json and a tokenizer_config.json.

Indexes and corpora are named after a hash of the tokenizer.json. So each family's is spelled here
as its makers publish it, down to the keys that mean nothing: an equal hash proves equal ids.
"""

from typing import Any

from gguf import TokenType

from rest_lsp.models.gguf_file import GgufFile

Json = dict[str, Any]


def _byte_level(own_pattern: bool = True, trim_offsets: bool = True) -> Json:
    step = {"type": "ByteLevel", "add_prefix_space": False}
    return step | {"trim_offsets": trim_offsets, "use_regex": own_pattern}


def _split(pattern: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _steps(*steps: Json, normalizer: Json | None = None, **options: Any) -> Json:
    splitter = {"type": "Sequence", "pretokenizers": list(steps)} if steps[1:] else steps[0]
    return {"normalizer": normalizer, "pre_tokenizer": splitter, "model": options}


_BPE = {
    "type": "BPE",
    "dropout": None,
    "unk_token": None,
    "continuing_subword_prefix": None,
    "end_of_word_suffix": None,
    "fuse_unk": False,
    "byte_fallback": False,
}
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_SIGNS, _SPACES = r"| ?[^\s\p{L}\p{N}]+[\r\n]*", r"|\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGITS = {"type": "Digits", "individual_digits": True}
_NFC = {"type": "NFC"}
_CL100K = _split(_WORDS + r"\p{N}{1,3}" + _SIGNS + _SPACES), _byte_level(False)
_DEEPSEEK = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-\ud7ff]+")

_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_DEFAULT = (r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9]{3}")

_BY_PRE_TOKENIZER = {
    "default": _steps(*map(_split, _DEFAULT), _byte_level(False)),  # llama.cpp's
    "smollm": _steps(_DIGITS, _byte_level(), ignore_merges=False),
    "starcoder": _steps(_DIGITS, _byte_level()),
    "refact": _steps(_DIGITS, _byte_level()),
    "gpt-2": _steps(_byte_level()),
    "mellum": _steps(_byte_level()),
    "qwen2": _steps(
        _split(_WORDS + r"\p{N}" + _SIGNS + _SPACES),
        _byte_level(False, trim_offsets=False),
        normalizer=_NFC,
        continuing_subword_prefix="",
        end_of_word_suffix="",
    ),
    "llama-bpe": _steps(*_CL100K, ignore_merges=True),
    "dbrx": _steps(*_CL100K),  # Granite 4
    "seed-coder": _steps(
        _split(_WORDS + r"\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+" + _SPACES),
        _byte_level(False),
        normalizer=_NFC,
    ),
    "deepseek-coder": _steps(*map(_split, _DEEPSEEK), _DIGITS, _byte_level(False)),
}
# Files from before llama.cpp renamed these keys use the second name.
_INFILL_KEYS = (("fim_pre", "prefix"), ("fim_suf", "suffix"), ("fim_mid", "middle"))


def describe_tokenizer(file: GgufFile) -> tuple[Json, Json]:
    keys = {key.removeprefix("tokenizer.ggml."): value for key, value in file.metadata.items()}
    tokens, types = keys["tokens"], list(keys["token_type"])
    named = [keys.get(f"{new}_token_id", keys.get(f"{old}_token_id")) for new, old in _INFILL_KEYS]
    infill: list[Any] = [] if None in named else named
    for token in infill:
        types[token] = TokenType.CONTROL
    added = [
        {"id": token, "content": tokens[token], "special": kind != TokenType.USER_DEFINED}
        | dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        for token, kind in enumerate(types)
        if kind in (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)
    ]
    # Markers and padding that follow the learned tokens are no part of the vocabulary.
    end = 1 + max(token for token, kind in enumerate(types) if kind == TokenType.NORMAL)
    vocabulary = {piece: token for token, piece in enumerate(tokens[:end])}

    # Files from before May 2024 do not say how text is split. Qwen's all split it one way.
    is_qwen = str(keys.get("general.architecture")).startswith("qwen")
    keys.setdefault("pre", "qwen2" if is_qwen else "default")
    if keys["model"] == "llama":
        options = {"unk_token": tokens[keys.get("unknown_token_id", 0)]}
        options |= {"fuse_unk": True, "byte_fallback": True}
        space = {"type": "Prepend", "prepend": "▁"} if keys.get("add_space_prefix", True) else None
        steps: Json = {"normalizer": space, "model": options}
        merges = _merges_from_scores(vocabulary, keys["scores"])
    elif keys["model"] == "gpt2" and keys.get("pre") in _BY_PRE_TOKENIZER:
        steps, merges = _BY_PRE_TOKENIZER[keys["pre"]], keys["merges"]
    else:
        raise file.refusal(
            f"has an unknown tokenizer ({keys['model']!r:.30}, {keys.get('pre')!r:.30})",
            "Choose a newer file of this model, or its safetensors",
        )
    model = _BPE | steps["model"] | {"vocab": vocabulary, "merges": merges}

    starts_with_bos = keys["model"] == "llama" or keys.get("pre") == "llama-bpe"
    config = {
        "add_bos_token": keys.get("add_bos_token", starts_with_bos),
        "chat_template": keys.get("tokenizer.chat_template"),
        "infill_tokens": [tokens[token] for token in infill],
    }
    for name in ("bos_token", "eos_token"):
        config[name] = tokens[keys[f"{name}_id"]] if f"{name}_id" in keys else None
    return steps | {"added_tokens": added, "model": model}, config


def _merges_from_scores(vocabulary: dict[str, int], scores: list[float]) -> list[list[str]]:
    """SentencePiece joins whichever pair makes the piece with the best score."""
    ranked = sorted(
        (-scores[token], token, vocabulary[piece[:cut]], [piece[:cut], piece[cut:]])
        for piece, token in vocabulary.items()
        for cut in range(1, len(piece))
        if piece[:cut] in vocabulary and piece[cut:] in vocabulary
    )
    return [pair for *_, pair in ranked]
