"""A whole model pass as one compiled call, which every thread enters.

A pass is a list of phases, and a phase is a number of independent tasks. A thread takes tasks from
its own share, then from the others' shares, and waits until the phase is done. So a thread that
wakes late, or that the system gives to the user's compiler, delays no task that it has not begun.
"""

from typing import Any

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.compiling import entry_point, kernel
from rest_lsp.engine.cpu import attention, screening, steps
from rest_lsp.engine.cpu.encodings import BFLOAT16_ROWS, INT8_ROWS, PANEL
from rest_lsp.engine.cpu.machine import atomic_load, fetch_add, longs, pause, yield_core
from rest_lsp.engine.cpu.tiles import TILE_ROWS, multiply

LAYER_PHASES, HEAD_PHASES = 10, 3
NORM, QKV, WRITE_KV, ATTEND, QUANTIZE_ATTENDED, OUT = range(6)
MLP_NORM, GATE_UP, QUANTIZE_ACTIVATED, DOWN = range(6, LAYER_PHASES)
FINAL_NORM, HEAD, RANK = range(LAYER_PHASES, LAYER_PHASES + HEAD_PHASES)
_NORMS, _PRODUCTS = (NORM, MLP_NORM, FINAL_NORM), (QKV, OUT, GATE_UP, DOWN, HEAD)
COUNTER_BYTES = 64  # a cache line each, or threads would fight over them

_ROWS_A_TASK = 16
_SPINS_BEFORE_YIELDING = 20_000


@kernel()
def _matrix(state: Any, layer: Any, phase: int) -> Any:
    """The matrix of this phase, or of the next that has one."""
    if phase <= OUT:
        return layer.qkv if phase <= QKV else layer.out
    if phase <= DOWN:
        return layer.gate_up if phase <= GATE_UP else layer.down
    return state.head


