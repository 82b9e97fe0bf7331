"""Everything that a client and the service say to each other.

A client sends a `Command`. If that is a `Question`, exactly one `Reply` with its id comes back.
The service also sends an `Event` unasked.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

import cattrs

import rest_lsp
from rest_lsp.completion import Result, Selected
from rest_lsp.context.buffer import Buffer, Edited, TextEdit
from rest_lsp.context.environments import Hints
from rest_lsp.edits.history import Past
from rest_lsp.edits.reports import Diagnostic, Elsewhere
from rest_lsp.settings import Settings

MAX_DOCUMENT_CHARACTERS = 2_000_000

Answer = TypeVar("Answer")
State = Literal["loading", "ready", "off", "error"]


@dataclass(frozen=True)
class Identity:
    protocol: int  # raised when a message changes
    installed: int  # unlike the version number, this also grows with a pull or a downgrade


_SOURCES = Path(rest_lsp.__file__).parent.rglob("*.py")
IDENTITY = Identity(5, max(file.lstat().st_mtime_ns for file in _SOURCES))


@dataclass(frozen=True)
class Question(Generic[Answer]):
    id: int = field(default=0, kw_only=True)

    def answer_in(self, reply: "Reply") -> Answer | None:
        (kind,) = get_args(self.__orig_bases__[0])  # type: ignore[attr-defined]
        return None if reply.result is None else cattrs.structure(reply.result, kind)


# These three never change, so that any version can describe and replace any other.
class Identify(Question[Identity]): ...


class Statistics(Question[dict[str, Any]]):
    """For the object that `status --json` prints."""


class Stop(Question[dict[str, Any]]): ...


class CatchUp(Question[dict[str, Any]]):
    """Answered once the model is loaded and the indexes are up to date."""


@dataclass(frozen=True)
class Configure:
    """Makes the client a window."""

    settings: Settings
    folders: tuple[Path, ...]
    is_editor: bool  # rather than a command, which asks once
    hints: Hints = field(default_factory=Hints)
    guest: str = ""  # a user whose drafts and cached prompts are kept apart from all others


@dataclass(frozen=True)
class Sync:
    """Names all the documents that the service may use, the most recently used first."""

    uris: tuple[str, ...]
    opened: tuple[Buffer, ...] = ()
    edits: dict[str, TextEdit] = field(default_factory=dict)  # by URI


@dataclass(frozen=True)
class Location:
    uri: str
    offset: int
    earlier_cells: tuple[str, ...] = ()  # URIs, top first
    edited: tuple[Edited, ...] = ()


@dataclass(frozen=True)
class Complete(Question[Result]):
    location: Location
    lane: str = "inline"  # it replaces the window's earlier request in the same lane
    invoked: bool = False
    selected: Selected | None = None
    most_tokens: int = 0  # if fewer than the settings allow


class Explain(Question[str]):
    """About the last `Complete` of this window that was answered."""


@dataclass(frozen=True)
class Imports(Question[TextEdit]):
    """For the edit that imports those of the names that the document uses and lacks."""

    location: Location
    names: tuple[str, ...]


@dataclass(frozen=True)
class FoundEdit:
    edit: TextEdit | None = None
    kind: str = ""
    elsewhere: Elsewhere | None = None


@dataclass(frozen=True)
class NextEdit(Question[FoundEdit]):
    location: Location
    past: Past
    diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class EndEdits:
    """The user wants no more of a rename, in any file."""


@dataclass(frozen=True)
class Generate(Question[Result]):
    text: str
    temperature: float
    top_p: float
    seed: int | None
    chat: bool
    most_tokens: int = 0  # in place of the setting
    streams: bool = False


@dataclass(frozen=True)
class Warm(Question[Result]):
    """Answered at once, with only the reason if the document is refused."""

    location: Location


@dataclass(frozen=True)
class Cancel:
    question: int


@dataclass(frozen=True)
class Accepted:
    language: str = ""
    keys: int = 0  # that it saved


@dataclass(frozen=True)
class EditAnswered:
    """About the last next edit of this window."""

    is_taken: bool


@dataclass(frozen=True)
class Reindex:
    """The user's way to start afresh, so it also retries a load that failed."""


@dataclass(frozen=True)
class Release:
    """The window is leaving, and needs this memory for another model."""


@dataclass(frozen=True)
class Reply:
    """Holds neither result nor error if the question was replaced or cancelled."""

    id: int
    result: Any = None
    error: str | None = None


@dataclass(frozen=True)
class Piece:
    """More of a streamed answer, ahead of its reply."""

    id: int
    text: str
    so_far: Result


@dataclass(frozen=True)
class Status:
    state: State
    message: str
    model: str | None = None


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class TaskProgress:
    title: str
    what: str
    done: int
    total: int


@dataclass(frozen=True)
class TaskEnd:
    title: str


Command = (
    Identify | Statistics | Stop | CatchUp | Configure | Sync | Complete | Imports | Generate
    | Warm | Cancel | Accepted | NextEdit | EndEdits | EditAnswered
    | Explain | Reindex | Release
)  # fmt: skip
Event = Status | Notice | TaskProgress | TaskEnd
Message = Command | Reply | Piece | Event

_BY_OP = {kind.__name__.lower(): kind for kind in get_args(Message)}


def encode(message: Message | Question[Any]) -> bytes:
    fields = {"op": type(message).__name__.lower(), **vars(message)}
    return json.dumps(fields, default=_plain).encode() + b"\n"


def decode(line: bytes | bytearray) -> Message:
    fields = json.loads(line)
    message: Message = cattrs.structure(fields, _BY_OP[fields["op"]])
    return message


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else vars(value)
