"""The names that release 0.1 gave to other programs. Later ones may add names, and drop none."""

import json
from pathlib import Path

RELEASED = Path(__file__).parents[1] / "fixtures" / "surface-0.1.json"


def assert_kept(part, found):
    missing = set(json.loads(RELEASED.read_text(encoding="utf-8"))[part]) - set(found)
    assert not missing, f"{part} lost {sorted(missing)}"


def key_paths(value, above=""):
    """Every key of a JSON value, as `outer.inner`. A list stands for all of its items."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield above + key
            yield from key_paths(inner, f"{above}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, above)


def released_json(part, text):
    """Parses a command's JSON, which must still have the released keys."""
    value = json.loads(text)
    assert_kept(part, key_paths(value))
    return value
