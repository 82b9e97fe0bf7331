"""Finds imports by their look, so that the choice of cases does not depend on what is measured."""

import re


def _nested(opening: str, closing: str, depth: int, never: str = "") -> str:
    """Balanced brackets. An unclosed one fails at the first bracket that nests too deep."""
    inner = f"|{_nested(opening, closing, depth - 1, never)}" if depth > 1 else ""
    return f"{opening}(?:[^{opening}{closing}{never}]++{inner})*+{closing}"


_NAME_LIST = _nested(r"\{", r"\}", 3, never=";")
IMPORT = re.compile(
    rf"""^[ \t]*+(?:
        (?:from[ ][\w.]++[ ])?import[ ]?\([^()]*+\)
      | (?:(?:import|(?:pub[ ])?use)[ ][\w:, ]*+|export[ ](?:type[ ])?){_NAME_LIST}.*
      | (?:from[ ][\w.]++[ ]import|import|(?:pub[ ])?use|using|\#[ ]*+include|require)\b
        (?:.*\\\n)*+.*
      | export[ ](?:type[ ])?\*.*
      | (?:const|let|var|local)[ ](?:\{{[^{{}};]*+\}})?+.*\brequire\(.*
    )""",
    re.MULTILINE | re.VERBOSE,
)
