"""What a model records of its training set: the extractor that made it, and a signature of each vector."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_parameter

#: The extractor of a model in format version 1, which recorded none. It predates every version 2 extractor.
VERSION_1_EXTRACTOR = "an extractor older than format version 2"

_SIGNATURE_SIZE = 4
# Enough for a round trip through float32 or through text with five digits.
_RELATIVE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Provenance:
    """The origin of a model's training vectors.

    Attributes:
        extractor: their `Embeddings.extractor`; None if unknown.
        signatures: (N, 4), from `compute_signatures`; None if not recorded.
    """

    extractor: str | None = None
    signatures: Floats | None = None

    @classmethod
    def from_embeddings(cls, train: Embeddings) -> Self:
        """Return the provenance of a model trained on ``train``."""
        return cls(train.extractor, compute_signatures(train))


def check_same_extractor(first: str | None, second: str | None, first_name: str, second_name: str) -> None:
    """Raise `InputError` if the extractors of two named things, such as "the model", are known to differ."""
    if first is None or second is None or first == second:
        return
    if first != VERSION_1_EXTRACTOR or second.startswith("ivector-v2-"):
        raise InputError(
            f"Extractors cannot be mixed: got {first} for {first_name}, and {second} for {second_name}. "
            f"Extract all the audio with one {format_parameter('extractor')}, and train on its embeddings."
        )


def compute_signatures(embeddings: Embeddings) -> Floats | None:
    """Return (N, 4) fixed projections of the vectors, which identify them but cannot reconstruct them.

    Unlike a hash, they survive rounding. Vectors of under four dimensions give None, since they coincide by chance.
    """
    if embeddings.dimension < _SIGNATURE_SIZE:
        return None
    # Stored models depend on these directions, so they come from a formula and not from a random generator.
    indices = np.arange(1, embeddings.dimension * _SIGNATURE_SIZE + 1, dtype=np.float64)
    return embeddings.means @ np.sin(indices**2).reshape(_SIGNATURE_SIZE, -1).T


def find_equal_vectors(signatures: Floats, references: Floats) -> Integers:
    """Return, for each row of ``signatures``, the index of an equal row of ``references``, to rounding, or −1.

    Equal rows get the same index, also where ``references`` has duplicates.
    """
    # Far from the origin, or beside an outlier, only the typical spread defines a tolerance.
    sample = references[:: len(references) // 1000 + 1]
    spread = np.median(np.abs(sample - np.median(sample, axis=0)))
    tolerance = 2 * _RELATIVE_TOLERANCE * min(np.median(np.abs(sample)), 10 * spread or np.inf) + 1e-200
    # Complex numbers sort by their real part, here a cell of column 0, and then by their imaginary part, column 1.
    keys = np.floor(references[:, 0] / (2 * tolerance)) + 1j * references[:, 1]
    order = np.argsort(keys, kind="stable")
    keys, matches = keys[order], np.full(len(signatures), -1)
    for offset in (-tolerance, tolerance):
        rows = np.flatnonzero(matches < 0)
        centres = np.floor((signatures[rows, 0] + offset) / (2 * tolerance)) + 1j * signatures[rows, 1]
        starts, ends = keys.searchsorted(centres - 1j * tolerance), keys.searchsorted(centres + 1j * tolerance, "right")
        while (is_pending := (starts < ends) & (matches[rows] < 0)).any():
            rows, starts, ends = rows[is_pending], starts[is_pending], ends[is_pending]
            is_equal = np.abs(signatures[rows] - references[order[starts]]).max(axis=1) <= tolerance
            matches[rows[is_equal]] = order[starts[is_equal]]
            starts += 1
    return matches
