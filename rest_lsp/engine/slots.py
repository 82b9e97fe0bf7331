"""Which tokens each KV cache holds, and which cache a prompt should use."""

from collections.abc import Sequence

from rest_lsp.engine.backend import Backend
from rest_lsp.sequences import shared_start

# Dropping fewer cached tokens than this is cheaper than evicting another file's cache.
_WORTH_KEEPING = 192


class Slots:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tokens: list[list[int]] = [[] for _ in range(backend.slots)]
        self._by_age = list(range(backend.slots))
        self.claims = 0  # spare slots count too

    @property
    def live(self) -> int:
        return self._by_age[-1]

    @property
    def live_length(self) -> int:
        return len(self._tokens[self.live])

    def is_live(self, claimed: list[int]) -> bool:
        return claimed is self._tokens[self.live]

    def cached_length(self, prompt: Sequence[int]) -> int:
        return self._closest(list(prompt))[1]

    def claim(self, prompt: Sequence[int]) -> list[int]:
        """Makes a slot live, and returns its tokens: the longest cached prefix of `prompt`.

        The caller extends that list only after a pass has succeeded, so it is true at every moment.
        """
        self.claims += 1
        slot, shared = self._closest(list(prompt))
        oldest = self._by_age[0]
        dropped = len(self._tokens[slot]) - shared
        if oldest != slot and dropped > min(_WORTH_KEEPING, 2 * shared):
            self._tokens[oldest] = []
            if shared:
                self._backend.copy(slot, oldest, shared)
            slot = oldest
        self._tokens[slot] = list(prompt[:shared])
        self._by_age.remove(slot)
        self._by_age.append(slot)
        return self._tokens[slot]

    def spare(self) -> int | None:
        """Empties a slot for a short question, and leaves it first in line for the next prompt.

        The two latest prompts are safe: one is in use, and the other may be its successor.
        """
        oldest = self._by_age[0]
        if oldest == self.live or (len(self._by_age) <= 2 and self._tokens[oldest]):
            return None
        self.claims += 1
        self._tokens[oldest] = []
        return oldest

    def _closest(self, prompt: list[int]) -> tuple[int, int]:
        shared = [shared_start(tokens, prompt) for tokens in self._tokens]
        slot = max(reversed(self._by_age), key=shared.__getitem__)
        return slot, shared[slot]
