"""One key's window on the daemon. Its requests take turns, so no key can crowd out another."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path, PurePosixPath

from rest_lsp.completion import Result
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.context.environments import Hints
from rest_lsp.daemon import messages
from rest_lsp.daemon.channel import Channel
from rest_lsp.edits.history import trimmed
from rest_lsp.http.asking import LONGEST_TEXT, Answer, Ask, Hole, Refusal
from rest_lsp.http.connection import Connection
from rest_lsp.http.guessing import name_for
from rest_lsp.languages import language_of
from rest_lsp.settings import Settings
from rest_lsp.text import plain_text

MOST_WAITING = 8  # requests of one key
_MOST_FILES = 15
_NO_WORKSPACE = Path("/rest-lsp-http").absolute()  # Lone files see the others in their folder.


class Guest:
    def __init__(self, name: str, settings: Settings, workspaces: Sequence[Path]) -> None:
        hints = Hints.here(settings.python_environment)
        self.connection = Connection(
            messages.Configure(settings, tuple(workspaces), True, hints, name)
        )
        self.waiting = 0
        self._settings, self._workspaces = settings, workspaces
        self._turn = asyncio.Lock()
        self._shared: tuple[Channel | None, dict[str, Buffer]] = None, {}
        self._last: Hole | None = None

    async def answer(self, ask: Ask, answer: Answer) -> AsyncGenerator[str, None]:
        """Fills in `answer`, and yields its first text as that grows."""
        if self.waiting > MOST_WAITING:
            raise Refusal(429, f"{MOST_WAITING} requests of this key are waiting. Ask again later.")
        self.waiting += 1
        try:
            async with self._turn:
                if isinstance(ask.prompt, Hole):
                    await self._fill(ask, ask.prompt, answer)
                    yield answer.texts[0]
                elif ask.prompt and ask.most_tokens:
                    async with contextlib.aclosing(
                        self._continue(ask, ask.prompt, answer)
                    ) as pieces:
                        async for piece in pieces:
                            yield piece
        finally:
            self.waiting -= 1

    async def _fill(self, ask: Ask, hole: Hole, answer: Answer) -> None:
        if not (ask.most_tokens or hole.prefix):  # llama.vim brings new files ahead of a key
            if not self._last:
                return
            hole = Hole(self._last.prefix, self._last.suffix, hole.files, self._last.path)
        self._last, location = hole, self._share(await self.connection.open(), hole)
        question: messages.Complete | messages.Warm = messages.Warm(location)
        if ask.most_tokens:
            most = max(ask.most_tokens, 0)
            question = messages.Complete(location, invoked=ask.count > 1, most_tokens=most)
        (reply,) = [it async for it in self.connection.ask(question)]
        result = question.answer_in(reply) if isinstance(reply, messages.Reply) else None
        assert result
        # These clients can only insert, so a suggestion that dedents is left out.
        texts = [it.text for it in result.suggestions if it.start == location.offset] or [""]
        cut = [_until_a_stop(text, ask.stop) for text in texts[: ask.count]]
        answer.texts, answer.stopped_by = [text for text, _ in cut], cut[0][1]
        _count(result, answer)
        answer.is_cut = 0 < ask.most_tokens <= answer.tokens

    async def _continue(self, ask: Ask, prompt: str, answer: Answer) -> AsyncGenerator[str, None]:
        most = ask.most_tokens if ask.most_tokens > 0 else self._settings.max_tokens
        question = messages.Generate(
            prompt, ask.temperature, ask.top_p, ask.seed, False, most, True
        )
        written, told = "", 0
        async with contextlib.aclosing(self.connection.ask(question)) as replies:
            async for piece in replies:
                if isinstance(piece, messages.Piece):
                    written += piece.text
                    _count(piece.so_far, answer)
                answer.texts[0], answer.stopped_by = _until_a_stop(written, ask.stop)
                is_over = answer.stopped_by or isinstance(piece, messages.Reply)
                sure = len(answer.texts[0]) - (0 if is_over else _begun_stop(written, ask.stop))
                if sure > told:
                    yield written[told:sure]
                    told = sure
                if answer.stopped_by:
                    return
        answer.is_cut = answer.tokens >= most

    def _share(self, channel: Channel, hole: Hole) -> messages.Location:
        """As the documents of an editor, so that all which an editor gets applies."""
        if (
            len(hole.prefix) + len(hole.suffix) + sum(len(it) for _, it in hole.files)
            > LONGEST_TEXT
        ):
            raise Refusal(413, f"The prompt has over {LONGEST_TEXT:,} characters. Send less.")
        prefix, file = plain_text(hole.prefix), self._file_for(name_for(hole))
        texts = {file: prefix + plain_text(hole.suffix)}
        for path, text in hole.files:  # Parts of a file must not hide the whole of it.
            other = file.with_name(f"other-{_parts(path)[-1]}")
            if other in texts or len(texts) <= _MOST_FILES:
                texts[other] = texts.get(other, "") + plain_text(text).removesuffix("\n") + "\n"
        now = {
            f"http:{path}": Buffer(f"http:{path}", path, language_of(path), it)
            for path, it in texts.items()
        }
        known = self._shared[1] if self._shared[0] is channel else {}
        opened = tuple(it for uri, it in now.items() if uri not in known)
        changed = (uri for uri in now.keys() & known if now[uri].text != known[uri].text)
        edits = {uri: _difference(known[uri].text, now[uri].text) for uri in changed}
        channel.send(messages.Sync(tuple(now), opened, edits))
        self._shared = channel, now
        return messages.Location(next(iter(now)), len(prefix))

    def _file_for(self, name: str) -> Path:
        """A client's path is only a name, and never leads out of this key's workspaces."""
        parts = _parts(name)
        for workspace in self._workspaces:
            for first in range(len(parts)):
                file = workspace.joinpath(*parts[first:])
                if os.access(file, os.F_OK) and file.resolve().is_relative_to(workspace):
                    return file
        if not self._workspaces:
            return _NO_WORKSPACE / parts[-1]
        return self._workspaces[0] / f"unsaved-{parts[-1]}"


def _parts(path: str) -> list[str]:
    parts = PurePosixPath(path[-200:].replace("\\", "/").replace(":", "/")).parts
    return [it for it in parts if it.isprintable() and it.strip("/. ")] or ["untitled"]


def _count(result: Result, answer: Answer) -> None:
    answer.prompt_tokens, answer.tokens = result.token_counts
    answer.tokens_read = result.prompt_tokens_read
    answer.reading_ms, answer.writing_ms = result.prefill_ms, result.decode_ms


def _difference(old: str, new: str) -> TextEdit:
    return trimmed(TextEdit(0, len(old), new), old)


def _until_a_stop(text: str, stops: Sequence[str]) -> tuple[str, str]:
    at, stop = min(((text.find(it), it) for it in stops if it in text), default=(len(text), ""))
    return text[:at], stop


def _begun_stop(text: str, stops: Sequence[str]) -> int:
    """How much of the text's end may turn out to be a stop string."""
    lengths = (at for stop in stops for at in range(1, len(stop)) if text.endswith(stop[:at]))
    return max(lengths, default=0)
