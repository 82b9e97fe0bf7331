"""What no offer may write into a file."""

import re

from rest_lsp.indexing.credentials import MASK, find_credentials, mask

_NEAR = 300  # characters that can make a word a credential
_MASKED = re.compile(rf"{MASK}\**")


def would_leak(text: str, start: int, end: int, written: str) -> bool:
    """Whether writing over text[start:end] adds, continues or completes a credential or a mask.

    One that the edit only puts back, as among the lines that it spans, is not added.
    """
    before, old, after = (
        text[max(0, start - _NEAR) : start],
        text[start:end],
        text[end : end + _NEAR],
    )
    result = before + written + after
    as_seen = mask(before + old + after)[: len(before)] + written  # which the model continues
    spans = [*find_credentials(result), *(found.span() for found in _MASKED.finditer(as_seen))]
    return any(
        first < len(before) + len(written) and len(before) < last and result[first:last] not in old
        for first, last in spans
    )
