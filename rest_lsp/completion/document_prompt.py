"""The one owner of a document's prompt: when its plan may change, and what was suggested from it.

New context means reading the whole prompt again, which takes far longer than a suggestion. So
typing keeps the plan in use, and its successor is read into the cache while the user is idle.
Where nothing is cached yet, a short plan answers until the long one has been read.
"""

from dataclasses import dataclass, replace
from math import inf

from rest_lsp.completion.cache import SuggestionCache
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.grading import Trail
from rest_lsp.completion.prompt import Budget, Files, Plan, Prompt, PromptBuilder
from rest_lsp.completion.request import Request
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.context.selection import Selection
from rest_lsp.engine.engine import Engine
from rest_lsp.settings import Settings

_JUMP = 600  # characters; further than this from the last position is not typing
_COMMITS = ("gitcommit", "git-commit")  # with `git commit -v`, the diff is below the message
_COMMIT_HEADING = "What this commit changes, in one sentence:"  # under a path, a diff would go on
_LONGEST_READ_MS = 150  # that a key waits for, if a short prompt would be quicker


@dataclass(eq=False)
class DocumentPrompt:
    """Its methods take requests whose menu selection, if any, is already in the buffer."""

    builder: PromptBuilder
    context: RepositoryContext | None
    settings: Settings
    earlier_cells: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.budget = Budget.of(self.settings, self.builder.model, self.builder.max_length)
        self.cache, self.trail = SuggestionCache(), Trail()
        self.plan: Plan | None = None
        self._next: Plan | None = None  # until the engine has read it
        self._selection: Selection | None = None
        self._offset = 0
        self._chosen_among: object = None

    def follow(self, request: Request) -> None:
        """Comes first for every key. A change to another file cannot wait for a pause."""
        if self.is_outdated(request):
            # The votes have changed, even if the context stays.
            self.cache.keep_only_started(Cursor.of(request), by_a_word=False)
            self._adopt(self.choose(request), request)
        elif self._is_near(request):
            self._offset = request.offset

    def is_outdated(self, request: Request) -> bool:
        return self.plan is not None and self._chosen_among != self._other_files(request)

    def for_key(self, request: Request, engine: Engine) -> Prompt:
        """From the plan in use, unless that no longer serves or another is nearer to ready."""

        def unread(prompt: Prompt | None) -> float:
            return len(prompt.ids) - engine.cached_length(prompt.ids) if prompt else inf

        may_keep = self._is_near(request) and not request.invoked
        prompt = self.build(self.plan, request) if may_keep else None
        if may_keep and unread(successor := self.build(self._next, request)) < unread(prompt):
            prompt, self._next = successor, None
        if prompt is None or (prompt.plan.short and not request.hurried):
            prompt, self._next = self.fresh(request), None
        successor_plan = self._next
        if request.hurried and unread(prompt) > engine.tokens_read_in(_LONGEST_READ_MS):
            budget = self.budget.shortened()
            anchor = self.builder.anchor(request.buffer.masked.text, request.offset, budget, None)
            short = self._build_fresh(replace(prompt.plan, anchor=anchor, short=True), request)
            if not prompt.plan.short and 2 * unread(short) < unread(prompt):
                prompt, successor_plan = short, prompt.plan
        self._adopt(prompt.plan, request)
        self._next = successor_plan
        return prompt

    def fresh(self, request: Request) -> Prompt:
        """The best prompt for this position, whatever it would cost to read."""
        return self._build_fresh(self.choose(request), request)

    def begin_warming(self, request: Request) -> Prompt:
        """The prompt to be read before `end_warming`."""
        plan = self._next if self._is_near(request) and not self.is_outdated(request) else None
        if plan and self.build(plan, request):
            prompt = self._build_fresh(plan, request)
        else:
            prompt = self.fresh(request)
        self._next = prompt.plan
        if self.plan is None or not self._is_near(request):
            self._adopt(prompt.plan, request)  # there is nothing better to answer from meanwhile
        return prompt

    def end_warming(self, request: Request) -> None:
        if plan := self._next or self.plan:
            self._adopt(plan, request)

    def build(self, plan: Plan | None, request: Request) -> Prompt | None:
        cursor = Cursor.of(request)
        return (
            self.builder.build(plan, request.buffer.masked, cursor, self.budget) if plan else None
        )

    def choose(self, request: Request) -> Plan:
        self._chosen_among = self._other_files(request)
        buffer, context, old = request.buffer.masked, self.context, self._next or self.plan
        anchor = self.builder.anchor(
            buffer.text, request.offset, self.budget, old.anchor if old else None
        )
        files: Files = ()
        if context and self.budget.context:
            self._selection = context.select(
                buffer,
                request.offset,
                open_buffers=request.open_buffers,
                earlier_cells=request.earlier_cells,
                edited=request.edited,
                budget_tokens=self.budget.context,
                visible_from=anchor.find(buffer.text),
                current=self._selection,
            )
            files = tuple(self._selection.snippets)
        root, path = context.root if context else None, buffer.path
        name = path.name if path else ""
        if path and root and path.is_relative_to(root):
            name = path.relative_to(root).as_posix()
        if buffer.language in _COMMITS and (
            diff := buffer.text.find("\ndiff --git ", request.offset) + 1
        ):
            files = (("git diff", buffer.text[diff : diff + 2 * self.budget.context]),)
            name = _COMMIT_HEADING
        plan = Plan(anchor, files, name, root.name if root else "")
        return (
            replace(plan, suffix=old.suffix, split=old.split)
            if old and old.anchor == anchor
            else plan
        )

    def _build_fresh(self, plan: Plan, request: Request) -> Prompt:
        cursor = Cursor.of(request)
        prompt = self.builder.build(plan, request.buffer.masked, cursor, self.budget, fresh=True)
        assert prompt is not None
        return prompt

    def _adopt(self, plan: Plan, request: Request) -> None:
        if self.plan and (plan.files, plan.short) != (self.plan.files, self.plan.short):
            self.cache.keep_only_started(Cursor.of(request), by_a_word=True)
        self.plan, self._next, self._offset = plan, None, request.offset

    def _is_near(self, request: Request) -> bool:
        return abs(request.offset - self._offset) <= _JUMP

    def _other_files(self, request: Request) -> object:
        """Equal for as long as no other file of the project changes, saved or not."""
        unsaved = frozenset(hash(it) for it in request.open_buffers if it.uri != request.buffer.uri)
        return unsaved, self.context and self.context.changes_outside(request.buffer.masked)
