"""Finding each trial of one list in another, by sorting integer codes of their ids."""

from typing import NamedTuple

import numpy as np

from explorer.arrays import Booleans, Integers
from explorer.compute.threads import thread_map
from explorer.errors import InputError
from explorer.files.trials.trial_list import TrialList


class Match(NamedTuple):
    """The result of `match_trials`."""

    #: For each expected trial, its row among the scored ones; arbitrary where it is not found.
    rows: Integers | slice
    is_found: Booleans
    #: Whether each scored trial is absent from the expected ones.
    is_unused: Booleans


def match_hashes(expected: TrialList, scored: TrialList) -> Integers | slice | None:
    """Return the row in ``scored`` of each ``expected`` trial by `TrialList.pair_hashes`; None unless one-to-one.

    Lists of different trials have equal sets of hashes with a probability of about 2⁻⁶⁴.
    """
    if expected.pair_hashes is None or scored.pair_hashes is None or len(expected) != len(scored):
        return None
    hashes = [expected.pair_hashes, scored.pair_hashes]
    if expected.is_side_b is not None and scored.is_side_b is not None:
        hashes = [expected.pair_hashes + expected.is_side_b, scored.pair_hashes + scored.is_side_b]
    if np.array_equal(hashes[0], hashes[1]):
        return slice(None)
    expected_order, scored_order = thread_map(np.argsort, hashes)
    sorted_hashes = hashes[0][expected_order]
    if not np.array_equal(sorted_hashes, hashes[1][scored_order]) or (sorted_hashes[1:] == sorted_hashes[:-1]).any():
        return None
    rows = np.empty(len(expected), np.intp)
    rows[expected_order] = scored_order
    return rows


def match_trials(expected: TrialList, scored: TrialList, check_labels: bool = False) -> Match:
    """Find each ``expected`` trial in ``scored`` by its ids.

    Raises:
        InputError: if a repeated trial has conflicting scores or, with ``check_labels``, conflicting labels.
    """
    expected_codes, scored_codes = _encode_pairs(expected, scored)
    is_found, is_unused = np.ones(len(expected), bool), np.zeros(len(scored), bool)
    if np.array_equal(expected_codes, scored_codes):
        return Match(slice(None), is_found, is_unused)
    expected_order, scored_order = thread_map(_sort_with_indices, [expected_codes, scored_codes])
    if check_labels:
        _check_repeats(expected, expected_codes, expected_order, expected.labels(), "labels")
    rows = np.empty(len(expected), np.intp)
    if np.array_equal(expected_codes, scored_codes):  # repeated trials are paired in order
        rows[expected_order] = scored_order
        return Match(rows, is_found, is_unused)
    # Searching for sorted values is cache-friendly, which outweighs the second sort.
    indices = np.searchsorted(scored_codes, expected_codes).clip(max=len(scored) - 1)
    is_hit = scored_codes[indices] == expected_codes
    is_used = np.zeros(len(scored), bool)
    is_used[indices[is_hit]] = True
    if (scored_codes[1:] == scored_codes[:-1]).any():
        is_used = is_used[np.searchsorted(scored_codes, scored_codes)]
        _check_repeats(scored, scored_codes[is_used], scored_order[is_used], scored.values(), "scores")
    rows[expected_order], is_found[expected_order], is_unused[scored_order] = scored_order[indices], is_hit, ~is_used
    return Match(rows, is_found, is_unused)


def _check_repeats(trials: TrialList, sorted_codes: Integers, rows: Integers, values: np.ndarray, noun: str) -> None:
    """Raise if two of ``rows`` with equal codes have different ``values``."""
    repeats = np.flatnonzero(sorted_codes[1:] == sorted_codes[:-1])
    if len(conflicts := repeats[values[rows[repeats]] != values[rows[repeats + 1]]]):
        raise InputError(f"{trials.name} gives the trial {trials.format_pair(rows[conflicts[0]])!r} different {noun}.")


def _sort_with_indices(numbers: Integers) -> Integers:
    """Sort in place, and return the original index of each element."""
    bits = len(numbers).bit_length()
    if int(numbers.max()).bit_length() + bits > 63:
        rows = np.argsort(numbers)
        numbers[:] = numbers[rows]
        return rows
    # With its index in its low bits, each number needs only a sort, which is several times faster than argsort.
    numbers <<= bits
    numbers |= np.arange(len(numbers))
    numbers.sort()
    rows = numbers & ((1 << bits) - 1)
    numbers >>= bits
    return rows


def _encode_pairs(first: TrialList, second: TrialList) -> tuple[Integers, Integers]:
    """Return one integer per trial of each list, which encodes both ids, and the side if both lists have one."""
    numbers = np.zeros(len(first), np.int64), np.zeros(len(second), np.int64)
    for first_ids, second_ids in zip(first.sides(), second.sides(), strict=True):
        second_ids = second_ids.encode_with(first_ids)
        for total, side in zip(numbers, (first_ids, second_ids), strict=True):
            total *= len(second_ids.dictionary)
            total += side.codes
    if first.is_side_b is not None and second.is_side_b is not None:
        for total, side_b in zip(numbers, (first.is_side_b, second.is_side_b), strict=True):
            total *= 2
            total += side_b
    return numbers
