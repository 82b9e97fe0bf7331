"""Which mentions of a name mean the same thing, as far as one file can tell.

A member is found through its receiver's type. For that, `types.scm` says which part of a type or an
expression it `@means`, which word is `@self` or `@super`, what is `@builtin`, and each `@base`.
"""

from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from rest_lsp.syntax.calls import Signature, arguments_after, signature_of
from rest_lsp.syntax.mentions import Mention, Scope, mentions_at, places_of, scopes_around
from rest_lsp.syntax.reading import Reading

MOST_PLACES = 1000  # of one word; a commoner one has no mentions
_MOST_STEPS = 12  # from an expression to its type
CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")

Type = Node | str | None  # a class of this file, another's name, or unknown


class Names:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.at = cache(self._at)
        self.mentions = cache(self._mentions)
        self.bindings = cache(self._bindings)
        self.fields = cache(self._fields)
        self._rooted = cache(lambda node: reading.rooted(node, "types"))
        self._by_start: dict[int, list[Mention]] = {}
        self._types: dict[Node, Type] = {}
        self._steps = 0

    def meaning(self, mention: Mention) -> Mention | None:
        """The mention that defines it first. None if the file has none, or it cannot be told."""
        if mention.role == "keyword":
            return self._parameter(mention)
        if mention.role == "member" or is_field(mention):
            return self.member(self.owner(mention), mention)
        if own := self.bindings(mention.name).get(mention):
            return mention if "fresh" in mention.tags else self._bound(own, mention, anywhere=True)
        return None if mention.role == "label" else self.in_sight(mention.name, mention)

    def in_sight(self, name: str, place: Mention) -> Mention | None:
        """What a name would mean in the place of a mention."""
        is_sealed = False
        for depth, scope in enumerate(place.scopes):
            if "closed" in scope.tags:
                field = None if depth else self._bound(scope, place, name)
                found = field and self.meaning(field)
            elif "class" in scope.tags:
                found = self.member(self._class(scope), place, name, bare=True)
            else:
                found = self._bound(scope, place, name)
            if found and not (is_sealed and found.spaces == {"value"}):
                return found
            is_sealed |= "sealed" in scope.tags
        return None

    def owner(self, member: Mention) -> Type:
        if receiver := member.first("receiver"):
            return self.type_of(receiver)
        classes = (self._class(it) for it in member.scopes if "class" in it.tags)
        return next(classes, None) if is_field(member) else None

    def called(self, callee: Node) -> Mention | None:
        """The function that a call runs: for a class, its constructor if it has one."""
        mention, own = self.named_by(callee), self.type_of(callee)
        found = mention and self.meaning(mention)
        is_class = mention and "self" in self._rooted(mention.node)
        if is_class or (found and found.first("type") == own):
            constructors = [it for name in CONSTRUCTORS for it in self.fields(name)]
            inherited = (
                it for known in self.lineage(own) for it, owner in constructors if owner == known
            )
            return next(inherited, found)
        if found and is_field(found) and found.name in CONSTRUCTORS and mention:  # no override
            return next(
                (it for it, owner in self.fields(found.name) if owner == self.owner(mention)), None
            )
        return found

    def named_by(self, node: Node) -> Mention | None:
        """The name that stands for an expression or a type, such as `c` in `a.b.c(d)`."""
        while inner := self._rooted(node).get("means"):
            node = inner[0]
        return None if node.child_count else next(iter(self.at(node.end_byte - 1)), None)

    def type_of(self, node: Node) -> Type:
        if node not in self._types and self._steps < _MOST_STEPS:
            self._types[node] = None  # so that `a = a.b` ends
            self._steps += 1
            self._types[node] = self._type_of(node)
            self._steps -= 1
        return self._types.get(node)

    def name_of(self, known: Type) -> str:
        """Empty for a class that has none."""
        nodes = [known, known.parent] if isinstance(known, Node) else []
        names = filter(None, (node and node.child_by_field_name("name") for node in nodes))
        own = known if isinstance(known, str) else ""
        return next((self.reading.text[slice(*it.byte_range)] for it in names), own)

    def lineage(self, own: Type) -> list[Type]:
        """A type, and then its bases."""
        found = [own]
        for known in found:
            if isinstance(known, Node):  # which may be only the body of its declaration
                nodes = filter(None, [known, not known.next_sibling and known.parent])
                bases = [it for node in nodes for it in self._rooted(node).get("base", ())]
                found += [it for it in dict.fromkeys(map(self.type_of, bases)) if it not in found]
        return found

    def _at(self, offset: int) -> list[Mention]:
        """The very same objects for any offset within a name."""
        found = mentions_at(self.reading, offset)
        return self._by_start.setdefault(found[0].start, found) if found else []

    def _mentions(self, name: str) -> list[Mention]:
        places = places_of(name, self.reading.text)
        found = (self.at(at + len(name) - 1) for at in places if len(places) <= MOST_PLACES)
        return [mention for mentions in found for mention in mentions if mention.name == name]

    def _bindings(self, name: str) -> dict[Mention, Scope]:
        """Each with the scope that it binds the name in."""
        mentions, found = self.mentions(name), dict[Mention, Scope]()
        borrowing = {it.scopes[0] for it in mentions if "borrows" in it.tags}
        for mention in sorted(mentions, key=lambda it: "soft" in it.tags):
            scopes = mention.scopes[-1:] if "global" in mention.tags else mention.scopes
            home = next(
                it for it in scopes if "function" in it.tags or "hoisted" not in mention.tags
            )
            is_known = "soft" in mention.tags and not {*found.values()}.isdisjoint(_seen(mention))
            if mention.role == "binding" and home not in borrowing and not is_known:
                found[mention] = home
        return found

    def _fields(self, name: str) -> list[tuple[Mention, Type]]:
        return [(it, self.owner(it)) for it in self.mentions(name) if is_field(it)]

    def _bound(
        self, scope: Scope, place: Mention, name: str = "", *, anywhere: bool = False
    ) -> Mention | None:
        found = [
            binding
            for binding, home in self.bindings(name or place.name).items()
            if home == scope and binding.spaces & place.spaces
            if anywhere or _since(binding) <= place.start
        ]
        fresh = [it for it in found if "fresh" in it.tags and not anywhere]
        return fresh[-1] if fresh else min(found, key=lambda it: it.start, default=None)

    def member(
        self, owner: Type, place: Mention, name: str = "", *, bare: bool = False
    ) -> Mention | None:
        """A method that overrides another is the same member. `bare` is without a receiver."""
        named = [
            (field, its_owner)
            for field, its_owner in self.fields(name or place.name)
            if field.spaces & place.spaces and (field.role == "binding" or not bare)
        ]
        types = self.lineage(owner) if owner and named else []
        if not any("own" in field.tags for field, _ in named):
            types.reverse()
        fields = [field for known in types for field, its_owner in named if its_owner == known]
        if fields and "fresh" in fields[0].tags:
            fields = self._overloads(fields, place)
        return next(iter(fields), None)

    def _overloads(self, methods: list[Mention], place: Mention) -> list[Mention]:
        """Those that a definition or a call stands for. None if that takes a compiler to tell."""
        signatures = {
            it: signature_of(self.reading, it.node) or Signature(it.node, ()) for it in methods
        }
        if place in signatures:
            return [it for it in methods if signatures[it].types == signatures[place].types]
        if (arguments := arguments_after(place.node)) is not None:
            methods = [it for it in methods if signatures[it].takes(len(arguments.items))]
            given = [*map(self.type_of, arguments.items)]
            exact = [it for it in methods if all(given) and self._taken(signatures[it]) == given]
            methods = exact or methods
        return methods if len({signatures[it].types for it in methods}) == 1 else []

    def _taken(self, signature: Signature) -> list[Type]:
        return [node and self.type_of(node) for node in signature.declared]

    def _parameter(self, keyword: Mention) -> Mention | None:
        callee = keyword.first("callee")
        if not (callee and (function := self.called(callee))):
            return None
        if not (signature := signature_of(self.reading, function.node)):  # a class of fields
            return self.member(self.type_of(callee), keyword)
        inside = [
            it
            for it in self.mentions(keyword.name)
            if it.start in range(*signature.node.byte_range)
        ]
        if "member" not in keyword.tags:
            return next((it for it in inside if it.role == "binding"), None)
        declared = self.member(next(iter(self._taken(signature)), None), keyword)
        return declared or next((it for it in inside if it.role == "member"), None)

    def _class(self, scope: Scope) -> Type:
        return self.type_of(scope.node) or scope.node

    def _self(self, node: Node) -> Type:
        """An object literal is `this` only in its own methods."""
        scopes = scopes_around(self.reading, node)
        for inner, scope in zip([None, *scopes], scopes, strict=False):
            is_method = inner and inner.node.parent == scope.node
            if "class" in scope.tags and (is_method or "literal" not in scope.tags):
                return self._class(scope)
        return None

    def _type_of(self, node: Node) -> Type:
        captures = self._rooted(node)
        if "self" in captures:
            return self._self(node)
        if "super" in captures:
            return [*self.lineage(self._self(node)), "super"][1]
        if "means" in captures:
            return self.type_of(captures["means"][0])
        marks = self.reading.rooted(node, "names").items() if node.child_count else ()
        if "base" in captures or any(node in it for name, it in marks if name.startswith("class")):
            return node
        if "builtin" in captures:
            return self.reading.text[slice(*node.byte_range)] if not node.named_child_count else "*"
        if not (mention := self.named_by(node)):
            return None
        found = self.meaning(mention)
        if found and "imported" not in found.tags:
            return next(filter(None, map(self.type_of, found.related.get("type", ()))), None)
        is_type = mention.spaces == {"type"} or (
            mention.name[0].isupper() and mention.role == "use"
        )
        return mention.name if is_type else None


def is_field(mention: Mention) -> bool:
    is_local = mention.role != "binding" or not mention.tags.isdisjoint(("global", "hoisted"))
    return mention.role == "field" or (not is_local and "class" in mention.scopes[0].tags)


def _since(binding: Mention) -> int:
    if "closed" in binding.scopes[0].tags and binding.node.parent:  # a class's body runs in order
        return binding.node.parent.end_byte
    since = binding.first("since")  # which a file's own names wait for only if they are fresh
    return since.end_byte if since and (binding.scopes[1:] or "fresh" in binding.tags) else 0


def _seen(mention: Mention) -> Iterator[Scope]:
    for scope in mention.scopes:
        yield scope
        if "sealed" in scope.tags:
            return
