"""Text to ids and ids to bytes, where text can never become a control token."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from rest_lsp.errors import UserError
from rest_lsp.models.description import Description

_SPACE = "▁"
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
_SURROGATE = re.compile("[\ud800-\udfff]")
# CodeLlama keeps its markers among the ordinary pieces, where merges can reach them.
_CODELLAMA_BASE_SIZE = 32000
# Gemma has these among its added tokens, but they are text.
_HTML_TAG = re.compile(
    r"</?(table|caption|thead|tbody|tfoot|t[rhd]|h\d|blockquote|strong|em|[bius]|su[bp]|code)>"
)


class Tokenizer:
    def __init__(self, description: dict[str, Any]) -> None:
        """`description` is the content of a tokenizer.json."""
        model = description["model"]
        vocabulary: dict[str, int] = model["vocab"]
        added = description.get("added_tokens") or []
        self._markers = {t["content"]: t["id"] for t in added if _is_marker(t)}
        if vocabulary.get("▁<PRE>", 0) >= _CODELLAMA_BASE_SIZE:
            self._markers |= {p: i for p, i in vocabulary.items() if i >= _CODELLAMA_BASE_SIZE}
        self._ordinary_added = {t["content"]: t["id"] for t in added if not _is_marker(t)}
        self.size = 1 + max(*vocabulary.values(), *(t["id"] for t in added), 0)
        self._vocabulary = vocabulary
        template = json.dumps(description.get("post_processor"))
        self.template_ids = {int(i) for i in re.findall(r'"ids": \[(\d+)', template)}
        """The control tokens that the stock tokenizer puts around every text."""

        self._sentencepiece = bool(model.get("byte_fallback"))
        first_steps = json.dumps([description.get("normalizer"), description.get("pre_tokenizer")])
        self._leading_space = self._sentencepiece and bool(
            re.search(r'"Prepend"|"prepend_scheme": "(first|always)"', first_steps)
        )
        plain = json.dumps(self._without_markers(description))
        self.fingerprint = hashlib.sha256(plain.encode()).hexdigest()[:32]
        self._encoder = tokenizers.Tokenizer.from_str(plain)
        # Tags come after the fingerprint, which names stores that exist.
        tags = [t["content"] for t in added if _is_tag(t) and t["content"] in vocabulary]
        self._encoder.add_tokens(tags)
        self._markers = {name: i for name, i in self._markers.items() if name not in tags}
        self.control_ids = frozenset(self._markers.values())

    @staticmethod
    def load(path: Path, description: dict[str, Any] | None = None) -> "Tokenizer":
        """From a model's folder or GGUF file, unless its `description` has been read already."""
        description = description or Description.read(path).tokenizer
        if not description:
            raise UserError(f"{path} has no tokenizer.json. Choose a model with one.")
        try:
            if description["model"].get("type", "BPE") == "BPE":
                return Tokenizer(description)
        except Exception:  # the tokenizers library raises plain Exception
            raise UserError(f"The tokenizer in {path} is damaged. Download it again.") from None
        raise UserError(f"The tokenizer in {path} is not BPE. Choose a code model.")

    def marker(self, name: str) -> int | None:
        return self._markers.get(name)

    @property
    def marker_names(self) -> list[str]:
        return list(self._markers)

    def encode(self, text: str, *, start: bool = False) -> list[int]:
        """`start` adds the space that SentencePiece models saw at the start of a text."""
        if start and text and self._leading_space:
            text = " " + text
        return self._encoder.encode(_valid(text), add_special_tokens=False).ids

    def encode_batch(self, texts: Iterable[str]) -> list[list[int]]:
        valid = [_valid(text) for text in texts]
        return [e.ids for e in self._encoder.encode_batch_fast(valid, add_special_tokens=False)]

    def to_bytes(self, ids: Sequence[int]) -> bytes:
        # A model's embedding table may be padded past its tokenizer.
        pieces = self.pieces
        return b"".join([pieces[i] for i in ids if i < self.size])

    def decode(self, ids: Sequence[int]) -> str:
        return self.to_bytes(ids).decode(errors="replace")

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes of each id. Control tokens have none."""
        pieces = [b""] * self.size
        for piece, token in self._vocabulary.items():
            if token not in self.control_ids:
                pieces[token] = self._piece_bytes(piece)
        for piece, token in self._ordinary_added.items():
            pieces[token] = pieces[token] or piece.encode()
        return pieces

    def _piece_bytes(self, piece: str) -> bytes:
        if not self._sentencepiece:
            return piece.translate(_BYTE_OF_CHARACTER).encode("latin-1", errors="ignore")
        if byte := _BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(byte[1])
        return piece.replace(_SPACE, " ").encode()

    def _without_markers(self, description: dict[str, Any]) -> dict[str, Any]:
        model = description["model"]
        pairs = (m.split(" ") if isinstance(m, str) else m for m in model["merges"])
        merges = [pair for pair in pairs if "".join(pair) not in self._markers]
        plain = {
            "model": {**model, "merges": merges, "vocab": model["vocab"] | self._ordinary_added},
            "normalizer": description.get("normalizer"),
            "pre_tokenizer": description.get("pre_tokenizer"),
            # The library numbers added tokens itself, unless the vocabulary has them.
            "added_tokens": [t for t in description.get("added_tokens") or [] if not _is_marker(t)],
        }
        if self._sentencepiece:
            plain["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}
            plain["pre_tokenizer"] = _word_splitter(model["vocab"])
        return plain


def _is_marker(added: dict[str, Any]) -> bool:
    # Qwen does not flag its infill markers as special. Other added tokens, such as GPT-NeoX's
    # runs of spaces, are ordinary text.
    return bool(added.get("special") or re.fullmatch(r"▁?<.+>", added["content"]))


def _is_tag(added: dict[str, Any]) -> bool:
    return not added.get("special") and bool(_HTML_TAG.fullmatch(added["content"]))


def _word_splitter(vocabulary: Iterable[str]) -> dict[str, Any] | None:
    """Splits where no piece can span, which gives the same ids several times faster."""
    if any(_SPACE in piece.lstrip(_SPACE) for piece in vocabulary):
        return None
    pattern = {"Regex": f"{_SPACE}*[^{_SPACE}]+"}
    return {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}


def _valid(text: str) -> str:
    """Editors can send half of a surrogate pair, which has no UTF-8."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _byte_level_alphabet() -> dict[int, int]:
    """Byte-level BPE writes the unprintable bytes, in order, as characters from U+0100."""
    shown = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    return dict(enumerate((byte for byte in range(256) if byte not in shown), 0x100))


_BYTE_OF_CHARACTER = _byte_level_alphabet()
