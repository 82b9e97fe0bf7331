"""The JSON files that describe a model, read from its folder or made from its GGUF header."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from rest_lsp.errors import UserError
from rest_lsp.models.gguf_file import GgufFile

Json = dict[str, Any]


class Description(NamedTuple):
    """Each field is the file of that name. A missing one is empty."""

    config: Json
    tokenizer: Json
    tokenizer_config: Json
    generation_config: Json

    @staticmethod
    def read(path: Path) -> "Description":
        if path.is_file():
            return _from_gguf(GgufFile(path))
        found = Description(*(_read_json(path / f"{name}.json") for name in Description._fields))
        if (template := path / "chat_template.jinja").is_file():
            text = template.read_text(encoding="utf-8", errors="replace")
            found.tokenizer_config["chat_template"] = (
                found.tokenizer_config.get("chat_template") or text
            )
        return found

    def save(self, folder: Path) -> None:
        for name, content in self._asdict().items():
            (folder / f"{name}.json").write_text(json.dumps(content))


def _from_gguf(file: GgufFile) -> Description:
    from rest_lsp.models.gguf_tokenizer import describe_tokenizer

    try:
        return Description(file.config(), *describe_tokenizer(file), {})
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        raise file.damaged(error) from None


def _read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise UserError(f"{path} is damaged. Download the model again.")
    return content
