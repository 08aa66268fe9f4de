"""Sums over pairs of vectors that cost O(P d), because the pairs' differences are never stored."""

from explorer.arrays import Floats, Integers
from explorer.models.kernels.listed import summing_kernel


@summing_kernel
def compute_squared_distances(vectors: Floats, pairs: Integers, out: Floats) -> None:
    """``out[p]`` = the squared distance between the two vectors of pair p."""
    for pair in range(len(pairs)):
        first, second = vectors[pairs[pair, 0]], vectors[pairs[pair, 1]]
        total = 0.0
        for k in range(len(first)):
            total += (first[k] - second[k]) ** 2
        out[pair] = total


@summing_kernel
def add_laplacian_product(vectors: Floats, pairs: Integers, weights: Floats, out: Floats) -> None:
    """``out`` += (the Laplacian of the weighted pair graph) ``@ vectors``."""
    for pair in range(len(pairs)):
        if weights[pair]:
            for end in range(2):
                vertex, neighbour, total = (
                    vectors[pairs[pair, end]],
                    vectors[pairs[pair, 1 - end]],
                    out[pairs[pair, end]],
                )
                for k in range(len(vertex)):
                    total[k] += weights[pair] * (vertex[k] - neighbour[k])
