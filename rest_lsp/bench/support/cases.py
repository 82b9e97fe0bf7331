"""The prompts of the decoding benchmarks, each with an index that does not hold its answer."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from rest_datastore import Searchable, Snapshot, Store
from rest_lsp.bench.support.holes import function_holes, humaneval_prompts, prompt_ids, python_files
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.errors import UserError
from rest_lsp.glide.source import Glide
from rest_lsp.models.model import Model


@dataclass(frozen=True)
class Case:
    prompt: list[int]
    indent: int = 4
    buffers: tuple[list[int], ...] = ()
    repository: Snapshot | None = None

    def drafter(
        self,
        memory: DraftMemory,
        sources: frozenset[str],
        corpus: Searchable | None,
        learned: Glide | None = None,
    ) -> Drafter:
        return Drafter(
            memory,
            sources,
            buffers=self.buffers,
            repository=self.repository,
            corpus=corpus,
            learned=learned,
        )


def hole_cases(model: Model, root: Path, count: int) -> Iterator[Case]:
    """Each case is valid until the next is taken."""
    holes, tokenizer = function_holes(root, count), model.tokenizer
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), tokenizer.fingerprint, tokenizer.size)

        def put(files: Sequence[tuple[Path, str]]) -> None:
            with store.writer() as writer:
                for path, text in files:
                    writer.add(str(path), tokenizer.encode(text))
            while store.merge():
                pass

        put(list(python_files(root)))
        for hole in holes:
            put([(hole.path, hole.prefix + hole.suffix)])
            buffers = (tokenizer.encode(hole.prefix), tokenizer.encode(hole.suffix))
            yield Case(prompt_ids(model, hole.prefix), hole.indent, buffers, store.snapshot())
            put([(hole.path, hole.prefix + hole.answer + hole.suffix)])


def suites(
    model: Model, repositories: Sequence[Path], humaneval: Path | None, count: int
) -> dict[str, Iterable[Case]]:
    """By title. The repositories share their count equally."""
    found: dict[str, Iterable[Case]] = {}
    if repositories:
        each = -(-count // len(repositories))
        holes = chain.from_iterable(hole_cases(model, root, each) for root in repositories)
        found["Repository holes"] = islice(holes, count)
    if humaneval:
        found["HumanEval"] = [
            Case(prompt_ids(model, p)) for p in humaneval_prompts(humaneval, count)
        ]
    if not found:
        raise UserError("There are no prompts. Name a Python repository, or give --humaneval.")
    return found
