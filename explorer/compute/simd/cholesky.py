"""Solves, inverses and Schur complements of many small positive definite matrices, several per instruction.

Matrices are packed (see `explorer.compute.simd.packed`), one per row, in float64. Each call runs on one thread and
releases the GIL. Nothing checks that a matrix is positive definite.
"""

from functools import lru_cache

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd.elimination import SPARE_REGISTERS, eliminate, get_row_start, substitute_back
from explorer.compute.simd.lanes import (
    Pointer,
    broadcast,
    count_lanes,
    deinterleave,
    get_data_pointer,
    get_register_pointer,
    inlined,
    interleave,
    kernel,
    lane_count,
    workspace,
)
from explorer.compute.simd.packed import get_packed_order, get_packed_size, pack, unpack

_COMPLEMENT, _DIAGONAL, _SOLUTION = range(3)
_LARGE_ORDER = 128


@inlined
def _set_row_offsets(starts: Pointer, first_row: int, matrix: Floats, lanes: int) -> None:
    # Spare lanes repeat the last row.
    for each in range(lanes):
        starts[each] = min(first_row + each, len(matrix) - 1) * matrix.shape[1]


@inlined
def _fill_offsets(starts: Pointer, start: int, lanes: int) -> None:
    for each in range(lanes):
        starts[each] = start


@kernel
def _reduce(
    leading: Floats,
    shared: Floats,
    last_rows: Floats,
    pivots: int,
    order: int,
    identity_rows: int,
    result_kind: int,
    buffer: Floats,
    starts: Integers,
    out: Floats,
) -> None:
    work, common = get_register_pointer(buffer), get_data_pointer(shared)
    row_offsets, shared_offsets = get_data_pointer(starts[0]), get_data_pointer(starts[1])
    for group in range(0, len(leading), count_lanes(work)):
        _set_row_offsets(row_offsets, group, leading, count_lanes(work))
        _fill_offsets(shared_offsets, 0, count_lanes(work))
        interleave(work, 0, leading.shape[1], get_data_pointer(leading), row_offsets, common, shared_offsets)
        for position in range(leading.shape[1], len(shared)):
            work[position] = broadcast(work, common[position])
        _set_row_offsets(row_offsets, group, last_rows, count_lanes(work))
        _fill_offsets(shared_offsets, get_row_start(order - 1), count_lanes(work))
        interleave(
            work,
            get_row_start(order - 1),
            last_rows.shape[1],
            get_data_pointer(last_rows),
            row_offsets,
            common,
            shared_offsets,
        )
        eliminate(work, order, pivots, identity_rows, result_kind == _DIAGONAL)
        end = get_row_start(pivots)
        if result_kind == _SOLUTION:
            substitute_back(work, pivots)
        else:
            for row in range(pivots, order):
                for column in range(row if result_kind == _DIAGONAL and row < order - 1 else pivots, row + 1):
                    work[end] = work[get_row_start(row) + column]
                    end += 1
        _set_row_offsets(row_offsets, group, out, count_lanes(work))
        deinterleave(work, get_row_start(pivots), out.shape[1], get_data_pointer(out), row_offsets)


def _reduce_one(leading: Floats, last_row: Floats, shared: Floats, result_kind: int) -> Floats:
    """`_reduce` by LAPACK, for a large matrix that would leave the other lanes idle."""
    pivots, packed = get_packed_order(len(leading)), shared.copy()
    packed[: len(leading)] += leading
    packed[-get_packed_order(len(shared)) :][: len(last_row)] += last_row
    top, bottom = np.split(unpack(packed), [pivots])
    solved = np.linalg.solve(top[:, :pivots], top[:, pivots:])
    if result_kind == _SOLUTION:
        return solved[:, 0]
    trailing = bottom[:, pivots:] - bottom[:, :pivots] @ solved
    return pack(trailing) if result_kind == _COMPLEMENT else np.concatenate([trailing.diagonal()[:-1], trailing[-1]])


def _eliminate_batch(
    leading: Floats, shared: Floats, last_rows: Floats | None, result_kind: int, identity_rows: int = 0
) -> Floats:
    pivots, order = get_packed_order(leading.shape[1]), get_packed_order(len(shared))
    last_rows = np.empty((len(leading), 0)) if last_rows is None else last_rows
    if len(last_rows) != len(leading) or last_rows.shape[1] > order or order <= pivots:
        raise ValueError(f"Rows {last_rows.shape} do not border {len(leading)} matrices of order {pivots}.")
    if len(leading) == 1 and pivots >= _LARGE_ORDER:
        return _reduce_one(leading[0], last_rows[0], shared, result_kind)[None]
    out = np.empty((len(leading), (get_packed_size(order - pivots), 2 * (order - pivots) - 1, pivots)[result_kind]))
    _reduce(
        *(np.require(array, np.float64, ("C", "W")) for array in (leading, shared, last_rows)),
        pivots,
        order,
        identity_rows,
        result_kind,
        workspace(len(shared) + SPARE_REGISTERS, np.float64),
        np.empty((2, lane_count(np.float64)), np.intp),
        out,
    )
    return out


def compute_complement(leading: Floats, shared: Floats, last_rows: Floats | None = None) -> Floats:
    """The packed Schur complement C − B P⁻¹ Bᵀ of each matrix [[P, Bᵀ], [B, C]].

    Each matrix is ``shared`` (packed), plus its row of ``leading`` (packed) on P, plus its row of
    ``last_rows`` at the start of the last row.
    """
    return _eliminate_batch(leading, shared, last_rows, _COMPLEMENT)


def compute_complement_diagonal(leading: Floats, shared: Floats, last_rows: Floats | None = None) -> Floats:
    """Of each K × K `compute_complement`, only the first K − 1 diagonal entries and then the last row: (N, 2K − 1)."""
    return _eliminate_batch(leading, shared, last_rows, _DIAGONAL)


def solve(packed: Floats, right: Floats) -> Floats:
    """(N, M): each P⁻¹ b."""
    return _eliminate_batch(packed, np.zeros(get_packed_size(right.shape[1] + 1)), right, _SOLUTION)


@lru_cache(maxsize=4)
def _identity_border(order: int, extra_rows: int) -> Floats:
    shared = np.zeros(get_packed_size(2 * order + extra_rows))
    shared[[get_packed_size(order + row) + row for row in range(order)]] = 1.0
    return shared


def invert(packed: Floats) -> Floats:
    """Each P⁻¹, packed."""
    order = get_packed_order(packed.shape[1])
    negated = _eliminate_batch(packed, _identity_border(order, 0), None, _COMPLEMENT, order)
    return np.negative(negated, out=negated)


def posterior(packed: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Each P⁻¹ b (N, M) and each P⁻¹ (packed), from one elimination."""
    order = right.shape[1]
    negated = _eliminate_batch(packed, _identity_border(order, 1), right, _COMPLEMENT, order)
    np.negative(negated, out=negated)
    return negated[:, packed.shape[1] : -1].copy(), negated[:, : packed.shape[1]]
