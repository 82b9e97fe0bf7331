"""Where a name comes from: by how the project imports it, by its definition, or by a library."""

from collections import Counter, defaultdict
from posixpath import commonpath

from rest_lsp.auto_import.dialect import Dialect, Import
from rest_lsp.auto_import.unbound import Unbound
from rest_lsp.context.reach import is_test
from rest_lsp.context.source import Source
from rest_lsp.modules.base import Origin
from rest_lsp.syntax.imports import WHOLE

_MOST_EXAMPLES = 24  # of the files that hold a name, the nearest
# Votes, where the nearest file that imports the name has one.
_DEFINED, _INSTALLED = 0.3, 0.1
_FURTHER = 0.4  # for each folder less that is shared
_IN_USE = 6  # times as many for a module that the file imports from already
_CLEAR = 0.8  # the share that settles a tie


def find_import(dialect: Dialect, unbound: Unbound) -> Import | None:
    """None unless one meaning of the name is far likelier than the others."""
    project, examples = dialect.project, _examples(dialect, unbound)
    votes: Counter[Origin] = Counter()
    for origin, source in examples:
        further = _nearness(examples[0][1].path, project.path) - _nearness(
            source.path, project.path
        )
        votes[origin] += _FURTHER**further  # type: ignore[assignment]
    for definition in project.definitions(unbound.name, _MOST_EXAMPLES):
        votes.update(dict.fromkeys(dialect.exported(definition), _DEFINED))
    votes.update(dict.fromkeys(dialect.installed(unbound), _INSTALLED))

    links = dialect.script.links.bound.values()
    in_use = {_module(dialect.modules.origin(it, project.path)) for it in links if it.name != WHOLE}
    ways: defaultdict[Origin, dict[Origin, float]] = defaultdict(dict)  # by where they lead
    for origin, count in votes.items():
        home = dialect.modules.home(origin)
        is_seen = is_test(project.path) or not is_test(origin.file)  # only tests use tests
        is_other = home and project.path not in (origin.file, home.file)
        if home and is_seen and is_other and dialect.suits(origin, unbound):
            ways[home][origin] = count * (_IN_USE if _module(origin) in in_use else 1)
    totals = {home: sum(origins.values()) for home, origins in ways.items()}
    for home in (it for it in totals if totals[it] >= _CLEAR * sum(totals.values())):
        for origin in sorted(ways[home], key=lambda it: -ways[home][it]):
            if dialect.can_import(origin, unbound):
                example = next((source for it, source in examples if it == origin), None)
                return Import(unbound, origin, example or project.source(origin.file))
    return None


def _examples(dialect: Dialect, unbound: Unbound) -> list[tuple[Origin, Source]]:
    project = dialect.project
    paths = sorted(project.holders(unbound.name), key=lambda it: -_nearness(it, project.path))
    sources = filter(None, map(project.source, paths[:_MOST_EXAMPLES]))
    return [(origin, it) for it in sources if (origin := dialect.imported_by(it, unbound))]


def _module(origin: Origin) -> str:
    return origin.file or origin.module


def _nearness(path: str, other: str) -> int:
    """How many folders they share."""
    return commonpath([f"root/{path}", f"root/{other}"]).count("/")
