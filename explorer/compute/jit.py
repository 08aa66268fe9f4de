"""Compiling kernels with Numba, cached on disk where that is possible."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compile_kernel(**options: Any) -> Callable[..., Any]:
    """Return a decorator like ``numba.njit(nogil=True, cache=True, **options)`` that needs no writable directory."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # Numba found no writable cache directory, so each process compiles the kernel
            return njit(function, nogil=True, **options)

    return decorate
