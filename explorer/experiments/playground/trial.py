"""One simulated trial in two dimensions, scored by PLDA and by FP-PLDA with any switches.

The coordinates are the extractor's, in which a typical precision Γ is diagonal. Each utterance's own Γ is rotated a
little from that, as different phonetic content would rotate it, so neither Q_Γ nor the joint basis is exact.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats
from explorer.embeddings import Embeddings
from explorer.errors import InputError, check_positive
from explorer.evaluation import evaluate
from explorer.models.backend import Backend
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.plda import PLDA
from explorer.systems.full_posterior import format_fp_name

BETWEEN_COVARIANCE = np.array([[1.0, 0.15], [0.15, 0.7]])
#: The number of trials of each kind in `Trial.simulate_trials`.
TRIAL_COUNT = 5_000

_WITHIN_VARIANCES = np.array([0.09, 0.03])
_PRECISIONS_PER_SECOND = np.array([0.7, 25.0])
_ROTATION_DEGREES = {"enrol": 4.0, "test": -4.0}
_REFERENCE_SECONDS = 2.0
_PROBES = np.array(list(product((-1.0, 0.0, 1.0), repeat=2)))
#: The switches (Q_Γ, Q_Λ, Q_Y, joint basis) of each FP-PLDA system, by name.
_SWITCHES = {format_fp_name(*switches): switches for switches in product((True, False), repeat=4)}


@dataclass(frozen=True, eq=False)
class ScoreContours:
    """A system's score as a function of the test vector t: ``peak − ½ (t − centre)ᵀ covariance⁻¹ (t − centre)``.

    Attributes:
        score: the log-likelihood ratio of the trial's own test vector.
    """

    centre: Floats
    covariance: Floats
    peak: float
    score: float

    def get_radius(self, level: float) -> float:
        """Return the Mahalanobis distance from `centre` at which the score is ``level``; 0 above the peak."""
        return float(np.sqrt(2 * max(self.peak - level, 0.0)))


@dataclass(frozen=True, eq=False)
class ResidualView:
    """The test utterance's residual covariance in the coordinates where Q_Λ acts.

    Attributes:
        within: (2, 2), W, which is diagonal in both bases.
        uncertainty: (2, 2), C.
    """

    within: Floats
    uncertainty: Floats

    @property
    def exact(self) -> Floats:
        """W + C."""
        return self.within + self.uncertainty

    @property
    def kept(self) -> Floats:
        """The diagonal of W + C, which Q_Λ uses in its place."""
        return np.diag(np.diag(self.exact))

    @property
    def correlation(self) -> float:
        """The correlation in W + C, which Q_Λ discards."""
        return float(self.exact[0, 1] / np.sqrt(np.diag(self.exact).prod()))


@dataclass(frozen=True)
class Trial:
    """An enrolment and a test utterance under a fixed two-dimensional PLDA model.

    A ``system`` is ``plda``, ``fp``, or ``fp-`` with switches such as ``fp-gly`` or ``fp-l-joint``.

    Attributes:
        enrol, test: the two vectors.
        enrol_seconds, test_seconds: their durations, which set their uncertainty.
        angle: degrees between the axes of W and those of a typical uncertainty.
    """

    enrol: tuple[float, float] = (0.4, 0.4)
    test: tuple[float, float] = (-1.0, 0.3)
    enrol_seconds: float = 10.0
    test_seconds: float = 1.0
    angle: float = 45.0

    def __post_init__(self) -> None:
        check_positive("enrol_seconds", self.enrol_seconds)
        check_positive("test_seconds", self.test_seconds)

    @property
    def within_covariance(self) -> Floats:
        """(2, 2): W."""
        return _rotate(_WITHIN_VARIANCES, self.angle)

    def get_covariance(self, side: str) -> Floats:
        """Return the (2, 2) posterior covariance C of the ``enrol`` or the ``test`` utterance."""
        return np.linalg.inv(self._get_precision(side))

    def get_backend(self, system: str) -> Backend:
        """Return the back end named ``system``, with the true parameters."""
        return _build_backend(system, self.angle)

    def embed(self, side: str, vectors: ArrayLike) -> Embeddings:
        """Return (N, 2) ``vectors`` with the precision of the ``enrol`` or the ``test`` utterance."""
        means = np.array(vectors, float, ndmin=2)
        return Embeddings(means, precisions=np.tile(self._get_precision(side), (len(means), 1, 1)))

    def compute_contours(self, system: str) -> ScoreContours:
        """Return the score of ``system`` as a function of the test vector, for this enrolment.

        The score is exactly quadratic in the test vector, so the back end's scores of nine vectors determine it.
        """
        tests = self.embed("test", [*_PROBES, self.test])
        *scores, score = self.get_backend(system).score(self.embed("enrol", self.enrol), tests)[0]
        x, y = _PROBES.T
        monomials = np.column_stack([x * x, x * y, y * y, x, y, np.ones(len(x))])
        xx, xy, yy, *gradient, constant = np.linalg.lstsq(monomials, scores)[0]
        covariance = -np.linalg.inv([[2 * xx, xy], [xy, 2 * yy]])
        centre = covariance @ gradient
        return ScoreContours(centre, covariance, float(constant + centre @ gradient / 2), float(score))

    def compute_residual(self, joint: bool) -> ResidualView:
        """Return the test utterance's W and C in the ``joint`` basis, or else in the paper's."""
        backend = self.get_backend(format_fp_name(False, True, False, joint))
        assert isinstance(backend, FullPosteriorPLDA)
        basis = backend.residual_basis[0]
        # An eigenvector's sign is arbitrary. Fixing it keeps the plot from flipping as the angle changes.
        basis = basis * np.sign([basis[:, 0].sum(), np.linalg.det(basis) * basis[:, 0].sum()])
        return ResidualView(*(basis.T @ each @ basis for each in (self.within_covariance, self.get_covariance("test"))))

    def simulate_trials(self, systems: tuple[str, ...], seed: int = 0) -> dict[str, tuple[float, float]]:
        """Score `TRIAL_COUNT` trials of each kind, drawn from the model at these durations.

        Returns:
            For each of ``systems``, its EER and the root-mean-square difference of its scores from exact FP-PLDA's.
        """
        rng, count = np.random.default_rng(seed), 2 * TRIAL_COUNT

        def draw(covariance: Floats) -> Floats:
            return rng.multivariate_normal(np.zeros(2), covariance, count, method="cholesky")

        is_target, speakers = np.arange(count) < TRIAL_COUNT, draw(BETWEEN_COVARIANCE)
        centres = {"enrol": speakers, "test": np.where(is_target[:, None], speakers, draw(BETWEEN_COVARIANCE))}
        enrol, test = (
            self.embed(side, centre + draw(self.within_covariance + self.get_covariance(side)))
            for side, centre in centres.items()
        )
        scores = {
            name: self.get_backend(name).score_trials(enrol, test, enrol.ids, test.ids) for name in {*systems, "fp"}
        }
        return {
            name: (evaluate(scores[name], is_target).eer, float(np.sqrt(np.mean((scores[name] - scores["fp"]) ** 2))))
            for name in systems
        }

    def _get_precision(self, side: str) -> Floats:
        seconds = {"enrol": self.enrol_seconds, "test": self.test_seconds}[side]
        return _rotate(1 + seconds * _PRECISIONS_PER_SECOND, _ROTATION_DEGREES[side])


@lru_cache(maxsize=64)
def _build_backend(system: str, angle: float) -> Backend:
    plda = PLDA(np.zeros(2), np.linalg.cholesky(BETWEEN_COVARIANCE), _rotate(_WITHIN_VARIANCES, angle))
    if system == "plda":
        return plda
    if system not in _SWITCHES:
        raise InputError(f"system must be plda or one of {', '.join(sorted(_SWITCHES))}; got {system!r}.")
    q_gamma, q_lambda, q_y, joint = _SWITCHES[system]
    reference = np.diag(1 / (1 + _REFERENCE_SECONDS * _PRECISIONS_PER_SECOND)) if joint else None
    return FullPosteriorPLDA(plda, q_gamma, q_lambda, q_y, reference)


def _rotate(eigenvalues: Floats, degrees: float) -> Floats:
    """Return the symmetric matrix with these ``eigenvalues`` whose first axis points at ``degrees``."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.array([[cosine, -sine], [sine, cosine]])
    return axes * eigenvalues @ axes.T
