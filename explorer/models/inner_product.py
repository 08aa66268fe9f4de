"""Back ends whose trial is an inner product, of which cosine is the simplest."""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Floats, Integers
from explorer.embeddings import Embeddings
from explorer.models.backend import Backend, Parts, Role, check_widths
from explorer.models.transforms import compute_lengths


class InnerProductBackend(Backend):
    """A back end that prepares each set as one vector, so that a score matrix is one matrix product."""

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        check_widths(enrol[0], test[0], enrol[0].shape[1])
        np.matmul(enrol[0], test[0].T, out=out)

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        from explorer.models.kernels.listed import compute_inner_products

        check_widths(enrol[0], test[0], enrol[0].shape[1])
        compute_inner_products(enrol[0], test[0], rows, columns, out)


@dataclass(frozen=True, eq=False)
class Cosine(InnerProductBackend):
    """The cosine of the angle between two vectors (L9). A set is the mean of its unit vectors."""

    @property
    def dimension(self) -> None:
        return None

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return embeddings.means / compute_lengths(embeddings)[:, None]

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        return (normalise_rows(totals),)


def normalise_rows(vectors: Floats) -> Floats:
    """Scale each row to unit length, in place."""
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return vectors
