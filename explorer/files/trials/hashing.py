"""64-bit hashes of trials' ids, which are much cheaper than the dictionary encoding of many distinct ids."""

import numpy as np

from explorer.files.delimited.arrow import get_utf8_buffer
from explorer.files.ids import Ids

_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(9)], np.uint64)
# The odd constants of SplitMix64.
_INCREMENT, _MULTIPLIER = 0x9E3779B97F4A7C15, np.uint64(0xBF58476D1CE4E5B9)


def hash_pairs(enrol: Ids, test: Ids) -> np.ndarray:
    """Return a uint64 per row that depends only on the text of its two ids."""
    return _hash_ids(enrol, seed=1) + _hash_ids(test, seed=3)


def _hash_ids(ids: Ids, seed: int) -> np.ndarray:
    """Sum a hash of each 8-byte word, keyed by its position. Ids contain no NUL, so zero padding is unambiguous."""
    data, offsets = get_utf8_buffer(ids.dictionary)
    word_at_byte = np.ndarray(len(data), "<u8", data + bytes(7), strides=(1,))
    starts, lengths = offsets[:-1].astype(np.intp), np.diff(offsets)
    hashes, min_length = np.zeros(len(starts), np.uint64), lengths.min()
    for offset in range(0, lengths.max(), 8):
        rows = slice(None) if offset < min_length else np.flatnonzero(lengths > offset)
        words = word_at_byte[offset:][starts[rows]]
        if offset + 8 > min_length:
            words &= _MASKS[np.minimum(lengths[rows] - offset, 8)]
        for multiplier in (np.uint64(pow(_INCREMENT, seed + offset, 1 << 64)), _MULTIPLIER):
            words *= multiplier
            words ^= words >> np.uint64(32)
        hashes[rows] += words
    return hashes[ids.codes]
