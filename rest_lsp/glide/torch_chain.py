"""Drafts on the device that holds the target's cache, with one wait for it a chain."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.device import running
from rest_lsp.engine.tree import Floats, Ids
from rest_lsp.glide.network import Masks, Network
from rest_lsp.glide.stored import Weights


class TorchChain:
    """Keeps nothing between calls: its keys come from a table, and the target's are in place."""

    @running()
    def __init__(self, shape: Shape, weights: Weights, engine: Engine) -> None:
        self._engine = engine
        like = engine.last_layer_cache(0, 0)[0]
        self._network = Network.of(shape, weights).requires_grad_(False).to(like.device, like.dtype)
        self._table = self._network.project(self._network.embedding)

    @running()
    def draft(
        self, tokens: Sequence[int], first: int, verified: int, depth: int, floor: float
    ) -> tuple[Ids, Floats]:
        network, device, end = self._network, self._table.device, len(tokens) + depth - 1
        rows = network.row_of[torch.tensor(tokens[first:], device=device)]
        positions = torch.arange(first, end, device=device)
        keys, values = (
            functional.pad(cached, (0, 0, 0, end - verified))[None]
            for cached in self._engine.last_layer_cache(first, verified)
        )
        limit, tops = torch.full((1,), verified, device=device), []
        for _ in range(depth):
            seen = len(rows)
            masks = Masks(network.shape, positions[:seen], limit, self._table.dtype)
            logits = network(rows[None], keys[:, :, :seen], values[:, :, :seen], masks, self._table)
            tops.append(logits[0, 0].float().softmax(-1).topk(TOP_K))
            rows = torch.cat([rows, tops[-1].indices[:1]])
        ids = network.vocabulary[torch.stack([top.indices for top in tops])]
        return ids.int().cpu().numpy(), torch.stack([top.values for top in tops]).cpu().numpy()
