"""From key to suggestion: functions retyped through a real `rest-lsp serve`."""

import secrets
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from rest_lsp.bench.support.editor import Editor
from rest_lsp.bench.support.http_service import http_service
from rest_lsp.bench.support.llama_server import LLAMA_CPP, LlamaServer
from rest_lsp.bench.support.options import Repository, ShapeFlag, TokenizerName, benchmark
from rest_lsp.bench.support.random_models import random_model, save_random_gguf
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.scratch import scratch_home, write_tree
from rest_lsp.bench.support.service import own_service
from rest_lsp.bench.support.typist import Exercise, Typist, exercises
from rest_lsp.completion.cursor import Cursor
from rest_lsp.completion.document_prompt import DocumentPrompt
from rest_lsp.completion.prompt import Budget, Plan, PromptBuilder
from rest_lsp.completion.request import Request
from rest_lsp.context.buffer import Buffer
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.indexing.selection import FileSelector
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import language_of
from rest_lsp.models.hardware import cores
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_LLAMA_LENGTH = 4096
_LLAMA_FLAGS = "--cache-reuse 256"  # as in its presets for llama.vim
_PAUSE = 4  # key intervals spent reading, after a cold answer, Enter or an accept


@dataclass
class Press:
    typed: str  # all of the function's body that is in the buffer
    shown: str
    right: bool
    milliseconds: float
    passes: int
    tokens_read: int


@dataclass
class Retyping:
    """One function, as one server answered it."""

    cold_ms: float
    cold_tokens_read: int
    presses: list[Press] = field(default_factory=list)
    keys: int = 0
    keys_unaided: int = 0
    idle_tokens_read: int = 0


@benchmark(
    *ENGINE_SETTINGS, "draft", "infill_order", "context_tokens", "guidance", "min_confidence"
)
def typing(
    repository: Repository,
    settings: Settings,
    progress: Progress,
    functions: Annotated[int, Option(min=1, help="Functions to retype.")] = 6,
    keys: Annotated[int, Option(min=1, help="Most keys to press in each.")] = 60,
    interval_ms: Annotated[int, Option(min=0, max=10_000, help="Between keys.")] = 150,
    seed: Annotated[int, Option(help="Chooses the functions.")] = 0,
    llama_server: Annotated[
        Path | None, Option(help="Send the same keys to this llama-server executable.")
    ] = None,
    gguf: Annotated[Path | None, Option(help="The same weights, for llama-server.")] = None,
    http: Annotated[
        list[int] | None,
        Option(min=1, max=64, help="Send the same keys to /infill, from so many users at once."),
    ] = None,
    shape: ShapeFlag = None,
    tokenizer: TokenizerName = None,
) -> Report:
    """The time from key to suggestion, as functions are retyped through the language server."""
    if (llama_server is None) != (gguf is None) and not (llama_server and shape):
        raise UserError("llama-server needs its weights. Pass both --llama-server and --gguf.")

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ExitStack() as stack:
        if shape:  # What random weights go on to write, and where they stop, would mean nothing.
            folder = stack.enter_context(random_model(shape, tokenizer, progress))
            settings = replace(settings, model=str(folder), max_tokens=1)
        model, peers = open_model(settings, progress), {}
        if llama_server:
            gguf = gguf or save_random_gguf(model, settings.quantize)
            drafts = {} if shape else {"llama-server, n-gram drafts": LLAMA_CPP.drafts}
            for name, flags in ({"llama-server": ""} | drafts).items():
                threads, all_flags = settings.threads or cores(), f"{flags} {_LLAMA_FLAGS}".split()
                peers[name] = LlamaServer(llama_server, gguf, threads, all_flags)
        runs: dict[str, list[Retyping]] = {name: [] for name in ("rest-lsp", *peers)}
        copy = Path(scratch).resolve() / (repository.resolve().name or "root")
        chosen = cut_copy(repository.resolve(), copy, functions, seed)
        plans = first_plans(copy, chosen, model, settings) if peers else []
        for server in peers.values():
            stack.enter_context(server)
        editor = stack.enter_context(own_service([copy], replace(settings, model=model.name)))
        # The servers take turns on each function, so that a change in load falls on all alike.
        for number, exercise in enumerate(chosen):
            progress("Typing", number, len(chosen))
            ours = retype(editor, copy / exercise.path, exercise, keys, interval_ms / 1000)
            runs["rest-lsp"].append(ours)
            editor.wait_until_ready()
            for name, server in peers.items():
                runs[name].append(replay(server, model, settings, plans[number], exercise, ours))
        for users in http or ():
            typed = [*zip(chosen, runs["rest-lsp"], strict=True)]
            over_http = retype_over_http(editor, settings, copy, typed, users, interval_ms / 1000)
            runs[f"rest-lsp http, {users} at once"] = over_http
        backend = editor.wait_until_ready()["message"]
    name, end = (
        (f"{shape} on random weights", "the first token") if shape else (model.name, "suggestion")
    )
    latency, work = latency_rows(runs), work_row(runs["rest-lsp"])
    tables = {
        f"Milliseconds from key to {end}: {name}; {backend}; {hardware()}": latency,
        "Prompt tokens re-read per key that needs a pass, and what was shown": [work],
    }
    data: Row = {"model": name, "hardware": hardware(), "latency_ms": latency, "work": work}
    data |= {"functions": functions, "keys": keys, "interval_ms": interval_ms, "seed": seed}
    return tables, data | {"runs": {name: list(map(asdict, own)) for name, own in runs.items()}}


