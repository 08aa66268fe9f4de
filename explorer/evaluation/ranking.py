"""The scores of one class, sorted: every error count is then a binary search."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from explorer.arrays import Booleans, Floats, Integers
from explorer.compute.threads import get_thread_count, split_into_blocks, thread_map

_BLOCK_SIZE = 1 << 16
_MIN_PARALLEL_SORT_SIZE = 1 << 20


@dataclass(frozen=True, eq=False)
class Ranking:
    """Ascending scores. After `subsample` only some remain, and ``ranks`` has the original rank of each."""

    values: Floats
    ranks: Integers | None = None

    @classmethod
    def from_scores(cls, scores: Floats, mask: Booleans) -> Self:
        """Rank ``scores[mask]``, in the one array that is allocated. NaN comes last."""
        if scores.flags.f_contiguous:
            scores, mask = scores.T, mask.T
        values = _gather_masked(scores.ravel(), mask.ravel())
        parts = [values]
        while len(parts) < get_thread_count() and len(parts[0]) > _MIN_PARALLEL_SORT_SIZE:
            parts = [half for halves in thread_map(_partition_at_median, parts) for half in halves]
        thread_map(np.ndarray.sort, parts)
        return cls(values)

    def __len__(self) -> int:
        return len(self.values) if self.ranks is None else int(self.ranks[-1]) + 1

    @property
    def nbytes(self) -> int:
        """The size of the arrays in bytes."""
        return self.values.nbytes + (0 if self.ranks is None else self.ranks.nbytes)

    def count_below(self, thresholds: Any) -> Any:
        """The number of scores below each threshold; interpolated across the gaps that `subsample` left."""
        above = self.values.searchsorted(thresholds)
        if self.ranks is None:
            return above
        before, after = np.maximum(above - 1, 0), np.minimum(above, len(self.values) - 1)
        low, high = self.values[before], self.values[after]
        fraction = (np.clip(thresholds, low, high) - low) / np.where(high > low, high - low, 1)
        missing = self.ranks[after] - self.ranks[before] - 1
        return self.ranks[before] + (above > 0) + np.rint(fraction * missing).astype(np.intp)

    def get_scores(self, ranks: Any) -> Any:
        """The score at each rank (or the next that was kept): −∞ before the first and +∞ after the last."""
        indices = ranks if self.ranks is None else self.ranks.searchsorted(ranks)
        scores = self.values.take(indices, mode="clip")
        return np.where(ranks < 0, -np.inf, np.where(ranks >= len(self), np.inf, scores))

    def get_weights(self) -> Floats:
        """The fraction of all scores that each stored one represents; a gap is split between its two ends."""
        if self.ranks is None:
            return np.broadcast_to(1 / len(self), len(self))
        return np.convolve(np.diff(self.ranks, prepend=-1, append=len(self)), [0.5, 0.5], "valid") / len(self)

    def subsample(self, thresholds: Floats) -> Self:
        """Keep only the extremes and the neighbours of ``thresholds``, at which `count_below` therefore stays exact."""
        counts = self.count_below(thresholds)
        ranks = np.unique(np.concatenate([counts - 1, counts, [0, len(self)]]).clip(0, len(self) - 1))
        return type(self)(self.values[ranks], ranks)


def _gather_masked(scores: Floats, mask: Booleans) -> Floats:
    blocks = split_into_blocks(len(scores), _BLOCK_SIZE)
    starts = np.cumsum([0] + [np.count_nonzero(mask[block]) for block in blocks])
    values = np.empty(starts[-1])

    def fill_block(index: int) -> None:
        source, kept, out = scores[blocks[index]], mask[blocks[index]], values[starts[index] : starts[index + 1]]
        # A mask copies run by run, which is faster only when the runs are long.
        out[:] = source[kept] if len(out) > 0.95 * len(kept) else source.take(kept.nonzero()[0])

    thread_map(fill_block, range(len(blocks)))
    return values


def _partition_at_median(values: Floats) -> tuple[Floats, Floats]:
    middle = len(values) // 2
    values.partition(middle)
    return values[:middle], values[middle:]
