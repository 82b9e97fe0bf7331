"""The drafter in torch: self-attention, cross-attention onto the target's cache, and an MLP."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rest_lsp.engine.shape import Shape
from rest_lsp.glide.stored import CROSS_SLOPES, DEPTH, NORM_EPS, OWN_SLOPES, Weights

_QUERY_BLOCK = 128


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Grouped-query attention: [batch, heads, rows, head_dim] in, [batch, rows, width] out.

    `bias` is [heads or 1, rows, keys]. With several rows, row i must see no key after the i-th.
    """
    batch, heads, rows, size = queries.shape
    if queries.device.type != "cpu" or rows == 1:
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, bias[None].to(values.dtype), enable_gqa=True
        )
        return mixed.transpose(1, 2).flatten(2)
    # On a CPU, plain products in causal blocks ran over twice as fast as the fused operator.
    blocks, groups = [], keys.shape[1]
    for first in range(0, rows, _QUERY_BLOCK):
        end = min(first + _QUERY_BLOCK, rows)
        block = (queries[:, :, first:end] / math.sqrt(size)).reshape(batch, groups, -1, size)
        scores = (block @ keys[:, :, :end].mT).view(batch, heads, -1, end)
        shares = (scores + bias[:, first:end, :end]).softmax(-1).view(batch, groups, -1, end)
        blocks.append((shares @ values[:, :, :end]).view(batch, heads, -1, size))
    return torch.cat(blocks, 2).transpose(1, 2).flatten(2)


class Masks:
    """What the queries may read. They are the last of `positions`, one for each of `verified`.

    Query i reads its own keys up to itself, and the target's keys before `verified[i]`. The
    target's first key gives way to a zero one that every query sees: there is then something to
    read at the start, and a way to read nothing.
    """

    def __init__(
        self, shape: Shape, positions: Tensor, verified: Tensor, dtype: torch.dtype
    ) -> None:
        def bias(slopes: tuple[float, ...], distance: Tensor, hidden: Tensor) -> Tensor:
            per_head = distance.new_tensor(np.resize(slopes, shape.heads))[:, None, None]
            return (-per_head * distance).masked_fill(hidden, -math.inf).to(dtype)

        self.keys, self.queries = positions, positions[-len(verified) :]
        self.lags = (self.queries - verified).clamp(max=DEPTH - 1)
        back = (self.queries[:, None] - self.keys).float()
        # The query's own token is already in the residual, so the one before it is favoured.
        self.own_bias = bias(OWN_SLOPES, (back - 1).abs(), back < 0)
        back = (verified[:, None] - 1 - self.keys).float()
        self.cross_bias = bias(CROSS_SLOPES, back, back < 0)
        self.cross_bias[:, :, 0] = 0

    @staticmethod
    def in_blocks(shape: Shape, positions: Tensor, phase: int, dtype: torch.dtype) -> "Masks":
        """Training's masks: each block of DEPTH positions is one round of drafting."""
        verified = positions - (positions + phase) % DEPTH
        return Masks(shape, positions, verified, dtype)


