"""Finds the places where a rewrite can be made again, and the edit that makes it at each."""

import re
from collections.abc import Iterator
from itertools import islice

from rest_lsp.completion.cursor import indentation
from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.history import lines_of
from rest_lsp.edits.page import Page
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.syntax.words import TOKEN, WORD

_MOST_MATCHES = 400
_LONGEST_KEPT = 400  # characters between two swaps
_REACH = 120  # characters in which a place's neighbours are looked for


def places_like(page: Page, example: Rewrite) -> Iterator[TextEdit]:
    if example.is_lines and not example.was:
        yield from _added_lines(page, example)
        return
    for start in _starts(page, example):
        if edit := _rewritten(page, example, start):
            yield edit


def _tokens_before(page: Page, offset: int) -> list[str]:
    """The nearest first."""
    return TOKEN.findall(page.text, max(0, offset - _REACH), offset)[::-1]


def _starts(page: Page, example: Rewrite) -> set[int]:
    """A rewrite that removes no word is found by a word beside it."""
    text, old = page.text, example.swaps[0].old
    if example.is_lines:
        return {it.start() for it in _find(rf"(?m)^[ \t]*{_pattern(old.strip())}$", text)}
    if re.search(r"\w", old) or len(old.strip()) > 1:
        return {it.start() for it in _find(_pattern(old), text)}
    row = page.row(example.start)
    anchor = _up_to_word(_tokens_before(page, example.start))[::-1]
    left = "".join(f"{_pattern(token)}\\s*?" for token in anchor)
    starts = {it.end() for it in _find(f"{left}(?={_pattern(old)})", text)} if left else set()
    if len(example.swaps) > 1:
        kept = example.was[len(old) :]
    else:
        kept = text[example.end : page.starts[row + 1]]
    if right := re.match(r"\W*\w+", kept):
        starts |= {it.start() for it in _find(_pattern(old + right[0]), text)}
    return starts | set(_ends_of_like_brackets(page, example))


def _ends_of_like_brackets(page: Page, example: Rewrite) -> Iterator[int]:
    """For a new last argument: the ends of other calls of the same function."""
    opener = page.opener(example.start)
    if opener is None or not re.match(r",?\s*[)\]}]", page.code[example.end :][:200].lstrip()):
        return
    head = "".join(map(_pattern, _up_to_word(_tokens_before(page, opener + 1))[::-1]))
    for found in _find(head, page.text) if head else ():
        closer = None if page.prose(found.end()) else page.closer(found.end() - 1)
        if closer and (inside := page.text[found.end() : closer].rstrip(", \t\n")):
            yield found.end() + len(inside)


def _rewritten(page: Page, example: Rewrite, start: int) -> TextEdit | None:
    text = page.text
    if example.is_lines:
        last = page.row(start) + example.was.strip().count("\n")
        return TextEdit(start, min(page.starts[last + 1], len(text)), "")
    end, written = start, ""
    indents = indentation(page.line(example.start)), indentation(page.line(start))
    for number, (old, new) in enumerate(example.swaps):
        found = _next_swap(page, example, number, end) if number else _at(old, text, start)
        if not found:
            return None
        written += text[end : found.start()] + new.replace(f"\n{indents[0]}", f"\n{indents[1]}")
        end = found.end()
    return TextEdit(start, end, written)


def _next_swap(page: Page, example: Rewrite, number: int, start: int) -> re.Match[str] | None:
    """Skips code up to where the swap fits, outside any bracket or string that opens on the way."""
    text, old = page.text, example.swaps[number].old
    for token in TOKEN.finditer(text, start, start + _LONGEST_KEPT):
        end = token.end()
        if (depth := page.depth(start, end)) < 0:
            break
        if depth:
            continue
        if old.strip() and (found := re.compile(rf"\s*{_pattern(old.lstrip())}").match(text, end)):
            return found
        # What only adds, as a closing bracket does, goes where the expression ends.
        if not old.strip() and re.compile(r"[,;:)\]}\n]|\Z| [^.]").match(text, end):
            return _at("", text, end)
    return None


def _added_lines(page: Page, example: Rewrite) -> Iterator[TextEdit]:
    """Below each line like the one above the example, and above each like the one below it."""
    lines, added = page.lines, example.swaps[0].new
    for row, shift in ((page.row(example.start) - 1, 1), (page.row(example.end), 0)):
        anchor = lines[row] if row >= 0 else ""
        # A line that is not repeated whole may still begin as others do.
        opening = re.match(r"\s*(\W*\w+\W*)", anchor)
        for other, line in enumerate(lines[:-1]) if opening else ():
            if opening and other != row and line.lstrip().startswith(opening[1]):
                old, new = indentation(anchor), indentation(line)
                moved = [new + it.removeprefix(old) if it.strip() else it for it in lines_of(added)]
                if old == new or all(
                    it.startswith(old) or not it.strip() for it in lines_of(added)
                ):
                    at = page.starts[other + shift]
                    yield TextEdit(at, at, added if old == new else "".join(moved))


def _up_to_word(tokens: list[str]) -> list[str]:
    return next((tokens[:at] for at, it in enumerate(tokens[:4], 1) if WORD.match(it)), [])


def _at(code: str, text: str, start: int) -> re.Match[str] | None:
    return re.compile(_pattern(code)).match(text, start)


def _find(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return islice(re.finditer(pattern, text), _MOST_MATCHES)


def _pattern(code: str) -> str:
    """Matches this code at any indentation, and never as part of a longer word or operator."""
    body = r"\n[ \t]*".join(re.escape(it) for it in re.split(r"\n[ \t]*", code))
    first, last = (
        r"\w" if re.match(r"\w", edge) else "[=!<>&|]" if edge and edge in "=!<>&|" else ""
        for edge in (code[:1], code[-1:])
    )
    return f"(?<!{first})" * bool(first) + body + f"(?!{last})" * bool(last)
