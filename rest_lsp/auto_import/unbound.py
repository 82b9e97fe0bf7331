"""The names that a file uses and binds nowhere.

Scopes are ignored: a name that is bound anywhere in the file is left alone. That loses an import
now and then, and never adds a wrong one. `names.scm` captures each `@use`, and then takes some
back as a `@binding`, or as a `@label` that means no variable at all.
"""

import builtins
import keyword
import re
from collections import defaultdict

from rest_lsp.syntax.imports import links_of, statements_in
from rest_lsp.syntax.reading import Reading

_PYTHON_NAMES = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"})
# Only those that projects are apt to define or import as well.
_SCRIPT_GLOBALS = frozenset(
    """AbortController AbortSignal Animation Array Attr Audio Awaited Blob Boolean Buffer Cache
    Comment Date Document Element Error Event EventSource EventTarget Exclude Extract File FormData
    Function Headers History Image Iterable Iterator JSON JSX Location Map Math Node Notification
    Number Object Omit Option Parameters Partial Pick Promise Proxy Range ReadableStream Readonly
    Record RegExp Request RequestInit Required Response ReturnType Selection Set Storage String
    Symbol Text TextDecoder TextEncoder URL URLSearchParams WebSocket Window Worker alert any
    arguments boolean close confirm console crypto document event exports false fetch global
    history location module name navigator never null number object open performance process
    prompt require screen self setInterval setTimeout status string super symbol this top true
    undefined unknown window""".split()  # noqa: SIM905
)
_IMPORT = re.compile(r"^[ \t]*+(?:from [\w.]++ )?import\b", re.MULTILINE)


def unbound_names(reading: Reading) -> dict[str, list[int]]:
    """Each with the offsets of its uses."""
    text, links, is_python = reading.text, links_of(reading), reading.language.name == "python"
    # Any name may come from a star, or be about to stand in an import that is half written.
    if (is_python and links.stars) or any(_IMPORT.search(text[a:b]) for a, b in reading.errors):
        return {}
    bound = {*(_PYTHON_NAMES if is_python else _SCRIPT_GLOBALS), *links.bound}
    places, labels = {}, {at for it in statements_in(reading) for at in range(it.start, it.end)}
    for match in reading.matches("names"):
        if "use" in match.captures:
            places[match.start] = text[match.start : match.end]
        elif "label" in match.captures:
            labels.add(match.span("label")[0])
        else:
            bound.add(reading.text_of(match, "binding"))
    uses = defaultdict(list)
    for at, name in places.items():
        if name not in bound and at not in labels:
            uses[name].append(at)
    return dict(uses)
