"""A language's own server, which says what is right."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rest_lsp.bench.support.additions import read_tree
from rest_lsp.bench.support.editor import Editor, ProtocolError
from rest_lsp.context.buffer import TextEdit
from rest_lsp.errors import UserError
from rest_lsp.languages import family_of, language_of
from rest_lsp.lsp.documents import path_of

JudgeCommand = Annotated[
    str, Option(help="The command of a language server, such as 'pyright-langserver --stdio'.")
]
LanguageName = Annotated[str, Option(help="The language that the judge serves.")]

_LONGEST_FILE = 60_000  # characters; generated files would outweigh the rest
_START_S = 120
# Or typescript-language-server answers from one file while it loads, and downloads types.
_OPTIONS = {"tsserver": {"useSyntaxServer": "never"}, "disableAutomaticTypingAcquisition": True}


class Referee(Editor):
    def __init__(self, root: Path, language: str, command: str) -> None:
        self.root = root.resolve()
        files = read_tree(self.root).items()
        self.files = {p: it for p, it in files if family_of(language_of(p)) == family_of(language)}
        self.paths = sorted(it for it in self.files if 0 < len(self.files[it]) < _LONGEST_FILE)
        if not self.paths:
            raise UserError(f"{root} has no {language} files. Check --language.")
        try:
            super().__init__([self.root], _OPTIONS, command=shlex.split(command))
        except (OSError, ProtocolError) as error:
            raise UserError(f"The judge did not start: {error}. Check --judge.") from None
        self._deadline = time.monotonic() + _START_S

    def show(self, path: str, text: str | None = None) -> str:
        """Opens a file, or changes it to this text. Returns its URI."""
        uri, text = (self.root / path).as_uri(), self.files[path] if text is None else text
        if uri not in self.texts:
            self.open(uri, text, language_of(path) + "react" * path.endswith("sx"))
        elif self.texts[uri] != text:
            self.replace(uri, 0, len(self.texts[uri]), text)
        return uri

    def definitions(self, uri: str, offset: int) -> list[tuple[str, dict[str, Any]]]:
        """Each with its URI and position."""
        found = self._ask("definition", self.place(uri, offset)) or []
        if found:
            self._deadline = float("inf")
        elif time.monotonic() > self._deadline:
            raise UserError("The judge finds no definitions. Check that it serves this project.")
        return [
            (it["uri"], it["range"]["start"])
            for it in (found if isinstance(found, list) else [found])
        ]

    def renamed(self, path: str, offset: int, name: str) -> dict[str, str]:
        """The files that a rename changes, with their new texts. Empty if it refuses."""
        answer = self._ask("rename", self.place(self.show(path), offset) | {"newName": name}) or {}
        listed = (it for it in answer.get("documentChanges", ()) if "edits" in it)
        changes = answer.get("changes") or {it["textDocument"]["uri"]: it["edits"] for it in listed}
        texts = {}
        for uri, edits in changes.items():
            if other := self.path_at(uri):
                uri, text = self.show(other), self.files[other]
                spans = [
                    [self.offset(uri, it["range"][end]) for end in ("start", "end")] for it in edits
                ]
                for (start, end), edit in sorted(
                    zip(spans, edits, strict=True), key=lambda it: -it[0][0]
                ):
                    text = TextEdit(start, end, edit["newText"]).applied_to(text)
                texts[other] = text
        return texts

    def path_at(self, uri: str) -> str:
        file = path_of(uri)
        path = (
            file.relative_to(self.root).as_posix()
            if file and file.is_relative_to(self.root)
            else ""
        )
        return path if path in self.files else ""

    def close_all(self) -> None:
        """But the latest, for a server may unload a project that has no open file."""
        for uri in list(self.texts)[:-1]:
            self.close_document(uri)

    def __exit__(self, *_: object) -> None:
        self.kill()  # servers differ in how they end

    def _ask(self, method: str, params: object) -> Any:
        with suppress(ProtocolError):
            return self.request(f"textDocument/{method}", params)
        return None
