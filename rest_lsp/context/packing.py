"""Spends the token budget: signatures and examples for a few names, a mention for many."""

from collections.abc import Callable, Iterable

from rest_lsp.context.imports import import_line
from rest_lsp.context.ranking import Guess
from rest_lsp.context.selection import Selection
from rest_lsp.context.similar import Place, Similar
from rest_lsp.context.snippet import Snippet
from rest_lsp.context.source import Source
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.languages import line_comment
from rest_lsp.syntax.definitions import Definition
from rest_lsp.syntax.words import WORD

_NAME_LIST = "names"  # the path of the snippet that only lists names
_HEADER_TOKENS = 4  # what a layout puts around a path
_LONGEST_LINE = 200
_MOST_BODY_LINES = 40
_OWN = ("self.", "this.")  # a field that a method sets is no line of the type's body

# Shares of the budget. What one part leaves unspent goes to the list of names.
_CELLS, _IMPORTS, _EXAMPLES, _SIMILAR = 0.5, 0.15, 0.2, 0.18
_REACHED, _BODIES, _EDITS, _SIGNATURES = 0.15, 0.3, 0.15, 0.12


class Packer:
    """Collects lines by file. What is added first matters most, and so is shown last."""

    def __init__(
        self, cursor: Surroundings, count_tokens: Callable[[str], int], budget: int
    ) -> None:
        self.cursor, self.count_tokens, self.budget = cursor, count_tokens, budget
        self.spent = 0
        self.files: dict[str, dict[int, str]] = {}
        self.listed: list[str] = []
        self.imports: dict[str, str] = {}  # by name
        self.words: set[str] = set()
        self._limit = 0

    def pack(
        self, guesses: list[Guess], similar: Similar, edits: list[tuple[str, int]], cell_lines: int
    ) -> Selection:
        cursor = self.cursor
        self._allow(_CELLS)
        for line in reversed(range(cell_lines)):
            if not self._add_lines(cursor.source.path, [line]):
                break
        self._allow(0 if cell_lines else _IMPORTS)
        self._add_imports([guess.definition for guess in guesses[:3]])
        self._allow(_EXAMPLES)
        for guess in guesses[:4]:
            if guess.use and guess.use.echo:
                self._add_around(guess.use, above=1, below=0)
        self._allow(_SIMILAR)
        for place in [place for place in similar.places if cursor.reach.sees(place.path)][:2]:
            if place.shared > 0.1:
                self._add_around(place, above=3, below=4)
        self._allow(_REACHED)
        written = [cursor.called, *map(cursor.resolve, cursor.nearest_words())]
        reached = [
            definition for definition in written if definition and cursor.reaches(definition)
        ]
        for definition in reached:
            self._add_signature(definition)
        self._allow(_BODIES)
        for definition in self._records_in_use(reached):
            self._add_record(definition)
        self._allow(_EDITS)
        for path, line in edits:
            self._add_around(Place(0, 0, 0, path, line), above=2, below=2)
        self._allow(_SIGNATURES)
        for guess in guesses[:4]:
            self._add_signature(guess.definition)
        self._list_names(guesses)
        self._allow(1)
        for guess in guesses[:24]:
            self._add_signature(guess.definition)
        self._fill_blocks()
        return self._selection()

    def _allow(self, share: float) -> None:
        self._limit = min(self.budget, self.spent + int(share * self.budget))

    def _add(self, path: str, lines: dict[int, str]) -> bool:
        """Adds all of the lines or none. An empty text stands for a line joined to one above."""
        if not path.isprintable():  # a line end in a header would turn the rest into code
            return False
        held = self.files.get(path, {})
        new = {number: text for number, text in lines.items() if held.get(number) != text}
        if path == self.cursor.source.path:
            in_view = range(self.cursor.first_visible_line, self.cursor.line + 1)
            new = {number: text for number, text in new.items() if number not in in_view}
        if not any(new.values()):
            return True
        cost = sum(self.count_tokens(f"\n{text}") for text in new.values() if text)
        cost += 1 if held else self._header(path)
        if self.spent + cost > self._limit:
            return False
        self.spent += cost
        self.files[path] = held | new
        self.words.update(WORD.findall(" ".join(new.values())))
        return True

    def _add_lines(self, path: str, numbers: Iterable[int]) -> bool:
        source = self.cursor.load(path)
        lines, held = source.lines if source else [], self.files.get(path, {})
        numbers = (n for n in numbers if 0 <= n < len(lines) and lines[n] and n not in held)
        return self._add(path, {n: lines[n][:_LONGEST_LINE] for n in numbers})

    def _add_around(self, place: Place, *, above: int, below: int) -> None:
        """Grows outwards from a line while there is room."""
        if self._add_lines(place.path, [place.line]):
            for distance in range(1, max(above, below) + 1):
                more = [place.line - distance] * (distance <= above)
                more += [place.line + distance] * (distance <= below)
                if not self._add_lines(place.path, more):
                    return

    def _add_signature(self, definition: Definition) -> None:
        if self._limit - self.spent < 6 or not (source := self.cursor.load(definition.path)):
            return
        lines = _joined(source, definition.line)
        above = "".join(source.lines[definition.line - 1 : definition.line])
        if above.endswith(("@property", "cached_property")):  # or it would be called
            lines[definition.line - 1] = above
        owner = self.cursor.catalog.definitions.get(definition.owner, {}).get(definition.path)
        if owner:
            lines |= _joined(source, owner.line)
        self._add(definition.path, lines)

    def _records_in_use(self, reached: list[Definition]) -> list[Definition]:
        """The types whose fields may come next: before the dot, being built, or being queried."""
        cursor = self.cursor
        names = cursor.receiver_types()[:1]
        if cursor.source.family == "sql":
            names += [definition.name for definition in reached]
        elif not cursor.receiver:
            names += [cursor.constructed]
            if cursor.called and cursor.constructed in ("(", ","):
                names += self._parameter_types(cursor.called)[:1]  # an object of options
        found = (cursor.reach.resolve(name, usable=False) for name in dict.fromkeys(names))
        return [definition for definition in found if definition and definition.kind == "type"]

    def _parameter_types(self, called: Definition) -> list[str]:
        if not (source := self.cursor.load(called.path)):
            return []
        lines = source.constructor(called) if called.kind == "type" else [called.line]
        parameters = "".join(map(source.declaration, lines)).partition("(")[2]
        return self.cursor.reach.types_in(parameters)

    def _add_record(self, record: Definition) -> None:
        """Shows a type's fields. Its methods compete one by one, as guesses."""
        cursor = self.cursor
        if not (source := cursor.load(record.path)):
            return
        block = source.block(record.line, _MOST_BODY_LINES)
        members = cursor.catalog.defined_in([record.path], record.name)
        fields = {d.line for d in members if d.kind == "value" and cursor.can_use(d)}
        lines = [n for n in block if n in fields and not source.lines[n].lstrip().startswith(_OWN)]
        if not cursor.receiver:
            lines += source.constructor(record)
        lines += [n for n in block[-1:] if lines and source.lines[n].lstrip()[0] in "})"]
        header = _joined(source, record.line)
        for number in lines:
            if not self._add(record.path, header | _joined(source, number)):
                return

    def _fill_blocks(self) -> None:
        """Spends what is left on the blocks that quoted lines open, the weightiest file first."""
        for path, held in list(self.files.items()):
            if source := self.cursor.load(path):
                for line in [n for n, text in held.items() if text == source.lines[n]]:
                    for number in source.block(line, _MOST_BODY_LINES):
                        if not self._add_lines(path, [number]):
                            return

    def _add_imports(self, definitions: list[Definition]) -> None:
        """A model reaches for a name far more readily once it has seen it imported."""
        source = self.cursor.source
        for definition in definitions:
            line = import_line(definition, source.path, source.family)
            cost = self.count_tokens(line) + (0 if self.imports else self._header(source.path))
            printable = (source.path + definition.path).isprintable()
            if line and printable and self.spent + cost <= self._limit:
                self.spent += cost
                self.imports[definition.name] = line
                self.words.add(definition.name)

    def _header(self, path: str) -> int:
        return self.count_tokens(path) + _HEADER_TOKENS

    def _list_names(self, guesses: list[Guess]) -> None:
        room = self.budget - self.spent - self._header(_NAME_LIST) - 2
        for guess in guesses:
            name = guess.definition.name
            if name not in self.words and name not in self.cursor.visible:
                room -= self.count_tokens(f" {name}")
                if room < 0:
                    self.spent = self.budget
                    return
                self.listed.append(name)
        self.spent = self.budget - room

    def _join(self, path: str, lines: dict[int, str]) -> str:
        """A blank line marks where code is left out, so that it does not read as one piece."""
        source, text, previous = self.cursor.load(path), "", min(lines)
        for number in sorted(lines):
            skipped = source is not None and any(source.lines[previous + 1 : number])
            text += "\n" * skipped + f"{lines[number]}\n" if lines[number] else ""
            previous = number
        return text

    def _selection(self) -> Selection:
        source = self.cursor.source
        quotes = [Snippet(p, self._join(p, lines)) for p, lines in reversed(self.files.items())]
        names = f"{line_comment(source.family)} {' '.join(reversed(self.listed))}\n"
        snippets = [Snippet(_NAME_LIST, names)] * bool(self.listed) + quotes
        if self.imports:
            snippets.append(Snippet(source.path, "".join(reversed(self.imports.values()))))
        return Selection(snippets, quotes, [*self.listed, *self.imports], self.cursor.line)


def _joined(source: Source, line: int) -> dict[int, str]:
    """A signature, in place of all the lines of its declaration."""
    return {n: source.signature(line) if n == line else "" for n in source.extent(line)}
