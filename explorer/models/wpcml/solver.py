"""WPCML's optimisation (L16–L21, corrected): FISTA on the dual, stopped by the duality gap.

    minimise over M ⪰ 0:   Σ_similar (1 + d_p) + β Σ_dissimilar (1 − d_p)₊ + (g/2) ‖M − I‖²,    d_p = x_pᵀ M x_p

With M ⪰ 0 a similar pair's hinge is always active, so its multiplier is 1 and only the dissimilar pairs' α ∈ [0, β]
are unknown. With Z(α) = I − (Σ_similar x xᵀ − Σ α x xᵀ) / g and M = Π(Z), the dual is
n_similar + Σ α + (g/2) (d − ‖M‖²), and its gradient is 1 − d_p.

Long differences reduce the effective g by their fourth power, and make the dual too ill-conditioned for FISTA. The
problem is then solved by the proximal gradient method: as a series of more strongly regularised subproblems in whitened
coordinates, each centred near the solution of the previous one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from explorer.arrays import Floats
from explorer.compute.progress import raise_if_cancelled
from explorer.models.wpcml.pair_sets import MappedPairs, PairSet

MAX_ITERATIONS = 20_000
# The smallest g that FISTA is given, per similar pair and per mean ‖x‖⁴. Unit vectors under γ ≥ 0.001 are above it.
_MIN_REGULARISATION = 1e-4
_MAX_STEP_LENGTH = 1e12


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of `solve_metric`.

    Attributes:
        matrix: (d, d), M.
        objectives: (iterations, 2), the best primal and dual values so far; the optimum lies between them.
        alpha: the multiplier of each dissimilar pair. β acts only through those above 0.
        step_length: the last step length of the line search.
    """

    matrix: Floats
    objectives: Floats
    alpha: Floats
    step_length: float


class _Start(NamedTuple):
    """A feasible α with its Σ α x xᵀ, and a step length."""

    alpha: Floats
    scatter: Floats
    step_length: float


class _Iterate(NamedTuple):
    """A feasible M with its two hinge sums, and a feasible α with its Σ α x xᵀ and dual value."""

    matrix: Floats
    losses: float
    alpha: Floats
    scatter: Floats
    dual: float
    step_length: float


@dataclass(frozen=True, eq=False)
class _Problem:
    """The hinge sums plus (``regularisation`` / 2) ‖M − ``centre``‖²."""

    similar_count: int
    similar_scatter: Floats
    dissimilar: PairSet
    squared_lengths: Floats
    beta: float
    regularisation: float
    centre: Floats

    def primal(self, matrix: Floats, losses: float) -> float:
        return losses + self.regularisation / 2 * np.square(matrix - self.centre).sum()

    def unprojected(self, scatter: Floats) -> Floats:
        return self.centre - (self.similar_scatter - scatter) / self.regularisation

    def dual(self, alpha: Floats, eigenvalues: Floats) -> float:
        kept = np.square(np.maximum(eigenvalues, 0.0)).sum()
        return self.similar_count + alpha.sum() + self.regularisation / 2 * (np.vdot(self.centre, self.centre) - kept)


def solve_metric(
    similar: PairSet,
    dissimilar: PairSet,
    size: int,
    beta: float,
    gamma: float,
    tolerance: float,
    start: Solution | None = None,
) -> Solution:
    """Find M for pairs of dimension ``size``, to a duality gap of ``tolerance`` times the primal value.

    ``start`` is a solution for the same pairs at another β or γ, from whose multipliers FISTA starts.
    """
    count, identity = len(similar), np.eye(size)
    lengths = dissimilar.distances(identity)
    problem = _Problem(count, similar.scatter(np.ones(count)), dissimilar, lengths, beta, gamma * count, identity)
    minimum = _MIN_REGULARISATION * count * lengths.mean() ** 2
    if problem.regularisation < minimum:
        iterates = _iterate_proximal(problem, minimum, tolerance)
    elif start is None:
        iterates = _iterate_fista(problem)
    else:
        alpha = np.minimum(start.alpha, beta)
        iterates = _iterate_fista(problem, _Start(alpha, dissimilar.scatter(alpha), start.step_length))
    best_matrix, best_primal, best_dual, objectives = problem.centre, np.inf, -np.inf, []
    for current in islice(iterates, MAX_ITERATIONS):
        if (primal := problem.primal(current.matrix, current.losses)) < best_primal:
            best_matrix, best_primal = current.matrix, primal
        best_dual = max(best_dual, current.dual)
        objectives.append((best_primal, best_dual))
        if best_primal - best_dual <= tolerance * best_primal:
            break
    return Solution(best_matrix, np.array(objectives), current.alpha, current.step_length)


