"""A prompt that changes only at its end while the user types, so that it stays cached.

Where a layout puts the suffix after the prefix, the last lines before the cursor follow the middle
marker, as if the model had written them. So every prompt ends with what the user is typing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.healing import Healer
from rest_lsp.context.buffer import Masked
from rest_lsp.languages import line_comment
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings

# Tokenizers never join a letter to the white space after it. Cutting at the first such place on
# each line gives pieces that tokenize alone as they do together, and stay the same under edits.
_PIECE = re.compile(r"[^\n]*\n.*?[A-Za-z](?=[ \n])|.+", re.DOTALL)
_LONGEST_TOKEN = 8  # characters, on average over a window; bounds how much text is looked at
_LONGEST_KEPT = 512  # characters of a remembered piece, so that minified files take no memory
_FRESH_SHARE = 0.7  # of the prefix budget that a new anchor fills; typing grows into the rest
_MARKER_TOKENS = 48  # room for the layout's markers, the path and healed tokens
_CLOSERS = re.compile(r"""[\s)\]}>"'`;:,]{0,200}""")  # what editors put after the cursor unasked
_MIDDLE_LINES = 3  # so that backspace can join lines without reaching the split
_LONGEST_MIDDLE = 256  # tokens
_PREFIX = -1  # stands for the prefix while the layout is applied

_healer_of = lru_cache(maxsize=1)(Healer)  # it sorts the vocabulary, so projects share one

