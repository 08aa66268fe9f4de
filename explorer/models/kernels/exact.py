"""The O(S³) trial of FP-PLDA without Q_Y (C20–C23), one trial per SIMD lane.

A set's row is the packed matrix [[½ I + D, F], [Fᵀ, 2σ]]. Two rows add up to the trial's own_scores bordered matrix,
and eliminating it leaves 2σ_E + 2σ_T − Fᵀ (I + D)⁻¹ F in the corner.
"""

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd.elimination import SPARE_REGISTERS, eliminate, get_row_start
from explorer.compute.simd.lanes import (
    count_lanes,
    extract_lane,
    get_data_pointer,
    get_register_pointer,
    interleave,
    kernel,
    lane_count,
    log,
    workspace,
)
from explorer.compute.simd.packed import get_diagonal_indices, get_packed_order


def build_set_rows(bordered: Floats) -> Floats:
    """Turn packed [[D, F], [Fᵀ, anything]] into the rows of those sets, in place."""
    diagonal = get_diagonal_indices(get_packed_order(bordered.shape[1]) - 1)
    bordered = np.ascontiguousarray(bordered)
    bordered[:, diagonal] += 0.5
    bordered[:, -1] = 0.0
    empty_set = np.zeros((1, bordered.shape[1]))
    empty_set[:, diagonal] = 0.5
    own_scores = np.empty(len(bordered))
    score_listed(bordered, empty_set, np.arange(len(own_scores)), np.zeros(len(own_scores), np.intp), own_scores)
    bordered[:, -1] = 2 * own_scores
    return bordered


@kernel
def _score_trials(
    enrol: Floats,
    test: Floats,
    rows: Integers,
    columns: Integers,
    rank: int,
    out: Floats,
    buffer: Floats,
    starts: Integers,
) -> None:
    work, size = get_register_pointer(buffer), enrol.shape[1]
    models, probes = get_data_pointer(starts[0]), get_data_pointer(starts[1])
    for group in range(0, len(out), count_lanes(work)):
        for each in range(count_lanes(work)):
            trial = min(group + each, len(out) - 1)
            models[each], probes[each] = rows[trial] * size, columns[trial] * size
        interleave(work, 0, size, get_data_pointer(enrol), models, get_data_pointer(test), probes)
        eliminate(work, rank + 1, rank, 0, False)
        score = work[size - 1] * -0.5
        for pivot in range(rank):
            score += log(work[get_row_start(pivot) + pivot])
        for each in range(min(count_lanes(work), len(out) - group)):
            out[group + each] = extract_lane(score, each)


def score_listed(enrol: Floats, test: Floats, rows: Integers, columns: Integers, out: Floats) -> None:
    """Score rows made by `build_set_rows` along a list."""
    buffer, starts = (
        workspace(enrol.shape[1] + SPARE_REGISTERS, out.dtype),
        np.empty((2, lane_count(out.dtype)), np.intp),
    )
    _score_trials(enrol, test, rows, columns, get_packed_order(enrol.shape[1]) - 1, out, buffer, starts)
