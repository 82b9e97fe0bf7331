"""The terms in which `grammars` describes a language. Every pattern matches within one line."""

from dataclasses import dataclass
from enum import Enum, auto

KEY = "{key}"  # in a closer: what the opener's first group matched, with its brackets mirrored


class Kind(Enum):
    BRACKET = auto()
    BLOCK = auto()  # between keywords, or between tags
    TAG = auto()  # from `<name` to `>`
    STRING = auto()
    COMMENT = auto()


TEXT = (Kind.STRING, Kind.COMMENT)
FLUSH = (Kind.BLOCK, Kind.STRING)  # what they hold need not be indented


@dataclass(frozen=True, eq=False)
class Construct:
    """Anything that opens and has to be closed."""

    kind: Kind
    opener: str
    closer: str
    inside: "Mode | str | None" = None  # a mode or its name; None goes on in the mode outside
    after: str = ""  # what the line must end with before the opener
    one_line: bool = False  # a comment ends with its line, and anything else is broken by that
    next_line: bool = False  # it starts below its opener, as a here-document does
    indented: bool = False  # it was misread, or never closed, if a line in it is not indented
    flush: bool = False  # its indentation says nothing of the lines in it, or after it
    content: "Construct | None" = None  # what a tag opens as it ends, unless with `/>`


@dataclass(frozen=True, eq=False)
class Mode:
    """What counts in one kind of text, such as code, a string or an element's children."""

    constructs: tuple[Construct, ...] = ()  # the first wins where two start at the same place
    skip: str = ""  # matches escapes, and whatever else only looks like an opener or closer
    is_code: bool = True
    unfinished: str = ""  # matches the end of a line that must go on
    header: str = ""  # matches the end of a line that has a body below it
    semicolons: bool = False  # a statement goes on until one
    offside: bool = False  # indentation delimits its blocks, as in Python
