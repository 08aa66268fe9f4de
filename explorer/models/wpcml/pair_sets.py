"""The two sums over pairs that metric learning needs, for each way of holding the pairs."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from explorer.arrays import Floats, Integers


class PairSet(Protocol):
    """P difference vectors x_p."""

    def __len__(self) -> int: ...

    def scatter(self, weights: Floats) -> Floats:
        """Σ weights_p x_p x_pᵀ, for weights that are not negative."""

    def distances(self, factor: Floats) -> Floats:
        """(P,): each ‖factorᵀ x_p‖²."""


@dataclass(frozen=True, eq=False)
class Differences:
    """Pairs given as their (P, d) differences. A pass costs O(P d²)."""

    differences: Floats

    def __len__(self) -> int:
        return len(self.differences)

    def scatter(self, weights: Floats) -> Floats:
        active = np.flatnonzero(weights)
        weighted = self.differences[active]
        weighted *= np.sqrt(weights[active])[:, None]
        return weighted.T @ weighted

    def distances(self, factor: Floats) -> Floats:
        mapped = self.differences @ factor
        return np.vecdot(mapped, mapped)


@dataclass(frozen=True, eq=False)
class PairGraph:
    """Pairs given as (P, 2) rows of (N, d) vectors. Σ α x xᵀ is Xᵀ (Laplacian) X, so a pass costs O(P d + N d²)."""

    vectors: Floats
    pairs: Integers

    def __len__(self) -> int:
        return len(self.pairs)

    def scatter(self, weights: Floats) -> Floats:
        from explorer.models.kernels.pair_graph import add_laplacian_product

        product = np.zeros_like(self.vectors)
        add_laplacian_product(self.vectors, self.pairs, weights, product)
        return self.vectors.T @ product

    def distances(self, factor: Floats) -> Floats:
        from explorer.models.kernels.pair_graph import compute_squared_distances

        distances = np.empty(len(self))
        compute_squared_distances(self.vectors @ factor, self.pairs, distances)
        return distances


@dataclass(frozen=True, eq=False)
class MappedPairs:
    """Pairs after a symmetric linear map."""

    pairs: PairSet
    matrix: Floats

    def __len__(self) -> int:
        return len(self.pairs)

    def scatter(self, weights: Floats) -> Floats:
        return self.matrix @ self.pairs.scatter(weights) @ self.matrix

    def distances(self, factor: Floats) -> Floats:
        return self.pairs.distances(self.matrix @ factor)
