"""The one owner of a document's prompt: when its plan may change, and what was suggested from it.

New context means reading the whole prompt again, which takes far longer than a suggestion. So
typing keeps the plan in use, and its successor is read into the cache while the user is idle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from rest_lsp.completion.cache import SuggestionCache
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.prompt import Budget, Files, Plan, Prompt, PromptBuilder
from rest_lsp.completion.request import Request
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.context.selection import Selection
from rest_lsp.settings import Settings

_JUMP = 600  # characters; further than this from the last position is not typing


@dataclass(eq=False)
class DocumentPrompt:
    """Its methods take requests whose menu selection, if any, is already in the buffer."""

    builder: PromptBuilder
    context: RepositoryContext | None
    settings: Settings
    earlier_cells: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.budget = Budget.of(self.settings, self.builder.model, self.builder.max_length)
        self.cache = SuggestionCache()
        self.plan: Plan | None = None
        self._next: Plan | None = None  # until the engine has read it
        self._selection: Selection | None = None
        self._offset = 0
        self._chosen_among: object = None

    def follow(self, request: Request) -> None:
        """Comes first for every key. A change to another file cannot wait for a pause."""
        if self.is_outdated(request):
            self._adopt(self.choose(request), request)
        elif self._is_near(request):
            self._offset = request.offset

    def is_outdated(self, request: Request) -> bool:
        return self.plan is not None and self._chosen_among != self._other_files(request)

    def for_key(self, request: Request, cached_length: Callable[[list[int]], int]) -> Prompt:
        """From the plan in use, unless that no longer serves."""

        def unread(plan: Plan | None) -> float:
            prompt = self.build(plan, request)
            return len(prompt.ids) - cached_length(prompt.ids) if prompt else inf

        # With a single cache slot, reading the next plan has overwritten the one in use.
        if self._next and unread(self._next) < unread(self.plan):
            self._adopt(self._next, request)
        may_keep = self._is_near(request) and not request.invoked
        if may_keep and (prompt := self.build(self.plan, request)):
            return prompt
        self._adopt(plan := self.choose(request), request)
        return self._build_fresh(plan, request)

    def begin_warming(self, request: Request) -> Prompt:
        """The best prompt for this position, to be read before `end_warming`."""
        if not (self._next and self._is_near(request)) or self.is_outdated(request):
            self._next = self.choose(request)
        plan = self._next
        if self.plan is None or not self._is_near(request):
            self._adopt(plan, request)  # there is nothing better to answer from meanwhile
        return self._build_fresh(plan, request)

    def end_warming(self, request: Request) -> None:
        if plan := self._next or self.plan:
            self._adopt(plan, request)

    def build(self, plan: Plan | None, request: Request) -> Prompt | None:
        cursor = Cursor.of(request)
        return self.builder.build(plan, request.buffer, cursor, self.budget) if plan else None

    def choose(self, request: Request) -> Plan:
        """The best plan for this position, whatever it would cost to read."""
        self._chosen_among = self._other_files(request)
        buffer, context, old = request.buffer, self.context, self._next or self.plan
        anchor = self.builder.anchor(
            buffer.text, request.offset, self.budget, old.anchor if old else None
        )
        files: Files = ()
        if context and self.budget.context:
            context.note_edit(buffer)
            self._selection = context.select(
                buffer,
                request.offset,
                open_buffers=request.open_buffers,
                earlier_cells=request.earlier_cells,
                budget_tokens=self.budget.context,
                visible_from=anchor.find(buffer.text),
                current=self._selection,
            )
            files = tuple(self._selection.snippets)
        root, path = context.root if context else None, buffer.path
        if path and root and path.is_relative_to(root):
            return Plan(anchor, files, path.relative_to(root).as_posix(), root.name)
        return Plan(anchor, files, path.name if path else "", root.name if root else "")

    def _build_fresh(self, plan: Plan, request: Request) -> Prompt:
        cursor = Cursor.of(request)
        prompt = self.builder.build(plan, request.buffer, cursor, self.budget, fresh=True)
        assert prompt is not None
        return prompt

    def _adopt(self, plan: Plan, request: Request) -> None:
        if self.plan and plan.files != self.plan.files:
            self.cache.keep_only_started(Cursor.of(request))
        self.plan, self._next, self._offset = plan, None, request.offset

    def _is_near(self, request: Request) -> bool:
        return abs(request.offset - self._offset) <= _JUMP

    def _other_files(self, request: Request) -> object:
        """Equal for as long as no other file of the project changes, saved or not."""
        unsaved = frozenset(hash(it) for it in request.open_buffers if it.uri != request.buffer.uri)
        return unsaved, self.context and self.context.changes_outside(request.buffer)
