"""The O(S) trial of FP-PLDA with Q_Y (C51–C52).

A set's row is [½ + D | F | σ], each half padded to whole registers, so adding two rows gives I + D_E + D_T and
F_E + F_T. With d and f those sums, a trial needs Σ f²/d and Σ log d. Both come from one running fraction, whose
denominator is Π d: a trial costs one division and one logarithm, not S of each. Every few dimensions the fraction
is rescaled by a power of two, which is exact; if it still overflows, the block is recomputed with a shorter interval.
"""

from collections.abc import Callable

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.simd.lanes import (
    REGISTER_BYTES,
    Lanes,
    Pointer,
    broadcast,
    compute_binary_scale,
    compute_scaled_log,
    count_lanes,
    get_data_pointer,
    get_register_pointer,
    inlined,
    kernel,
    lane_count,
    load,
    store,
    sum_lanes,
    transpose,
    workspace,
)
from explorer.errors import InputError
from explorer.models.kernels.listed import sort_trials

# Numerator, denominator, and the power of two factored out of both.
Fraction = tuple[Lanes, Lanes, Lanes]

# Dimensions between rescalings, by item size; the longest is tried first.
_RESCALING_INTERVALS = {8: (40, 8, 1), 4: (15, 4, 1)}


def build_set_rows(precisions: Floats, first_order: Floats) -> Floats:
    """The rows of sets with diagonal D (G, S) and F (G, S)."""
    rank = precisions.shape[1]
    half = get_row_width(rank) // 2
    rows = np.zeros((len(precisions), 2 * half + 1))
    rows[:, :half] = 0.5
    rows[:, :rank] += precisions
    rows[:, half : half + rank] = first_order
    empty_set = np.zeros((1, rows.shape[1]))
    empty_set[:, :half] = 0.5
    own_scores = np.empty(len(rows))
    _score_trials_with_retries(rows, empty_set, np.arange(len(rows)), np.zeros(len(rows), np.intp), own_scores)
    rows[:, -1] = own_scores
    return rows


