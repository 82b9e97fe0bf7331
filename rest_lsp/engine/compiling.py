"""How kernels are compiled, and where numba keeps them."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

from rest_lsp.errors import UserError
from rest_lsp.state import private_folder


def kernel(**options: Any) -> Callable[[Any], Any]:
    """Compiles code that never allocates, raises or holds the GIL, for other kernels to call."""
    defaults = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "fastmath": False}
    return numba.njit(nogil=True, error_model="numpy", _nrt=False, **defaults | options)


def entry_point(function: Any) -> Any:
    """A kernel that Python calls."""
    return cached(partial(kernel, no_cpython_wrapper=False), function)


def cached(compiler: Callable[..., Any], function: Any) -> Any:
    """Keeps a function's machine code on disk, named after all the source that it may come from.

    numba notices a change in the function's own file, but not in the kernels and constants it uses.
    """
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # The install and the user's cache folder are both read-only.
        try:
            numba.config.CACHE_DIR = str(private_folder("kernels"))
        except UserError:
            return compiler()(function)
        return compiler(cache=True)(function)


@cache
def _digest(package: Path) -> str:
    engine = Path(__file__).parent
    files = sorted({*package.glob("*.py"), *engine.glob("cpu/*.py"), engine / "backend.py"})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
