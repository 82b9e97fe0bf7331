"""Makes the runtime when it is needed, drops it when it is not, and says which state it is in."""

import contextlib
import gc
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rest_lsp.allocator import return_freed_memory
from rest_lsp.daemon.events import Publish, Task
from rest_lsp.daemon.failures import explain, is_lasting
from rest_lsp.daemon.messages import Notice, State, Status
from rest_lsp.daemon.statistics import Counts
from rest_lsp.errors import UserError
from rest_lsp.learning.choices import Choices
from rest_lsp.settings import Settings

if TYPE_CHECKING:
    from rest_lsp.daemon.runtime import Runtime
    from rest_lsp.models.model import Model

LOADING = "Loading the model"


class ModelHost:
    """Its methods are for the model thread alone."""

    def __init__(self, counts: Counts, publish: Publish) -> None:
        self.runtime: Runtime | None = None
        self.failure: str | None = None  # while set, no load is tried
        self.opening = False  # may be downloading; other threads read this and the next
        self.needs_new_process = False
        self._last_loaded_as = ""
        self._choices: Choices | None = None
        self._counts = counts
        self._publish = publish
        self._task = Task(LOADING, publish)
        # By layout. They outlive the engine, as the indexes need their tokenizer.
        self._models: dict[tuple[str, str], Model] = {}

    def open(self, settings: Settings) -> "Model":
        """Finds or downloads the model's files."""
        layout = settings.layout, settings.infill_order
        if not self._models:
            with self._loading():
                from rest_lsp.models.resolve import open_model

                self.opening = True
                try:
                    self._models[layout] = open_model(settings, self._task)
                finally:
                    self.opening = False
        if layout not in self._models:
            first = next(iter(self._models.values()))
            self._models[layout] = first.with_layout(*layout)
        return self._models[layout]

    def tuned(self, settings: Settings) -> Settings:
        """With what `rest-lsp tune` chose for this model."""
        self._choices = self._choices or Choices(self.open(settings).name)
        return self._choices.applied_to(settings)

    def load(self, settings: Settings) -> "Runtime":
        if self.runtime is None:
            model = self.open(settings)
            with self._loading():
                from rest_lsp.daemon.runtime import Runtime

                self.runtime = Runtime(model, settings, self._task, self._publish)
            gc.collect()
            gc.freeze()  # Going through the libraries' objects again would hold up a key by 100 ms.
            return_freed_memory()  # reading a large tokenizer leaves 100 MB behind
            self.runtime.engine.on_step = self._counts.add_pass
            self._counts.model_loads += 1
            before, now = self._last_loaded_as, self.runtime.engine.description
            if before not in ("", now):  # as when another program has taken the GPU's memory
                self._publish(Notice(f"The model now runs as {now}. It was {before}."))
            self._last_loaded_as = now
            logging.getLogger(__name__).info("Loaded %s (%s)", model.name, self.runtime.description)
            self._task.end()
            self.succeeded()
        return self.runtime

    def unload(self) -> None:
        if self.runtime:
            self.runtime.learner.stored.close()
            self.runtime.engine.close()
            self.runtime = None
            gc.unfreeze()
            gc.collect()
            return_freed_memory()
            self._set_status("ready", "Idle: the model loads again when needed")

    def succeeded(self) -> None:
        if self.runtime:
            self._set_status("ready", self.runtime.description)

    def failed(self, error: Exception) -> str:
        """Recovers from a job's exception, and returns what to tell its client."""
        message = explain(error)
        if self.runtime and not isinstance(error, UserError):
            self.needs_new_process |= is_lasting(error)
            self.runtime.engine.reset()  # a pass that broke off may leave its cache half written
            self._set_status("error", message)
        return message

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        if self.failure:
            raise UserError(self.failure)
        self._set_status("loading", LOADING)
        self._task(LOADING, 0, 0)
        try:
            yield
        except Exception as error:
            self.failure = explain(error)
            self.needs_new_process |= is_lasting(error)
            self._task.end()
            self._set_status("error", self.failure)
            raise UserError(self.failure) from None

    def _set_status(self, state: State, message: str) -> None:
        self._publish(Status(state, message, next((m.name for m in self._models.values()), None)))
