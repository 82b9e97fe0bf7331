"""One client of the service: turns its messages into jobs for the model thread."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rest_lsp.completion import Request, Result
from rest_lsp.context.environments import Hints
from rest_lsp.daemon import messages
from rest_lsp.daemon.buffers import Buffers
from rest_lsp.daemon.channel import Channel
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.host import ModelHost
from rest_lsp.daemon.project import Project
from rest_lsp.daemon.scheduler import Job, Priority, Scheduler, Steps
from rest_lsp.daemon.statistics import Counts
from rest_lsp.errors import UserError
from rest_lsp.settings import Settings

if TYPE_CHECKING:
    from rest_lsp.daemon.runtime import Runtime
    from rest_lsp.edits.pending import Pending
    from rest_lsp.models.model import Model

PRIVATE = "This file is secret or excluded"
NOTHING_ASKED = (
    "No suggestion has been asked for since the model was loaded. Type, and ask again.\n"
)

Work = Callable[["Runtime", "Model"], Steps]


class Window:
    """Its methods run on the connection's thread. Only the jobs that they post touch the host."""

    def __init__(self, channel: Channel, scheduler: Scheduler, host: ModelHost, counts: Counts):
        self.channel = channel
        self.settings = self._tuned = Settings()
        self.is_editor = False
        self._hints, self._guest = Hints(), ""
        self._scheduler = scheduler
        self._host = host
        self._counts = counts
        self._buffers = Buffers(channel.send)
        self._pending: dict[Path | None, Pending] = {}  # by project
        self._idle_uri = self._shown = ""
        self._edit_odds = math.inf  # of the last next edit, by the prior
        self._latest: dict[str, int] = {}  # question ids, by lane
        self._answered: tuple[Project, Request, Result, float] | None = None

    @property
    def folders(self) -> dict[Path, Project]:
        return self._buffers.folders

    @property
    def _learns(self) -> bool:
        """A guest's client may send any text in any order, which is no typing to go by."""
        return self.is_editor and self.settings.learn and not self._guest

    def reply(self, question: int, outcome: object) -> None:
        if isinstance(outcome, Exception):
            return self.channel.send(messages.Reply(question, error=explain(outcome)))
        if self.is_editor and isinstance(outcome, Result):
            outcome = outcome.without_ids()
        self.channel.send(messages.Reply(question, outcome))

    def configure(self, message: messages.Configure, folders: dict[Path, Project]) -> None:
        self.settings, self.is_editor = message.settings, message.is_editor
        self._hints, self._guest = message.hints, message.guest
        self._buffers.move_to(folders)
        self._scheduler.cancel((self, "idle"))
        self._load()

    def close(self) -> None:
        for lane in [*self._latest, "load", "idle"]:
            self._scheduler.cancel((self, lane))
        self.sync(messages.Sync(()))

    def sync(self, message: messages.Sync) -> None:
        def forget(project: Project, uri: str) -> None:
            if self._host.runtime:
                self._host.runtime.forget(project, uri, self._buffers.window)

        for closed in self._buffers.sync(message):
            if closed.buffer.uri == self._idle_uri:
                self._scheduler.cancel((self, "idle"))
            self._scheduler.call(partial(forget, closed.project, closed.buffer.uri))

    def complete(self, message: messages.Complete) -> None:
        received, loads = time.monotonic(), self._counts.model_loads
        self._scheduler.cancel((self, "idle"))
        if (target := self._buffers.request(message.location)) is None:
            return self.reply(message.id, Result(reason=PRIVATE))
        project, request = target
        hurried = self.is_editor and not message.invoked
        request = replace(
            request,
            invoked=message.invoked,
            selected=message.selected,
            hurried=hurried,
            most_tokens=message.most_tokens,
            teaches=self._learns,
        )

        def complete(runtime: "Runtime", model: "Model") -> Steps:
            return runtime.completer(project, model, self._guest).complete(request, self._tuned)

        def finish(outcome: Result | Exception | None) -> None:
            if isinstance(outcome, Result):
                milliseconds = (time.monotonic() - received) * 1000
                self._answered = project, request, outcome, milliseconds
                self._counts.cache_hits += outcome.cached
                if loads == self._counts.model_loads:  # a load is no part of the latency
                    self._counts.latencies_ms.append(milliseconds)
                if self._learns:
                    text = "".join(it.text for it in outcome.suggestions[:1])
                    is_new, self._shown = not self._shown.endswith(text), text
                    self._counts.usage.answered(
                        request.buffer.language, milliseconds, is_new=is_new
                    )
                if self.is_editor:
                    self._idle(project, request)
            self.reply(message.id, outcome)

        self._counts.requests += 1
        self._latest[message.lane] = message.id
        self._submit(message.lane, Priority.KEYSTROKE, complete, finish, project)

    def imports(self, message: messages.Imports) -> None:
        """Answered here, as it needs no model and must not wait for the next suggestion."""
        project, request = self._buffers.request(message.location) or (None, None)
        if not (project and project.context and request):
            return self.reply(message.id, None)
        edit = request.importer(project.context).edit_for(message.names)
        self.reply(message.id, None if edit and request.buffer.would_leak(edit) else edit)

    def next_edit(self, message: messages.NextEdit) -> None:
        if (target := self._buffers.request(message.location)) is None:
            return self.reply(message.id, None)
        project, request = target

        def find(runtime: "Runtime", model: "Model") -> Steps:
            from rest_lsp.edits.choosing import next_step, prior_odds
            from rest_lsp.edits.judging import Judge
            from rest_lsp.edits.pending import Pending
            from rest_lsp.edits.proposal import Proposal, Situation

            buffer, context = request.buffer, project.context
            view = context.view(buffer.masked, request.open_buffers) if context else None
            shift = runtime.learner.learned.edits if self.settings.learn else 0
            situation = Situation(
                buffer, request.offset, message.past, view, message.diagnostics, shift
            )
            pending = self._pending.setdefault(project.root, Pending())
            importer = request.importer(context) if context else None
            found = yield from next_step(situation, Judge(model, runtime.engine), pending, importer)
            self._edit_odds = prior_odds(found.signs if isinstance(found, Proposal) else {})
            if isinstance(found, Proposal):
                return messages.FoundEdit(found.edit, found.kind)
            return messages.FoundEdit(elsewhere=found)

        self._latest["edit"] = message.id
        self._submit("edit", Priority.COMMAND, find, partial(self.reply, message.id), project)

    def count_accepted(self, message: messages.Accepted) -> None:
        self._counts.accepted += 1
        if self._learns:
            self._counts.usage.accepted(message.language, message.keys)

    def grade_edit(self, is_taken: bool) -> None:
        def grade() -> None:
            from rest_lsp.learning.learner import evidence_of_a_shift

            if runtime := self._host.runtime:
                runtime.learner.take({"edits": evidence_of_a_shift("edits", odds, is_taken)})

        odds, self._edit_odds = self._edit_odds, math.inf
        if self._learns and odds < math.inf:  # What is beyond doubt is not weighed.
            self._scheduler.call(grade)

    def end_edits(self) -> None:
        self._scheduler.cancel((self, "edit"))
        self._pending = {}

    def explain(self, question: int) -> None:
        def tell() -> Steps:
            yield from ()
            if not (self._answered and (runtime := self._host.runtime)):
                return NOTHING_ASKED
            project, request, result, milliseconds = self._answered
            completer = runtime.completer(project, self._host.open(self._tuned), self._guest)
            return completer.explain(request, result, milliseconds)

        self._scheduler.submit(tell, Job(Priority.COMMAND, tell, partial(self.reply, question)))

    def generate(self, message: messages.Generate) -> None:
        def generate(runtime: "Runtime", model: "Model") -> Steps:
            from rest_lsp.completion.raw import continue_text
            from rest_lsp.engine.sampling import Sampling

            return continue_text(
                model,
                runtime.engine,
                message.text,
                replace(self.settings, max_tokens=message.most_tokens or self.settings.max_tokens),
                sampling=Sampling(message.temperature, message.top_p, message.seed),
                chat=message.chat,
                corpora=runtime.corpora,
                learned=runtime.learned,
                on_text=tell,
            )

        def tell(text: str, so_far: Result) -> None:
            if message.streams:
                self.channel.send(messages.Piece(message.id, text, so_far.without_ids()))

        self._latest["generate"] = message.id
        self._submit("generate", Priority.COMMAND, generate, partial(self.reply, message.id))

    def cancel(self, question: int) -> None:
        for lane, latest in self._latest.items():
            if latest == question:
                self._scheduler.cancel((self, lane))

    def warm(self, message: messages.Warm) -> None:
        if target := self._buffers.request(message.location):
            self._idle(*target)
        self.reply(message.id, Result(reason="" if target else PRIVATE))

    def reindex(self) -> None:
        for project in self.folders.values():
            project.reindex()
        self._load()

    def catch_up(self, question: int) -> None:
        def update(outcome: object) -> None:
            for project in () if isinstance(outcome, Exception) else self.folders.values():
                project.update()
            self.reply(question, outcome or {})

        self._load(lambda it: threading.Thread(target=update, args=(it,), daemon=True).start())

    def _idle(self, project: Project, request: Request) -> None:
        def idle(runtime: "Runtime", model: "Model") -> Steps:
            runtime.corpora.refresh()
            return runtime.completer(project, model, self._guest).idle(request, self._tuned)

        self._idle_uri = request.buffer.uri
        self._submit("idle", Priority.IDLE, idle, project=project)

    def _load(self, finish: Callable[[Any], None] = lambda outcome: None) -> None:
        def load(runtime: "Runtime", model: "Model") -> Steps:
            runtime.corpora.refresh()
            yield from ()

        self._submit("load", Priority.KEYSTROKE, load, finish)

    def _in_turns(self, runtime: "Runtime", priority: Priority, steps: Steps) -> Steps:
        """Says whose work it is before each step, for another's may have come between."""
        with contextlib.closing(steps):
            while True:
                runtime.engine.user, self._counts.idling = self._guest, priority is Priority.IDLE
                try:
                    next(steps)
                except StopIteration as end:
                    return end.value
                yield

    def _submit(
        self,
        lane: str,
        priority: Priority,
        work: Work,
        finish: Callable[[Any], None] = lambda outcome: None,
        project: Project | None = None,
    ) -> None:
        def run() -> Steps:
            host = self._host
            if lane == "load":  # the user's ways to try a failed one again
                host.failure = None
            try:
                # Indexing needs only the tokenizer, so it starts before the load.
                self._tuned = host.tuned(self.settings)
                model = host.open(self._tuned)
                for each in filter(None, (*self.folders.values(), project)):
                    each.open(model, self._hints, watch=self.is_editor)
                runtime = host.load(self.settings)
                yield  # a load takes long, and the job may have been replaced meanwhile
                outcome = yield from self._in_turns(runtime, priority, work(runtime, model))
            except Exception as error:
                raise UserError(host.failed(error)) from None
            if priority is not Priority.IDLE:
                host.succeeded()
            return outcome

        self._scheduler.submit((self, lane), Job(priority, run, finish))
