"""The names that a file uses where it binds none."""

import builtins
import keyword
import re
from typing import NamedTuple

from rest_lsp.syntax.imports import links_of
from rest_lsp.syntax.mentions import Mention
from rest_lsp.syntax.names import Names

_PYTHON_NAMES = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"})
# Only those that projects are apt to define or import as well.
_SCRIPT_GLOBALS = frozenset(
    """AbortController AbortSignal Animation AnimationEvent Array Attr Audio Awaited Blob Boolean
    BroadcastChannel Buffer Cache ClipboardEvent CloseEvent Comment CompositionEvent CustomEvent
    DOMParser Date Document DragEvent Element Error ErrorEvent Event EventSource EventTarget Exclude
    Extract File FocusEvent FormData Function HTMLElement Headers History Image InputEvent Iterable
    Iterator JSON JSX KeyboardEvent Location Map Math MessageChannel MessageEvent MessagePort
    MouseEvent Node Notification Number Object Omit Option Parameters Partial Pick PointerEvent
    Promise Proxy Range ReadableStream Readonly Record RegExp Request RequestInit Required Response
    ReturnType Selection Set Storage String SubmitEvent Symbol Text TextDecoder TextEncoder Touch
    TouchEvent TransformStream TransitionEvent UIEvent URL URLSearchParams WebSocket WheelEvent
    Window Worker WritableStream alert any arguments atob boolean btoa clearInterval clearTimeout
    close confirm console crypto document event exports false fetch global history location module
    name navigator never null number object open performance process prompt require screen self
    setImmediate setInterval setTimeout status string structuredClone super symbol this top true
    undefined unknown window""".split()  # noqa: SIM905
)
_IMPORT = re.compile(r"^[ \t]*+(?:from [\w.]++ )?import\b", re.MULTILINE)
_FOLLOWING = re.compile(r"[\w$.]*+\(?")


class Unbound(NamedTuple):
    name: str
    uses: list[Mention]
    written: list[str]  # each use with the members that follow it, and a bracket if it is called

    @property
    def members(self) -> set[str]:
        return {it.split(".")[1].rstrip("(") for it in self.written if "." in it} - {""}

    @property
    def is_called(self) -> bool:
        return f"{self.name}(" in self.written


def is_predefined(name: str, family: str) -> bool:
    return name in (_PYTHON_NAMES if family == "python" else _SCRIPT_GLOBALS)


def unbound(names: Names, name: str) -> Unbound | None:
    reading = names.reading
    text, family = reading.text, reading.language.family
    # Any name may come from a star, or be about to stand in an import that is half written.
    if is_predefined(name, family) or (family == "python" and links_of(reading).stars):
        return None
    if any(_IMPORT.search(text[a:b]) for a, b in reading.errors):
        return None
    # Broken code has no scopes to go by. And a type is not imported over a value of its name.
    bindings = names.bindings(name).values()
    if any(reading.errors or it.node.parent is None for it in bindings):
        return None
    uses = [it for it in names.mentions(name) if it.role == "use" and not names.meaning(it)]
    written = [found[0] for it in uses if (found := _FOLLOWING.match(text, it.start))]
    return Unbound(name, uses, written) if uses else None
