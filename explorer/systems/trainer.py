"""Fitting systems on one training set, with each stage fitted once for all the systems that share it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from explorer.arrays import Integers
from explorer.compute.cache import DEFAULT_BUDGET, Cache
from explorer.compute.threads import serial_blas
from explorer.embeddings import Embeddings, check_embeddings
from explorer.errors import InputError, format_parameter
from explorer.models import transforms
from explorer.models.backend import Backend
from explorer.models.pipeline import fit_steps
from explorer.models.plda import PLDA
from explorer.models.provenance import Provenance
from explorer.models.scatter import encode_speakers
from explorer.models.transforms import Transform
from explorer.systems.recipe import Recipe
from explorer.systems.specification import System
from explorer.uncertainty import ZeroOrderStatistics

Value = TypeVar("Value")
#: Fitted preprocessing, and the training set after it.
FittedSteps = tuple[tuple[Transform, ...], Embeddings]

_MAX_DEFAULT_RANK = 200
_MAX_COHORT_SIZE = 2000


class Trainer:
    """Fits systems on one training set, and caches their stages.

    Args:
        train: the training embeddings.
        cache: where the stages are kept; by default a private one.
        key: identifies ``train`` in ``cache``. Without one, no other trainer shares the stages.
        true_model: the model that generated ``train``, if it is simulated.
    """

    def __init__(
        self, train: Embeddings, cache: Cache | None = None, key: Hashable = None, true_model: PLDA | None = None
    ) -> None:
        check_embeddings("training set", train)
        self.train, self.true_model = train, true_model
        # The budget holds the preprocessed vectors of the whole set and of three folds.
        self._cache = cache or Cache(DEFAULT_BUDGET + 3 * train.means.nbytes)
        self._key = object() if key is None else key

    @property
    def has_ivectors(self) -> bool:
        """Whether the training embeddings are i-vectors with their zero-order statistics."""
        uncertainty = self.train.uncertainty
        return uncertainty is not None and isinstance(uncertainty.precisions, ZeroOrderStatistics)

    def find_unmet_requirement(self, system: System) -> str | None:
        """Return why ``system`` cannot be trained on these embeddings, or None if it can."""
        return next(filter(None, (require(self) for require in system.requirements)), None)

    def fit(self, system: System, recipe: Recipe) -> Backend:
        """Fit a system.

        Args:
            system: its specification.
            recipe: its hyperparameters, with none left to search for.

        Returns:
            The back end with its preprocessing.
        """
        if reason := self.find_unmet_requirement(system):
            raise InputError(f"{system.name} cannot be used here. {reason}")
        with serial_blas:
            backend = system.fit(self, recipe.of(system))
        return backend.record_provenance(
            self.get_or_compute("provenance", partial(Provenance.from_embeddings, self.train))
        )

    def for_subset(self, train: Embeddings, name: Hashable) -> "Trainer":
        """Return a trainer on the subset ``train``, whose stages are in the same cache under ``name``."""
        return Trainer(train, self._cache, (self._key, name))

    def limit_speaker_sizes(self) -> "Trainer":
        """Return a trainer without the surplus vectors of any speaker who would dominate the training set."""
        rows = self.get_or_compute("balanced rows", lambda: select_balanced_rows(encode_speakers(self.train)))
        return self if len(rows) == len(self.train) else self.for_subset(self.train[rows], "balanced")

    def get_rank(self, recipe: Recipe) -> int:
        """Return S: the recipe's, or the default for these embeddings."""
        if recipe.rank is not None:
            return recipe.rank
        # With the speakers that speed perturbation adds, held-out trials prefer the full rank.
        is_limited = self.has_ivectors and self.train.source_speakers is None
        dimension = round(0.7 * self.train.dimension) if is_limited else self.train.dimension
        reduced = int(recipe.reduce.partition(":")[2]) if recipe.reduce else dimension
        return min(dimension, reduced, _MAX_DEFAULT_RANK, self._get_max_rank())

    def fit_steps(
        self,
        recipe: Recipe,
        steps: Sequence[Transform | Callable[[Embeddings], Transform]],
        key: Hashable = None,
        approximate: bool = False,
    ) -> FittedSteps:
        """Fit the recipe's dimension reduction and then ``steps``.

        Args:
            recipe: gives the reduction.
            steps: transforms, or functions that fit one.
            key: identifies ``steps`` in the cache; by default the steps themselves do.
            approximate: first replace the i-vectors by those of the approximate extractor.

        Returns:
            The fitted steps, and the training set after them.
        """
        first: list[Transform | Callable[[Embeddings], Transform]] = []
        if approximate:
            first.append(transforms.ApproximateExtraction())
        if recipe.reduce:
            method, _, dimension = recipe.reduce.partition(":")
            first.append(partial(transforms.pca if method == "pca" else transforms.lda, dimension=int(dimension)))
            if method == "lda" and int(dimension) > (limit := min(self.train.dimension, self._get_max_rank())):
                raise InputError(
                    f"{format_parameter('reduce')} must be at most lda:{limit} for {self._get_max_rank() + 1} speakers "
                    f"and {self.train.dimension} dimensions; got {recipe.reduce!r}."
                )
        return self.get_or_compute(
            ("steps", key or tuple(steps), recipe.reduce, approximate), lambda: fit_steps(self.train, [*first, *steps])
        )

    def fit_discriminant_steps(self, recipe: Recipe) -> FittedSteps:
        """Return Lei's preprocessing (LDA, WCCN and length normalisation), and the training set after it."""
        lda = partial(transforms.lda, dimension=self.get_rank(recipe))
        return self.fit_steps(recipe, (lda, transforms.wccn, transforms.LengthNormalisation()), ("lda", recipe.rank))

    def _get_max_rank(self) -> int:
        return self.get_or_compute("max rank", lambda: int(encode_speakers(self.train).max()))

    def is_cached(self, key: Hashable) -> bool:
        """Return whether `get_or_compute` holds the stage ``key``."""
        return (self._key, key) in self._cache

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return this training set's cached stage ``key``, calling ``compute`` if it is absent."""
        return self._cache.get((self._key, key), compute)


def select_balanced_rows(speakers: Integers) -> Integers:
    """Return the rows to keep so that no count of ``speakers`` exceeds three times their 90th percentile."""
    counts, order = np.bincount(speakers), np.argsort(speakers, kind="stable")
    limit = 3 * np.quantile(counts, 0.9, method="lower")
    positions = np.arange(len(order)) - np.searchsorted(speakers[order], speakers[order])
    # A fixed stride spreads a large speaker's rows over its recordings.
    return np.sort(order[positions % -(-counts // limit)[speakers[order]] == 0])


def select_cohort(train: Embeddings) -> Embeddings:
    """Return up to 2,000 rows of ``train`` at a fixed stride, as a cohort for score normalisation."""
    return train[:: -(-len(train) // _MAX_COHORT_SIZE)]
