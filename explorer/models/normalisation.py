"""Score normalisation against a cohort of other speakers, around any back end."""

from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import numpy as np

from explorer.arrays import Floats, Integers, encode_labels
from explorer.compute.threads import split_into_blocks
from explorer.embeddings import Embeddings, EmbeddingsLike, as_embeddings, check_embeddings
from explorer.errors import InputError
from explorer.models.backend import SIDE_NAMES, Backend, Parts, Prepared, Role, check_compatible, check_uncertainty
from explorer.models.pipeline import Wrapper
from explorer.models.provenance import check_same_extractor

Method = Literal["z", "t", "zt", "s"]


@dataclass(frozen=True, eq=False)
class ScoreNormalised(Wrapper):
    """Standardises each score by how its sides score against a cohort. Build it with `fit`.

    ``z`` uses the enrolment's cohort scores and ``t`` the test's; ``zt`` applies ``t`` to ``z``-normalised scores;
    ``s`` is the mean of ``z`` and ``t``. With ``top``, each side uses only its highest cohort scores, which makes
    ``s`` adaptive S-norm. Standard deviations are those of the population.

    Attributes:
        backend, method, top, cohort: as for `fit`. A model file stores the cohort; the other fields derive from it.
        cohort_models, cohort_tests: the cohort, prepared for each side. A version 1 file stores these and no cohort.
        cohort_moments: (K, 2), each cohort model's Z-norm mean and deviation for ``zt``; otherwise (0, 1).
    """

    method: Method
    top: int | None
    cohort_models: Parts = ()
    cohort_tests: Parts = ()
    cohort_moments: Floats = field(default_factory=lambda: np.empty((0, 2)))
    cohort: Embeddings | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"method must be one of {', '.join(get_args(Method))}; got {self.method!r}.")
        if self.top is not None and not (isinstance(self.top, int | np.integer) and self.top >= 2):
            raise InputError(f"A deviation needs the top 2 or more cohort scores; got {self.top}.")
        if self.cohort is not None:
            vars(self).update(self._prepare_cohort(self.cohort))
        elif not (self.cohort_models and self.cohort_tests and len(self.cohort_moments)):
            raise InputError("Score normalisation needs a cohort; got None.")

    @classmethod
    def fit(cls, backend: Backend, cohort: EmbeddingsLike, method: Method = "s", top: int | None = None) -> Self:
        """Prepare a cohort for a back end.

        Args:
            backend: any fitted back end.
            cohort: embeddings of speakers that will not be scored. ``zt`` uses their speaker labels, if they have any.
            method: ``z``, ``t``, ``zt`` or ``s``.
            top: how many of each side's highest cohort scores to use; by default all.

        Returns:
            The back end with normalised scores.
        """
        return cls(backend, method, top, cohort=as_embeddings("cohort", cohort))

    def _prepare_cohort(self, cohort: Embeddings) -> dict[str, Parts | Floats]:
        check_embeddings("cohort", cohort)
        speakers = np.arange(len(cohort)) if cohort.speakers is None else encode_labels(cohort.speakers)
        if len(cohort) - (np.bincount(speakers).max() if self.method == "zt" else 0) < 2:
            raise InputError(f"A cohort of {len(cohort)} vectors of {speakers.max() + 1} speakers is too small.")
        # The back end's own checks would name the enrolment or the test side.
        check_compatible(self.backend, cohort, "the cohort")
        if self.backend.reads_precisions:
            check_uncertainty(cohort, "the cohort")
        models, tests = self.backend.prepare(cohort, "enrol"), self.backend.prepare(cohort, "test")
        moments = np.tile([0.0, 1.0], (len(cohort), 1))
        if self.method == "zt":
            for rows in split_into_blocks(len(cohort), _get_sets_per_block(len(cohort))):
                scores = self.backend.combine(models[rows], tests)
                # A cohort model's own speaker is not an impostor.
                scores[speakers[rows, None] == speakers] = -np.inf
                scores = _select_top(scores, self.top)
                impostor = np.isfinite(scores)
                with np.errstate(invalid="ignore"):
                    moments[rows] = np.column_stack([scores.mean(1, where=impostor), scores.std(1, where=impostor)])
            _check_spread(*moments.T)
        return {"cohort_models": models.parts, "cohort_tests": tests.parts, "cohort_moments": moments}

    def check(self, embeddings: Embeddings, role: Role) -> None:
        if self.cohort is not None:
            name = f"the {SIDE_NAMES[role]} embeddings"
            check_same_extractor(self.cohort.extractor, embeddings.extractor, "the cohort", name)
        super().check(embeddings, role)

    def preparing_bytes(self, dimension: int) -> int:
        size = len(self.cohort_moments)
        scores = 26 * size * _get_sets_per_block(size)
        return self.backend.preparing_bytes(dimension) + self.backend.combining_bytes + scores

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        # The inner parts, then the slope and offset that standardise the set's scores.
        parts = self.backend.set_terms(totals, counts, role)
        coefficients = np.tile([1.0, 0.0], (len(counts), 1))
        if self.method != ("t" if role == "enrol" else "z"):
            for rows in split_into_blocks(len(counts), _get_sets_per_block(len(self.cohort_moments))):
                scores = _select_top(self._score_against_cohort(self._as_prepared(parts, role)[rows]), self.top)
                means, deviations = scores.mean(axis=1), scores.std(axis=1)
                _check_spread(means, deviations)
                coefficients[rows] = np.column_stack([1 / deviations, -means / deviations])
        return (*parts, coefficients)

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        self.backend.combine_block(enrol[:-1], test[:-1], out)
        tests = np.ascontiguousarray(test[-1].T)
        for rows in split_into_blocks(len(out), (1 << 16) // out.shape[1]):
            self._standardise(out[rows], enrol[-1][rows].T[:, :, None], tests)

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        self.backend.combine_listed(enrol[:-1], test[:-1], rows, columns, out)
        self._standardise(out, enrol[-1][rows].T, test[-1][columns].T)

    def _standardise(self, scores: Floats, enrol: Floats, test: Floats) -> None:
        if self.method == "s":
            scores *= enrol[0] / 2 + test[0] / 2
            scores += enrol[1] / 2 + test[1] / 2
            return
        for slope, offset in (enrol, test):
            scores *= slope
            scores += offset

    def _as_prepared(self, parts: Parts, role: Role) -> Prepared:
        return Prepared(parts, role, self.backend.fingerprint)

    def _score_against_cohort(self, side: Prepared) -> Floats:
        if side.role == "enrol":
            return self.backend.combine(side, self._as_prepared(self.cohort_tests, "test"))
        scores = self.backend.combine(self._as_prepared(self.cohort_models, "enrol"), side)
        if self.method == "zt":
            scores -= self.cohort_moments[:, :1]
            scores /= self.cohort_moments[:, 1:]
        return scores.T


def _get_sets_per_block(cohort_size: int) -> int:
    """A block's cohort scores should fit in the cache, and several sets should share each pass over the cohort."""
    return max(1, (1 << 19) // cohort_size, min(64, (1 << 21) // cohort_size))


def _check_spread(means: Floats, deviations: Floats) -> None:
    if (deviations <= 1e-12 * np.abs(means)).any():
        raise InputError("Some cohort scores are all equal, so they give no scale: use a larger cohort or top.")


def _select_top(scores: Floats, top: int | None) -> Floats:
    """Return the ``top`` highest scores of each row. It may reorder ``scores``."""
    if top is None or top >= scores.shape[1]:
        return scores
    rows = np.ascontiguousarray(scores)
    rows.partition(-top, axis=1)
    return rows[:, -top:]