class Network(nn.Module):
    """Reads and predicts only the frequent tokens in `vocabulary`, by their rows in it."""

    vocabulary: Tensor
    value_mean: Tensor
    value_scale: Tensor
    row_of: Tensor
    cos: Tensor
    sin: Tensor

    def __init__(self, shape: Shape, vocabulary: Tensor, *, cross_attention: bool) -> None:
        super().__init__()
        self.shape = shape
        self.cross_attention = cross_attention
        size, hidden, width = len(vocabulary), shape.hidden, shape.heads * shape.head_dim

        def drawn(outputs: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(outputs, hidden).uniform_(-1, 1) / math.sqrt(hidden))

        def zeros(*sizes: int) -> nn.Parameter:
            return nn.Parameter(torch.zeros(*sizes))

        self.embedding = zeros(size + 1, hidden)  # the last row is for every other token
        self.norms = nn.Parameter(torch.ones(4, hidden))
        self.qkv = drawn(width + 2 * shape.kv_heads * shape.head_dim)
        self.own_out = zeros(hidden, width)
        self.gate_up, self.down = drawn(2 * hidden), zeros(hidden, hidden)
        self.head, self.head_bias = zeros(size, hidden), zeros(size)
        if cross_attention:
            self.lag = zeros(DEPTH, hidden)
            self.cross_query, self.cross_out = zeros(width, hidden), zeros(hidden, width)
            self.register_buffer("value_mean", torch.zeros(shape.kv_heads, 1, shape.head_dim))
            self.register_buffer("value_scale", torch.ones(shape.kv_heads, 1, shape.head_dim))
        self.register_buffer("vocabulary", vocabulary.long())
        row_of = torch.full((shape.vocab,), size)
        row_of[self.vocabulary] = torch.arange(size)
        self.register_buffer("row_of", row_of, persistent=False)
        tables = shape.rotary_tables(shape.max_positions)
        for name, table in zip(("cos", "sin"), tables, strict=True):
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    @staticmethod
    def of(shape: Shape, weights: Weights) -> "Network":
        state = {name: torch.tensor(weight) for name, weight in weights.items()}
        network = Network(shape, state["vocabulary"], cross_attention="cross_query" in state)
        network.load_state_dict(state)
        return network

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    @torch.no_grad()
    def start_from(self, target_head: Tensor, counts: Tensor, target_values: Tensor) -> None:
        """Starts as a unigram model that knows which tokens the target finds alike."""
        rows = target_head.float().cpu()
        left, strengths, right = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
        # A few directions dominate the target's head, and would dominate every gradient.
        rows = (left * strengths.clamp(max=strengths[len(strengths) // 24])) @ right
        rows /= rows.std(1, keepdim=True) + NORM_EPS
        self.head.copy_(rows / math.sqrt(self.shape.hidden))
        # Unrolled, each token would start by predicting itself with certainty.
        self.embedding[:-1] = rows.roll(self.shape.hidden // 2, 1)
        self.head_bias.copy_((counts + 1).log() - (counts + 1).log().mean())
        if self.cross_attention:
            self.value_mean.copy_(target_values.float().mean(1, keepdim=True))
            self.value_scale.copy_(target_values.float().std(1, keepdim=True).clamp(min=1e-3))

    def project(self, embedded: Tensor) -> Tensor:
        """Unrotated queries, keys and values. They depend on nothing but the token."""
        return functional.linear(self._norm(embedded, 0), self.qkv)

    def forward(
        self, rows: Tensor, keys: Tensor, values: Tensor, masks: Masks, table: Tensor | None = None
    ) -> Tensor:
        """Logits for the masks' queries. `table` is `project(embedding)`, when drafting.

        `rows` is [batch, length]; the target's cache is [batch, kv_heads, length, head_dim].
        """
        shape, last = self.shape, -len(masks.queries)
        x = functional.embedding(rows[:, last:], self.embedding)
        projected = self._heads(self.project(x) if table is None else table[rows])
        q, k, v = projected.split([shape.heads, shape.kv_heads, shape.kv_heads], 1)
        q, k = self._rotate(q[:, :, last:], masks.queries), self._rotate(k, masks.keys)
        x = x + functional.linear(attend(q, k, v, masks.own_bias), self.own_out)

        if self.cross_attention:
            x = x + self.lag[masks.lags]
            q = self._heads(functional.linear(self._norm(x, 1), self.cross_query))
            values = (values - self.value_mean) / self.value_scale
            k, v = (functional.pad(t[:, :, 1:], (0, 0, 1, 0)).to(q.dtype) for t in (keys, values))
            read = attend(self._rotate(q, masks.queries), k, v, masks.cross_bias)
            x = x + functional.linear(read, self.cross_out)

        gate, up = functional.linear(self._norm(x, 2), self.gate_up).chunk(2, -1)
        x = x + functional.linear(functional.silu(gate) * up, self.down)
        return functional.linear(self._norm(x, 3), self.head, self.head_bias)

    def _norm(self, x: Tensor, index: int) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.norms[index], NORM_EPS)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.shape.head_dim)).transpose(1, 2)

    def _rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        cos, sin = self.cos[positions].to(x.dtype), self.sin[positions].to(x.dtype)
        low, high = x.chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)
