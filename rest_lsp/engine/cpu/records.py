"""The records that tell the compiled pass its sizes and where its memory is."""

import numpy as np


def _record(integers: str, **others: object) -> np.dtype:
    return np.dtype([*((name, np.int64) for name in integers.split()), *others.items()], align=True)


MATRIX = _record("table panels depth takes")
"""`table` is the address of `PackedMatrix.table`, and `takes` has each form of rows in it."""

SCREEN = _record("weights tokens token_steps group_steps kind row_bytes")
"""All zero unless the head is screened."""

LAYER = _record(
    "attention_norm mlp_norm qkv_bias qk_norm", qkv=MATRIX, out=MATRIX, gate_up=MATRIX, down=MATRIX
)

STATE = _record(
    # Sizes. Activation buffers are float32 [rows, stride].
    "vocab hidden layers heads kv_heads head_dim length threads stride logits_stride "
    "query_padding key_padding cache_item "
    # Addresses.
    "residual normed qkv attended activated int8_rows bfloat16_rows logits scratch "
    "scratch_bytes cosines sines top_ids top_probabilities parents depths final_norm "
    "multiply_cache",
    head=MATRIX,
    screen=SCREEN,
    norm_eps=np.float64,
)

BATCH = _record("rows start cache with_logits")
"""`cache` is a slot: [layers, 2, kv_heads, length * padded head_dim] floats of `cache_item` bytes.

A head's keys are [length / PANEL, head_dim, PANEL] and its values [head_dim / PANEL, length,
PANEL]. Both are panels, so attention's two products use the same tiles as the weights do.
"""
