"""Brings corpora that were built under older masking rules up to today's.

That can take long, so it runs in a process of its own. Meanwhile they serve as they are, which
shows nothing of them: a draft never changes the output.
"""

import subprocess
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import numpy as np
import psutil

from rest_datastore import Snapshot, Store, StoreError
from rest_lsp.corpus.library import Corpora, locked
from rest_lsp.errors import UserError
from rest_lsp.indexing.credentials import MASK, RULES_VERSION, find_credentials
from rest_lsp.models.tokenizer import Tokenizer


def start_remasking(corpora: Corpora, model_path: Path) -> None:
    if any(map(_is_outdated, corpora.snapshots.values())):
        command = [sys.executable, "-P", "-m", __name__, str(model_path)]
        hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        subprocess.Popen(command, stdin=subprocess.DEVNULL, creationflags=hidden)


def remask(tokenizer: Tokenizer) -> None:
    """Each segment is a commit of its own, and one with no credential is not written again."""
    for store in Corpora(tokenizer).stores.values():
        # A corpus that is being built gets the rules anyway, and `corpus list` names damage.
        with suppress(UserError, StoreError), locked(store.folder):
            if store.exists() and _is_outdated(store.snapshot()):
                _remask(store, tokenizer)


def _is_outdated(corpus: Snapshot) -> bool:
    return bool(corpus.info.get("masking", 0) < RULES_VERSION)


def _remask(store: Store, tokenizer: Tokenizer) -> None:
    for name in [part.segment.path.name for part in store.snapshot().parts]:
        with store.writer() as writer:
            part = next(it for it in writer.base.parts if it.segment.path.name == name)
            documents, changed = list(part.documents()), False
            for number, document in enumerate(documents):
                if masked := _masked(np.asarray(document.tokens).tolist(), tokenizer):
                    documents[number], changed = document._replace(tokens=masked), True
            if changed:
                writer.replace(part, documents)
            del part, documents  # Windows deletes no file that is still mapped.
    with store.writer() as writer:
        writer.info["masking"] = RULES_VERSION


def _masked(tokens: list[int], tokenizer: Tokenizer) -> Sequence[int] | None:
    """Only the tokens of a credential change, so that a conversation keeps its markers."""
    data = tokenizer.to_bytes(tokens)
    if not (spans := find_credentials(data.decode("ascii", "replace"))):
        return None
    for start, end in reversed(spans):
        starts = list(accumulate((len(tokenizer.pieces[it]) for it in tokens), initial=0))
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, end)
        data = data[:start] + MASK.ljust(end - start, "*").encode() + data[end:]
        text = data[starts[first] : starts[last]].decode(errors="replace")
        tokens[first:last] = tokenizer.encode(text)
    return tokens


if __name__ == "__main__":
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    remask(Tokenizer.load(Path(sys.argv[1])))
