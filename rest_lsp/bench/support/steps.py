"""Work that yields between the model's passes, run with nobody waiting for a turn."""

from collections.abc import Generator
from typing import TypeVar

Answer = TypeVar("Answer")


def finish(steps: Generator[None, None, Answer]) -> Answer:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            answer: Answer = end.value
            return answer
