"""How far int8 moves the model from its checkpoint's own weights, on the start of real files."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

import numpy as np
from typer import Option

from rest_lsp.bench.support.holes import python_files
from rest_lsp.bench.support.options import Count, Repository, benchmark
from rest_lsp.bench.support.report import Report
from rest_lsp.engine.backend import MAX_ROWS, Backend
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_TOKENS_A_FILE = 512


@benchmark("model", "threads")
def int8(
    settings: Settings,
    progress: Progress,
    repository: Repository,
    count: Count = 30,
    int4: Annotated[bool, Option("--int4", help="Add a row for int4.")] = False,
) -> Report:
    """int8's perplexity, and its agreement with the unquantized model."""
    model = open_model(settings, progress)
    texts = (model.tokenizer.encode(text, start=True) for _, text in python_files(repository))
    long_enough = (text[:_TOKENS_A_FILE] for text in texts if len(text) >= _TOKENS_A_FILE)
    files = [[*model.start_ids, *text] for text in islice(long_enough, count)]
    if not files:
        raise UserError(f"{repository} has no long Python file. Name a Python repository.")
    predictions = {}
    for quantize in ("none", "int8", "int4") if int4 else ("none", "int8"):
        engine = load_engine(model, replace(settings, device="cpu", quantize=quantize), progress)
        found = [prediction for file in files for prediction in _predict(engine.backend, file)]
        predictions[quantize] = np.array(found).T
        engine.close()
    rows = [
        {
            "quantize": quantize,
            "tokens": len(losses),
            "perplexity": f"{np.exp(losses.mean()):.4f}",
            "same top token": f"{np.mean(choices == predictions['none'][0]):.2%}",
        }
        for quantize, (choices, losses) in predictions.items()
    ]
    return {"Next-token prediction on real files": rows}, rows


def _predict(backend: Backend, tokens: list[int]) -> list[tuple[int, float]]:
    """At each position, the likeliest next token and the loss on the real one."""
    predictions = []
    for start in range(0, len(tokens) - 1, MAX_ROWS):
        following = tokens[start + 1 : start + 1 + MAX_ROWS]
        tree = Tree.chain(tokens[start : start + len(following)])
        verdict = backend.verify(0, start, tree, GREEDY, np.zeros(len(tree), np.float32))
        for row, token in enumerate(following):
            best = int(verdict.top_ids[row, 0])
            first, real = verdict.logits_of(row, np.array([best, token]))
            loss = first - real - np.log(verdict.top_probabilities[row, 0])
            predictions.append((best, float(loss)))
    return predictions
