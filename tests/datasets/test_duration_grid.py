from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.datasets.copies import get_cut_plan, list_copies
from explorer.datasets.duration import WHOLE, Duration
from explorer.datasets.duration_grid import DURATIONS, CutPlan, DurationGrid, compute_grid_weights

lengths = st.lists(st.integers(1, 20000), min_size=1, max_size=6)
durations = st.lists(st.sampled_from(DURATIONS[:-1]), min_size=2, max_size=2).map(lambda ends: Duration(*sorted(ends)))
training_plans = st.sampled_from(
    [get_cut_plan(copy, True, augment) for augment in (False, True) for copy in list_copies(True, augment)]
)


def build_grid(lengths, plan):
    plans = [plan.plan_cuts(np.ones(length, bool), DURATIONS) for length in lengths]
    return DurationGrid(DURATIONS, *np.array([(row, *cut) for row, cuts in enumerate(plans) for cut in cuts]).T)


def check_lengths(grid, rows, lengths, duration):
    assert set(grid.recording[rows]) == set(range(len(lengths)))
    for row in rows:
        length, frame_count = lengths[grid.recording[row]], grid.end[row] - grid.start[row]
        assert 0 <= grid.start[row] < grid.end[row] <= length
        assert min(length, 100 * duration.low) <= frame_count <= 100 * duration.high


@given(lengths, durations | st.just(WHOLE), st.integers(0, 99), training_plans)
def test_training_cuts_fit_their_recording_and_never_overlap(lengths, duration, seed, plan):
    grid = build_grid(lengths, plan)
    rows = grid.draw_training_rows(duration, seed)
    check_lengths(grid, rows, lengths, duration)
    for first, second in pairwise(sorted(zip(grid.recording[rows], grid.start[rows], grid.end[rows], strict=True))):
        assert first[0] != second[0] or first[2] <= second[1]


@given(lengths, durations | st.just(WHOLE), st.integers(0, 99))
def test_evaluation_cuts_fit_their_recording_and_the_sides_differ(lengths, duration, seed):
    grid = build_grid(lengths, get_cut_plan(None, training=False, augment=False))
    enrol, test = (grid.draw_evaluation_rows(side, duration, seed) for side in ("enrol", "test"))
    check_lengths(grid, np.r_[enrol, test], lengths, duration)
    for recording, length in enumerate(lengths):
        if length > 100 * duration.high + 20:
            own = [set(rows[grid.recording[rows] == recording]) for rows in (enrol, test)]
            assert (len(own[0]), len(own[1]), own[0] & own[1]) == (4, 6, set())


@given(durations)
def test_a_range_has_the_mean_of_a_uniform_distribution(duration):
    mean = compute_grid_weights(DURATIONS, duration)[:-1] @ DURATIONS[:-1]
    assert mean == pytest.approx((duration.low + duration.high) / 2)


def test_no_short_cut_lies_in_a_pause():
    voiced = np.arange(3000) % 500 < 350
    for _, start, end in CutPlan(None, 12).plan_cuts(voiced, (0.5, 1, np.inf))[:-1]:
        assert voiced[start:end].mean() >= 0.6
