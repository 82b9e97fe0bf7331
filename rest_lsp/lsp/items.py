"""Suggestions as LSP items."""

import re

from lsprotocol import types

from rest_lsp.completion import Suggestion
from rest_lsp.lsp.documents import Document

ACCEPTED = types.Command("Accepted", "rest-lsp.accepted")
LABEL_LENGTH = 80


def inline_item(document: Document, suggestion: Suggestion) -> types.InlineCompletionItem:
    # Editors hide an item unless what it replaces begins its filter text, as in a dedent.
    replaced = document.text[suggestion.start : suggestion.end]
    text = document.with_line_ends(suggestion.text, suggestion.end)
    return types.InlineCompletionItem(
        text,
        filter_text=None if text.startswith(replaced) else replaced + text,
        range=_range(document, suggestion.start, suggestion.end),
        command=ACCEPTED,
    )


def menu_item(document: Document, suggestion: Suggestion) -> types.CompletionItem:
    # Menus match the word before the cursor against the item, so the item includes that word.
    before = document.text[max(0, suggestion.start - 200) : suggestion.start]
    word = before[len(before) - len(re.split(r"\W", before[::-1], maxsplit=1)[0]) :]
    start = suggestion.start - len(word)
    text = word + document.with_line_ends(suggestion.text, suggestion.end)
    lines = text.strip().splitlines() or [""]
    label = lines[0][:LABEL_LENGTH]
    replaced = document.text[start : suggestion.end]
    return types.CompletionItem(
        label if label == text.strip() else f"{label} …",
        kind=types.CompletionItemKind.Text,
        detail="rest-lsp",
        documentation=text if len(lines) > 1 else None,
        filter_text=text if text.startswith(replaced) else replaced + text,
        insert_text_format=types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AsIs,
        text_edit=types.TextEdit(_range(document, start, suggestion.end), text),
        command=ACCEPTED,
    )


def _range(document: Document, start: int, end: int) -> types.Range:
    return types.Range(document.position_at(start), document.position_at(end))
