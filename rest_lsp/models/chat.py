"""A conversation in the model's own chat format."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn

from rest_lsp.errors import UserError
from rest_lsp.models.model import Model

# Stands in for a message while the template's markers are found, so that a marker typed in a
# message stays text.
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")


def render_chat(model: Model, messages: Sequence[Mapping[str, str]], *, reply: bool) -> list[int]:
    """Each message has a `role` and a `content`. `reply` ends with the assistant's header."""
    from jinja2 import TemplateError

    standing_in = [{**m, "content": f"\ue000{i}\ue001"} for i, m in enumerate(messages)]
    config = model.tokenizer_config
    names = {key: _content(config.get(key)) for key in ("bos_token", "eos_token")}
    try:
        template = _compiled(_source(model))
        text = template.render(messages=standing_in, add_generation_prompt=reply, **names)
    except TemplateError as error:
        raise UserError(f"The chat template of {model.name} refused the text: {error}.") from None

    markers = sorted(model.tokenizer.marker_names, key=len, reverse=True)
    ids: list[int] = []
    for part in re.split(f"({'|'.join(map(re.escape, markers))})", text):
        if (marker := model.tokenizer.marker(part)) is not None:
            ids.append(marker)
        else:
            filled = _PLACEHOLDER.sub(lambda found: messages[int(found[1])]["content"], part)
            ids += model.tokenizer.encode(filled, start=True)
    return ids


def _source(model: Model) -> str:
    source = model.tokenizer_config.get("chat_template")
    if isinstance(source, list):
        source = {entry["name"]: entry["template"] for entry in source}.get("default")
    if not source:
        raise UserError(f"{model.name} has no chat template. Choose an instruct model.")
    return source


@lru_cache(maxsize=4)
def _compiled(source: str) -> Any:
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(message: str) -> NoReturn:
        raise TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    return environment.from_string(source, globals={"raise_exception": refuse})


def _content(token: str | dict[str, str] | None) -> str:
    return token["content"] if isinstance(token, dict) else token or ""
