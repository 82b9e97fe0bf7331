import json
from collections import Counter

import numpy as np
import pytest

from rest_datastore import Store
from rest_lsp.bench.paper import MAX_TOKENS, NODES, replay
from rest_lsp.bench.support.published import PublishedRest, _by_frequency
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.sampling import Sampling
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.corpus.samples import build, code, write_files
from tests.support.commands import rest_lsp


@pytest.mark.parametrize("seed", range(5))
def test_the_baseline_keeps_the_most_frequent_prefixes(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(3, size=(200, 6), dtype=np.int32)
    rows[np.arange(6) >= rng.integers(1, 7, size=(200, 1))] = -1
    prefixes = (tuple(row[:n]) for row in rows.tolist() for n in range(1, 7) if row[n - 1] >= 0)
    counts = Counter(prefixes)
    kept = [counts[tuple(path)] for path in _by_frequency(rows, 64)]
    assert kept == [count for _, count in counts.most_common(64)]


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.8, 0.95, seed=1)])
def test_a_replay_counts_the_passes_that_the_engine_takes(tiny_model, tmp_path, sampling):
    model = Model.load(tiny_model)
    engine = load_engine(model, Settings(device="cpu"))
    prompt = model.tokenizer.encode(code(1, lines=2))

    def passes(proposer):
        options = {"max_tokens": MAX_TOKENS, "tree_size": NODES, "sampling": sampling}
        steps = engine.generate(prompt, proposer=proposer, **options)
        return [step.tokens for step in steps if step.tokens]

    answer = [token for tokens in passes(None) for token in tokens]
    store = Store(tmp_path, "test", model.tokenizer.size)
    with store.writer() as writer:
        writer.add("partly right", [0 if n % 7 == 0 else t for n, t in enumerate(answer)])
    corpus = store.snapshot()
    for fresh in (
        lambda: PublishedRest(corpus),
        lambda: Drafter(DraftMemory(512), frozenset({"corpus", "buffer"}), corpus=corpus),
    ):
        assert replay(fresh(), prompt, answer) == len(passes(fresh())) < 0.7 * len(answer)


@pytest.mark.slow
def test_bench_paper_leaves_out_a_problem_that_the_corpus_holds(tiny_model, tmp_path):
    source = write_files(tmp_path / "src", {f"{n}.py": code(n) for n in range(20)})
    build(Model.load(tiny_model), source)
    problems = "".join(json.dumps({"prompt": code(n, lines=4)}) + "\n" for n in (3, 100))
    write_files(tmp_path, {"problems.jsonl": problems})
    outputs = "--json", "out.json", "--plots", "plots"
    rest_lsp("bench", "paper", "problems.jsonl", "--model", tiny_model, *outputs, cwd=tmp_path)
    tables = json.loads((tmp_path / "out.json").read_text())
    assert [row["problems"] for row in tables["drafters"]] == [1, 1, 1]
    assert len(list(tmp_path.glob("plots/paper-*.png"))) == 2


@pytest.mark.slow
def test_bench_corpus_measures_two_sizes_and_keeps_neither(words, tmp_path):
    source = write_files(tmp_path / "src", {f"{n}.py": code(n) for n in range(80)})
    options = "--size", "100KB", "--lookups", "100", "--json", tmp_path / "out.json"
    rest_lsp("bench", "corpus", source, "--model", words.folder, *options)
    report = json.loads((tmp_path / "out.json").read_text())
    large, small = report["build"]
    assert 9 < large["tokens"] / small["tokens"] < 13
    assert large["bytes a token"] <= 6.1
    assert Corpora(words.tokenizer).snapshots == {}
