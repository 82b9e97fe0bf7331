"""A model that says what a test tells it to, behind the real engine, drafter and tokenizer."""

import functools
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
from lsprotocol import types

from rest_lsp.bench.support.steps import finish
from rest_lsp.completion import Request, Suggestion, prompt
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.healing import Healer
from rest_lsp.context.buffer import Buffer
from rest_lsp.engine.backend import TOP_K, Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.lsp.documents import Document
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from rest_lsp.text import plain_text
from tests.support.data import save_published_tokenizer
from tests.support.models import SMOLLM, tiny_tokenizer

CURSOR = "‸"
CONTROL = "␄"  # in a script: a control token
DOUBT = "¿"  # in a script: the token with the next character is a wild guess
# The layouts that users get by default, in their published tokenizers, and a small plain one.
INFILLING = ("qwen", "codellama-spm", "codellama-psm")
LAYOUTS = ("left-to-right", *INFILLING)

# Sorting a vocabulary takes long, and the product keeps only one model's.
prompt._healer_of = functools.cache(Healer)


@functools.cache
def model_in(layout="left-to-right"):
    """A model with no weights. `layout` may also be smollm, codellama or starcoder."""
    if layout == "smollm":
        return open_model(Settings(model=SMOLLM), weights=False)
    family, _, order = layout.partition("-")
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), {"bos_token_id": 1}
        if layout == "left-to-right":
            tiny_tokenizer(1500, ("<|endoftext|>",)).save(f"{name}/tokenizer.json")
            config, order = {"eos_token_id": 0}, ""
        else:
            save_published_tokenizer(family, folder)
        (folder / "config.json").write_text(json.dumps(config))
        return Model.load(folder, infill_order=order or "spm")


@functools.cache
def _ids_of(tokenizer):
    return {piece: token for token, piece in enumerate(tokenizer.pieces)}


class ScriptedBackend:
    """Continues whichever script holds the text so far, and ends its output anywhere else."""

    description, notice, slots, prefill_chunk, timed_rows = "scripted", None, 3, 64, (1, 65)

    def __init__(self, model, max_length, path=None):
        self.model, self.max_length = model, max_length
        self.heading = f"{Path(path).name if path else CURSOR}\n".encode()
        self.scripts, self.passes = [], 0
        self.cache = [[0] * max_length for _ in range(self.slots)]
        self.ids = _ids_of(model.tokenizer)
        marker = model.tokenizer.marker
        self.suffix = {marker("▁<SUF>"), marker("<|fim_suffix|>"), marker("<fim_suffix>")}
        self.control = min(model.tokenizer.control_ids)

    def read(self, slot, start, tokens):
        self.passes += 1
        self.cache[slot][start : start + len(tokens)] = tokens

    def verify(self, slot, start, tree, sampling, draws):
        self.read(slot, start, tree.tokens.tolist())
        before = self.cache[slot][:start]
        rows = [before + tree.tokens[seen].tolist() for seen in tree.visibility()]
        top = np.tile(np.arange(TOP_K, dtype=np.int32), (len(rows), 1))
        probabilities = np.zeros(top.shape, np.float32)
        for row, tokens in enumerate(rows if self.scripts else ()):
            for rank, choice in enumerate(self.likeliest(tokens)[:TOP_K]):
                top[row, rank], probabilities[row, rank] = choice
        return Verdict(top, probabilities, lambda row: self.logits(rows[row]))

    def keep(self, slot, start, rows):
        self.cache[slot][start : start + len(rows)] = [self.cache[slot][start + r] for r in rows]

    def copy(self, source, target, length):
        self.cache[target][:length] = self.cache[source][:length]

    def logits(self, tokens):
        logits, choices = (
            np.full(self.model.tokenizer.size, -1000, np.float32),
            self.choices(tokens),
        )
        logits[self.control] = -900
        for rank, (token, _) in reversed(list(enumerate(choices))):
            logits[token] = -20 * rank
        return logits if choices[0][1] == 1 else logits / 300

    def likeliest(self, tokens):
        """Each script's next token. A later script is far less likely than the one before."""
        found = {}
        for script in self.scripts:
            for token, chance in self.choices(tokens, [script], or_end=False)[:1]:
                found.setdefault(token, chance * 1e-4 ** len(found))
        return list(found.items()) or [(self.control, 1.0)]

    def choices(self, tokens, scripts=None, or_end=True):
        """(token, probability), best first: the tokenizer's own spelling, then shorter ones."""
        seen, choices = self.text(tokens)[-400:], []
        for script in scripts or self.scripts:
            plain = script.replace(DOUBT.encode(), b"")
            if (at := plain.find(seen)) < 0 or not (rest := plain[at + len(seen) :]):
                continue
            if rest.startswith(CONTROL.encode()):
                choices.append((self.control, 1.0))
                continue
            rest = rest.partition(CONTROL.encode())[0][:40]
            fits = [self.ids[rest[:n]] for n in range(len(rest), 0, -1) if rest[:n] in self.ids]
            own = self.model.tokenizer.encode(rest.decode(errors="ignore"))[:1]
            ends = itertools.accumulate(map(len, script.split(DOUBT.encode())[:-1]))
            doubts = [end - at - len(seen) for end in ends]
            for token in [token for token in own if token in fits] + fits:
                doubted = any(
                    0 <= doubt < len(self.model.tokenizer.pieces[token]) for doubt in doubts
                )
                choices.append((token, 0.001 if doubted else 1.0))
        return choices or [(self.control, 1.0)] * or_end

    def text(self, tokens):
        """The prefix and the output, without the suffix, the path and the files before it."""
        kept, in_suffix = [], False
        for token in tokens:
            if token in self.model.tokenizer.control_ids:
                in_suffix = token in self.suffix
            elif not in_suffix:
                kept.append(token)
        return self.model.tokenizer.to_bytes(kept).rpartition(self.heading)[2]


