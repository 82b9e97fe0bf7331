"""A model that holds odds over whole texts, and spells them in its own vocabulary."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from rest_lsp.engine.backend import TOP_K
from tests.completion.scripted import CONTROL, ScriptedBackend, Session

_SEEN = 200  # characters before the cursor that are spelt with each text


class WeightedBackend(ScriptedBackend):
    def hold(self, before, odds):
        """`odds` has a probability for each text that may follow. All end with the end marker."""
        tokenizer = self.model.tokenizer
        self.lead = before[before.rfind("\n", 0, max(len(before) - _SEEN, 0)) + 1 :]
        self.scripts = []
        for text, weight in odds.items():
            tokens = tokenizer.encode(self.lead + text.removesuffix(CONTROL))
            starts = accumulate((len(tokenizer.pieces[it]) for it in tokens), initial=0)
            following = dict(zip(starts, [*tokens, self.control], strict=True))
            self.scripts.append((tokenizer.to_bytes(tokens), following, weight))

    def likeliest(self, tokens):
        seen, odds = self.text(tokens), defaultdict(float)
        for script, following, weight in self.scripts:
            for start, token in following.items():
                # A text goes on only from where its own spelling has a boundary.
                if start > len(self.lead) // 2 and seen.endswith(script[:start]):
                    odds[token] += weight
        total = sum(odds.values())
        ranked = sorted(
            ((it, weight / total) for it, weight in odds.items()), key=lambda it: -it[1]
        )
        return ranked[:TOP_K] or [(self.control, 1.0)]

    def logits(self, tokens):
        logits = np.full(self.model.tokenizer.size, -25, np.float32)
        for token, chance in self.likeliest(tokens):
            logits[token] = np.log(chance)
        return logits


class WeightedSession(Session):
    Backend = WeightedBackend

    def holds(self, odds):
        self.backend.hold(self.before, odds)
        return self