@kernel()
def _query_blocks(state: Any, batch: Any) -> int:
    """For each KV head. One more than are needed, if that gives every thread as many."""
    queries = batch.rows * state.heads // state.kv_heads
    blocks = -(-queries // TILE_ROWS)
    is_uneven = state.kv_heads * blocks % state.threads != 0
    evens_out = state.kv_heads * (blocks + 1) % state.threads == 0
    return blocks + (is_uneven and evens_out and blocks < queries)


@kernel()
def _task_count(state: Any, batch: Any, layer: Any, phase: int) -> int:
    matrix, row_blocks = _matrix(state, layer, phase), -(-batch.rows // _ROWS_A_TASK)
    if phase in _PRODUCTS:
        return matrix.panels // 2 if phase == GATE_UP else matrix.panels
    if phase == WRITE_KV:
        return state.kv_heads * row_blocks
    if phase == ATTEND:
        return state.kv_heads * _query_blocks(state, batch)
    if phase == RANK:
        return batch.rows
    return row_blocks if phase in _NORMS or matrix.takes else 0


@kernel()
def _input_of(state: Any, phase: int) -> int:
    if phase in (QUANTIZE_ATTENDED, OUT):
        return state.attended
    return state.activated if phase in (QUANTIZE_ACTIVATED, DOWN) else state.normed


@kernel()
def _prepare_rows(state: Any, batch: Any, layer: Any, phase: int, task: int) -> None:
    """Makes the input of the next matrix product."""
    matrix, source = _matrix(state, layer, phase), _input_of(state, phase)
    norm = layer.attention_norm if phase == NORM else layer.mlp_norm
    norm = state.final_norm if phase == FINAL_NORM else norm
    for row in range(task * _ROWS_A_TASK, min(batch.rows, (task + 1) * _ROWS_A_TASK)):
        at = 4 * state.stride * row
        if phase in _NORMS:
            steps.rms_norm(state.residual + at, norm, source + at, state.hidden, state.norm_eps)
        if matrix.takes & INT8_ROWS:
            steps.quantize_row(source + at, state.int8_rows + at, matrix.depth)
        if matrix.takes & BFLOAT16_ROWS:
            steps.halve_row(source + at, state.bfloat16_rows + at, matrix.depth)


@kernel()
def _panel(matrix: Any, number: int) -> Any:
    """Its address, its function, and the form of rows that that takes."""
    return longs(matrix.table + 24 * number)


@kernel()
def _matmul(
    state: Any, rows: int, matrix: Any, phase: int, task: int, ahead: int, scratch: int
) -> None:
    stride, column, width = 4 * state.stride, 4 * PANEL * task, 2 if phase == GATE_UP else 1
    out, pitch = (state.qkv if phase == QKV else state.residual) + column, stride
    if phase == GATE_UP:
        out, pitch = scratch, 8 * PANEL
    elif phase == HEAD:
        out, pitch = state.logits + column, 4 * state.logits_stride
    for i in range(width):
        panel, add = _panel(matrix, width * task + i), int(phase in (OUT, DOWN))
        x = (_input_of(state, phase), state.int8_rows, state.bfloat16_rows)[panel[2]]
        after = ahead if i + 1 == width else _panel(matrix, width * task + 1)[0]
        at = out + 4 * PANEL * i
        multiply(panel[1], rows, x, stride, panel[0], matrix.depth, at, pitch, add, after)
    if phase == GATE_UP:
        steps.swiglu(scratch, rows, state.activated + column, stride)


@kernel()
def _next_weights(
    state: Any, layers: Any, index: int, phase: int, task: int, end: int, thread: int
) -> int:
    """What a thread will read after this task: its next panel, or its share of the next matrix."""
    if task + 1 < end or phase == HEAD:
        matrix = _matrix(state, layers[index], phase)
        return _panel(matrix, (task + 1) * (2 if phase == GATE_UP else 1))[0]
    within = phase != DOWN or index + 1 == state.layers
    matrix = _matrix(state, layers[index], phase + 1) if within else layers[index + 1].qkv
    width = 2 if phase == OUT else 1
    return _panel(matrix, matrix.panels // width * thread // state.threads * width)[0]


@kernel()
def _run_task(
    state: Any, batch: Any, layers: Any, index: int, phase: int, task: int, end: int, thread: int
) -> None:
    layer, scratch = layers[index], state.scratch + thread * state.scratch_bytes
    if phase in _PRODUCTS:
        ahead = _next_weights(state, layers, index, phase, task, end, thread)
        _matmul(state, batch.rows, _matrix(state, layer, phase), phase, task, ahead, scratch)
    elif phase == WRITE_KV:
        blocks = (batch.rows + _ROWS_A_TASK - 1) // _ROWS_A_TASK
        first = task % blocks * _ROWS_A_TASK
        last = min(batch.rows, first + _ROWS_A_TASK)
        attention.write_kv(state, batch, index, layer, task // blocks, first, last)
    elif phase == ATTEND:
        blocks, queries = _query_blocks(state, batch), batch.rows * state.heads // state.kv_heads
        first, last = queries * (task % blocks) // blocks, queries * (task % blocks + 1) // blocks
        attention.attend(state, batch, index, layer, task // blocks, first, last, scratch)
    elif phase == RANK:
        logits, top = state.logits + 4 * state.logits_stride * task, 4 * TOP_K * task
        if state.screen.weights:
            tokens, factors = state.screen.tokens, state.screen.token_steps
            screening.refine(state, task, tokens, logits, factors, state.vocab, scratch)
        steps.top_k(logits, state.vocab, state.top_ids + top, state.top_probabilities + top)
    else:
        _prepare_rows(state, batch, layer, phase, task)


@kernel()
def _run_phase(
    state: Any, batch: Any, layers: Any, index: int, phase: int, counters: int, thread: int
) -> None:
    """`counters` holds the tasks done, then the tasks taken from each thread's share."""
    tasks, threads, done = _task_count(state, batch, layers[index], phase), state.threads, 0
    if tasks == 0:
        return
    for turn in range(threads):
        owner = (thread + turn) % threads
        first, end = tasks * owner // threads, tasks * (owner + 1) // threads
        taken = counters + COUNTER_BYTES * (1 + owner)
        while first + atomic_load(taken) < end:
            task = first + fetch_add(taken, 1)
            if task < end:
                _run_task(state, batch, layers, index, phase, task, 0 if turn else end, thread)
                done += 1
    if done:
        fetch_add(counters, done)
    spins = 0
    while atomic_load(counters) < tasks:
        spins += 1
        if spins < _SPINS_BEFORE_YIELDING:
            pause()
        else:
            yield_core()


@entry_point
def forward(states: Any, layers: Any, batches: Any, counters: int, thread: int) -> None:
    state, batch = states[0], batches[0]
    # Reading a prompt needs nothing past the last layer's keys and values.
    last = LAYER_PHASES + HEAD_PHASES if batch.with_logits else ATTEND
    for index in range(state.layers):
        for phase in range(LAYER_PHASES if index + 1 < state.layers else last):
            _run_phase(state, batch, layers, index, phase, counters, thread)
            counters += COUNTER_BYTES * (state.threads + 1)


@entry_point
def compact(states: Any, cache: int, start: int, rows: Any) -> None:
    for target in range(len(rows)):
        if rows[target] != target:
            attention.move_entry(states[0], cache, start + rows[target], start + target)
