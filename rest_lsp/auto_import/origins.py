"""Where a name comes from: by its definition, and by how the project's other files import it."""

from collections import Counter
from posixpath import commonpath

from rest_lsp.auto_import.dialect import Dialect, Import, Origin
from rest_lsp.context.packages import is_library
from rest_lsp.context.source import Source

_MOST_EXAMPLES = 24  # of the files that hold a name, the nearest


def find_import(dialect: Dialect, use: str) -> Import | None:
    """None unless everything agrees on what the name means."""
    reach, name = dialect.reach, use.partition(".")[0]
    defined = [
        definition
        for path, definition in reach.catalog.definitions.get(name, {}).items()
        if not (definition.owner or definition.private or is_library(path) or path == dialect.path)
        if reach.sees(path)
    ]
    if len(defined) > _MOST_EXAMPLES:
        return None
    examples = _examples(dialect, use)
    homes = {
        definition: origin
        for definition in defined
        if (origin := dialect.exported(definition, is_imported=bool(examples)))
    }
    if len(homes) > 1:
        return None
    home = next(iter(homes), None)
    agree = [dialect.leads_to(origin, home) for origin, _ in examples] if home else []
    if home and home.kind == "value" and agree and not any(agree):
        home, homes = None, {}  # its module's own variable, named like something that is imported
    if not all(agree) if home else len({origin for origin, _ in examples}) > 1:
        return None

    # Of several ways to one definition: one that the file takes already, or that its neighbours do.
    votes: Counter[Origin] = Counter(dict.fromkeys(homes.values(), 0))
    for origin, source in examples:
        votes[origin] += 8 ** _nearness(source.path, dialect.path)
    taken = {
        it[:2]
        for bound in reach.source.links.bound
        if (it := dialect.imported_by(reach.source, bound))
    }
    for origin in sorted(votes, key=lambda it: (it[:2] not in taken, -votes[it])):
        if origin.file != dialect.path and dialect.can_import(origin, home):
            example = examples[0][1] if examples else reach.load(origin.file)
            return Import(name, origin, home, example or reach.source)
    return None


def _examples(dialect: Dialect, use: str) -> list[tuple[Origin, Source]]:
    reach, here = dialect.reach, dialect.path
    paths = [
        path
        for path in reach.catalog.paths_with(use.partition(".")[0])
        if path != here and not is_library(path)
    ]
    paths.sort(key=lambda path: (-_nearness(path, here), path))
    sources = filter(None, map(reach.load, paths[:_MOST_EXAMPLES]))
    found = [(origin, it) for it in sources if (origin := dialect.imported_by(it, use))]
    return [(origin, it) for origin, it in found if not origin.file or reach.sees(origin.file)]


def _nearness(path: str, other: str) -> int:
    """How many folders they share."""
    return commonpath([f"root/{path}", f"root/{other}"]).count("/")
