"""How a suggestion came about, as text for the user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rest_lsp.completion.cache import Suggested
from rest_lsp.completion.candidate import Cause
from rest_lsp.completion.cursor import Insertion
from rest_lsp.completion.decoding import Ranking
from rest_lsp.completion.prompt import Prompt
from rest_lsp.completion.request import Result
from rest_lsp.completion.showing import End, chance_needed, chances_of, keys_in
from rest_lsp.completion.strands import Tokens
from rest_lsp.indexing.leaks import safe_to_share
from rest_lsp.models.model import Model

_TOO_OLD = "The decode that made it is no longer on record."
_IMPORT = "The file lacks this import. The model was not run."
_NO_TEXT = "The model was not run, as there was no text to go on."


@dataclass(frozen=True)
class Trace:
    """One decode. It holds no buffer and nothing of the engine, so keeping it costs little."""

    suggested: Suggested
    prompt: Prompt
    result: Result
    guided: bool
    min_confidence: float
    rankings: dict[Tokens, Ranking]
    text: str
    cause: Cause
    fitting: Insertion
    ends: Sequence[End]


def explain(model: Model, result: Result, trace: Trace | None, milliseconds: float) -> str:
    """`trace` is of an earlier request if `result` came from the cache."""
    shown = result.suggestions[0].text if result.suggestions else ""
    sections = {"Suggestion": _quoted(shown) if shown else ["None."]}
    if result.cached:
        sections["Suggestion"].append("It was kept from an earlier key, or made during a pause.")
    if trace:
        sections["Why it ends there" if shown else "Why"] = list(_rules(trace, shown))
        sections["What the model wrote"] = _quoted(_text(model, trace.result.token_ids))
        sections["What guidance changed"] = list(_guidance(model, trace))
    else:
        sections["Why"] = [_TOO_OLD if result.cached else _IMPORT if shown else _NO_TEXT]
    sections["Time"] = list(_times(result, milliseconds))
    if trace:
        sections["Parts of the prompt"] = list(_parts(model, trace.prompt))
        sections["Prompt"] = _quoted(_text(model, trace.prompt.ids))
    # People paste this into bug reports.
    return safe_to_share(
        "\n".join("\n  ".join([title, *lines]) + "\n" for title, lines in sections.items())
    )


def _rules(trace: Trace, shown: str) -> Iterator[str]:
    fitting, chosen = trace.fitting, trace.suggested.insertion
    yield f"Writing stopped because {trace.cause.value}."
    if fitting.reason:
        kept = f"{fitting.text!r}" if fitting.text else "nothing"
        yield f"Fitting kept {kept}: {fitting.reason}."
    if chosen.text != fitting.text:
        yield f"{'The rest' if chosen.text else 'That'} was too likely to be wrong."
        keys = keys_in(fitting, trace.text)
        for end in [it for it in trace.ends if it.keys <= keys][-1:]:
            needed = chance_needed(end.keys, trace.min_confidence)
            (chance,) = chances_of([end])
            yield f"The chance that all of it is right: {chance:.0%}."
            yield (
                f"A text of that length is worth showing from {needed:.0%}."
                if chance < needed
                else "The shorter text saves more keys on average."
            )
        yield f"A min_confidence below {trace.min_confidence} shows more."
    if chosen.text and not shown:
        yield "It was hidden, because it would have written a credential."


def _guidance(model: Model, trace: Trace) -> Iterator[str]:
    chosen, changed = tuple(trace.result.token_ids), False
    for at, token in enumerate(chosen):
        guided, own = (likeliest[0][0] for likeliest in trace.rankings[chosen[:at]][:2])
        if own != token and own != guided:
            where = f"After {_text(model, chosen[:at])[-30:]!r}" if at else "At the start"
            ours, models = _text(model, [token]), _text(model, [own])
            yield f"{where}: {ours!r} instead of the model's {models!r}."
            changed = True
    if not changed:
        yield "Nothing." if trace.guided else "It is off, or this file is in no project."


def _times(result: Result, milliseconds: float) -> Iterator[str]:
    passes = result.prefill_ms + result.decode_ms
    yield f"{result.prefill_ms:7.1f} ms  reading the prompt"
    yield (
        f"{result.decode_ms:7.1f} ms  writing {len(result.token_ids)} tokens, "
        f"in {result.steps} passes with their drafts, guidance and fitting"
    )
    yield f"{max(milliseconds - passes, 0):7.1f} ms  waiting for the model, and choosing context"
    yield f"{milliseconds:7.1f} ms  in all; {result.prompt_tokens_read} tokens had to be read"


def _parts(model: Model, prompt: Prompt) -> Iterator[str]:
    plan, text = prompt.plan, _text(model, prompt.ids)
    yield f"{len(prompt.ids)} tokens for {model.name}, in the {model.layout.name} layout."
    if plan.short:
        yield "It is the short prompt, which answers until a pause lets the long one be read."
    for path, snippet in plan.files:
        if snippet in text:  # the least useful are dropped where there is no room
            yield f"{len(model.tokenizer.encode(snippet)):5} from {path}"
    yield f"{len(prompt.prefix):5} from {plan.path or 'this buffer'}, before the cursor"
    if prompt.typed:
        yield f"The output had to start with {prompt.typed.decode(errors='replace')!r}, as typed."
    if not model.layout.infills:
        yield "This model cannot see below the cursor."
    elif plan.suffix:
        yield "The text after the cursor is in it too."


def _text(model: Model, ids: Sequence[int]) -> str:
    """With markers by name."""
    tokenizer = model.tokenizer
    names = {tokenizer.marker(name): f"«{name}»".encode() for name in tokenizer.marker_names}
    return b"".join(names.get(it) or tokenizer.to_bytes([it]) for it in ids).decode(
        errors="replace"
    )


def _quoted(text: str) -> list[str]:
    return [f"│{line}" for line in text.split("\n")]
