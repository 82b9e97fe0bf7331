"""Turns an exception into one line for the user, and a log entry that holds no source text."""

import logging
import traceback

from rest_lsp.errors import UserError

OUT_OF_MEMORY = (
    "Out of memory. Close other programs, lower context_tokens, or choose a smaller model."
)
_LASTING = ("CUDA error", "CUDA driver error", "Triton Error [CUDA]")
_SEE_NO_TEXT = ("rest_lsp.engine.", "torch.", "triton.", "numba.", "llvmlite.")


def is_lasting(error: BaseException) -> bool:
    """After a CUDA error, every later call fails too, until the process ends."""
    return isinstance(error, RuntimeError) and str(error).startswith(_LASTING)


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    # An exception's own message may quote the user's code, unless its raiser sees only numbers.
    name = type(error).__name__
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raiser = frames[-1].f_globals.get("__name__", "") if frames else ""
    text = f": {error}" if f"{raiser}.".startswith(_SEE_NO_TEXT) else ""
    trace = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("%s%s\n%s", name, text, trace)
    if is_lasting(error):
        return "The GPU failed, as it can after a suspend. If it goes on, run `rest-lsp doctor`."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename or name}. Run `rest-lsp doctor`."
    return f"Internal error ({name}). Please report it, with the log that `rest-lsp status` names."
