import random

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.fingerprint import Fingerprint
from tests.edits.desk import Desk


def test_a_fingerprint_depends_on_the_text_and_not_on_the_edits_that_led_to_it():
    chance, text, seen = random.Random(0), "", {}
    fingerprint = Fingerprint(text)
    for _ in range(500):
        start, end = sorted(chance.choices(range(len(text) + 1), k=2))
        edit = TextEdit(start, end, "".join(chance.choices("ab\né😀", k=chance.randrange(9))))
        fingerprint.update(text, edit)
        text = text[:start] + edit.text + text[end:]
        assert fingerprint.value == Fingerprint(text).value
        assert seen.setdefault(fingerprint.value, text) == text


def test_a_change_keeps_its_serial_while_its_line_is_typed_on_and_when_it_moves():
    desk = Desk("first\n\nlast")
    desk.type("last«»", " line")
    (change,) = desk.history.past.changes
    desk.type("line«»", " of all")
    desk.type("«»first", "the ")
    places = [(it.serial, it.start) for it in desk.history.past.changes]
    assert places == [(change.serial, change.start + 4), (change.serial + 1, 0)]
