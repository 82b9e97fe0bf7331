"""Takes apart a prompt that a client laid out for some model, so that ours gets its own layout."""

import re
from typing import NamedTuple

from rest_lsp.http.asking import Hole


class _Markers(NamedTuple):
    prefix: str
    suffix: str
    middle: str


_FAMILIES = (
    _Markers("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    _Markers("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    _Markers("<PRE> ", " <SUF>", " <MID>"),
    _Markers("<PRE>", "<SUF>", "<MID>"),
    _Markers("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    _Markers("<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>"),
    _Markers("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
    _Markers("[PREFIX]", "[SUFFIX]", ""),
)
_FILE = re.compile(r"(?m)^(?:<\|file_sep\|>|<file_sep>|<filename>)(.*)\n?")
_QUOTES = "\"'`"
_MOST_CANDIDATES = 100


def hole_in(prompt: str) -> Hole | None:
    """None unless it ends as an infilling prompt does."""
    for markers in _FAMILIES:
        body = prompt.rstrip() if markers.middle else prompt
        if not (
            body.endswith(markers.middle) and (markers.middle or body.startswith(markers.suffix))
        ):
            continue
        body = body.removesuffix(markers.middle)
        # Other files come first, and the layout's own markers start a line.
        opening = re.search(
            rf"(?m)^(?:{re.escape(markers.prefix)}|{re.escape(markers.suffix)})", body
        )
        if not opening:
            continue
        other = markers.suffix if opening[0] == markers.prefix else markers.prefix
        if parts := _parted(body[opening.end() :], other):
            prefix, suffix = parts if other == markers.suffix else parts[::-1]
            _, *listed = _FILE.split(body[: opening.start()])
            files = [*zip(listed[::2], listed[1::2], strict=True)]
            path = files.pop()[0] if files and not files[-1][1].strip() else ""
            return Hole(prefix, suffix, tuple(files), path)
    return None


def _parted(text: str, marker: str) -> tuple[str, str] | None:
    """Code that mentions a marker has it in a string or a comment, so the barest one is meant."""

    def is_mentioned(at: int) -> tuple[bool, bool]:
        line, after = text[max(at - 200, 0) : at].rpartition("\n")[2], text[at + len(marker) :][:1]
        in_prose = any(line.count(it) % 2 for it in _QUOTES) or "# " in line or "// " in line
        return in_prose and after != "\n", in_prose

    places = [it.start() for it in re.finditer(re.escape(marker), text)][:_MOST_CANDIDATES]
    at = min(places, key=is_mentioned, default=None)
    return None if at is None else (text[:at], text[at + len(marker) :])