def cut_copy(root: Path, copy: Path, count: int, seed: int) -> list[Exercise]:
    """Copies a repository without the bodies to be typed, so that no index can hold them."""
    files = {}
    for path in FileSelector(root).walk().files:
        try:
            files[path] = read_source(root / path)
        except UserError:
            continue
    chosen = exercises(files, count, seed)
    if not chosen:
        raise UserError(f"{root} has no functions to retype. Name a folder of source code.")
    write_tree(copy, files | {it.path: it.before + it.after for it in chosen})
    return chosen


def retype(editor: Editor, file: Path, exercise: Exercise, keys: int, interval: float) -> Retyping:
    """Each key waits for its answer, and then for the rest of the interval."""
    earlier = editor.statistics()
    uri = editor.open(file, exercise.before + exercise.after, language_of(file))
    start = cursor = len(exercise.before)
    began = time.perf_counter()
    items = editor.complete(uri, cursor)
    elapsed = time.perf_counter() - began
    first = counts = editor.statistics()
    run = Retyping(elapsed * 1000, counts["prompt_tokens_read"] - earlier["prompt_tokens_read"])
    time.sleep(interval * _PAUSE)
    typist = Typist(exercise.body, seed=len(exercise.body))

    def shown() -> str:
        """The typist never needs a dedent, since Enter gives the right indentation."""
        inserts = items and items[0]["range"]["start"] == items[0]["range"]["end"]
        return items[0]["insertText"] if inserts else ""

    while not typist.finished and len(run.presses) < keys:
        key = typist.press(shown())
        began = time.perf_counter()
        cursor = editor.replace(uri, cursor - key.erased, cursor, key.text)
        items = editor.complete(uri, cursor)
        elapsed = time.perf_counter() - began
        earlier, counts = counts, editor.statistics()
        passes, read = (counts[name] - earlier[name] for name in ("passes", "prompt_tokens_read"))
        typed, right = editor.texts[uri][start:cursor], bool(typist.agrees_with(shown()))
        run.presses.append(Press(typed, shown(), right, elapsed * 1000, passes, read))
        pause = _PAUSE if len(key.text) > 1 else 1
        time.sleep(max(0, began + interval * pause - time.perf_counter()))
    run.keys, run.keys_unaided = typist.keys, typist.keys_unaided
    run.idle_tokens_read = counts["idle_tokens_read"] - first["idle_tokens_read"]
    editor.close_document(uri)
    return run


def replay(
    server: LlamaServer,
    model: Model,
    settings: Settings,
    plan: Plan,
    exercise: Exercise,
    ours: Retyping,
) -> Retyping:
    """Sends llama-server our text for each key, and lets it stop where our suggestion did.

    It is spared all of our overheads: only its HTTP request is timed, its window and context never
    move, and it writes just the text that we showed and the one token that tells where that ends.
    """
    builder = PromptBuilder(model, _LLAMA_LENGTH)
    budget = Budget.of(settings, model, _LLAMA_LENGTH)
    below = model.tokenizer.decode(model.tokenizer.encode(exercise.after)[: budget.suffix])

    def ask(typed: str, shown: str) -> Press:
        before = exercise.before + typed
        buffer = Buffer("", None, language_of(exercise.path), before + exercise.after)
        cursor = Cursor.of(Request(buffer, len(before)))
        prompt = builder.build(plan, buffer.masked, cursor, budget, fresh=True)
        assert prompt
        if model.layout.infills:
            call = partial(server.infill, before[plan.anchor.offset :], below, plan.files)
        else:
            call = partial(server.complete, prompt.ids, cache_prompt=True)
            shown = prompt.typed.decode(errors="ignore") + shown
        tokens = min(1 + len(model.tokenizer.encode(shown)), settings.max_tokens)
        began = time.perf_counter()
        timings = call(tokens)["timings"]
        elapsed = time.perf_counter() - began
        return Press(typed, "", False, elapsed * 1000, 1, timings["prompt_n"])

    cold, presses = ask("", ""), [ask(it.typed, it.shown) for it in ours.presses]
    return Retyping(cold.milliseconds, cold.tokens_read, presses)


