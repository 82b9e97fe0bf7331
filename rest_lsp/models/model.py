"""Everything about a model but its weights."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rest_lsp.errors import UserError
from rest_lsp.models.description import Description
from rest_lsp.models.layout import Layout, choose_format
from rest_lsp.models.tokenizer import Tokenizer

_INSTRUCT = re.compile(r"instruct|chat|[-_ ]it\b", re.IGNORECASE)
_ENDS_OF_TURNS = ("<|im_end|>", "<|eot_id|>", "<|EOT|>")
_FINGERPRINT_SAMPLES = 64


@dataclass(frozen=True)
class Model:
    name: str
    path: Path  # a folder or a GGUF file
    config: dict[str, Any]
    tokenizer: Tokenizer
    tokenizer_config: dict[str, Any]
    start_ids: tuple[int, ...]
    stop_ids: frozenset[int]
    layout: Layout

    @staticmethod
    def load(
        path: Path, name: str = "", infill_order: str = "spm", layout: str = "auto"
    ) -> "Model":
        if not (path.is_file() or (path / "config.json").is_file()):
            raise UserError(f"{path} has no config.json. Name a model's folder or a GGUF file.")
        config, described, tokenizer_config, generation = Description.read(path)
        tokenizer = Tokenizer.load(path, described)

        # Since transformers 5, only the post-processor says whether a text starts with BOS.
        bos = config.get("bos_token_id")
        adds_bos = tokenizer_config.get("add_bos_token", bos in tokenizer.template_ids)
        start_ids = (bos,) if adds_bos and bos is not None else ()
        # No control token is text, so any of them ends the output.
        stop_ids = tokenizer.control_ids | _ids(config.get("eos_token_id"))
        stop_ids |= _ids(generation.get("eos_token_id"))

        plain = Layout.left_to_right(tokenizer, start_ids)
        name = name or str(path)
        model = Model(name, path, config, tokenizer, tokenizer_config, start_ids, stop_ids, plain)
        return model.with_layout(layout, infill_order)

    def with_layout(self, layout: str, infill_order: str) -> "Model":
        """The same model under the settings of these names."""
        declared = self.tokenizer_config.get("infill_tokens", ())
        form = choose_format(self.tokenizer, self._published_name, layout, infill_order, declared)
        return replace(self, layout=Layout(form, self.tokenizer, self.start_ids))

    @property
    def folder(self) -> Path:
        """For what runs through transformers."""
        if self.path.is_file():
            raise UserError(f"This needs safetensors, and {self.name} is GGUF. Name its folder.")
        return self.path

    @property
    def notice(self) -> str | None:
        """Why this model will suggest less well than another would."""
        faults = []
        if not self.layout.infills:
            faults.append("cannot see below the cursor")
        ends_turns = _ids(self.config.get("eos_token_id")) & set(
            map(self.tokenizer.marker, _ENDS_OF_TURNS)
        )
        if _INSTRUCT.search(self._published_name) or (
            ends_turns and "base" not in self._published_name.lower()
        ):
            faults.append("is an instruct model")
        return (
            f"This model {' and '.join(faults)}. A base model that infills does better."
            if faults
            else None
        )

    @property
    def max_positions(self) -> int:
        return self.config.get("max_position_embeddings") or self.config.get("n_positions") or 2048

    @cached_property
    def fingerprint(self) -> str:
        """Tells fine-tuned siblings apart by samples of the weights, without reading gigabytes."""
        digest = hashlib.sha256(self.tokenizer.fingerprint.encode())
        for file in sorted(self.path.glob("model*.safetensors")) or filter(
            Path.is_file, [self.path]
        ):
            size = file.stat().st_size
            with file.open("rb") as stream:
                for sample in range(_FINGERPRINT_SAMPLES):
                    stream.seek(size * sample // _FINGERPRINT_SAMPLES)
                    digest.update(stream.read(4096))
        return digest.hexdigest()[:32]

    @property
    def _published_name(self) -> str:
        """Siblings share their tokenizer, so only a name tells what each was trained for."""
        inside = Path(self.config.get("_name_or_path", "")).name
        if self.path.is_file():
            return f"{Path(self.name).name} {inside}"
        return inside if self.name == str(self.path) else Path(self.name).name


def _ids(value: int | list[int] | None) -> set[int]:
    return set(value) if isinstance(value, list) else set() if value is None else {value}
