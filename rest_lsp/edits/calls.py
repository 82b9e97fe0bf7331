"""The calls that lack a parameter which their function has just gained."""

import re
from collections.abc import Iterator

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.outline import NAME, Outline
from rest_lsp.edits.proposal import Proposal, Situation
from rest_lsp.edits.renames import MOST_PLACES, called_name
from rest_lsp.edits.rewrites import Rewrite
from rest_lsp.edits.scopes import Name, Role, lists_parameters
from rest_lsp.languages import family_of

_KEYWORD = re.compile(r"(\w+) *=(?!=)")
_RECEIVER = re.compile(r"(?:&|mut |&mut )?(?:self|cls)\b|this:")


def calls(situation: Situation) -> Iterator[Proposal]:
    for examples in situation.lessons:
        for rewrite in examples:
            if len(rewrite.swaps) == 1 and not rewrite.was.strip():
                yield from _calls_after(situation.outline, rewrite)


def _calls_after(outline: Outline, rewrite: Rewrite) -> Iterator[Proposal]:
    first_word = NAME.search(outline.text, rewrite.start, rewrite.end)
    opener = outline.opener(first_word.start()) if first_word else None
    if opener is None or not lists_parameters(outline, opener):
        return
    items = outline.items(opener) or []
    parameters = [outline.text[it.start : it.stop] for it in items]
    added = [at for at, it in enumerate(items) if rewrite.start <= it.start < rewrite.end]
    function = Name(outline, called_name(outline, opener) or "?")
    if not added or parameters[added[0]].startswith(("*", "...")):
        return
    if len(function.places) > MOST_PLACES or not (name := _name_of(outline, parameters[added[0]])):
        return
    above = [it for it in parameters[: added[0]] if it != "/" and not _RECEIVER.match(it)]
    is_keyword_only = any(it.startswith("*") for it in above)
    is_optional = _has_default(parameters[added[0]])
    others = [it for it in parameters if it[0] not in "*/" and not _RECEIVER.match(it)]

    for call, is_certain in _calls_of(outline, function, opener):
        arguments = outline.items(call)
        if arguments is None or len(arguments) >= len(others):
            continue
        texts = [outline.text[it.start : it.stop] for it in arguments]
        keywords = [it[1] for it in map(_KEYWORD.match, texts) if it]
        positional = len(texts) - len(keywords)
        if name in (*texts, *keywords) or any(it.startswith(("*", "...")) for it in texts):
            continue
        if outline.language == "python" and (
            is_keyword_only or is_optional or positional < len(above)
        ):
            edit = _insertion(outline, call, arguments, len(arguments), f"{name}={name}")
        elif positional >= len(above):
            edit = _insertion(outline, call, arguments, len(above), name)
        else:
            continue
        is_visible = Name(outline, name).scope(call) is not None
        signs = {
            "call": 1,
            "optional": is_optional,
            "value at hand": is_visible,
            "by name alone": not is_certain,
        }
        if is_visible or not is_optional:
            is_broken = is_certain and not is_optional
            yield Proposal(edit, "call", {} if is_broken else signs, rewrite.change)


def _calls_of(outline: Outline, function: Name, parameters: int) -> Iterator[tuple[int, bool]]:
    """Where each call's bracket opens, and whether it is surely this function that is called."""
    definition = max((at for at in function.places if at < parameters), default=None)
    if definition is None:
        return
    is_method = function.role(definition) is Role.MEMBER or outline.before(definition).endswith(")")
    for at in function.places:
        call = re.compile(r"\w+\(").match(outline.text, at)
        if not call or outline.prose(at) or lists_parameters(outline, call.end() - 1):
            continue
        is_member, owner = function.role(at) is Role.MEMBER, function.owner(at)
        if is_method and is_member and owner in (None, function.owner(definition)):
            yield call.end() - 1, owner is not None
        elif not (is_method or is_member or outline.before(at).endswith("class")):
            if function.scope(at) != function.scope(definition):
                continue
            yield call.end() - 1, True


def _name_of(outline: Outline, parameter: str) -> str:
    words = NAME.findall(re.split(r"[=:]", parameter)[0].removeprefix("mut "))
    if not words or parameter[0] in "{[":
        return ""
    return str(words[0 if family_of(outline.language) == "go" else -1])


def _has_default(parameter: str) -> bool:
    return bool(re.search(r"=(?!>)|^\w+\?", parameter))


def _insertion(
    outline: Outline, call: int, arguments: list[range], index: int, text: str
) -> TextEdit:
    """Puts an argument on a line of its own if the others have theirs."""
    if not arguments:
        return TextEdit(call + 1, call + 1, text)
    neighbour = arguments[max(index - 1, 0)]
    leading = outline.text[outline.starts[outline.row(neighbour.start)] : neighbour.start]
    separator = ", " if leading.strip() else f",\n{leading}"
    if index:
        return TextEdit(neighbour.stop, neighbour.stop, separator + text)
    return TextEdit(neighbour.start, neighbour.start, text + separator)