def retype_over_http(
    editor: Editor,
    settings: Settings,
    copy: Path,
    typed: Sequence[tuple[Exercise, Retyping]],
    users: int,
    interval: float,
) -> list[Retyping]:
    """On the editor's daemon. Each function is typed under a new key, which has seen nothing."""
    if users > len(typed):
        raise UserError(f"Each of {users} users needs a function. Raise --functions.")
    keys = [secrets.token_hex() for _ in typed]
    tables = (f'[keys.{key}]\nkey = "{key}"\nworkspaces = ["{copy.name}"]\n' for key in keys)
    (file := copy.with_name("keys.toml")).write_text("".join(tables), encoding="utf-8")
    flags: list[object] = ["--keys", file, "--workspace", copy]
    flags += [f"--{it.replace('_', '-')}={getattr(settings, it)}" for it in ENGINE_SETTINGS]

    def retyped(key: str, exercise: Exercise, ours: Retyping) -> Retyping:
        presses = []
        for earlier, text in pairwise(["", "", *(it.typed for it in ours.presses)]):
            began = time.perf_counter()
            reply = service.infill(
                exercise.before + text, exercise.after, key, n_predict=settings.max_tokens
            )
            elapsed, read = time.perf_counter() - began, reply["timings"]["prompt_n"]
            presses.append(Press(text, reply["content"], False, elapsed * 1000, 1, read))
            pause = interval * (1 if len(text) - len(earlier) == 1 else _PAUSE)
            time.sleep(max(0, pause - elapsed * bool(text)))
        return Retyping(presses[0].milliseconds, presses[0].tokens_read, presses[1:])

    with http_service(flags, editor.env) as service, ThreadPoolExecutor(users) as pool:
        return list(pool.map(retyped, keys, *zip(*typed, strict=True)))


def first_plans(
    copy: Path, chosen: Sequence[Exercise], model: Model, settings: Settings
) -> list[Plan]:
    """The anchor and the repository context that the service starts each function with."""
    builder = PromptBuilder(model, _LLAMA_LENGTH)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        with scratch_home(Path(home)):
            index = WorkspaceIndex(copy, model.tokenizer)
        index.update()
        context = RepositoryContext(index, model.tokenizer)
        context.refresh()
        plans = []
        for it in chosen:
            buffer = Buffer(
                it.path, index.root / it.path, language_of(it.path), it.before + it.after
            )
            document = DocumentPrompt(builder, context, settings)
            plans.append(document.choose(Request(buffer, len(it.before))))
        return plans


def latency_rows(runs: dict[str, list[Retyping]]) -> list[Row]:
    """`p50, pass needed` leaves out the keys that our suggestion cache answered."""
    needed = np.array([press.passes > 0 for run in runs["rest-lsp"] for press in run.presses])
    rows = []
    for name, own in runs.items():
        times = np.array([press.milliseconds for run in own for press in run.presses])
        row: Row = {"server": name}
        row["p50"], row["p95"] = np.percentile(times, (50, 95)).tolist()
        row["p50, pass needed"] = float(np.median(times[needed])) if needed.any() else None
        row["slowest"] = float(times.max())
        row["cold request"] = float(np.median([run.cold_ms for run in own]))
        read = [press.tokens_read for run in own for press in run.presses]
        row["tokens read, p95"] = float(np.percentile(read, 95))
        row["most tokens read cold"] = max(run.cold_tokens_read for run in own)
        rows.append(row)
    return rows


def work_row(runs: Sequence[Retyping]) -> Row:
    presses = [press for run in runs for press in run.presses]
    read = [press.tokens_read for press in presses if press.passes] or [0]
    shown = [press.right for press in presses if press.shown]
    return {
        "keys": len(presses),
        "no pass %": 100 * sum(not press.passes for press in presses) / len(presses),
        "re-read median": float(np.median(read)),
        "re-read mean": float(np.mean(read)),
        "read while idle": sum(run.idle_tokens_read for run in runs) / len(presses),
        "shown %": 100 * len(shown) / len(presses),
        "right %": 100 * sum(shown) / max(1, len(shown)),
        "keys saved %": 100
        - 100 * sum(r.keys for r in runs) / max(1, sum(r.keys_unaided for r in runs)),
    }
