"""The pairs of training vectors that a metric is learned from (Lei, section 4). A list of pairs is (P, 2) rows."""

import threading

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.compute.threads import split_into_blocks, thread_map

#: Of each kind. Beyond it, similar pairs are sampled.
MAX_PAIRS = 100_000
_TILE_SIDE = 1024


def sample_similar_pairs(speakers: Integers, rng: np.random.Generator, max_count: int = MAX_PAIRS) -> Integers:
    """Return every pair of one speaker's vectors, or a random ``max_count`` of them."""
    order = np.argsort(speakers, kind="stable")
    ends = np.cumsum(np.bincount(speakers))[speakers[order]]
    positions = np.arange(len(order))
    return _sample_pairs_from_runs(order, positions + 1, ends - positions - 1, max_count, rng)


def count_dissimilar_pairs(speakers: Integers) -> int:
    """Count the pairs of different speakers' vectors."""
    return int(len(speakers) ** 2 - np.square(np.bincount(speakers)).sum()) // 2


def sample_dissimilar_pairs(speakers: Integers, count: int, rng: np.random.Generator) -> Integers:
    """``count`` distinct pairs: two speakers at random, then a vector of each (section 4.1)."""
    order, sizes = np.argsort(speakers, kind="stable"), np.bincount(speakers)
    starts = np.cumsum(sizes) - sizes
    if 4 * count > count_dissimilar_pairs(speakers):
        # With so many pairs requested, most random draws would be duplicates.
        ends = (starts + sizes)[speakers[order]]
        return _sample_pairs_from_runs(order, ends, len(order) - ends, count, rng)
    keys = np.empty(0, np.intp)
    while len(keys) < count:
        first = rng.integers(len(sizes), size=count)
        selected = np.stack([first, (first + rng.integers(1, len(sizes), size=count)) % len(sizes)])
        low, high = np.sort(order[starts[selected] + rng.integers(sizes[selected])], axis=0)
        keys = np.concatenate([keys, low * len(order) + high])
        keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    return np.column_stack(np.divmod(keys[:count], len(order)))


def _sample_pairs_from_runs(
    order: Integers, starts: Integers, lengths: Integers, max_count: int, rng: np.random.Generator
) -> Integers:
    """Position p pairs with the ``lengths[p]`` positions from ``starts[p]`` on; pairs not selected are never listed."""
    bounds = np.cumsum(lengths)
    selected = (
        np.arange(bounds[-1]) if bounds[-1] <= max_count else np.sort(rng.choice(bounds[-1], max_count, replace=False))
    )
    first = np.searchsorted(bounds, selected, side="right")
    return order[np.column_stack([first, starts[first] + selected - (bounds - lengths)[first]])]


def find_nearest_dissimilar_pairs(unit_vectors: Floats, speakers: Integers, count: int) -> Integers:
    """Exactly the ``count`` closest pairs of different speakers (section 4.2), nearest first, found tile by tile."""
    total = len(speakers)
    best: Floats = np.empty(0)
    keys: Integers = np.empty(0, np.intp)
    threshold = -np.inf
    merge_lock = threading.Lock()

    def search_tile(tile: tuple[slice, slice]) -> None:
        nonlocal best, keys, threshold
        rows, columns = tile
        # Between unit vectors, the nearest have the largest inner product.
        products = unit_vectors[rows] @ unit_vectors[columns].T
        tile_threshold = threshold
        if tile_threshold == -np.inf:
            # No threshold yet: take one from this tile, in which a pair may appear twice.
            others = products[speakers[rows, None] != speakers[columns]]
            tile_threshold = np.partition(others, -2 * count)[-2 * count] if len(others) > 2 * count else tile_threshold
        first, second = np.divmod(np.flatnonzero(products >= tile_threshold), products.shape[1])
        low, high = first + rows.start, second + columns.start
        is_dissimilar = (low < high) & (speakers[low] != speakers[high])
        with merge_lock:
            best = np.concatenate([best, products[first[is_dissimilar], second[is_dissimilar]]])
            keys = np.concatenate([keys, low[is_dissimilar] * total + high[is_dissimilar]])
            if len(best) > 2 * count or (threshold == -np.inf and len(best) >= count):
                threshold = np.partition(best, -count)[-count]
                best, keys = best[best >= threshold], keys[best >= threshold]
                if len(best) > 1.5 * count:  # Ties at the threshold.
                    best, keys = _select_largest(best, keys, count)

    spans = split_into_blocks(total, _TILE_SIDE)
    thread_map(
        search_tile, [(rows, columns) for index, rows in enumerate(spans) for columns in spans[index:]], "Finding pairs"
    )
    return np.column_stack(np.divmod(_select_largest(best, keys, count)[1], total))


def _select_largest(products: Floats, keys: Integers, count: int) -> tuple[Floats, Integers]:
    order = np.lexsort((keys, -products))[:count]
    return products[order], keys[order]
