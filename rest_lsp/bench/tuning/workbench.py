"""The old version of a project, indexed in this process, and the samples taken from the new."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from rest_lsp.bench.support.additions import Addition, Versions
from rest_lsp.bench.support.name_cases import without_unused_imports
from rest_lsp.bench.support.scratch import scratch_folder, scratch_home, write_tree
from rest_lsp.bench.support.steps import finish
from rest_lsp.bench.support.typist import Typist
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.prompt import Budget, Plan, PromptBuilder
from rest_lsp.completion.request import Request, Result
from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings

_FORCED = 400  # characters after each prompt, which costs far more than they do
_PREFIX_TOKENS = 512  # half the default, for twice the samples in the same time


@dataclass(frozen=True)
class Workbench:
    versions: Versions
    model: Model
    index: WorkspaceIndex
    context: RepositoryContext

    def buffer(self, addition: Addition, typed: str = "") -> Buffer:
        """Each addition is a document of its own, so that nothing is remembered of another."""
        file, text = self.index.root / addition.path, addition.before + typed + addition.after
        return Buffer(f"addition:{hash(addition)}", file, language_of(file), text)

    def prompt(self, addition: Addition, settings: Settings, length: int) -> tuple[list[int], int]:
        """The prompt where an addition begins, and the offset that its answer starts from."""
        buffer, offset = self.buffer(addition), len(addition.before)
        builder, budget = PromptBuilder(self.model, length), Budget.of(settings, self.model, length)
        anchor = builder.anchor(buffer.text, offset, budget, None)
        selection = self.context.select(
            buffer.masked, offset, budget_tokens=budget.context, visible_from=anchor.offset
        )
        files = tuple(selection.snippets) if budget.context else ()
        cursor, plan = (
            Cursor.of(Request(buffer, offset)),
            Plan(anchor, files, addition.path, "project"),
        )
        prompt = builder.build(plan, buffer.masked, cursor, budget, fresh=True)
        assert prompt
        end = offset - len(cursor.line_before) * cursor.on_blank_line
        return prompt.ids, end - len(prompt.typed.decode(errors="ignore"))

    def ask(
        self, completer: Completer, addition: Addition, typed: int, settings: Settings
    ) -> Result:
        """The answer once `typed` characters of an addition have been written."""
        buffer = self.buffer(addition, addition.body[:typed])
        return finish(completer.complete(Request(buffer, len(addition.before) + typed), settings))

    def typed(
        self,
        completer: Completer,
        addition: Addition,
        settings: Settings,
        typist: Typist | None = None,
        *,
        teaches: bool = False,
    ) -> Iterator[tuple[str, Result]]:
        """What is written before each key of a typist who waits for answers, and the answer."""
        typist, written = typist or Typist(addition.body + addition.beyond, seed=None), ""

        def answer() -> Result:
            offset = len(addition.before + written)
            request = Request(self.buffer(addition, written), offset, teaches=teaches)
            return finish(completer.complete(request, settings))

        while typist.done < len(addition.body):
            yield written, (result := answer())
            key = typist.press(inserted_by(result))
            written = written[: len(written) - key.erased] + key.text
        if teaches:  # The last suggestions are graded by the whole text, once it is closed.
            answer()
            completer.forget(self.buffer(addition).uri)

    def samples(self, count: int, settings: Settings) -> Iterator[tuple[Addition, Settings]]:
        """Additions, and half as many first uses of a name. Some lack imports or context."""
        lines = [use.line for use in self.versions.first_uses[: count // 2]]
        names = [replace(line, before=line.before + line.body, body="") for line in lines]
        for addition in self.versions.additions[:count] + names:
            text = addition.body + addition.beyond
            addition = replace(addition, body=text[:_FORCED], beyond=text[_FORCED:])
            if (addition.before[-200:] + text).isascii():
                chance = random.Random(addition.body)
                if chance.random() < 0.5:
                    addition = replace(addition, before=without_unused_imports(addition.before))
                context = settings.context_tokens * (chance.random() < 0.6)
                arm = replace(settings, context_tokens=context, prefix_tokens=_PREFIX_TOKENS)
                yield addition, arm


def inserted_by(result: Result) -> str:
    """The typist never needs a dedent, since Enter gives the right indentation."""
    return "".join(it.text for it in result.suggestions if it.start == it.end)


@contextmanager
def workbench(versions: Versions, model: Model) -> Iterator[Workbench]:
    with scratch_folder() as scratch:
        write_tree(root := scratch / "project", versions.old)
        root.mkdir(exist_ok=True)
        with scratch_home(scratch / "state"):
            index = WorkspaceIndex(root, model.tokenizer)
        index.update()
        with closing(RepositoryContext(index, model.tokenizer)) as context:
            context.refresh()
            yield Workbench(versions, model, index, context)


def digest(*parts: object) -> str:
    """A name in the cache, for what depends on these."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
