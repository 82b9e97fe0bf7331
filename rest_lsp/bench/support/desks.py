"""A user's open documents and Tab key, without an editor or a model."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tokenizers import Tokenizer as Backend
from tokenizers import decoders, models, pre_tokenizers

from rest_lsp.auto_import.importer import Importer
from rest_lsp.bench.support.scratch import scratch_folder, scratch_home
from rest_lsp.bench.support.steps import finish
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.context.environments import Hints
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.edits.choosing import Judgement, next_step
from rest_lsp.edits.history import History
from rest_lsp.edits.pending import Pending
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.reports import Diagnostic, Elsewhere
from rest_lsp.indexing.reading import read_source
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of
from rest_lsp.models.tokenizer import Tokenizer

_MOST_TABS = 2000


class Desk:
    def __init__(self, buffer: Buffer, room: "Room | None" = None) -> None:
        self.buffer, self.room, self.history = buffer, room, History(buffer.text)
        self.cursor = 0
        self.judge: Judgement | None = None
        self.diagnostics: list[Diagnostic] = []

    @property
    def text(self) -> str:
        return self.buffer.text

    def apply(self, edit: TextEdit) -> None:
        self.buffer, self.cursor = self.buffer.edited(edit), edit.start + len(edit.text)
        self.history.record(self.text, edit=edit)

    def step(self) -> Proposal | Elsewhere | None:
        view = importer = None
        if room := self.room:
            others = [it.buffer.masked for it in reversed(room.desks.values()) if it is not self]
            view = room.context.view(self.buffer.masked, others)
            importer = Importer(room.context, self.buffer, self.cursor, (), others)
        situation = Situation(self.buffer, self.cursor, self.history.past, view, self.diagnostics)
        return finish(
            next_step(situation, self.judge, room.pending if room else Pending(), importer)
        )

    def tabs(self) -> Iterator[Proposal | Elsewhere]:
        """Takes every edit that is offered. The way to another file comes last."""
        for _ in range(_MOST_TABS):
            if not isinstance(found := self.step(), Proposal):
                yield from filter(None, [found])
                return
            text_hash = self.history.text_hash
            self.history.offer(found.edit, found.kind)
            self.apply(found.edit)
            self.history.accept(found.edit, text_hash)
            yield found
        raise RuntimeError("The offers never end.")


class Room:
    """The desks of one window. Nothing is saved."""

    def __init__(self, context: RepositoryContext) -> None:
        assert context.root
        self.context, self.root, self.pending = context, context.root, Pending()
        self.desks: dict[str, Desk] = {}  # by path, the latest last

    def open(self, path: str) -> Desk:
        file = self.root / path
        buffer = Buffer(file.as_uri(), file, language_of(file), read_source(file))
        self.desks[path] = self.desks.pop(path, Desk(buffer, self))
        return self.desks[path]

    def follow(self, desk: Desk) -> None:
        """Tabs through every file that is offered."""
        while (taken := [*desk.tabs()]) and isinstance(there := taken[-1], Elsewhere):
            desk = self.open(there.file.relative_to(self.root).as_posix())
            desk.cursor = len("\n".join(desk.text.split("\n")[: there.line]))


@contextmanager
def indexed(root: Path) -> Iterator[RepositoryContext]:
    """A project where it lies. Edits need no model, so its tokens are bytes."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Backend(models.BPE({it: at for at, it in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    with scratch_folder() as scratch:
        backend.save(str(scratch / "tokenizer.json"))
        tokenizer = Tokenizer.load(scratch)
        with scratch_home(scratch / "state"):
            index = WorkspaceIndex(root.resolve(), tokenizer)
        index.update()
        with closing(RepositoryContext(index, tokenizer)) as context:
            context.use(Hints.here(""))
            context.refresh()
            yield context
