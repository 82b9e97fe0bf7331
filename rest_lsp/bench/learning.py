"""What learning does for a model whose logits are scaled: graded typing, a restart, and a test."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import zip_longest
from typing import Annotated

from typer import Option

from rest_lsp.bench.support.additions import Addition, Versions
from rest_lsp.bench.support.options import VersionPairs, benchmark
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.bench.support.scratch import scratch_folder, scratch_home
from rest_lsp.bench.support.typist import Typist, is_right, keys_for
from rest_lsp.bench.tuning.workbench import Workbench, inserted_by, workbench
from rest_lsp.completion.completer import Completer
from rest_lsp.engine.cpu.backend import CpuBackend
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import check_model
from rest_lsp.errors import UserError
from rest_lsp.learning.learner import Learner
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings


@benchmark("model", "quantize", "threads")
def learning(
    versions: VersionPairs,
    settings: Settings,
    progress: Progress,
    scale: Annotated[float, Option(min=0.1, max=10, help="A factor on the logits.")] = 1,
    grades: Annotated[int, Option(min=0, help="Suggestions to learn from.")] = 300,
    additions: Annotated[int, Option(min=1, help="Additions to test on in each project.")] = 5,
) -> Report:
    """Suggestions right and keys saved, after learning from other additions. On a CPU."""
    model, settings = (
        open_model(settings, progress),
        replace(settings, learn=True, time_budget_ms=0),
    )
    if not (shape := check_model(model)):
        raise UserError(f"The logits of {model.name} cannot be scaled. Use a Llama-shaped model.")
    shape = replace(shape, logit_scale=shape.logit_scale * scale)
    with ExitStack() as stack:
        engine = stack.enter_context(
            closing(Engine(CpuBackend(model.path, shape, settings, progress)))
        )
        benches = [stack.enter_context(workbench(it, model)) for it in Versions.read(versions)]
        stack.enter_context(scratch_home(stack.enter_context(scratch_folder())))
        lists = [[(bench, it) for it in bench.versions.additions] for bench in benches]
        lessons = (
            it for row in zip_longest(*(own[additions:] for own in lists)) for it in row if it
        )
        learner = Learner(model.name)
        for bench, lesson in lessons:
            if learner.grades >= grades:
                break
            progress("Learning", learner.grades, grades)
            type_addition(bench, lesson, engine, learner, settings, teaches=True)
        learner.stored.flush()
        learner, counts = Learner(model.name), Counter[str]()
        for done, test in enumerate(tests := [it for own in lists for it in own[:additions]]):
            progress("Testing", done, len(tests))
            counts += type_addition(*test, engine, learner, settings, teaches=False)
        row: Row = {"scale": scale, "grades": learner.grades, **vars(learner.learned)}
    row |= {"shown": counts["shown"], "right %": 100 * counts["right"] / max(counts["shown"], 1)}
    row["keys saved %"] = 100 - 100 * counts["keys"] / counts["unaided"]
    return {f"Learning: {model.name}": [row]}, row


def type_addition(
    bench: Workbench,
    addition: Addition,
    engine: Engine,
    learner: Learner,
    settings: Settings,
    *,
    teaches: bool,
) -> Counter[str]:
    """As in `bench replay`, but each key waits for its answer."""
    completer = Completer(
        bench.model, engine, index=bench.index, context=bench.context, learner=learner
    )
    wanted = addition.body + addition.beyond
    typist = Typist(wanted, seed=len(wanted))
    is_each_right: dict[str, bool] = {}  # A suggestion that is being typed out counts once.
    for written, result in bench.typed(completer, addition, settings, typist, teaches=teaches):
        if result.suggestions:
            text = inserted_by(result)
            is_each_right.setdefault(written + text, is_right(text, typist.rest))
    shown, right = len(is_each_right), sum(is_each_right.values())
    return Counter(shown=shown, right=right, keys=typist.keys, unaided=keys_for(addition.body))
