"""Answers a project's requests. All of it runs on the model's thread, a pass at a time."""

import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from functools import lru_cache, partial
from math import inf

import numpy as np

from rest_lsp.completion.cache import Suggested, carry
from rest_lsp.completion.cursor import Cursor, Insertion
from rest_lsp.completion.decoding import Decoder
from rest_lsp.completion.document_prompt import DocumentPrompt
from rest_lsp.completion.explanation import Trace, explain
from rest_lsp.completion.fitting import Fitter
from rest_lsp.completion.grading import Attempt
from rest_lsp.completion.prompt import Prompt, PromptBuilder
from rest_lsp.completion.request import Request, Result
from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.learned import LearnedSource
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.tree import Ids
from rest_lsp.guidance.guide import Guide
from rest_lsp.guidance.lexicon import Lexicon
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.learning.learner import PRIOR, Learned, Learner
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings

_DOCUMENTS = 32
_TRACES = 8
_INVOKED_SUGGESTIONS = 3
_NEARBY_TEXT = 8000  # characters of each buffer that drafts and votes are taken from
_NEARBY_BUFFERS = 3  # open files besides this one
_IDLE_PASS_MS = 25  # a key that comes during a pass has to wait for it


class Completer:
    def __init__(
        self,
        model: Model,
        engine: Engine,
        *,
        index: WorkspaceIndex | None = None,
        context: RepositoryContext | None = None,
        corpora: Corpora | None = None,
        learned: LearnedSource | None = None,
        learner: Learner | None = None,
    ) -> None:
        self._model = model
        self._engine = engine
        self._index = index
        self._context = context
        self._corpora = corpora
        self._learned = learned
        self._learner = learner
        self._builder = PromptBuilder(model, engine.max_length)
        self._memory = DraftMemory(model.tokenizer.size)
        # By window and URI, the most recently used last.
        self._documents: dict[tuple[int, str], DocumentPrompt] = {}
        self._traces: deque[tuple[str, Trace]] = deque(maxlen=_TRACES)  # by URI, the newest first
        encode = self._builder.encode
        self._nearby_tokens = lru_cache(maxsize=16)(lambda text: np.array(encode(text), np.int32))

    def complete(self, asked: Request, settings: Settings) -> Generator[None, None, Result]:
        """Yields between model passes. Closing the generator cancels the request."""
        started, request, result = time.perf_counter(), asked.with_selection_accepted(), Result()
        document = self._document(request, settings)
        document.follow(request)
        document.trail.follow(asked.buffer.text, asked.offset)
        if self._context and (missing := request.importer(self._context).suggestion()):
            insertions = [Insertion(missing)]
        elif not request.invoked and (found := document.cache.find(Cursor.of(request))) is not None:
            result.cached, insertions = True, [found]
        else:
            prompt = document.for_key(request, self._engine)
            insertions = yield from self._suggest(document, request, prompt, result, started)
        result.suggestions = [
            asked.suggestion(it.text, it.erase)
            for it in insertions
            if it.text and not request.buffer.would_leak(_as_edit(it, request))
        ]
        document.trail.shown = "".join(it.text for it in result.suggestions[:1])
        return result

    def idle(self, request: Request, settings: Settings) -> Generator[None, None, None]:
        """Prepares for the next key. It may be dropped at any yield, and resumes cheaply."""
        request = replace(request, invoked=False, selected=None)
        document = self._document(request, settings)
        yield from self._prefetch(document, request)
        yield
        yield from self._learn(document)
        ids = document.begin_warming(request).ids
        yield
        chunk = min(self._engine.tokens_read_in(_IDLE_PASS_MS), self._engine.backend.prefill_chunk)
        for end in range(self._engine.cached_length(ids), len(ids) - 1, chunk):
            for _ in self._engine.warm(ids[: end + chunk]):
                yield
        document.end_warming(request)
        self._nearby(document, request)

    def _learn(self, document: DocumentPrompt) -> Generator[None, None, None]:
        if self._learner:
            for grade in document.trail.grades(self._model.tokenizer):
                self._learner.take(grade)
                yield

    def explain(self, asked: Request, result: Result, milliseconds: float) -> str:
        cursor = Cursor.of(asked.with_selection_accepted())

        def led_to_it(trace: Trace) -> bool:
            if not result.cached:
                return trace.result is result
            return carry(trace.suggested.insertion, trace.suggested.cursor, cursor) is not None

        traces = (it for uri, it in self._traces if uri == asked.buffer.uri and led_to_it(it))
        return explain(self._model, result, next(traces, None), milliseconds)

    @property
    def latest(self) -> Trace:
        return self._traces[0][1]

    def forget(self, uri: str, window: int = 0) -> None:
        if document := self._documents.pop((window, uri), None):
            deque(self._learn(document), maxlen=0)

    def _document(self, request: Request, settings: Settings) -> DocumentPrompt:
        key = request.window, request.buffer.uri
        document, cells = self._documents.pop(key, None), request.earlier_cells
        if not document or (document.settings, document.earlier_cells) != (settings, cells):
            document = DocumentPrompt(self._builder, self._context, settings, cells)
        self._documents[key] = document
        if len(self._documents) > _DOCUMENTS:
            del self._documents[next(iter(self._documents))]
        return document

    def _prefetch(self, document: DocumentPrompt, request: Request) -> Generator[None, None, None]:
        """Works out what follows the suggestion on show, in case it is accepted."""
        shown = document.cache.find(Cursor.of(request))
        if not (shown and shown.text) or document.is_outdated(request):
            return
        request = request.after(_as_edit(shown, request))
        is_known = document.cache.find(Cursor.of(request)) is not None
        if not is_known and (prompt := document.build(document.plan, request)):
            yield from self._suggest(document, request, prompt, Result(), time.perf_counter())

    def _suggest(
        self,
        document: DocumentPrompt,
        request: Request,
        prompt: Prompt,
        result: Result,
        started: float,
    ) -> Generator[None, None, list[Insertion]]:
        if not prompt.ids:
            return []
        cursor, settings = Cursor.of(request), document.settings
        accepted = document.cache.accepted_lines(cursor)
        fitter = Fitter(cursor, sees_suffix=self._model.layout.infills, accepted_lines=accepted)
        learned = self._learner.learned if self._learner and settings.learn else PRIOR
        guide = self._guide(document, request, prompt, learned)
        decoder = Decoder(
            self._model,
            self._engine,
            self._builder.healer,
            self._memory,
            prompt,
            result,
            new_proposer=partial(self._drafter, document, request, guide),
            tree_size=settings.tree_size,
            max_tokens=min(document.budget.output, request.most_tokens or document.budget.output),
            deadline=started + (settings.time_budget_ms or inf) / 1000,
            guide=guide,
            learned=learned,
        )
        # Whoever asks, or has just opened a call, would rather see a guess than nothing.
        least = 0.0 if request.invoked or cursor.in_empty_call else settings.min_confidence
        count = _INVOKED_SUGGESTIONS if request.invoked else 1
        candidates = yield from decoder.suggest(fitter, least, count)
        insertions = [it.finish() for it in candidates]
        first = candidates[0]
        document.cache.add(suggested := Suggested(cursor, insertions[0], accepted))
        if self._learner and settings.learn and request.teaches:
            line = len(cursor.line_before) * cursor.on_blank_line  # which the model writes anew
            before, written = (
                cursor.before[: len(cursor.before) - line],
                (first.text, decoder.rankings, first.ends),
            )
            document.trail.add(Attempt(cursor.offset - line, before, prompt.typed, *written))
        stages = decoder.rankings, first.text, first.cause, first.fitting, first.ends
        trace = Trace(suggested, prompt, result, bool(guide), least, *stages)
        self._traces.appendleft((request.buffer.uri, trace))
        return insertions

    def _guide(
        self, document: DocumentPrompt, request: Request, prompt: Prompt, learned: Learned
    ) -> Guide | None:
        if not (self._context and document.settings.guidance):
            return None
        cursor, open_paths = self._context.surroundings(
            request.buffer.masked,
            request.offset,
            open_buffers=request.open_buffers,
            earlier_cells=request.earlier_cells,
            visible_from=prompt.plan.anchor.find(request.buffer.masked.text),
        )
        # The saved copy of this file may hold the half-typed line, and would vote to leave it so.
        others = self._index.snapshot().without([prompt.plan.path]) if self._index else None
        lexicon = Lexicon(cursor, open_paths, self._context.holder())
        nearby = self._nearby(document, request)
        return Guide(
            self._model.tokenizer,
            lexicon,
            others,
            nearby,
            prompt.prefix,
            prompt.typed,
            learned.guidance,
        )

    def _drafter(
        self, document: DocumentPrompt, request: Request, guide: Guide | None
    ) -> Drafter | None:
        if not (sources := document.settings.draft_sources):
            return None
        return Drafter(
            self._memory,
            sources,
            buffers=self._nearby(document, request) + (guide.drafts() if guide else []),
            repository=self._index.snapshot() if self._index else None,
            corpus=self._corpora.for_language(request.buffer.language) if self._corpora else None,
            learned=self._learned,
        )

    def _nearby(self, document: DocumentPrompt, request: Request) -> list[Ids]:
        """Text that the prompt may not hold. None of it changes as the user types on a line."""
        text, plan = request.buffer.masked.text, document.plan
        above = max(0, plan.anchor.find(text)) if plan else 0
        below = request.offset + len(Cursor.of(request).line_after)
        others = [other for other in request.open_buffers if other.uri != request.buffer.uri]
        texts = [text[max(0, above - _NEARBY_TEXT) : above], text[below : below + _NEARBY_TEXT]]
        texts += [other.text[:_NEARBY_TEXT] for other in others[:_NEARBY_BUFFERS]]
        return [self._nearby_tokens(text) for text in texts if text]


def _as_edit(insertion: Insertion, request: Request) -> TextEdit:
    return TextEdit(request.offset - insertion.erase, request.offset, insertion.text)
