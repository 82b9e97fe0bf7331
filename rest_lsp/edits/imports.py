"""The import of a name that a fresh change brought: our own, or another server's quick fix."""

import re
from collections import Counter
from collections.abc import Iterator

from rest_lsp.auto_import.importer import Importer
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.syntax.imports import statements_in
from rest_lsp.syntax.reading import Reading

_WORD = re.compile(r"[\w$]+")


def imports(importer: Importer, situation: Situation) -> Iterator[Proposal]:
    """Not of any unbound name: whoever deletes an import is about to delete its uses."""
    text, past = situation.buffer.text, situation.past
    names: set[str] = set()
    for it in past.fresh_changes:  # What the line had before, the project's set-up may provide.
        names.update(
            Counter(_WORD.findall(text, it.start, it.end)) - Counter(_WORD.findall(it.old))
        )
    # The old name of a rename is unbound too.
    names -= {examples[0].swaps[0].old for examples in situation.renames}
    for edit in importer.edits(names):
        if edit and edit not in past.dismissed:
            yield Proposal(edit, "import")


def quick_fixes(situation: Situation) -> Iterator[Proposal]:
    """Where just one of an error's fixes adds an import, and does nothing else."""
    reading, fresh = situation.buffer.reading, situation.past.fresh_changes
    for error in situation.diagnostics:
        is_fresh = any(it.start <= error.start < it.end for it in fresh)
        if error.fixes and is_fresh and not error.start <= situation.cursor <= error.end:
            imported, rest = _parted(reading)
            fixed = {it: _parted(reading.edited(it.start, it.end, it.text)) for it in error.fixes}
            adding = [it for it, now in fixed.items() if now[0] > imported and now[1] == rest]
            if len({fixed[it][0] for it in adding}) == 1:
                yield Proposal(adding[0], "import")


def _parted(reading: Reading) -> tuple[frozenset[str], list[str]]:
    """The words of the imports, and all else but for its spaces."""
    statements, rest = statements_in(reading), reading.text
    for it in reversed(statements):
        rest = rest[: it.start] + rest[it.end :]
    return frozenset(word for it in statements for word in _WORD.findall(it.text)), rest.split()
