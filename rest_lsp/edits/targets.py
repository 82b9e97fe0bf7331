"""A definition that other files may use, and the places where one of them does."""

from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import dirname

from tree_sitter import Node

from rest_lsp.modules import Modules
from rest_lsp.modules.base import Origin
from rest_lsp.syntax.calls import signature_of
from rest_lsp.syntax.imports import WHOLE, Link, links_of
from rest_lsp.syntax.mentions import Mention
from rest_lsp.syntax.names import Names, is_field

_SHARED_IN_A_FOLDER = ("go", "java", "csharp")


@dataclass(frozen=True)
class Target:
    path: str
    owner: str  # its class, or ""
    name: str


def target_of(names: Names, path: str, definition: Mention) -> Target | None:
    """None for what no other file can name."""
    if not is_field(definition):
        scope = names.bindings(definition.name).get(definition)
        return Target(path, "", definition.name) if scope and not scope.node.parent else None
    owner = names.name_of(names.owner(definition))
    return Target(path, owner, definition.name) if owner else None


@dataclass(frozen=True)
class User:
    """Another file."""

    path: str
    names: Names
    modules: Modules | None

    def mentions(self, word: str, target: Target) -> Iterator[Mention]:
        """Those of a word that would mean the target, if they were spelled as its name."""
        names = self.names
        for mention in names.mentions(word):
            if not target.owner:
                is_target = self._leads_to(mention, target)
            elif mention.role == "member" or is_field(mention):
                own = names.meaning(mention)  # only a method overrides
                is_hidden = (
                    own and own.role == "binding" and not signature_of(names.reading, own.node)
                )
                is_target = not is_hidden and target.owner in names.lineage(names.owner(mention))
                owners = (it for it in names.mentions(target.owner) if it.role == "use")
                home = Target(target.path, "", target.owner)
                is_target = is_target and any(self._leads_to(it, home) for it in owners)
            else:
                is_target = False
            if is_target:
                yield mention

    def is_from(self, module: str, target: Target) -> bool:
        file = self.modules.file_of(module, self.path) if self.modules else ""
        return bool(file) and self._home(file, target.name) == (target.path, "", target.name)

    def _leads_to(self, mention: Mention, target: Target) -> bool:
        links, receiver = links_of(self.names.reading), mention.first("receiver")
        if mention.role == "member":
            file = self._module(receiver) if receiver else ""
            return bool(file) and self._home(file, target.name) == (target.path, "", target.name)
        meaning = self.names.meaning(mention)
        if not self.modules:
            return self._is_in_reach(meaning, target) and mention.role in ("use", "binding")
        if mention.role != "use":
            return False
        if not meaning:
            return any(self.is_from(star, target) for star in links.stars)
        link = links.bound.get(mention.name) if "imported" in meaning.tags else None
        origin = link and self.modules.origin(link, self.path)
        return origin is not None and self.modules.home(origin) == (target.path, "", target.name)

    def _is_in_reach(self, meaning: Mention | None, target: Target) -> bool:
        """Where a folder is a package, and an import spells a path."""
        reading = self.names.reading
        if reading.language.family not in _SHARED_IN_A_FOLDER:
            return False
        if not meaning:
            return dirname(self.path) == dirname(target.path)
        package = reading.text[max(meaning.start - 200, 0) : meaning.start].rpartition(" ")[2]
        is_there = f"/{dirname(target.path)}/".endswith(f"/{package.replace('.', '/')}")
        return "imported" in meaning.tags and bool(package) and is_there

    def _module(self, receiver: Node) -> str:
        """The project's file that an expression stands for, or ""."""
        reading = self.names.reading
        first, *rest = reading.text[slice(*receiver.byte_range)].split(".")
        meanings = map(self.names.meaning, self.names.at(receiver.start_byte))
        link = links_of(reading).bound.get(first)
        if not (self.modules and link and any(it and "imported" in it.tags for it in meanings)):
            return ""
        if link.name == WHOLE and link.module.partition(".")[0] == first:
            link, rest = Link(".".join([first, *rest]), WHOLE), []
        home = self.modules.home(self.modules.origin(link, self.path))
        for name in rest:
            home = self._home(home.file, name) if home and home.name == WHOLE else None
        return home.file if home and home.name == WHOLE else ""

    def _home(self, file: str, name: str) -> Origin | None:
        return self.modules.home(Origin(file, "", name)) if self.modules else None