def _iterate_fista(problem: _Problem, start: _Start | _Iterate | None = None) -> Iterator[_Iterate]:
    dissimilar, beta, lengths = problem.dissimilar, problem.beta, problem.squared_lengths
    # Steps are scaled by the Hessian's diagonal, ‖x_p‖⁴ / g, and their length found by backtracking.
    curvatures = np.square(np.maximum(lengths, 1e-3 * lengths.mean() + 1e-60)) / problem.regularisation
    length = start.step_length if start else min(1.0, 4 / np.sqrt(len(dissimilar) + 1))
    alpha = lookahead = start.alpha if start else np.zeros(len(dissimilar))
    unprojected = unprojected_lookahead = problem.unprojected(start.scatter if start else np.zeros_like(problem.centre))
    momentum, last_dual = 1.0, -np.inf
    while True:
        raise_if_cancelled()
        eigenvalues, axes = np.linalg.eigh(unprojected_lookahead)
        factor = axes[:, eigenvalues > 0] * np.sqrt(eigenvalues[eigenvalues > 0])
        matrix, gradient = factor @ factor.T, 1 - dissimilar.distances(factor)
        losses = problem.similar_count + np.vdot(problem.similar_scatter, matrix) + beta * np.maximum(gradient, 0).sum()

        dual_lookahead = problem.dual(lookahead, eigenvalues)
        while True:
            stepped = np.clip(lookahead + length * gradient / curvatures, 0.0, beta)
            scatter = dissimilar.scatter(stepped)
            stepped_unprojected = problem.unprojected(scatter)
            value, move = problem.dual(stepped, np.linalg.eigvalsh(stepped_unprojected)), stepped - lookahead
            lower_bound = dual_lookahead + gradient @ move - (curvatures * move) @ move / (2 * length)
            # No step as short as 1 / P can overshoot, so a failure there is only rounding.
            if value >= lower_bound - 1e-13 * abs(lower_bound) or length * len(dissimilar) <= 1:
                break
            length /= 2
        length = min(1.1 * length, _MAX_STEP_LENGTH)
        yield _Iterate(matrix, losses, stepped, scatter, value, length)

        # Momentum restarts whenever it has lowered the dual.
        momentum = momentum if value >= last_dual else 1.0
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        weight = (momentum - 1) / next_momentum
        lookahead = stepped + weight * (stepped - alpha)
        unprojected_lookahead = stepped_unprojected + weight * (stepped_unprojected - unprojected)
        alpha, unprojected, momentum, last_dual = stepped, stepped_unprojected, next_momentum, value


def _iterate_proximal(problem: _Problem, regularisation: float, tolerance: float) -> Iterator[_Iterate]:
    """Iterates of ``problem``, from more regularised subproblems in M′, where M = T M′ T and T whitens the pairs."""
    ones = np.ones(len(problem.dissimilar))
    spreads, axes = np.linalg.eigh(problem.similar_scatter + problem.dissimilar.scatter(ones))
    scales = np.ones(len(spreads))
    if spreads[0] > 1e-10 * spreads[-1]:
        # A step is safe while the regularisation bounds the curvature of the true regulariser, g ‖T‖⁴.
        scales = np.minimum(np.sqrt(spreads.mean() / spreads), (regularisation / problem.regularisation) ** 0.25)
    white, colour, minimum = axes * scales @ axes.T, axes / scales @ axes.T, problem.regularisation * scales.max() ** 4
    whitened = replace(
        problem,
        similar_scatter=white @ problem.similar_scatter @ white,
        dissimilar=MappedPairs(problem.dissimilar, white),
        squared_lengths=problem.dissimilar.distances(white),
    )
    anchor, start, shrinkage = np.zeros_like(white), None, 0.5
    while True:
        slope = problem.regularisation * white @ (white @ anchor @ white - problem.centre) @ white
        subproblem = replace(whitened, regularisation=regularisation, centre=anchor - slope / regularisation)
        for inner_iteration, current in enumerate(_iterate_fista(subproblem, start)):
            # The true dual falls steeply just beyond its optimum, so it is taken at a slightly smaller α.
            scatter = colour @ current.scatter @ colour
            more_shrunk, less_shrunk = (
                problem.dual(kept * current.alpha, np.linalg.eigvalsh(problem.unprojected(kept * scatter)))
                for kept in (1 - shrinkage, 1 - shrinkage / 2)
            )
            shrinkage = max(shrinkage / 2, tolerance / 100) if less_shrunk >= more_shrunk else min(2 * shrinkage, 0.5)
            yield current._replace(
                matrix=white @ current.matrix @ white, scatter=scatter, dual=max(more_shrunk, less_shrunk)
            )
            # Solving it more exactly than the distance that the anchor would move gains nothing.
            gap = subproblem.primal(current.matrix, current.losses) - current.dual
            if gap <= max(regularisation * np.square(current.matrix - anchor).sum(), 0.01 * tolerance * current.losses):
                anchor, start, regularisation = (
                    current.matrix,
                    current,
                    regularisation if inner_iteration else max(minimum, regularisation / 2),
                )
                break
