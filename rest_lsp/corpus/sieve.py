"""Decides which rows belong in a corpus, and says why the others do not."""

from rest_lsp.corpus.recipe import MAX_DOCUMENT, Recipe
from rest_lsp.corpus.rows import Row, Skipped
from rest_lsp.indexing.credentials import mask
from rest_lsp.indexing.skips import SECRET, content_skip_reason, holds_secret

Conversation = list[dict[str, str]]
_ROLES = {"human": "user", "gpt": "assistant"}  # ShareGPT's names.


def sift(row: Row, recipe: Recipe) -> str | Conversation | Skipped:
    value = row.value
    if isinstance(value, Skipped):
        return value
    if value is None:
        return Skipped("null")
    if recipe.languages and row.language not in recipe.languages:
        return Skipped("other language")
    if recipe.licenses and not _is_licensed(row.licenses, recipe.licenses):
        return Skipped("other licence")
    if isinstance(value, list):
        return _conversation(value)
    text = _text(value)
    if isinstance(text, Skipped):
        return text
    reason = content_skip_reason(text)
    return Skipped(reason) if reason else mask(text)


def _is_licensed(declared: object, allowed: tuple[str, ...]) -> bool:
    """Of several licences, any might be the one that covers this file, so all must be allowed."""
    names = declared if isinstance(declared, list) else [declared]
    return bool(names) and all(isinstance(n, str) and n.lower() in allowed for n in names)


def _text(value: object) -> str | Skipped:
    if not isinstance(value, str | bytes):
        return Skipped("not text")
    if len(value) > MAX_DOCUMENT:
        return Skipped("too large")
    try:
        # JSON can spell half a surrogate pair, which no UTF-8 can.
        text = (value if isinstance(value, bytes) else value.encode()).decode("utf-8-sig")
    except UnicodeError:
        return Skipped("not UTF-8")
    if not text or text.isspace():
        return Skipped("empty")
    # Prompts have LF line ends, so text with others would match nothing past a line's end.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _conversation(turns: list[object]) -> Conversation | Skipped:
    messages = []
    for number, turn in enumerate(turns):
        # The first UltraChat release has bare strings, taking turns.
        role, content = ("user", "assistant")[number % 2], turn
        if isinstance(turn, dict):
            role = str(turn.get("role") or turn.get("from") or role)
            content = turn.get("content") or turn.get("value") or ""
        text, role = _text(content), _ROLES.get(role, role)
        # A role goes into the template unescaped, where it could pose as a control token.
        if not role.isidentifier():
            return Skipped("not text")
        if isinstance(text, str):
            if holds_secret(text):
                return Skipped(SECRET)
            messages.append({"role": role, "content": mask(text)})
        elif text.reason != "empty":
            return text
    if sum(len(message["content"]) for message in messages) > MAX_DOCUMENT:
        return Skipped("too large")
    return messages or Skipped("empty")
