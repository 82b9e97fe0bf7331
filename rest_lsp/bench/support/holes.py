"""Benchmark cases, and decoding one of them without counting a loop."""

import ast
import gzip
import json
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from rest_lsp.engine.engine import Engine
from rest_lsp.engine.proposer import Proposer
from rest_lsp.engine.sampling import GREEDY, Sampling
from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.models.model import Model

PROMPT_TOKENS = 768
NEW_TOKENS = 64
_BODY_INDENT = 4


@dataclass(frozen=True)
class Hole:
    """A function's body, cut out after its signature and docstring."""

    path: Path
    prefix: str
    answer: str
    suffix: str

    @property
    def indent(self) -> int:
        return len(self.answer) - len(self.answer.lstrip())


@dataclass
class Decoded:
    tokens: list[int] = field(default_factory=list)
    steps: int = 0
    prefill_ms: float = 0
    decode_ms: float = 0


def function_holes(root: Path, count: int, seed: int = 0) -> list[Hole]:
    """Python functions of three lines or more, from different files as far as there are enough."""
    shuffle = random.Random(seed).shuffle
    texts = dict(python_files(root))
    by_file = [_holes_in(path, text) for path, text in texts.items()]
    shuffle(by_file)
    for holes in by_file:
        shuffle(holes)
    ranked = [(rank, hole) for holes in by_file for rank, hole in enumerate(holes)]
    if not ranked:
        raise UserError(f"{root} has no Python functions to cut out. Name a Python repository.")
    # A body with a twin, such as its async version, would leave the answer in the index.
    everything = "".join(texts.values())
    in_turn = (hole for _, hole in sorted(ranked, key=lambda pair: pair[0]))
    return list(islice((hole for hole in in_turn if everything.count(hole.answer) == 1), count))


def python_files(root: Path) -> Iterator[tuple[Path, str]]:
    for path in sorted(root.rglob("*.py")):
        folders = path.relative_to(root).parts
        if not any(name.startswith(".") or name == "site-packages" for name in folders):
            with suppress(UserError):
                yield path, read_source(path)


def _holes_in(path: Path, text: str) -> list[Hole]:
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    lines, holes = re.findall(r"[^\n]*\n|[^\n]+", text), []
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            first, last = body[0].lineno - 1 if body else 0, node.end_lineno or 0
            answer = "".join(lines[first:last])
            if first >= node.lineno and last - first >= 3:
                holes.append(Hole(path, "".join(lines[:first]), answer, "".join(lines[last:])))
    return holes


def humaneval_prompts(file: Path, count: int) -> list[str]:
    """At most `count`, spread over the problems."""
    try:
        data = file.read_bytes()
        lines = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).splitlines()
        prompts = [json.loads(line)["prompt"] for line in lines if line.strip()]
    except (ValueError, KeyError, TypeError, EOFError):
        raise UserError(f"{file} is not HumanEval. Name its HumanEval.jsonl.gz.") from None
    return prompts[:: max(1, len(prompts) // count)][:count]


def prompt_ids(model: Model, text: str) -> list[int]:
    """The end of `text`, less its last line break, which most tokenizers join to the indent."""
    tokens = model.tokenizer.encode(text.rstrip("\n"), start=True)
    return [*model.start_ids, *tokens[-PROMPT_TOKENS:]]


def answer_length(
    model: Model, tokens: Sequence[int], indent: int = _BODY_INDENT, checked: int = 0
) -> int | None:
    """How many tokens come before the function ends or a loop begins. None while neither has.

    The shortest prefix that shows an end decides, so tokens that a long draft added do not.
    """
    lengths = (_end(model, tokens[: last + 1], indent) for last in range(checked, len(tokens)))
    return next((length for length in lengths if length is not None), None)


def _end(model: Model, tokens: Sequence[int], indent: int) -> int | None:
    pieces = [model.tokenizer.to_bytes([token]) for token in tokens]
    end = _answer_bytes(b"".join(pieces), indent)
    for count, (token, piece) in enumerate(zip(tokens, pieces, strict=True)):
        if token in model.stop_ids or (end is not None and (end := end - len(piece)) < 0):
            return count
    return None


def _answer_bytes(text: bytes, indent: int) -> int | None:
    # Counting, or listing letters, is a loop too. Indentation is not. Both edits keep offsets.
    blurred = re.sub(rb"""\d|(?<=['"])\w(?=['"])""", b"0", text).replace(b"  ", b"\n\n")
    cycle = re.search(rb"((?!00)[^\n]{2,}?)\1{3}", blurred)
    ends = [cycle.end(1)] if cycle else []
    seen = set()
    for line in re.finditer(rb"\n([ \t]*)(\S[^\n]*)(?=(\n?))", text):
        # Numbered copies of a line are a loop too.
        shape = re.sub(rb"\d+", b"0", line[2])
        if len(line[1]) < indent or (line[3] and len(shape) > 3 and shape in seen):
            ends.append(line.start())
            break
        seen.add(shape)
    return min(ends, default=None)


def decode_case(
    engine: Engine,
    model: Model,
    prompt: Sequence[int],
    proposer: Proposer | None,
    *,
    indent: int = _BODY_INDENT,
    max_tokens: int = NEW_TOKENS,
    tree_size: int = 0,
    sampling: Sampling = GREEDY,
) -> Decoded:
    """Counts the answer's tokens, and the passes up to the one that gave the last of them."""
    run = Decoded(prefill_ms=sum(step.milliseconds for step in engine.warm(prompt[:-1])))
    steps = []
    length = None
    for step in engine.generate(
        prompt, max_tokens=max_tokens, proposer=proposer, tree_size=tree_size, sampling=sampling
    ):
        steps.append(step)
        tokens = [token for step in steps for token in step.tokens]
        length = answer_length(model, tokens, indent, len(tokens) - len(step.tokens))
        if length is not None:
            break
    for step in steps:
        if length is None or len(run.tokens) < length:
            run.tokens += step.tokens
            run.steps += 1
            run.decode_ms += step.milliseconds
    run.tokens = run.tokens[:length]
    return run
