"""What a file imports and exports.

`imports.scm` captures
- `@statement`, with its `@module`. `(#set! exports)` marks one that passes names on.
- `@item` within one: the module's `@original` name (or `(#set! original …)`), the `@alias` that
  it goes by here, and its `@source` if a statement may have several modules.
- `@export`: a name of this file that others may import, perhaps under `(#set! as …)`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from rest_lsp.syntax.reading import Reading, fact

WHOLE = "*"  # the module itself, in place of one of its names
ASSIGNED = "="  # what TypeScript's `export =` gives


class Link(NamedTuple):
    module: str  # as written; "" for this file
    name: str


class Statement(NamedTuple):
    start: int
    end: int
    text: str
    module: str  # as written
    exports: bool = False


@dataclass
class Links:
    bound: dict[str, Link] = field(default_factory=dict)  # by the name that this file uses
    exported: dict[str, Link] = field(default_factory=dict)  # by the name that others import
    stars: list[str] = field(default_factory=list)  # modules whose names are all passed on


@fact
def statements_in(reading: Reading) -> list[Statement]:
    """At any depth, in the text's order."""
    found: dict[int, Statement] = {}
    for match in reading.capturing("statement"):
        if text := reading.text_of(match, "statement").rstrip():
            start, module = match.start, reading.text_of(match, "module")
            statement = Statement(
                start, start + len(text), text, module, "exports" in match.settings
            )
            found.setdefault(start, statement)
    return list(found.values())


@fact
def links_of(reading: Reading) -> Links:
    """Python's `import a.b` is bound as both `a` and `b`."""
    links, later = Links(), statements_in(reading)[::-1]
    for match in reading.capturing("export", "item"):
        if name := reading.text_of(match, "export"):
            for key in (match.settings.get("as") or name).split():
                links.exported[key] = Link("", name)
        if "item" not in match.captures:
            continue
        start = match.span("item")[0]
        while later and later[-1].end <= start:
            later.pop()
        if not later or start < later[-1].start:
            continue
        original = reading.text_of(match, "original")
        module = reading.text_of(match, "source") or later[-1].module
        link = Link(module, original or match.settings.get("original") or "")
        table = links.exported if later[-1].exports else links.bound
        if alias := reading.text_of(match, "alias") or original:
            table.setdefault(alias.rpartition(".")[2], link)
            if (top := alias.partition(".")[0]) != alias:
                table.setdefault(top, Link(top, WHOLE))
        else:
            links.stars.append(module)
    return links
