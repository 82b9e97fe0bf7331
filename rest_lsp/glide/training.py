"""Trains the drafter to match the frozen target's next-token distribution."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.device import open_device, running
from rest_lsp.errors import UserError
from rest_lsp.glide import stored
from rest_lsp.glide.examples import Examples
from rest_lsp.glide.network import Masks, Network
from rest_lsp.glide.stored import DEPTH, DrafterFile, Effort
from rest_lsp.glide.teacher import Teacher, TeacherOutput
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress, silent
from rest_lsp.state import private_folder

# An example costs the target several times what it costs the drafter, so each is used six times.
_BATCH, _STEPS_AN_EXAMPLE = 3, 2
_REPLAY_BYTES = 2**30
_VALIDATION_SIZE = 16
_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.5
_CHECKPOINT_SECONDS = 180


@dataclass(frozen=True)
class Score:
    """A drafter on held-out code."""

    loss: float
    acceptance: float  # how often its likeliest token is the target's, over all lags


Report = Callable[[Effort, Sequence[Score]], None]
"""Hears of the start and each checkpoint: the drafter's grade, then any ablation's."""


def use_threads(count: int) -> None:
    if count:
        torch.set_num_threads(count)
    # Attention far behind a steep slope gives denormal numbers, which slow a CPU down.
    torch.set_flush_denormal(True)


class Trainer:
    @running()
    def __init__(
        self,
        model: Model,
        examples: Examples,
        device: str = "cpu",
        *,
        ablation: bool = False,
        restart: bool = False,
    ) -> None:
        self._model, self._examples = model, examples
        self._device = open_device(device)
        shape = stored.target_shape(model)
        private_folder("drafters")
        kinds = (True, False) if ablation else (True,)
        self._paths = [stored.drafter_path(model, cross_attention=kind) for kind in kinds]

        if self._paths[0].exists() and not restart:
            networks = self._resume(shape)
        else:
            networks = self._start(shape, kinds)
        self._students = [_Student(network.to(self._device)) for network in networks]
        positions = torch.arange(examples.length, device=self._device)
        self._masks = [
            Masks.in_blocks(shape, positions, phase, self._teacher.dtype) for phase in range(DEPTH)
        ]
        held_out = examples.draw(examples.held_out, seed=0)
        self._validation = [
            self._teacher.run(next(held_out), with_choices=True) for _ in range(_VALIDATION_SIZE)
        ]

    def _resume(self, shape: Shape) -> list[Network]:
        found = [stored.load(path, self._model) for path in self._paths if path.exists()]
        self.effort = found[0].effort
        if len(found) < len(self._paths) or found[-1].effort != self.effort:
            raise UserError("An ablation must have the drafter's whole training. Add --restart.")
        networks = [Network.of(shape, each.weights) for each in found]
        self._teacher = Teacher(self._model, networks[0].vocabulary, self._device)
        return networks

    def _start(self, shape: Shape, kinds: Sequence[bool]) -> list[Network]:
        self.effort = Effort()
        # The head is most of a draft step's cost, and a drafter rarely gets a rare token right.
        size = min(max(4096, 2 * shape.hidden), shape.vocab)
        counts = torch.from_numpy(self._examples.token_counts(shape.vocab))
        counts, vocabulary = counts.topk(size)
        self._teacher = Teacher(self._model, vocabulary, self._device)
        sample = self._examples.draw(self._examples.training, seed=-1)
        values = torch.cat([self._teacher.run(next(sample)).values for _ in range(4)], 1)
        networks = []
        for kind in kinds:
            torch.manual_seed(0)
            networks.append(Network(shape, vocabulary, cross_attention=kind))
            networks[-1].start_from(self._teacher.head, counts, values)
        return networks

    @running()
    def run(self, seconds: float, report: Report, progress: Progress = silent) -> None:
        """Trains until the time is up, and saves along the way and when interrupted."""
        examples = self._examples.draw(self._examples.training, self.effort.target_tokens)
        chance = random.Random(self.effort.target_tokens)
        replay: deque[TeacherOutput] = deque()
        before, began, cpu_began = replace(self.effort), time.monotonic(), time.process_time()
        steps, elapsed, saved = 0, 0.0, 0.0
        try:
            report(self.effort, self.scores())
            while elapsed < seconds:
                if elapsed - saved > _CHECKPOINT_SECONDS:
                    saved = elapsed
                    self.save()
                    report(self.effort, self.scores())
                replay.append(self._teacher.run(next(examples)))
                # Keeping the newer half gives early and late examples the same number of replays.
                room = _REPLAY_BYTES // sum(tensor.nbytes for tensor in replay[0])
                if len(replay) > min(room, _BATCH + steps // _STEPS_AN_EXAMPLE // 2):
                    replay.popleft()
                for _ in range(_STEPS_AN_EXAMPLE):
                    steps += 1
                    rate = min(steps / _WARM_UP_STEPS, 1, (1 - elapsed / seconds) / _DECAY_SHARE)
                    batch = TeacherOutput.stack(chance.choices(replay, k=_BATCH))
                    masks = chance.choice(self._masks)
                    for student in self._students:
                        student.train_step(batch, masks, rate)
                elapsed = time.monotonic() - began
                self.effort.target_tokens += self._examples.length
                self.effort.trained_tokens += self._examples.length * _BATCH * _STEPS_AN_EXAMPLE
                self.effort.seconds = before.seconds + elapsed
                self.effort.cpu_seconds = before.cpu_seconds + time.process_time() - cpu_began
                progress("Training", int(min(elapsed, seconds)), math.ceil(seconds))
        except KeyboardInterrupt:
            self.save()
            raise
        self.save()
        report(self.effort, self.scores())

    def scores(self) -> list[Score]:
        return [student.evaluate(self._validation, self._masks[0]) for student in self._students]

    def save(self) -> None:
        for path, student in zip(self._paths, self._students, strict=True):
            stored.save(path, self._model, DrafterFile(student.network.weights(), self.effort))


class _Student:
    def __init__(self, network: Network) -> None:
        self.network = network
        rate = 0.024 / math.sqrt(network.shape.hidden)
        rates = {"embedding": 0.03, "head": 2 * rate, "norms": 0.01, "lag": 0.01, "head_bias": 0.01}
        groups = [
            {"params": [weight], "peak": rates.get(name, rate), "weight_decay": 0.1}
            | ({"weight_decay": 0.0} if name in rates else {})
            for name, weight in network.named_parameters()
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)

    @torch.enable_grad()
    def train_step(self, batch: TeacherOutput, masks: Masks, rate_share: float) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * rate_share
        self._loss(batch, masks)[0].backward()
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        if not size.isfinite():
            raise UserError("Training diverged. Run it again to go on from the last checkpoint.")
        self._optimizer.step()
        self._optimizer.zero_grad()

    @torch.no_grad()
    def evaluate(self, validation: Sequence[TeacherOutput], masks: Masks) -> Score:
        loss = acceptance = 0.0
        for example in validation:
            example_loss, logits = self._loss(TeacherOutput.stack([example]), masks)
            guesses = self.network.vocabulary[logits[0].argmax(-1)]
            loss += float(example_loss)
            acceptance += float((guesses == example.choices).float().mean())
        return Score(loss / len(validation), acceptance / len(validation))

    def _loss(self, batch: TeacherOutput, masks: Masks) -> tuple[Tensor, Tensor]:
        """The cross-entropy from the target's distribution, and the logits."""
        rows, dtype = self.network.row_of[batch.tokens], batch.keys.dtype
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            logits = self.network(rows[:, :-1], batch.keys, batch.values, masks)
        scores = logits.float().log_softmax(-1).gather(-1, batch.likely_rows)
        # Where a rare token came next, the target's odds among the frequent ones mean little.
        frequent = rows[:, 1:] < len(self.network.vocabulary)
        return -((scores * batch.probabilities).sum(-1) * frequent).mean(), logits
