"""All that exists only while the model is loaded. Unloading drops it whole."""

from weakref import WeakKeyDictionary

from rest_lsp.completion.completer import Completer
from rest_lsp.corpus.library import Corpora
from rest_lsp.corpus.remasking import start_remasking
from rest_lsp.daemon.events import Publish
from rest_lsp.daemon.messages import Notice
from rest_lsp.daemon.project import Project
from rest_lsp.drafting.drafter import prepare
from rest_lsp.engine import load
from rest_lsp.errors import UserError
from rest_lsp.glide.source import load_learned
from rest_lsp.learning.learner import Learner
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings


class Runtime:
    def __init__(self, model: Model, settings: Settings, progress: Progress, publish: Publish):
        self.engine = load.load_engine(model, settings, progress)
        prepare()
        self._model_notice = model.notice
        self.corpora = Corpora(model.tokenizer)
        start_remasking(self.corpora, model.path)
        self.learner, self.learned = Learner(model.name), None
        try:
            self.learned = load_learned(model, self.engine)
        except UserError as error:
            publish(Notice(str(error)))
        if self.engine.notice:
            publish(Notice(self.engine.notice))
        self._completers: WeakKeyDictionary[Project, dict[tuple[str, str], Completer]] = (
            WeakKeyDictionary()
        )
        self._exclusions: WeakKeyDictionary[Project, int] = WeakKeyDictionary()

    @property
    def description(self) -> str:
        state = self.engine.notice or next(iter(self.corpora.problems), self.engine.description)
        return f"{state.rstrip('.')}. {self._model_notice}" if self._model_notice else state

    def completer(self, project: Project, model: Model, guest: str) -> Completer:
        """Windows that share a project may differ in their prompt layout. Guests share nothing."""
        if self._exclusions.get(project) != (exclusions := project.exclusions):
            # Plans, cached suggestions and the drafts' history may all quote the excluded file.
            self._exclusions[project], self._completers[project] = exclusions, {}
        known, key = self._completers[project], (model.layout.name, guest)
        if key not in known:
            known[key] = Completer(
                model,
                self.engine,
                index=project.index,
                context=project.context,
                corpora=self.corpora,
                learned=self.learned,
                learner=self.learner,
            )
        return known[key]

    def forget(self, project: Project, uri: str, window: int) -> None:
        for completer in self._completers.get(project, {}).values():
            completer.forget(uri, window)
