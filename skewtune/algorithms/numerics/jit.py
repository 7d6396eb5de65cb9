"""The decorators that compile every Numba kernel."""

import zlib
from collections.abc import Callable
from inspect import getsource
from types import ModuleType
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compile_kernel(
    *dependencies: ModuleType, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator for a kernel that Python calls. ``options`` are passed to ``njit``.

    The kernel compiles on its first call, releases the GIL and follows NumPy's rules for division
    by zero. Numba caches it in ``NUMBA_CACHE_DIR``, beside the source file or in the user's cache
    directory. If none of them is writable, every process compiles it again.

    Numba invalidates a cache by the kernel's own source file. ``dependencies`` are the other
    modules whose helpers or constants are compiled into it; their checksum joins the cache's name.
    """
    options = {**_OPTIONS, "nogil": True, **options}

    def decorate(function: Callable[..., Any]) -> Any:
        if dependencies:
            function.__qualname__ += (
                f"_{zlib.crc32(''.join(map(getsource, dependencies)).encode()):x}"
            )
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Numba found no writable cache directory.
            return njit(**options)(function)

    return decorate


def compile_helper(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator for a function that only kernels call.

    Omitting its Python wrapper saves compile time. It is cached as part of each calling kernel.
    """
    options = {**_OPTIONS, "no_cpython_wrapper": True, **options}
    return njit(**options)
