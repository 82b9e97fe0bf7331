"""Loads grammars and query files, each when it is first needed."""

from functools import cache
from importlib import import_module
from pathlib import Path

import tree_sitter

from rest_lsp.languages import Language

_QUERIES = Path(__file__).with_name("queries")


@cache
def grammar_named(name: str) -> tree_sitter.Language:
    package, _, function = name.partition(".")
    module = import_module(f"tree_sitter_{package}")
    return tree_sitter.Language(getattr(module, function or "language")())


@cache
def query_for(language: Language, names: str) -> tree_sitter.Query | None:
    """The patterns of these .scm files in all of a language's folders, if there are any."""
    files = [
        _QUERIES / folder / f"{name}.scm"
        for name in names.split()
        for folder in language.queries.split()
    ]
    patterns = "\n".join(file.read_text("utf-8") for file in files if file.exists())
    return tree_sitter.Query(grammar_named(language.grammar), patterns) if patterns else None
