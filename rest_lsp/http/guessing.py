"""A name for a text that came with none. Its ending decides how suggestions are fitted."""

import re
from collections import Counter
from pathlib import PurePosixPath

from rest_lsp.http.asking import Hole
from rest_lsp.languages import language_for

_NEAR = 3000  # characters on each side
# As minuet and Continue head a prefix.
_HEADING = re.compile(
    r"(?im)^\W{1,4} (?:language: ([\w+#]+)|(?:path: |file: )?([\w./-]+\.\w+))\W*$"
)
_SIGNS = {
    "py": r"def \w+\(.*[:(,]$|from [\w.]+ import |import [\w.]+$|(?:if|elif|for) .*:$|self\.",
    "ts": r"import .* from ['\"]|export |(?:const|let) [\w{\[].* = |(?:async )?function\b",
    "go": r"func |package \w+$|.* := |if err != nil",
    "rs": r"(?:pub )?fn |use \w+::|let mut |impl\b|#\[",
    "java": r"import [\w.]+;|package [\w.]+;|@Override|(?:public|private) .*\{$",
    "cs": r"using [\w.]+;|namespace [\w.]+;?$|(?:public|private) .*\)$|.*\{ get;",
    "cpp": r"#(?:include|define|pragma|ifn?def)|.*std::|(?:static |void |int )\w+.*\)",
    "php": r"<\?php|\$\w+(?:->| = )",
    "rb": r"require ['\"]|def \w+[?!]?(?:\(.*\))?$|.* do \|",
    "lua": r"local |.* then$|function [\w.:]+\(.*\)$",
    "sh": r"#!/.*sh|fi$|done$|echo ",
}
_PATTERNS = {ending: re.compile(rf"(?m)^[ \t]*(?:{it})") for ending, it in _SIGNS.items()}


def name_for(hole: Hole) -> str:
    if hole.path:
        return hole.path
    heading = _HEADING.match(hole.prefix, 0, 200)
    language = language_for(heading[2], heading[1] or "") if heading else None
    if heading and language and language.extensions:
        return heading[2] or f"untitled.{language.extensions.split()[0]}"
    lines = (hole.prefix[-_NEAR:] + hole.suffix[:_NEAR]).split("\n")
    text = "\n".join(line[:200] for line in lines)
    votes = Counter({ending: 2 * len(it.findall(text)) for ending, it in _PATTERNS.items()})
    votes.update({PurePosixPath(path).suffix[1:] for path, _ in hole.files} - {""})
    ((ending, count),) = votes.most_common(1)
    return f"untitled.{ending}" if count else "untitled"