Files = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Budget:
    context: int
    prefix: int
    suffix: int
    output: int
    typed_after_middle: bool = True

    @classmethod
    def of(cls, settings: Settings, model: Model, max_length: int) -> "Budget":
        """The settings' budgets, shrunk together where the engine holds fewer tokens."""
        output = min(settings.max_tokens, max_length // 4)
        suffix = settings.suffix_tokens if model.layout.infills else 0
        wanted = (settings.context_tokens, settings.prefix_tokens, suffix)
        room = max(max_length - output - _MARKER_TOKENS, max_length // 4)
        context, prefix, suffix = (size * min(room, sum(wanted)) // sum(wanted) for size in wanted)
        return cls(context, max(prefix, 1), suffix, output, settings.typed_after_middle)

    def shortened(self) -> "Budget":
        """For a cold position. With the markers, such a prompt stays under 400 tokens."""
        return replace(
            self,
            context=min(self.context, 96),
            prefix=min(self.prefix, 240),
            suffix=min(self.suffix, 48),
        )


@dataclass(frozen=True)
class Anchor:
    """Where the prefix starts. Its first characters find it again after an edit above."""

    offset: int
    text: str

    def find(self, text: str) -> int:
        if not self.offset or text.startswith(self.text, self.offset):
            return self.offset
        return text.find(self.text, max(0, self.offset - 4096), self.offset + 4096)


@dataclass(frozen=True)
class Plan:
    """The parts of a document's prompt that are chosen rarely."""

    anchor: Anchor
    files: Files
    path: str
    repository: str
    short: bool = False
    suffix: str | None = None
    split: int = 0  # tokens of the prefix that come before the suffix


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    typed: bytes  # taken off by healing; the output starts with them
    prefix: list[int]  # those of `ids` that are the text before the cursor
    plan: Plan  # with the suffix and the split that were used


class PromptBuilder:
    def __init__(self, model: Model, max_length: int) -> None:
        self.model = model
        self.max_length = max_length
        self.healer = _healer_of(model.tokenizer)
        self._encode_piece = lru_cache(maxsize=8192)(model.tokenizer.encode)
        self._frame = lru_cache(maxsize=16)(self._build_frame)

    def encode(self, text: str) -> list[int]:
        """The same as `Tokenizer.encode`, at the cost of only the lines that are new."""
        ids: list[int] = []
        for piece in _PIECE.findall(text):
            short = len(piece) <= _LONGEST_KEPT
            encode = self._encode_piece if short else self.model.tokenizer.encode
            ids += encode(piece)
        return ids

    def anchor(self, text: str, offset: int, budget: Budget, old: Anchor | None) -> Anchor:
        """The old anchor while the window has room to grow and to shrink, or a new one."""
        if old and self._window(text, offset, Plan(old, (), "", ""), budget, slack=0.1):
            return old
        start = max(0, offset - budget.prefix * _LONGEST_TOKEN)
        ids = self.encode(text[start:offset])
        if start or len(ids) > budget.prefix * 0.85:
            kept = self.model.tokenizer.to_bytes(ids[-int(budget.prefix * _FRESH_SHARE) - 1 :])
            start = max(start, offset - len(kept.decode(errors="ignore")))
            # Only a line too long for the window is entered in its middle.
            start = text.find("\n", start, (start + offset) // 2) + 1 or start
        return Anchor(start, text[start : min(offset, start + 64)])

    def build(
        self, plan: Plan, buffer: Masked, cursor: Cursor, budget: Budget, *, fresh: bool = False
    ) -> Prompt | None:
        """None if the cursor has left the plan's window, which a `fresh` plan cannot have.

        Unless it is `fresh`, the plan's suffix and split are kept wherever they can be.
        """
        text, offset = buffer.text, cursor.offset
        # The editor's indentation is only a guess, so the model is free to choose another.
        end = offset - len(cursor.line_before) if cursor.on_blank_line else offset
        prefix = self._window(text, end, plan, budget)
        if prefix is None:
            if not fresh:
                return None
            prefix = self.encode(text[plan.anchor.offset : end])[-budget.prefix :]
        suffix = self._suffix(text, cursor, (budget.shortened() if plan.short else budget).suffix)
        if not fresh and plan.suffix is not None and _closers_lead_to(plan.suffix, text, offset):
            suffix = plan.suffix
        head, tail = self._frame(replace(plan, suffix=suffix, split=0), buffer.language, budget)
        if tail and not budget.typed_after_middle:  # as the model was trained, so nothing is healed
            return Prompt(head + prefix + tail, b"", prefix, replace(plan, suffix=suffix, split=0))
        prefix, typed = self.healer.back_up(prefix, keep=0 if head or tail else 1)
        split = plan.split
        outgrown = fresh and len(prefix) - split > _LONGEST_MIDDLE
        if tail and (suffix != plan.suffix or outgrown or not self._starts_line(prefix, split)):
            starts = (at for at in range(len(prefix), 0, -1) if self._starts_line(prefix, at))
            split = next(islice(starts, _MIDDLE_LINES - 1, None), 0)
        ids = head + prefix[:split] + tail + prefix[split:]
        return Prompt(ids, typed, prefix, replace(plan, suffix=suffix, split=split))

    def _suffix(self, text: str, cursor: Cursor, size: int) -> str:
        # Closers that the editor adds would change the suffix. The model writes them again
        # instead, and fitting stops there.
        start = cursor.offset + len(cursor.line_after) * cursor.at_line_end
        # Models were trained on files that end with a line break, and seldom on an empty suffix.
        return text[start : start + size * _LONGEST_TOKEN] or "\n"

    def _starts_line(self, ids: list[int], at: int) -> bool:
        return not at or (at <= len(ids) and b"\n" in self.model.tokenizer.pieces[ids[at - 1]])

    def _window(
        self, text: str, end: int, plan: Plan, budget: Budget, slack: float = 0.0
    ) -> list[int] | None:
        start = plan.anchor.find(text)
        if not 0 <= start <= end or end - start > budget.prefix * _LONGEST_TOKEN * 2:
            return None
        ids = self.encode(text[start:end])
        filled = budget.shortened() if plan.short else budget
        least = filled.prefix * (0.2 + slack) if start else 0
        return ids if least <= len(ids) <= budget.prefix * (1 - slack) else None

    def _build_frame(
        self, plan: Plan, language: str, budget: Budget
    ) -> tuple[list[int], list[int]]:
        """The tokens before and after the prefix."""
        room = self.max_length - budget.prefix - budget.output
        if plan.short:
            budget = budget.shortened()
            room = min(room, budget.context + budget.suffix + _MARKER_TOKENS)
        suffix_ids = self._whole_lines(self.encode(plan.suffix or ""), budget.suffix)
        # Snippets come least useful first. The path goes last of all.
        choices = [(plan.files[i:], plan.path) for i in range(len(plan.files) + 1)] + [((), "")]
        for files, path in choices:
            ids = self.model.layout.build(
                [_PREFIX],
                suffix_ids,
                path=path,
                repository=plan.repository if path else "",
                files=files,
                comment=line_comment(language),
            )
            if len(ids) <= room:
                break
        split = ids.index(_PREFIX)
        return ids[:split], ids[split + 1 :]

    def _whole_lines(self, ids: Sequence[int], size: int) -> list[int]:
        if len(ids) <= size:
            return list(ids)
        pieces = self.model.tokenizer.pieces
        end = next((i for i in range(size, size // 2, -1) if b"\n" in pieces[ids[i - 1]]), size)
        return list(ids[:end])


def _closers_lead_to(suffix: str, text: str, offset: int) -> bool:
    """Whether only closers, perhaps on lines of their own, have come between cursor and suffix."""
    closers = _CLOSERS.match(text, offset)
    assert closers
    if not suffix.strip():  # white space would be found before any text
        return closers.end() == len(text)
    return text.find(suffix, offset, closers.end() + len(suffix)) >= 0
