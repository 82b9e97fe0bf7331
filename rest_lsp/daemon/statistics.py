"""What the service has done since it started. Counts only, and no text."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rest_lsp.learning.usage import Usage

if TYPE_CHECKING:
    from rest_lsp.engine.engine import Step


@dataclass
class Work:
    passes: int = 0
    prompt_tokens_read: int = 0
    tokens: int = 0
    emitting_passes: int = 0


@dataclass
class Counts:
    requests: int = 0
    cache_hits: int = 0
    accepted: int = 0
    model_loads: int = 0
    latencies_ms: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    requested: Work = field(default_factory=Work)
    idle: Work = field(default_factory=Work)
    usage: Usage = field(default_factory=Usage)  # the only part that is stored
    idling: bool = False  # which of the two the running job adds to

    def add_pass(self, step: "Step") -> None:
        work = self.idle if self.idling else self.requested
        work.passes += 1
        work.prompt_tokens_read += step.read
        work.tokens += len(step.tokens)
        work.emitting_passes += bool(step.tokens)

    def summary(self) -> dict[str, Any]:
        latencies, work = sorted(self.latencies_ms), self.requested

        def percentile(share: float) -> float | None:
            return round(latencies[int(share * len(latencies))], 1) if latencies else None

        per_pass = round(work.tokens / work.emitting_passes, 2) if work.emitting_passes else None
        return {
            "latency_ms": {"p50": percentile(0.5), "p95": percentile(0.95)},
            "tokens_per_pass": per_pass,
            "accepted": self.accepted,
            "requests": self.requests,
            "cache_hits": self.cache_hits,
            "passes": work.passes,
            "prompt_tokens_read": work.prompt_tokens_read,
            "idle_passes": self.idle.passes,
            "idle_tokens_read": self.idle.prompt_tokens_read,
            "model_loads": self.model_loads,
        }


NO_SERVICE: dict[str, Any] = {
    "pid": None,
    "version": None,
    "state": "off",
    "message": "No daemon is running",
    "model": None,
    "loaded": False,
    "busy": False,
    "memory_bytes": 0,
    "windows": 0,
    "workspaces": [],
    **Counts().summary(),
}
