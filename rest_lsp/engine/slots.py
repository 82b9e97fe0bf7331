"""Which tokens each KV cache holds, and which cache a prompt should use."""

from collections import Counter
from collections.abc import Sequence

from rest_lsp.engine.backend import Backend
from rest_lsp.sequences import shared_start

# Dropping fewer cached tokens than this is cheaper than evicting another file's cache.
_WORTH_KEEPING = 192
_MOST_EACH = 4  # slots of one user


class Slots:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tokens: list[list[int]] = [[] for _ in range(backend.slots)]
        self._by_age = list(range(backend.slots))
        self._users: list[str | None] = [None] * backend.slots
        self.user = ""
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
        oldest = self._expendable()
        slot = oldest if slot is None else slot
        dropped = len(self._tokens[slot]) - shared
        if oldest != slot and dropped > min(_WORTH_KEEPING, 2 * shared):
            self._tokens[oldest] = []
            if shared:
                self._backend.copy(slot, oldest, shared)
            slot = oldest
        self._tokens[slot], self._users[slot] = list(prompt[:shared]), self.user
        self._by_age.remove(slot)
        self._by_age.append(slot)
        return self._tokens[slot]

    def spare(self) -> int | None:
        """Empties a slot for a short question, and leaves it first in line for the next prompt.

        The two latest prompts are safe: one is in use, and the other may be its successor.
        """
        oldest = self._expendable()
        if oldest == self.live or (len(self._by_age) <= 2 and self._tokens[oldest]):
            return None
        self.claims += 1
        self._tokens[oldest], self._users[oldest] = [], self.user
        return oldest

    def _expendable(self) -> int:
        """An unused slot, or else the oldest of whoever has most, so that each user keeps one."""
        held = Counter(self._users)
        if held[self.user] >= _MOST_EACH:
            return next(slot for slot in self._by_age if self._users[slot] == self.user)
        held[None] = len(self._users) + 1
        return max(
            self._by_age, key=lambda it: (held[self._users[it]], self._users[it] == self.user)
        )

    def _closest(self, prompt: list[int]) -> tuple[int | None, int]:
        own = (slot for slot in reversed(self._by_age) if self._users[slot] == self.user)
        shared = {slot: shared_start(self._tokens[slot], prompt) for slot in own}
        return max(shared.items(), key=lambda it: it[1], default=(None, 0))
