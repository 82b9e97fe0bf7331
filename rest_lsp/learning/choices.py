"""What `rest-lsp tune` found for a model. A setting that the user has changed comes first."""

from dataclasses import replace
from typing import Any

from rest_lsp.learning.stored import Stored
from rest_lsp.settings import FIELDS, Settings

TUNED = ("layout", "typed_after_middle", "guidance")


class Choices:
    def __init__(self, model: str) -> None:
        self._stored = Stored("choices", model)

    def applied_to(self, settings: Settings) -> Settings:
        found = self._stored.read() if settings.learn else {}
        changes: dict[str, Any] = {
            name: found[name]
            for name in TUNED
            if getattr(settings, name) == FIELDS[name].default
            if found.get(name) in FIELDS[name].metadata.get("choices", (False,))
        }
        return replace(settings, **changes) if changes else settings

    def keep(self, changes: dict[str, Any]) -> None:
        self._stored.write(self._stored.read() | changes)
        self._stored.flush()
