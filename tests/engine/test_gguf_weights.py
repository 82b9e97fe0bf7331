"""Models from GGUF files, on both backends."""

from contextlib import closing

import numpy as np
import pytest
import torch

from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.quantized import Weight
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.torch.load import load_backend
from rest_lsp.engine.tree import Tree
from rest_lsp.models.model import Model
from rest_lsp.settings import Settings
from tests.support.gguf_files import random_weight, save_gguf
from tests.support.models import FAMILIES, LLAMA3_ROPE, save_tiny_model
from tests.support.trees import Oracle, generate, random_tokens, reference_model

CPU = Settings(device="cpu", threads=1)
TOKENS = random_tokens(np.random.default_rng(0), 40)


def both_backends_logits(path):
    model, found = Model.load(path), []
    for engine in (load_engine(model, CPU), Engine(load_backend(model, CPU))):
        verdict = engine.backend.verify(0, 0, Tree.chain(TOKENS), GREEDY, None)
        found.append(np.array([verdict.logits(row) for row in range(len(TOKENS))]))
        engine.close()
    return found


@pytest.mark.parametrize("name", ["llama3", "qwen2", "qwen3", "granite"])
def test_a_file_gives_the_logits_of_its_folder_in_transformers(tmp_path, name):
    architecture, config = FAMILIES[name]
    folder = save_tiny_model(tmp_path / name, architecture, **config)
    reference, tensors = reference_model(folder), {}
    if name == "llama3":
        plain = LLAMA3_ROPE["rope_theta"] ** -np.linspace(0, 1, 16, endpoint=False, dtype="f4")
        divisors = plain / reference.model.rotary_emb.inv_freq.numpy()
        tensors["rope_freqs.weight"] = Weight("F32", divisors)
    with torch.no_grad():
        expected = reference(torch.tensor([TOKENS])).logits[0].numpy()
    for logits in both_backends_logits(save_gguf(folder, tmp_path / "m.gguf", tensors=tensors)):
        assert np.abs(logits - expected).mean() < 1e-5 * expected.std()


def test_a_file_may_give_each_tensor_its_own_type(tmp_path):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1}
    folder = save_tiny_model(tmp_path / "m", tie_word_embeddings=True, head_dim=24, **sizes)
    random = np.random.default_rng(0)
    types = {
        "token_embd": ("Q6_K", 512, 256),
        "blk.0.attn_q": ("Q4_K", 96, 256),
        "blk.0.attn_k": ("Q5_K", 48, 256),
        "blk.0.attn_v": ("F16", 48, 256),
        "blk.0.attn_output": ("Q5_0", 256, 96),
        "blk.0.ffn_gate": ("Q4_0", 256, 256),
        "blk.0.ffn_up": ("Q8_0", 256, 256),
    }
    tensors = {f"{name}.weight": random_weight(random, *how) for name, how in types.items()}
    path = save_gguf(folder, tmp_path / "m.gguf", tensors=tensors)
    on_tiles, as_floats = both_backends_logits(path)
    assert np.abs(on_tiles - as_floats).mean() < 0.03 * as_floats.std()

    engine = load_engine(Model.load(path), CPU)
    alone, _ = generate(engine, TOKENS, 16)
    oracle = Oracle(TOKENS + alone, lambda random: 7)
    assert generate(engine, TOKENS, 16, proposer=oracle, tree_size=16) == (alone, 2)
    engine.close()


@pytest.mark.cuda
@pytest.mark.parametrize(("quantize", "likeness"), [("none", 0.98), ("int4", 0.8)])
@pytest.mark.parametrize("name", ["qwen2", "qwen3", "granite"])
def test_a_quantized_file_runs_on_cuda(tmp_path, name, quantize, likeness):
    architecture, config = FAMILIES[name]
    sizes = {"hidden_size": 128, "intermediate_size": 256, "head_dim": 32}
    folder = save_tiny_model(tmp_path / name, architecture, **config | sizes)
    tensors = {"blk.0.ffn_up.weight": random_weight(np.random.default_rng(0), "Q8_0", 256, 128)}
    model, found = Model.load(save_gguf(folder, tmp_path / "m.gguf", tensors=tensors)), []
    for settings in (CPU, Settings(device="cuda", quantize=quantize)):
        with closing(load_backend(model, settings)) as backend:
            assert backend.notice is None
            verdict = backend.verify(0, 0, Tree.chain(TOKENS), GREEDY, None)
            found.append(np.concatenate([verdict.logits(row) for row in range(len(TOKENS))]))
    assert np.corrcoef(found)[0, 1] > likeness
