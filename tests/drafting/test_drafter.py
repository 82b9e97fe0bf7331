import numpy as np
import pytest

from rest_datastore import Store
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import TOP_K, Verdict
from rest_lsp.engine.proposer import TreeBudget
from rest_lsp.engine.tree import Tree
from rest_lsp.settings import Settings

VOCAB = 1000
ALL = Settings().draft_sources
CONTEXT, ANSWER = [1, 2, 3, 4], [10, 11, 12, 13]


@pytest.fixture
def memory():
    return DraftMemory(VOCAB)


@pytest.fixture
def store(tmp_path_factory):
    def holding(*documents):
        store = Store(tmp_path_factory.mktemp("store"), "test", VOCAB)
        with store.writer() as writer:
            for number, tokens in enumerate(documents):
                writer.add(str(number), tokens)
        return store.snapshot()

    return holding


def paths(tree):
    return [tree.tokens[row].tolist()[1:] for row in tree.visibility()]


def costs(each_node_ms, nodes=20):
    return TreeBudget(nodes, 30, (10 + each_node_ms * np.arange(nodes + 1)).astype(np.float32))


def verdict_saying(*tokens):
    ids = np.array([[token, *range(900, 899 + TOP_K)] for token in tokens], np.int32)
    shares = np.tile(np.float32([0.93] + [0.01] * (TOP_K - 1)), (len(tokens), 1))
    return Verdict(ids, shares, None)


@pytest.mark.parametrize("source", ["buffer", "repository", "corpus", "history"])
def test_each_source_drafts_only_when_it_is_on(source, memory, store):
    text = CONTEXT + ANSWER
    if source == "history":
        memory.add_output([], text)
    given = {"buffer": {"buffers": [text]}, "history": {}}.get(source, {source: store(text)})
    on = Drafter(memory, frozenset({source}), **given).propose(CONTEXT, TreeBudget(8, 8))
    off = Drafter(memory, ALL - {source}, **given).propose(CONTEXT, TreeBudget(8, 8))
    assert paths(on)[-1] == ANSWER
    assert paths(off) == [[]]


def test_logits_of_rejected_rows_are_recycled(memory):
    drafter = Drafter(memory, frozenset({"recycle"}))
    drafter.propose(CONTEXT, TreeBudget(4, 4))
    drafter.observe(Tree.chain([4, 50]), verdict_saying(60, 51), [0], [60])
    assert paths(drafter.propose([*CONTEXT, 60, 50], TreeBudget(1, 1))) == [[], [51]]


def test_sources_that_agree_outvote_one(memory, store):
    drafter = Drafter(
        memory,
        ALL,
        buffers=[[*CONTEXT, 20], [*CONTEXT, 21], [*CONTEXT, 22]],
        repository=store([*CONTEXT, 21]),
    )
    assert paths(drafter.propose(CONTEXT, TreeBudget(1, 1))) == [[], [21]]


def test_the_longest_match_comes_first(memory):
    drafter = Drafter(memory, ALL, buffers=[[4, 20], [4, 20], [*CONTEXT, 21]])
    assert paths(drafter.propose(CONTEXT, TreeBudget(2, 1))) == [[], [21], [20]]


def test_of_equal_matches_the_nearest_comes_first(memory):
    for far, near in [(20, 21), (21, 20)]:
        drafter = Drafter(memory, ALL, buffers=[[4, far], [4, near]])
        assert paths(drafter.propose(CONTEXT, TreeBudget(1, 1))) == [[], [near]]


def test_the_tree_shrinks_as_rows_cost_more(memory):
    def size(each_node_ms):
        drafter = Drafter(memory, ALL, buffers=[CONTEXT + list(range(100, 140))])
        return len(drafter.propose(CONTEXT, costs(each_node_ms)))

    assert 21 == size(0.001) > size(2) > size(10) == 1


def test_a_source_that_keeps_missing_stops_drafting(memory):
    sizes = []
    for _ in range(300):
        drafter = Drafter(memory, frozenset({"buffer"}), buffers=[CONTEXT + ANSWER])
        tree = drafter.propose(CONTEXT, costs(1))
        drafter.observe(tree, verdict_saying(*[99] * len(tree)), [0], [99])
        sizes.append(len(tree))
    assert sizes[0] > 1 == sizes[-1]


def test_a_run_of_misses_thins_out_the_search_until_a_draft_is_accepted(memory):
    drafter = Drafter(memory, frozenset({"buffer"}), buffers=[CONTEXT + ANSWER])

    def drafts(path):
        tree = drafter.propose(CONTEXT, costs(0.001))
        drafter.observe(tree, verdict_saying(*[99] * len(tree)), path, [99] * len(path))
        return len(tree) > 1

    assert [n for n in range(48) if drafts([0])] == [*range(8), 16, 32]
    assert drafts([0, 1]) and drafts([0])


def test_a_learned_source_is_asked_while_it_pays(memory):
    class Guesser:
        calls = 0

        def guess(self, tokens):
            self.calls += 1
            return np.int32([[70], [71]]), np.float32([[0.95], [0.95]])

    for cost_ms, calls in [(0.1, [100]), (100, range(1, 10))]:
        guesser, memory = Guesser(), DraftMemory(VOCAB)
        guesser.cost_ms = cost_ms
        trees = [
            Drafter(memory, ALL, learned=guesser).propose(CONTEXT, costs(1)) for _ in range(100)
        ]
        assert paths(trees[0])[-1] == [70, 71]
        assert guesser.calls in calls


def test_any_text_gives_a_well_formed_tree_within_budget(memory, store):
    random = np.random.default_rng(0)

    def text():
        return random.integers(random.choice([3, 200]), size=random.integers(1, 3000)).tolist()

    repository = store(text(), text())
    for _ in range(60):
        memory.add_output([], text())
        tokens, budget = text(), TreeBudget(int(random.integers(65)), int(random.integers(9)))
        drafter = Drafter(memory, ALL, buffers=[text()], repository=repository)
        tree = drafter.propose(tokens, budget)
        assert tree.tokens[0] == tokens[-1]
        assert len(tree) <= budget.nodes + 1 and tree.depths().max() <= budget.depth
        assert (tree.parents < np.arange(len(tree))).all() and (tree.tokens >= 0).all()
        assert len(set(map(tuple, paths(tree)))) == len(tree)
        drafter.observe(tree, verdict_saying(*tree.tokens), [0], [1])
    assert memory.history.length < 20_000
