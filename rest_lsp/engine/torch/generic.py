"""Runs other architectures through transformers, with the tree as a 4D attention mask."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from rest_lsp.engine.backend import MAX_ROWS, Verdict
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.torch.choice import logits_match, make_verdict
from rest_lsp.engine.torch.device import (
    describe,
    first_line,
    free_bytes,
    release,
    running,
    upload,
    wait,
)
from rest_lsp.engine.torch.memory import plan_caches
from rest_lsp.engine.torch.pretrained import refusal
from rest_lsp.engine.tree import Floats, Tree

_LAYER_TYPES = {"full_attention", "sliding_attention"}


class TransformersBackend:
    notice: str | None = None
    timed_rows: Sequence[int] = (1, 2, 4, 8, 16, 32, MAX_ROWS)

    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config()
        self._model, self._device = model, model.device
        self.description = f"{describe(model.device, model.dtype)}, transformers"
        self.prefill_chunk = 512 if model.device.type == "cuda" else 128
        self._layer_types = set(getattr(config, "layer_types", None) or ())
        self._window = getattr(config, "sliding_window", None)
        renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_keyword = "cache" if renamed else "past_key_values"
        # Made without the config, a cache keeps the entries that have left a sliding window.
        self._caches = [transformers.DynamicCache()]
        if unknown := self._layer_types - _LAYER_TYPES:
            raise refusal(config.model_type, f"its {min(unknown)} layers cannot verify a tree")
        self._check_tree(config.model_type)

        # LongRoPE rotates every row differently once any row is past the original length.
        rope = getattr(config, "rope_parameters", None) or {}
        positions = getattr(config, "max_position_embeddings", None) or 2048
        if rope.get("rope_type") == "longrope":
            positions = rope["original_max_position_embeddings"]
        per_token = sum(
            layer.keys[..., 0, :].nbytes + layer.values[..., 0, :].nbytes
            for layer in self._layers(0)
        )
        plan = plan_caches(free_bytes(self._device), per_token, positions)
        if plan is None:
            raise MemoryError("no room for the model's cache")
        self.slots, self.max_length = plan.slots, plan.max_length
        for slot in range(1, self.slots):
            self._caches.append(transformers.DynamicCache())
            self.read(slot, 0, [0])  # A cache has no layers until its first pass.

    @running()
    def read(self, slot: int, start: int, tokens: Sequence[int]) -> None:
        self._model.base_model(**self._inputs(slot, start, Tree.chain(tokens)))
        wait(self._device)

    @running()
    def verify(
        self, slot: int, start: int, tree: Tree, sampling: Sampling, draws: Floats
    ) -> Verdict:
        return make_verdict(self._logits(slot, start, tree), sampling, draws)

    @running()
    def keep(self, slot: int, start: int, rows: Sequence[int]) -> None:
        kept = upload(start + np.array(rows, np.int64), self._device)
        for layer in self._layers(slot):
            for entries in (layer.keys, layer.values):
                entries[..., start : start + len(rows), :] = entries[..., kept, :]

    def copy(self, source: int, target: int, length: int) -> None:
        """The slots can share tensors, since a pass joins a cache and its rows in a new one."""
        for old, new in zip(self._layers(source), self._layers(target), strict=True):
            new.keys, new.values = _resized(old.keys, length), _resized(old.values, length)

    def last_layer_cache(self, slot: int, start: int, end: int) -> tuple[Tensor, Tensor]:
        layer = self._layers(slot)[-1]
        return layer.keys[0, :, start:end], layer.values[0, :, start:end]

    def close(self) -> None:
        self._model, self._caches = None, []
        release(self._device)

    def _layers(self, slot: int) -> list[Any]:
        return [layer for layer in self._caches[slot].layers if layer.keys is not None]

    def _logits(self, slot: int, start: int, tree: Tree) -> Tensor:
        return self._model(**self._inputs(slot, start, tree)).logits[0].float()

    def _inputs(self, slot: int, start: int, tree: Tree) -> dict[str, Any]:
        """Also cuts the cache to `start`."""
        for layer in self._layers(slot):
            layer.keys, layer.values = _resized(layer.keys, start), _resized(layer.values, start)
        positions = start + tree.depths().astype(np.int64)
        return {
            "input_ids": upload(tree.tokens.astype(np.int64), self._device)[None],
            "position_ids": upload(positions, self._device)[None],
            "attention_mask": self._mask(start, tree, positions),
            "use_cache": True,
            self._cache_keyword: self._caches[slot],
        }

    def _mask(self, start: int, tree: Tree, positions: Any) -> Tensor | dict[str, Tensor]:
        """transformers applies no sliding window to a 4D mask, so it is applied here."""
        visible = np.hstack([np.ones((len(tree), start), np.bool_), tree.visibility()])
        if not self._window or self._layer_types == {"full_attention"}:
            return self._additive(visible)
        distances = positions[:, None] - np.concatenate([np.arange(start), positions])
        near = self._additive(visible & (distances < self._window))
        if "full_attention" not in self._layer_types:
            return near
        return {"full_attention": self._additive(visible), "sliding_attention": near}

    def _additive(self, visible: Any) -> Tensor:
        """Eager attention adds the mask to the scores, so a boolean one is silently wrong."""
        hidden, dtype = upload(~visible, self._device)[None, None], self._model.dtype
        return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)

    def _check_tree(self, kind: str) -> None:
        """Catches architectures that ignore the mask, the positions or the cache."""
        tree = Tree.of([12, 13, 14, 15, 16, 17, 18, 19], [-1, 0, 1, 2, 3, 4, 0, 6])
        branch = torch.tensor([[10, 11, 12, 18, 19]], device=self._device)
        try:
            with running():
                expected = self._model(branch).logits[0, 2:].float()
                self.read(0, 0, [10, 11])
                right = logits_match(
                    self._logits(0, 2, tree)[[0, 6, 7]], expected, self._model.dtype
                )
        except MemoryError:
            raise
        except Exception as error:
            raise refusal(kind, f"it cannot verify a tree ({first_line(error)})") from None
        if not right or not self._layers(0):
            raise refusal(kind, "it answers differently inside a tree of drafts")


def _resized(entries: Tensor, length: int) -> Tensor:
    """Growing is for timing passes, which run on a cache that holds nothing yet."""
    missing = length - entries.shape[-2]
    return functional.pad(entries, (0, 0, 0, missing)) if missing > 0 else entries[..., :length, :]
