"""What a rename or a new signature leaves to be done in other files. One window remembers it."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from rest_lsp.context.buffer import TextEdit
from rest_lsp.context.view import ProjectView
from rest_lsp.edits.calls import NewSignature, new_signatures
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.renames import Rename, respelled
from rest_lsp.edits.reports import Diagnostic, Elsewhere
from rest_lsp.edits.targets import Target, User, target_of
from rest_lsp.syntax.calls import arguments_after, signature_of
from rest_lsp.syntax.imports import links_of, statements_in
from rest_lsp.syntax.names import CONSTRUCTORS, Names

_LESSONS = 64
_MOST_FILES = 400  # that hold a name, and are looked into


@dataclass(frozen=True)
class Renamed:
    target: Target  # under its new name
    old: str
    importer: str = ""  # the file whose import was renamed before the definition

    @property
    def word(self) -> str:
        return self.old

    def holds(self, project: ProjectView) -> bool:
        """Not once it is undone."""
        source = project.source(self.importer or self.target.path)
        if not source or self.importer:
            return bool(source and self.target.name in source.links.bound)
        names = Names(source.reading)
        return _defined(names, self.target) and not _defined(names, self._former)

    def edits(self, user: User) -> Iterator[TextEdit]:
        names, new = user.names, self.target.name
        if self.importer and user.path == self.target.path and not _defined(names, self.target):
            bindings = (it for it in names.bindings(self.old) if target_of(names, user.path, it))
            yield from (self._edit(it.start, respelled(it, new)) for it in [*bindings][:1])
        if self.target.owner or user.path != self.target.path:
            for mention in user.mentions(self.old, self.target):
                # What is imported by name follows its import, below.
                if not (user.modules and mention.role == "use" and names.meaning(mention)):
                    yield self._edit(mention.start, respelled(mention, new))
        for match in () if self.target.owner else names.reading.capturing("original"):
            start, end = match.span("original")
            if names.reading.text[start:end] == self.old:
                around = (it for it in statements_in(names.reading) if it.start <= start < it.end)
                for statement in (it for it in around if user.is_from(it.module, self.target)):
                    is_taken = any("imported" not in it.tags for it in names.bindings(new))
                    keeps_name = statement.exports or is_taken
                    is_bare = "alias" not in match.captures and "require(" not in statement.text
                    yield self._edit(
                        start, f"{new} as {self.old}" if keeps_name and is_bare else new
                    )

    def is_named_by(self, diagnostic: Diagnostic) -> bool:
        return bool(re.search(rf"\b{re.escape(self.old)}\b", diagnostic.message))

    def edit_at(self, diagnostic: Diagnostic, names: Names) -> TextEdit | None:
        """An error that another server reports on the old name is a use that is left."""
        start = diagnostic.end - len(self.old)
        for mention in names.at(start)[:1] if start >= diagnostic.start else ():
            if (mention.start, mention.name) == (start, self.old) and self.is_named_by(diagnostic):
                return self._edit(start, respelled(mention, self.target.name))
        return None

    @property
    def _former(self) -> Target:
        return Target(self.target.path, self.target.owner, self.old)

    def _edit(self, start: int, text: str) -> TextEdit:
        return TextEdit(start, start + len(self.old), text)


@dataclass(frozen=True)
class Resigned:
    target: Target
    change: NewSignature

    @property
    def word(self) -> str:
        return self.target.owner if self.target.name in CONSTRUCTORS else self.target.name

    def holds(self, project: ProjectView) -> bool:
        source = project.source(self.target.path)
        mentions = Names(source.reading).mentions(self.target.name) if source else ()
        signatures = (signature_of(source.reading, it.node) for it in mentions if source)
        return [it.parameters for it in signatures if it] == [self.change.after.parameters]

    def edits(self, user: User) -> Iterator[TextEdit]:
        target, reading = self.target, user.names.reading
        target = Target(target.path, "", self.word) if target.name in CONSTRUCTORS else target
        aliases = [it for it, link in links_of(reading).bound.items() if link.name == self.word]
        for word in {self.word, *aliases} if user.path != target.path else ():
            calls = (arguments_after(it.node) for it in user.mentions(word, target))
            yield from filter(None, (self.change.edit_for(reading.text, it) for it in calls if it))


class Pending:
    def __init__(self) -> None:
        self._lessons: dict[Target, Renamed | Resigned] = {}  # by what it was, the latest last
        self._visited: set[str] = set()  # paths, since the latest lesson
        self._is_at_hand = False

    def proposals(self, situation: Situation) -> Iterator[Proposal]:
        """For the file at hand."""
        if not (project := situation.project):
            return
        self._is_at_hand = situation.past.took_offer
        for key, lesson in _lessons_in(situation, project.path):
            if self._lessons.pop(key, None) != lesson:
                self._visited.clear()
            self._lessons = dict([*self._lessons.items(), (key, lesson)][-_LESSONS:])
            self._is_at_hand = True
        self._visited.add(project.path)
        user = User(project.path, situation.names, situation.modules)
        for lesson in self._lessons.values():
            if lesson.word in situation.buffer.text and lesson.holds(project):
                edits = [*lesson.edits(user)]
                if isinstance(lesson, Renamed):
                    here = (it for it in situation.diagnostics if not it.elsewhere)
                    edits += filter(None, (lesson.edit_at(it, user.names) for it in here))
                kind = "rename" if isinstance(lesson, Renamed) else "call"
                yield from (Proposal(edit, kind) for edit in edits)

    def elsewhere(self, situation: Situation) -> Generator[None, None, Elsewhere | None]:
        """The next file, for as long as the user is following the change. It yields after each."""
        project = situation.project
        if not (project and project.root and self._is_at_hand):
            return None
        for lesson in (it for it in [*self._lessons.values()] if it.holds(project)):
            paths = sorted(project.holders(lesson.word), key=lambda it: it != lesson.target.path)
            for path in [it for it in paths if it not in self._visited][:_MOST_FILES]:
                if source := project.source(path):
                    user = User(path, Names(source.reading), situation.modules)
                    if starts := [edit.start for edit in lesson.edits(user)]:
                        line = source.text.count("\n", 0, min(starts))
                        return Elsewhere(project.root / path, line)
                yield
            for diagnostic in situation.diagnostics if isinstance(lesson, Renamed) else ():
                there = diagnostic.elsewhere
                unseen = {project.root / it for it in paths if it not in self._visited}
                if there and there.file in unseen and lesson.is_named_by(diagnostic):  # type: ignore[union-attr]
                    return there
        return None


def _lessons_in(situation: Situation, path: str) -> Iterator[tuple[Target, Renamed | Resigned]]:
    for examples in situation.renames:
        rename = Rename(situation, examples)
        for symbol in rename.renamed:
            home = situation.home_of(rename.new, rename.old) if "imported" in symbol.tags else ""
            is_given = "imported" not in symbol.tags or situation.buffer.language == "python"
            if home:
                yield (
                    Target(home, "", rename.old),
                    Renamed(Target(home, "", rename.new), rename.old, path),
                )
            elif is_given and (was := target_of(rename.names, path, symbol)):
                yield was, Renamed(Target(path, was.owner, rename.new), rename.old)
    for _, function, change in new_signatures(situation):
        if target := target_of(situation.names, path, function):
            yield target, Resigned(target, change)


def _defined(names: Names, target: Target) -> bool:
    definitions = [*names.bindings(target.name), *(it for it, _ in names.fields(target.name))]
    return any(target_of(names, target.path, it) == target for it in definitions)
