"""Trial lists: their cache-friendly order, and the kernels of the back ends whose score matrix is a matrix product."""

import numpy as np

from explorer.arrays import Booleans, Floats, Integers
from explorer.compute.jit import compile_kernel

summing_kernel = compile_kernel(fastmath={"reassoc", "contract"})

# Few enough for the write position of every bucket to stay in the L1 cache.
_MAX_BUCKET_COUNT = 256
# A side of this size stays in the L2 cache in any order.
_MAX_UNSORTED_BYTES = 1 << 18


@compile_kernel()
def sort_trials(rows: Integers, columns: Integers, row_bytes: int) -> Integers:
    """Reorder trials so that a prepared row is fetched from memory once, not once for each of its trials.

    A list is usually grouped by one side. A stable counting sort into ranges of the other side's index keeps both
    sides' rows in the cache. No trial's score depends on the order. ``row_bytes`` is the size of a prepared row.

    Returns:
        (trials, 3) int32: each trial's row, column and index in the original list.
    """
    row_changes = column_changes = max_row = max_column = 0
    for index in range(len(rows)):
        row_changes += rows[index] != rows[index - 1]
        column_changes += columns[index] != columns[index - 1]
        max_row, max_column = max(max_row, rows[index]), max(max_column, columns[index])
    keys, max_key = (rows, max_row) if row_changes > column_changes else (columns, max_column)
    trials = np.empty((len(rows), 3), np.int32)
    if max_key * row_bytes <= _MAX_UNSORTED_BYTES:
        for index in range(len(rows)):
            trials[index, 0], trials[index, 1], trials[index, 2] = rows[index], columns[index], index
        return trials
    shift = 0
    while max_key >> shift >= _MAX_BUCKET_COUNT:
        shift += 1
    positions = np.zeros(_MAX_BUCKET_COUNT + 1, np.intp)
    for key in keys:
        positions[(key >> shift) + 1] += 1
    for bucket in range(_MAX_BUCKET_COUNT):
        positions[bucket + 1] += positions[bucket]
    for index in range(len(rows)):
        bucket = keys[index] >> shift
        position = positions[bucket]
        trials[position, 0], trials[position, 1], trials[position, 2] = rows[index], columns[index], index
        positions[bucket] = position + 1
    return trials


@summing_kernel
def compute_inner_products(left: Floats, right: Floats, rows: Integers, columns: Integers, out: Floats) -> None:
    """``out[k] = left[rows[k]] · right[columns[k]]``."""
    trials = sort_trials(rows, columns, left.shape[1] * left.itemsize)
    for position in range(len(trials)):
        row, column = trials[position, 0], trials[position, 1]
        total = out.dtype.type(0)
        for k in range(left.shape[1]):
            total += left[row, k] * right[column, k]
        out[trials[position, 2]] = total


@compile_kernel()
def find_trial_sizes(left_terms: Floats, right_terms: Floats, rows: Integers, columns: Integers) -> Booleans:
    """For each n, whether some trial has n utterances in all. Each side's terms are rows (σ, utterance count)."""
    sizes = np.empty(len(rows), np.int32)
    max_size = 0
    for index in range(len(rows)):
        sizes[index] = left_terms[rows[index], 1] + right_terms[columns[index], 1]
        max_size = max(max_size, sizes[index])
    is_present = np.zeros(max_size + 1, np.bool_)
    for size in sizes:
        is_present[size] = True
    return is_present


@summing_kernel
def compute_weighted_squares(
    left: tuple[Floats, Floats],
    right: tuple[Floats, Floats],
    rows: Integers,
    columns: Integers,
    size_indices: Integers,
    weights: Floats,
    offsets: Floats,
    out: Floats,
) -> None:
    """``out[k] = weights[i] · (G_left + G_right)² + offsets[i] − σ_left − σ_right``.

    Each side is its G and its rows (σ, utterance count). For a trial of n utterances, ``i = size_indices[n]``.
    """
    (left_vectors, left_terms), (right_vectors, right_terms) = left, right
    trials = sort_trials(rows, columns, left_vectors.shape[1] * left_vectors.itemsize)
    for position in range(len(trials)):
        row, column = trials[position, 0], trials[position, 1]
        size_index = size_indices[int(left_terms[row, 1] + right_terms[column, 1])]
        total = out.dtype.type(0)
        for k in range(weights.shape[1]):
            joint = left_vectors[row, k] + right_vectors[column, k]
            total += joint * joint * weights[size_index, k]
        out[trials[position, 2]] = total + (offsets[size_index] - (left_terms[row, 0] + right_terms[column, 0]))
