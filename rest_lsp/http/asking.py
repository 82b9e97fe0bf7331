"""What any dialect asks, what it is told, and how it is refused."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

LONGEST_TEXT = 1_000_000  # characters of a request
MOST_TOKENS = 4096
_MOST_STOPS, _LONGEST_STOP = 64, 256
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}
_KINDS |= {list: "a list", dict: "an object"}


class Refusal(Exception):
    """Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Hole:
    prefix: str
    suffix: str
    files: tuple[tuple[str, str], ...] = ()  # paths and texts
    path: str = ""


@dataclass(frozen=True)
class Ask:
    prompt: Hole | str  # a text is continued as it stands
    most_tokens: int
    stop: tuple[str, ...]
    temperature: float
    top_p: float
    seed: int | None
    count: int
    stream: bool


@dataclass
class Answer:
    """It grows while it is streamed."""

    texts: list[str] = field(default_factory=lambda: [""])
    stopped_by: str = ""  # a stop string
    is_cut: bool = False  # by the limit on tokens
    prompt_tokens: int = 0
    tokens_read: int = 0  # the others were cached
    tokens: int = 0
    reading_ms: float = 0
    writing_ms: float = 0


class Fields:
    """A JSON object, in which null means left out."""

    def __init__(self, body: object) -> None:
        if not isinstance(body, dict):
            raise Refusal(400, "The body is not a JSON object.")
        self.body: dict[str, Any] = {key: it for key, it in body.items() if it is not None}

    def get(self, name: str, default: T) -> T:
        value, kind = self.body.get(name, default), type(default)
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise Refusal(400, f"'{name}' must be {_KINDS[kind]}.")
        if isinstance(value, str):  # JSON can spell half of a surrogate pair
            value = value.encode(errors="replace").decode()
        return value

    def number(self, name: str, default: T, least: float, most: float = math.inf) -> T:
        if not least <= (value := self.get(name, default)) <= most:  # type: ignore[operator]
            raise Refusal(400, f"'{name}' must be from {least} to {most}.")
        return value

    def ask(self, prompt: Hole | str, limit: str, count: int, stream: bool) -> Ask:
        """`limit` names the field with the most tokens. Below 0, it leaves that to us."""
        stop = self.body.get("stop", [])
        stop = [stop] if isinstance(stop, str) else self.get("stop", list[Any]())
        if len(stop) > _MOST_STOPS or not all(
            isinstance(it, str) and len(it) <= _LONGEST_STOP for it in stop
        ):
            raise Refusal(400, f"'stop' must be at most {_MOST_STOPS} short strings.")
        most, seed = self.get(limit, -1), self.get("seed", -1)
        return Ask(
            prompt,
            min(most, MOST_TOKENS),
            tuple(filter(None, stop)),
            self.number("temperature", 0.0, 0, 100),
            self.number("top_p", 1.0, 0, 1) or 1e-9,
            seed if seed >= 0 else None,
            count,
            stream,
        )
