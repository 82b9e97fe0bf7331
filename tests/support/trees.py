"""Drafts of known quality, and the answers of transformers to compare with."""

import json

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.attention import stock_attention
from rest_lsp.engine.torch.backend import TorchBackend
from rest_lsp.engine.torch.llama import Llama
from rest_lsp.engine.torch.load import checkpoint_reader
from rest_lsp.engine.torch.padded import StepVariant
from rest_lsp.engine.tree import Tree

VOCAB = 512
# The padded step as CUDA runs it, except that a replay calls the Python again.
UNRECORDED = StepVariant("padded", stock_attention, (48, 96), lambda work: work)


def random_tokens(random, count):
    return random.integers(1, VOCAB, count).tolist()


def random_tree(random, rows):
    parents = [-1, *(random.integers(row) for row in range(1, rows))]
    return Tree.of(random_tokens(random, rows), parents)


def read_config(folder):
    return json.loads((folder / "config.json").read_text())


def plain_backend(folder, plan, device="cpu", dtype=torch.float32):
    read = checkpoint_reader(folder, torch.device(device), dtype)
    return TorchBackend(Llama(Shape.of(read_config(folder)), read, plan), plan)


def reference_model(folder, dtype=torch.float32):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_kernels=False)


def reference_tokens(model, prompt, count):
    model.generation_config.eos_token_id = None
    ids = torch.tensor([prompt])
    output = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False
    )
    return output[0, len(prompt) :].tolist()


class Oracle:
    """Hides the next `right(random)` tokens of `text` among wrong branches, in a full tree."""

    def __init__(self, text, right, seed=0):
        self._text, self._right = text, right
        self._random = np.random.default_rng(seed)

    def propose(self, tokens, budget):
        random = self._random
        ahead = self._text[len(tokens) :]
        path = ahead[: min(self._right(random), budget.depth, budget.nodes)]
        decoys = budget.nodes - len(path) if budget.depth else 0
        ids, parents, depths, tip = [tokens[-1]], [-1], [0], 0
        for on_path in random.permutation([True] * len(path) + [False] * decoys):
            if on_path:
                parent, token, tip = tip, path[depths[tip]], len(ids)
            else:
                parent = int(random.choice(np.flatnonzero(np.array(depths) < budget.depth)))
                taken = [token for token, of in zip(ids, parents, strict=True) if of == parent]
                taken += ahead[depths[parent] : depths[parent] + 1]
                token = int(random.choice(np.setdiff1d(np.arange(VOCAB), taken)))
            ids.append(token)
            parents.append(parent)
            depths.append(depths[parent] + 1)
        return Tree.of(ids, parents)

    def observe(self, tree, verdict, path, emitted):
        pass


def generate(engine, prompt, count, **options):
    """The tokens, and how many passes emitted them."""
    steps = [step.tokens for step in engine.generate(prompt, max_tokens=count, **options)]
    return [token for step in steps for token in step], sum(map(bool, steps))
