"""Plain continuation of a text: no healing, context or stop rules."""

import codecs
from collections.abc import Callable, Generator

from rest_lsp.completion.request import Result, Suggestion
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.learned import LearnedSource
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.sampling import Sampling
from rest_lsp.errors import UserError
from rest_lsp.models.chat import render_chat
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings


def continue_text(
    model: Model,
    engine: Engine,
    text: str,
    settings: Settings,
    *,
    sampling: Sampling,
    chat: bool = False,
    corpora: Corpora | None = None,
    learned: LearnedSource | None = None,
    on_text: Callable[[str, Result], None] = lambda text, so_far: None,
) -> Generator[None, None, Result]:
    """Yields between model passes. The output is the result's one suggestion."""
    prompt = _prompt(model, text, chat, engine.max_length)
    drafter = None
    if sources := settings.draft_sources:
        corpus = corpora.for_language("") if corpora else None
        drafter = Drafter(
            DraftMemory(model.tokenizer.size), sources, corpus=corpus, learned=learned
        )
    result = Result(prompt_token_ids=prompt)
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    for step in engine.generate(
        prompt,
        max_tokens=min(settings.max_tokens, engine.max_length - len(prompt)),
        stop_ids=model.stop_ids,
        proposer=drafter,
        tree_size=settings.tree_size,
        sampling=sampling,
    ):
        result.count_pass(len(step.tokens), step.read, step.milliseconds)
        result.token_ids += step.tokens
        if step.tokens:
            written = [token for token in step.tokens if token not in model.stop_ids]
            on_text(decoder.decode(model.tokenizer.to_bytes(written)), result)
        yield
    output = [token for token in result.token_ids if token not in model.stop_ids]
    result.suggestions = [Suggestion(model.tokenizer.decode(output), len(text), len(text))]
    return result


def _prompt(model: Model, text: str, chat: bool, max_length: int) -> list[int]:
    too_long = UserError(f"The input is longer than the model's {max_length} tokens. Shorten it.")
    if len(text) > max_length * max(map(len, model.tokenizer.pieces)):
        raise too_long
    if chat:
        prompt = render_chat(model, [{"role": "user", "content": text}], reply=True)
    else:
        prompt = [*model.start_ids, *model.tokenizer.encode(text, start=True)]
    if not prompt:
        raise UserError("There is nothing to continue. Pass some text on standard input.")
    if len(prompt) >= max_length:
        raise too_long
    return prompt
