"""Symmetric matrices stored as their lower triangle, row after row: half the memory and half the products."""

import math
from functools import lru_cache

import numpy as np

from explorer.arrays import Floats, Integers


def get_packed_size(order: int) -> int:
    """How many numbers a packed ``order`` × ``order`` matrix holds; also where row ``order`` starts."""
    return order * (order + 1) // 2


def get_packed_order(size: int) -> int:
    """The order of the matrix that ``size`` packed numbers hold."""
    return math.isqrt(2 * size)


def get_diagonal_indices(order: int) -> Integers:
    """Where the diagonal lies in a packed matrix."""
    return np.cumsum(np.arange(1, order + 1)) - 1


@lru_cache(maxsize=8)
def _get_lower_indices(order: int) -> Integers:
    return np.flatnonzero(np.tri(order, dtype=bool))


@lru_cache(maxsize=8)
def _get_square_indices(order: int) -> Integers:
    rows, columns = np.indices((order, order))
    larger = np.maximum(rows, columns)
    return larger * (larger + 1) // 2 + np.minimum(rows, columns)


def pack(matrices: Floats) -> Floats:
    """(…, M, M) → (…, M(M+1)/2)."""
    order = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], order * order).take(_get_lower_indices(order), axis=-1)


def unpack(packed: Floats) -> Floats:
    """(…, M(M+1)/2) → (…, M, M)."""
    return packed.take(_get_square_indices(get_packed_order(packed.shape[-1])), axis=-1)