class Session:
    """An editor's document, with a completer and a scripted model behind it."""

    Backend = ScriptedBackend

    def __init__(self, marked, *, model=None, language="python", path=None, **options):
        self.model = model or model_in()
        self.backend = self.Backend(self.model, options.pop("max_length", 4096), path)
        self.engine = Engine(self.backend)
        self.engine.pass_ms[:] = np.linspace(5, 20, len(self.engine.pass_ms))
        parts = {name: options.pop(name, None) for name in ("index", "context")}
        self.completer = Completer(self.model, self.engine, **parts)
        self.settings = Settings(**{"time_budget_ms": 0, **options})
        self.buffer = Buffer(f"file:///{path}", path, language, "")
        self.show(marked)

    def show(self, marked):
        self.before, self.after = marked.split(CURSOR)

    @property
    def text(self):
        return self.before + self.after

    def says(self, *outputs):
        """What the model writes at the cursor, or from the start of the line if that is blank."""
        before = plain_text(self.before)
        if not (before.rpartition("\n")[2] + self.after.partition("\n")[0]).strip(" \t\r"):
            before = before.rstrip(" \t")
        self.backend.scripts = [(before + output).encode() for output in outputs]
        return self

    def document(self):
        item = types.TextDocumentItem(self.buffer.uri, self.buffer.language, 0, self.text)
        return Document(item, self.buffer.path, "utf-32")

    def request(self, **options):
        return Request(self.document().buffer, len(plain_text(self.before)), **options)

    def complete(self, **options):
        """The suggestions have the offsets and line ends of the editor's own text."""
        self.backend.passes, request = 0, self.request(**options)
        result = finish(self.completer.complete(request, self.settings))
        shift, convert = len(self.before) - request.offset, self.document().with_line_ends
        result.suggestions = [
            Suggestion(convert(it.text, it.end), it.start + shift, it.end + shift)
            for it in result.suggestions
        ]
        return result

    def idle(self, **options):
        finish(self.completer.idle(self.request(**options), self.settings))

    def shown(self, **options):
        return next((s.text for s in self.complete(**options).suggestions), "")

    def accept(self, **options):
        for suggestion in self.complete(**options).suggestions[:1]:
            text = self.text
            self.before = text[: suggestion.start] + suggestion.text
            self.after = text[suggestion.end :]
        return self.text


def check(marked, *, model_says, result, layouts=LAYOUTS, **options):
    """Accepting gives `result` in every prompt layout. A result of None means no suggestion."""
    for layout in layouts:
        session = Session(marked, model=model_in(layout), **options).says(model_says)
        if result is None:
            assert session.complete().suggestions == [], layout
        else:
            assert session.accept() == result, layout
