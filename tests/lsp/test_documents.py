import io
import json
import random
import re

import pytest
from lsprotocol import types

from rest_lsp.completion import Suggestion
from rest_lsp.context.buffer import TextEdit
from rest_lsp.lsp.documents import Document
from rest_lsp.lsp.items import inline_item
from rest_lsp.lsp.transport import Refused, read_messages
from rest_lsp.text import plain_text

WIDTHS = {
    "utf-8": lambda text: len(text.encode()),
    "utf-16": lambda text: sum(1 + (ord(character) > 0xFFFF) for character in text),
    "utf-32": len,
}
PIECES = ["a", " ", "μ", "東京", "😀", "\f", "\u2028", "\x85", "\n", "\r", "\r\n", "\ufeff"]


def document(text, encoding="utf-16"):
    return Document(types.TextDocumentItem("untitled:1", "python", 0, text), None, encoding)


@pytest.mark.parametrize("encoding", WIDTHS)
def test_random_edits_keep_the_text_and_positions_right(encoding):
    def position(offset):
        lines = re.split("\r\n|\r|\n", text[:offset])
        return types.Position(len(lines) - 1, WIDTHS[encoding](lines[-1]))

    chance, text, held = random.Random(0), "", document("", encoding)
    daemons_copy = held.buffer
    for _ in range(2000):
        offsets = [
            at for at in range(len(text) + 1) if text[max(at - 1, 0) : at + 1] != "\r\n" or not at
        ]
        start, end = sorted(chance.choices(offsets, k=2))
        offset = len(plain_text(text[:end]))
        assert held.offset_at(position(end)) == offset
        assert held.position_at(offset) == position(end or text.startswith("\ufeff"))
        typed = "".join(chance.choices(PIECES, k=chance.randrange(12)))
        span = types.Range(position(start), position(end))
        held.apply(types.TextDocumentContentChangePartial(span, typed))
        text = text[:start] + typed + text[end:]
        assert held.text == plain_text(text)
        if chance.random() < 0.5:
            daemons_copy = daemons_copy.edited(held.take_edit())
            assert daemons_copy == held.buffer


def test_a_key_sends_its_own_lines_and_no_more():
    held = document("x = 1\r\n" * 20_000)
    held.apply(
        types.TextDocumentContentChangePartial(types.Range(*[types.Position(9, 5)] * 2), "2")
    )
    assert held.take_edit() == TextEdit(48, 60, "x = 1\nx = 12\n")
    assert held.take_edit() is None


def test_positions_past_an_end_or_inside_a_character_are_clamped():
    held = document("a😀\r\nb")
    places = [(0, 99), (0, 2), (1, 99), (7, 0)]
    assert [held.offset_at(types.Position(*place)) for place in places] == [2, 1, 4, 4]


def test_text_that_is_not_unicode_keeps_its_width():
    body = b'{"jsonrpc": "2.0", "params": [{"text": "caf\xe9 = \\ud83d \\ud83d\\ude00"}]}'
    (message,) = read_messages(io.BytesIO(b"Content-Length: %d\r\n\r\n%b" % (len(body), body)))
    assert message["params"] == [{"text": "caf? = ? 😀"}]


def test_a_dedent_passes_the_editors_filter():
    item = inline_item(document("if a:\n    "), Suggestion("else:", 6, 10))
    assert item.insert_text == "else:" and item.filter_text.startswith("    ")


@pytest.mark.parametrize("error", [*range(-30, 0), *range(1, 21), 30, 10**12])
def test_the_message_after_a_wrong_length_is_read(error):
    body = json.dumps({"jsonrpc": "2.0", "method": "a"}).encode()
    frames = [b"Content-Length: %d\r\n\r\n%b" % (len(body) + off, body) for off in (error, 0)]

    first, second = read_messages(io.BytesIO(b"".join(frames)))

    assert isinstance(first, Refused)
    assert second == json.loads(body)
