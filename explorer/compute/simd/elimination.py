"""Cholesky elimination of one packed symmetric matrix per SIMD lane, in 4 × 4 register tiles.

Eliminating the first ``pivots`` columns of [[P, Bᵀ], [B, C]] leaves P's Cholesky factor in their place and the
Schur complement C − B P⁻¹ Bᵀ in the trailing block. Every solve, inverse and exact FP-PLDA step is a case of that.
"""

from explorer.compute.simd.lanes import REGISTER_COUNT, Lanes, Pointer, broadcast, inlined, sqrt, subroutine

Four = tuple[Lanes, Lanes, Lanes, Lanes]
Starts = tuple[int, int, int, int]

#: Registers that `eliminate` needs after the matrix.
SPARE_REGISTERS = 16


@inlined
def get_row_start(row: int) -> int:
    """Where a row of a packed matrix starts."""
    return (row * (row + 1)) >> 1


@inlined
def _get_tile_rows(top: int, order: int) -> Starts:
    # Past the edge the last row is repeated, so its results are written twice with equal values.
    last = order - 1
    return (
        get_row_start(top),
        get_row_start(min(top + 1, last)),
        get_row_start(min(top + 2, last)),
        get_row_start(min(top + 3, last)),
    )


@inlined
def _load_column(work: Pointer, rows: Starts, index: int) -> Four:
    return work[rows[0] + index], work[rows[1] + index], work[rows[2] + index], work[rows[3] + index]


@inlined
def _store_column(work: Pointer, rows: Starts, index: int, column: Four) -> None:
    work[rows[0] + index], work[rows[1] + index], work[rows[2] + index], work[rows[3] + index] = column


@inlined
def _add_product(total: Four, column: Four, factor: Lanes) -> Four:
    return (
        total[0] + column[0] * factor,
        total[1] + column[1] * factor,
        total[2] + column[2] * factor,
        total[3] + column[3] * factor,
    )


@inlined
def _compute_tile_products(
    work: Pointer, rows: Starts, across: Starts, first: int, end: int
) -> tuple[Four, Four, Four, Four]:
    """The inner products of four rows with four others. Sixteen registers hold only half of them at a time."""
    zero = broadcast(work, 0.0)
    total0 = total1 = total2 = total3 = (zero, zero, zero, zero)
    for k in range(first, end):
        column = _load_column(work, rows, k)
        total0 = _add_product(total0, column, work[across[0] + k])
        total1 = _add_product(total1, column, work[across[1] + k])
        if REGISTER_COUNT > 16:
            total2 = _add_product(total2, column, work[across[2] + k])
            total3 = _add_product(total3, column, work[across[3] + k])
    if REGISTER_COUNT <= 16:
        for k in range(first, end):
            column = _load_column(work, rows, k)
            total2 = _add_product(total2, column, work[across[2] + k])
            total3 = _add_product(total3, column, work[across[3] + k])
    return total0, total1, total2, total3


@inlined
def _finish_column(work: Pointer, rows: Starts, index: int, total: Four, inverse_pivot: Lanes) -> Four:
    original = _load_column(work, rows, index)
    column = (
        (original[0] - total[0]) * inverse_pivot,
        (original[1] - total[1]) * inverse_pivot,
        (original[2] - total[2]) * inverse_pivot,
        (original[3] - total[3]) * inverse_pivot,
    )
    _store_column(work, rows, index, column)
    return column


@inlined
def _finish_edge_tile(work: Pointer, totals: int, top: int, left: int, order: int, pivots: int) -> None:
    for j in range(left, min(left + 4, order)):
        for i in range(max(top, j), min(top + 4, order)):
            value = work[get_row_start(i) + j] - work[totals + 4 * (j - left) + i - top]
            for k in range(left, min(j, pivots)):
                value -= work[get_row_start(i) + k] * work[get_row_start(j) + k]
            if j < pivots:
                value = 1.0 / sqrt(value) if i == j else value * work[get_row_start(j) + j]
            work[get_row_start(i) + j] = value


@subroutine
def eliminate(work: Pointer, order: int, pivots: int, identity_rows: int, diagonal_only: bool) -> None:
    """Eliminate in place. The factor's diagonal is stored inverted.

    ``identity_rows`` says that B starts with that many rows of the identity, whose zeros are skipped.
    With ``diagonal_only``, only the diagonal and the last row of the trailing block are computed.
    """
    spare = get_row_start(order)
    for top in range(0, order, 4):
        rows = _get_tile_rows(top, order)
        first = max(0, top - pivots) if min(top + 4, order) <= pivots + identity_rows else 0
        for left in range(first - first % 4, top + 1, 4):
            if diagonal_only and pivots <= left < top < order - 4:
                continue
            across = _get_tile_rows(left, order)
            total0, total1, total2, total3 = _compute_tile_products(work, rows, across, first, min(left, pivots))
            if left < top and left + 4 <= pivots:
                column = _finish_column(work, rows, left, total0, work[across[0] + left])
                total1 = _add_product(total1, column, work[across[1] + left])
                total2 = _add_product(total2, column, work[across[2] + left])
                total3 = _add_product(total3, column, work[across[3] + left])
                column = _finish_column(work, rows, left + 1, total1, work[across[1] + left + 1])
                total2 = _add_product(total2, column, work[across[2] + left + 1])
                total3 = _add_product(total3, column, work[across[3] + left + 1])
                column = _finish_column(work, rows, left + 2, total2, work[across[2] + left + 2])
                total3 = _add_product(total3, column, work[across[3] + left + 2])
                _finish_column(work, rows, left + 3, total3, work[across[3] + left + 3])
            else:
                _store_column(work, (0, 1, 2, 3), spare, total0)
                _store_column(work, (4, 5, 6, 7), spare, total1)
                _store_column(work, (8, 9, 10, 11), spare, total2)
                _store_column(work, (12, 13, 14, 15), spare, total3)
                _finish_edge_tile(work, spare, top, left, order, pivots)


@subroutine
def substitute_back(work: Pointer, pivots: int) -> None:
    """After `eliminate`, turn the row that follows the pivots from b into P⁻¹ b."""
    solution = get_row_start(pivots)
    for row in range(pivots - 1, -1, -1):
        value = work[solution + row] * work[get_row_start(row) + row]
        work[solution + row] = value
        for k in range(row):
            work[solution + k] = work[solution + k] - value * work[get_row_start(row) + k]
