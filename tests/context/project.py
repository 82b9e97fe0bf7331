"""A real indexed folder, and buffers marked with a cursor."""

from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of


class Project:
    def __init__(self, root, tokenizer, files):
        self.root, self.selections = root, {}
        self.index = WorkspaceIndex(root, tokenizer)
        self.write(files)
        self.context = RepositoryContext(self.index, tokenizer)
        self.context.refresh()

    def write(self, files):
        """None deletes a file."""
        for path, text in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink()
            else:
                file.write_text(text, encoding="utf-8")
        self.index.update()

    def buffer(self, path, text):
        file = self.root / path
        return Buffer(file.as_uri(), file, language_of(path) or "python", text)

    def select(self, path, marked, **options):
        options = {"budget_tokens": 600, "visible_from": 0} | options
        buffer = self.buffer(path, marked.replace("‸", ""))
        current = self.selections.get(path)
        selection = self.context.select(buffer, marked.index("‸"), current=current, **options)
        self.selections[path] = selection
        return selection.snippets

    def text(self, path, marked, **options):
        return "".join(snippet.text for snippet in self.select(path, marked, **options))

    def cursor(self, path, marked):
        buffer = self.buffer(path, marked.replace("‸", ""))
        return self.context.surroundings(buffer, marked.index("‸"))[0]
