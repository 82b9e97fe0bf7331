"""A seeded search for text on which our patterns and parsers take more than linear time."""

import io
import random
import re
import time

import pytest

from rest_lsp.daemon.channel import Channel
from rest_lsp.indexing import credentials, ignore, leaks, skips
from rest_lsp.lsp.transport import _too_big, read_messages
from rest_lsp.text import decode_source

CODE = [*" \t\n\"'=:(.-_/@\\+,aA9é#", "key", "password", "token = ", "sk-", "AKIA", "eyJhbG", "://"]
CODE += ["1234567890", "aB3x", "qzx", "{", "$", "<secret>", "*", "a" * 30, "pwd=", "auth"]
HEADS = [*' \n"#*-~/\\', "PRIVATE KEY-----", "generated ", "do not edit ", "//", "a", ".bak", "\\n"]
GLOBS = [*"*/[]!^\\-?a: \n", "**/", "[:", "[:alpha:]", ":]", "[a", "*a"]
FRAMES = [*' \n{}[,":1\\', "\r\n", "Content-Length: ", "Content-Length: 9\r\n\r\n", '"id"', '"uri"']


class Trickle(io.BytesIO):
    """A connection that delivers a few bytes at a time."""

    hang_up = io.BytesIO.flush

    def read(self, timeout):
        return super().read(16)


def receive(text):
    channel = Channel(Trickle(text.encode()))
    channel.receive()
    channel.close()


def match_path(path):
    rules = ignore._compiled(
        b"*a*a*a*b\n**/a/**/a/**/a/**/b\na/**\n*[a-z]*?*b/\n/**/*a*/**/b", False
    )
    rules.verdict(path, path)


SUBJECTS = {
    "credentials": (CODE, credentials.mask),
    "suggestions": (CODE, lambda text: leaks.would_leak("", 0, 0, text)),
    "contents": (HEADS, skips.content_skip_reason),
    "names": (HEADS, skips.name_skip_reason),
    "encodings": (CODE, lambda text: decode_source(text.encode("cp1252"))),
    "ignore files": (GLOBS, lambda text: (re.purge(), ignore.Patterns(text))),
    "git configs": ([*' \n"=#a', "excludesfile"], ignore._EXCLUDES_FILE.findall),
    "ignored paths": ([*"a/b.", "a/"], match_path),
    "editor frames": (FRAMES, lambda text: list(read_messages(io.BytesIO(text.encode())))),
    "huge frames": (FRAMES, lambda text: _too_big(text.encode())),
    "daemon frames": (FRAMES, receive),
}


def seconds(work, text):
    """Of this thread alone, so that a busy machine does not count."""
    started = time.thread_time()
    work(text)
    return time.thread_time() - started


def superlinear(pieces, work, rounds=60, size=3000):
    """The first text that takes over 30 times as long at 10 times the length. Squared is 100."""
    rng = random.Random(0)
    for number in range(len(pieces) + rounds):
        head, unit, tail = ("".join(rng.choices(pieces, k=rng.randint(n, 4))) for n in (0, 1, 0))
        unit = pieces[number] if number < len(pieces) else unit
        short, long = (head + unit * (n // len(unit)) + tail for n in (size // 10, size))
        if all(seconds(work, long) > 0.002 + 30 * seconds(work, short) for _ in range(3)):
            return head, unit, tail
    return None


pytestmark = pytest.mark.posix  # Windows counts a thread's time in steps of 16 ms.


def test_the_search_finds_a_quadratic_pattern():
    assert superlinear(CODE, re.compile(r"\w+!").search)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_no_text_takes_more_than_linear_time(subject):
    assert superlinear(*SUBJECTS[subject]) is None