def get_row_width(rank: int) -> int:
    """How many numbers a set's row holds."""
    lanes = REGISTER_BYTES // 8
    return 2 * lanes * -(-rank // lanes) + 1


@inlined
def _extend_fraction(fraction: Fraction, precision: Lanes, first_order: Lanes) -> Fraction:
    numerator, denominator, exponent = fraction
    return numerator * precision + first_order * first_order * denominator, denominator * precision, exponent


@inlined
def _rescale_fraction(fraction: Fraction) -> Fraction:
    factor, exponent = compute_binary_scale(fraction[1])
    return fraction[0] * factor, fraction[1] * factor, fraction[2] + exponent


@inlined
def _compute_sigma(fraction: Fraction) -> Lanes:
    return (fraction[0] / fraction[1] - compute_scaled_log(fraction[1], fraction[2])) * 0.5


@inlined
def _make_zero_fraction(work: Pointer) -> Fraction:
    return broadcast(work, 0.0), broadcast(work, 1.0), broadcast(work, 0.0)


@kernel
def _score_trials(enrol: Floats, test: Floats, trials: Integers, out: Floats, buffer: Floats, interval: int) -> bool:
    """The trials of `sort_trials` one at a time, with the dimensions across the lanes."""
    work, models, probes, size = (
        get_register_pointer(buffer),
        get_data_pointer(enrol),
        get_data_pointer(test),
        enrol.shape[1],
    )
    half, lanes = size // 2, count_lanes(work)
    full_length = half - half % lanes
    overflow = 0.0
    for position in range(len(trials)):
        model, probe, trial = trials[position, 0] * size, trials[position, 1] * size, trials[position, 2]
        fraction, step_count = _make_zero_fraction(work), 0
        for k in range(0, full_length, lanes):
            precision = load(models, model + k) + load(probes, probe + k)
            fraction = _extend_fraction(
                fraction, precision, load(models, model + half + k) + load(probes, probe + half + k)
            )
            step_count += 1
            if step_count == interval:
                fraction, step_count = _rescale_fraction(fraction), 0
        if full_length < half:
            # Rows are padded for float64, so float32 may be left with half a register.
            work[0], work[1] = broadcast(work, 1.0), broadcast(work, 0.0)
            for k in range(full_length, half):
                buffer[k - full_length] = models[model + k] + probes[probe + k]
                buffer[lanes + k - full_length] = models[model + half + k] + probes[probe + half + k]
            fraction = _extend_fraction(fraction, work[0], work[1])
        out[trial] = (
            sum_lanes(_compute_sigma(_rescale_fraction(fraction))) - models[model + size - 1] - probes[probe + size - 1]
        )
        overflow += out[trial] * 0.0
    return overflow == 0.0


@kernel
def _score_pairs(
    enrol: Floats, test: Floats, rank: int, scores: Floats, stride: int, buffer: Floats, interval: int
) -> bool:
    """Four enrolments at a time against a register of tests. It needs at least that many of each."""
    work, models, probes, out = (
        get_register_pointer(buffer),
        get_data_pointer(enrol),
        get_data_pointer(test),
        get_data_pointer(scores),
    )
    size, lanes = enrol.shape[1], count_lanes(work)
    half = size // 2
    overflow = broadcast(work, 0.0)
    for next_column in range(0, len(test), lanes):
        # The last group of tests, of numbers and of enrolments each overlaps the one before it.
        column = min(next_column, len(test) - lanes)
        for next_number in range(0, size, lanes):
            number = min(next_number, size - lanes)
            for each in range(lanes):
                work[number + each] = load(probes, (column + each) * size + number)
            transpose(work, number)
        for next_row in range(0, len(enrol), 4):
            row = min(next_row, len(enrol) - 4)
            a, b, c, d = row * size, (row + 1) * size, (row + 2) * size, (row + 3) * size
            first = second = third = fourth = _make_zero_fraction(work)
            for start in range(0, rank, interval):
                for k in range(start, min(start + interval, rank)):
                    precision, first_order = work[k], work[half + k]
                    first = _extend_fraction(first, precision + models[a + k], first_order + models[a + half + k])
                    second = _extend_fraction(second, precision + models[b + k], first_order + models[b + half + k])
                    third = _extend_fraction(third, precision + models[c + k], first_order + models[c + half + k])
                    fourth = _extend_fraction(fourth, precision + models[d + k], first_order + models[d + half + k])
                first, second, third, fourth = (
                    _rescale_fraction(first),
                    _rescale_fraction(second),
                    _rescale_fraction(third),
                    _rescale_fraction(fourth),
                )
            sigmas = _compute_sigma(first), _compute_sigma(second), _compute_sigma(third), _compute_sigma(fourth)
            for each in range(4):
                score = sigmas[each] - work[size - 1] - models[(row + each + 1) * size - 1]
                store(out, (row + each) * stride + column, score)
                overflow += score * 0.0
    return sum_lanes(overflow) == 0.0


def _retry_on_overflow(attempt: Callable[[int], bool], out: Floats) -> bool:
    return any(attempt(interval) for interval in _RESCALING_INTERVALS[out.itemsize])


def _score_trials_with_retries(enrol: Floats, test: Floats, rows: Integers, columns: Integers, out: Floats) -> bool:
    buffer, trials = workspace(2, out.dtype), sort_trials(rows, columns, enrol.shape[1] * enrol.itemsize)
    return _retry_on_overflow(lambda interval: _score_trials(enrol, test, trials, out, buffer, interval), out)


def _require_finite(finite: bool, out: Floats) -> None:
    if not finite:
        raise InputError(f"The scores overflow {out.dtype}: the embeddings are far out of the model's scale.")


def score_listed(enrol: Floats, test: Floats, rows: Integers, columns: Integers, out: Floats) -> None:
    """Score rows made by `build_set_rows` along a list."""
    _require_finite(_score_trials_with_retries(enrol, test, rows, columns, out), out)


def fills_registers(out: Floats) -> bool:
    """Whether a block is large enough for `score_matrix`."""
    return out.shape[0] >= 4 and out.shape[1] >= lane_count(out.dtype)


def score_matrix(enrol: Floats, test: Floats, rank: int, out: Floats) -> None:
    """Score every pair of rows made by `build_set_rows`. ``out`` may be a block of a larger matrix."""
    buffer, stride = workspace(enrol.shape[1], out.dtype), out.strides[0] // out.itemsize
    _require_finite(
        _retry_on_overflow(lambda interval: _score_pairs(enrol, test, rank, out[0], stride, buffer, interval), out), out
    )
