"""Made-up code, and ways to see what a build made of it."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from rest_lsp.corpus.build import build_corpus
from rest_lsp.corpus.library import Corpora
from rest_lsp.corpus.recipe import Recipe
from rest_lsp.corpus.sources import local_source
from rest_lsp.corpus.workers import Workers


def code(number, lines=12):
    rng = random.Random(number)
    names = ["action", "parser", "value", "option", "name", "group"]
    body = (
        f"    {rng.choice(names)} = {rng.choice(names)}({rng.random()})\n" for _ in range(lines)
    )
    return f"def step_{number}():\n{''.join(body)}"


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def json_lines(texts, column="content"):
    return "".join(json.dumps({column: text}) + "\n" for text in texts).encode()


@contextmanager
def threads(count=1):
    """Runs the real jobs without the cost of starting processes."""
    with ThreadPoolExecutor(count) as pool:
        yield Workers(count, pool.submit)


def build(model, *paths, name="test", jobs=1, exclude=(), find=local_source, **recipe):
    recipe = Recipe(**recipe)
    source = find(paths, recipe, exclude)
    return build_corpus(model, source, recipe, threads(jobs), name=name).describe()


def texts(model, name="test"):
    documents = Corpora(model.tokenizer).documents(name)
    return [model.tokenizer.decode(tokens.tolist()) for tokens in documents]


def segment_bytes(model, name):
    """Equal bytes give equal answers to every lookup."""
    parts = Corpora(model.tokenizer).snapshots[name].parts
    return [part.segment.path.read_bytes() for part in parts]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result
