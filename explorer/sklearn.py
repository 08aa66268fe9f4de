"""PLDA as a scikit-learn estimator. It needs the optional dependency ``plda-explorer[sklearn]``."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from explorer.arrays import Floats
from explorer.embeddings import Embeddings
from explorer.models.plda import PLDA
from explorer.models.sets import Sets

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.preprocessing import normalize
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("explorer.sklearn needs scikit-learn 1.6 or later: install plda-explorer[sklearn].") from error


class PLDAClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """Closed-set classification by PLDA: each class is enrolled on all of its training vectors, with equal priors.

    Args:
        rank: dimension S of the speaker subspace before shrinkage; by default the most that the data supports.
        within_shrinkage, between_shrinkage: as in `PLDA.shrink`. The defaults are ``train``'s fixed weights.
        normalise_length: scale the centred vectors to unit length, as is usual for speaker embeddings.
        iterations: the number of EM iterations.

    Attributes:
        classes_: the class labels, sorted.
        mean_: (M,), the training mean.
        plda_: the `PLDA` of the preprocessed vectors.
        enrolments_: the classes, prepared for ``plda_``.
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        within_shrinkage: float = 0.5,
        between_shrinkage: float = 0.5,
        normalise_length: bool = True,
        iterations: int = 10,
    ) -> None:
        self.rank = rank
        self.within_shrinkage = within_shrinkage
        self.between_shrinkage = between_shrinkage
        self.normalise_length = normalise_length
        self.iterations = iterations

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the model and enrol the classes.

        Args:
            X: (N, M) vectors.
            y: N class labels.

        Returns:
            This estimator.
        """
        min_features = 2 if self.normalise_length else 1
        vectors, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_min_samples=3, ensure_min_features=min_features
        )
        check_classification_targets(labels)
        self.classes_, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(self.classes_) < 2:
            raise ValueError("y must have at least two classes; got 1 class.")
        self.mean_ = vectors.mean(axis=0)
        train = Embeddings(self._preprocess(vectors), speakers=codes)
        self.plda_ = PLDA.fit(
            train,
            self.rank,
            self.iterations,
            within_shrinkage=self.within_shrinkage,
            between_shrinkage=self.between_shrinkage,
        )
        classes = Sets(train, counts, np.argsort(codes, kind="stable"), list(map(str, self.classes_)))
        self.enrolments_ = self.plda_.prepare_sets(classes, "enrol")
        self._n_features_out = min(self.rank or len(self.classes_) - 1, self.plda_.rank)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Score (N, M) vectors ``X`` against the classes.

        Returns:
            (N, classes) log-likelihood ratios of each class against an unseen one. For two classes, as scikit-learn
            requires, (N,): that of ``classes_[1]`` less that of ``classes_[0]``.
        """
        scores = self._score_classes(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most likely class of each of the (N, M) vectors ``X``."""
        best = self._score_classes(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the model's (N, classes) posteriors for the (N, M) vectors ``X``. They are not calibrated."""
        return softmax(self._score_classes(X), axis=1)

    def transform(self, X: ArrayLike) -> Floats:
        """Return the posterior mean of the speaker factor y for each of the (N, M) vectors ``X``.

        Returns:
            (N, S), the most discriminative coordinate first. S is ``rank``; by default min(classes − 1, M).
        """
        centred = self._validate_and_preprocess(X) - self.plda_.mean
        rank = self._n_features_out
        return centred @ self.plda_.projector[:, :rank] / (1 + self.plda_.speaker_precisions[:rank])

    def _score_classes(self, X: ArrayLike) -> Floats:
        vectors = self._validate_and_preprocess(X)
        return self.plda_.combine(self.enrolments_, self.plda_.prepare(vectors, "test")).T

    def _validate_and_preprocess(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._preprocess(validate_data(self, X, dtype=np.float64, reset=False))

    def _preprocess(self, vectors: Any) -> Floats:
        return normalize(vectors - self.mean_) if self.normalise_length else vectors - self.mean_
