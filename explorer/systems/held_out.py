"""Cross-validation over training speakers: each fold's trials are scored by a system trained without them."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np

from explorer.arrays import Booleans, Floats, Integers, Texts, encode_labels
from explorer.compute.progress import track
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.evaluation import Evaluation, evaluate
from explorer.evaluation.trial_matrix import TrialMatrix, get_recordings
from explorer.models.backend import Backend
from explorer.models.scatter import encode_speakers
from explorer.systems.recipe import Recipe
from explorer.systems.specification import System
from explorer.systems.trainer import Trainer, select_balanced_rows

Value = TypeVar("Value")

FOLD_COUNT = 3
# Speakers with several recordings: for a search that was requested, and for one that runs by default.
_MIN_SPEAKERS = 2 * FOLD_COUNT
_MIN_SPEAKERS_BY_DEFAULT = 6 * FOLD_COUNT
_MIN_TARGET_PAIRS_BY_DEFAULT = 100
_MAX_SPEAKERS_PER_FOLD = 100
_MAX_CUTS_PER_SIDE = 600
_MAX_SHARED_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class Fold:
    """Trials among some training speakers.

    Attributes:
        trials: between recordings of the held-out speakers.
        full_trainer: the trainer on all speakers.
        remaining: which of its rows belong to other speakers.
        name: identifies the fold in the cache.
    """

    trials: TrialMatrix
    full_trainer: Trainer
    remaining: Booleans
    name: Hashable

    @property
    def trainer(self) -> Trainer:
        """A trainer without the held-out speakers, made on demand so that one copy of a large set exists at a time."""
        return self.full_trainer.for_subset(self.full_trainer.train[self.remaining], self.name)


class HeldOutScores(NamedTuple):
    """All folds' trials as one list: each trial's score, label, and the speaker index of each side."""

    scores: Floats
    is_target: Booleans
    enrol_speakers: Integers
    test_speakers: Integers

    def evaluate(self) -> Evaluation:
        """Return their error rates."""
        return evaluate(self.scores, self.is_target)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Three folds over the training speakers that have several recordings.

    All speed-perturbed copies of a speaker are in one fold, and only the original makes trials.
    """

    folds: tuple[Fold, ...]

    @classmethod
    def from_trainer(
        cls,
        trainer: Trainer,
        seed: int = 0,
        enrol: Embeddings | None = None,
        test: Embeddings | None = None,
        is_default: bool = False,
    ) -> Self:
        """Split the training speakers.

        Args:
            trainer: holds the training set.
            seed: of the split.
            enrol, test: other cuts of the training speakers to make the trials of; by default the training set.
            is_default: the user did not request the held-out test, so require enough data for it to be reliable.

        Raises:
            InputError: if too few speakers have several recordings.
        """
        train = trainer.train
        codes, sources = encode_speakers(train), _get_source_speakers(train)
        pairs = np.unique(np.column_stack([codes, encode_labels(get_recordings(train))]), axis=0)
        eligible = np.unique(sources[(np.bincount(pairs[:, 0]) > 1)[codes]])
        if len(eligible) < (min_speakers := _MIN_SPEAKERS_BY_DEFAULT if is_default else _MIN_SPEAKERS):
            raise InputError(
                f"Testing on held-out speakers needs {min_speakers} training speakers with several recordings; "
                f"got {len(eligible)}."
            )
        rng, folds = np.random.default_rng(seed), []
        groups = np.array_split(rng.permutation(eligible)[: FOLD_COUNT * _MAX_SPEAKERS_PER_FOLD], FOLD_COUNT)
        # Where all folds together are a small part of the speakers, one system without any of them serves all three.
        is_shared = _MAX_SHARED_FRACTION * len(eligible) >= FOLD_COUNT * _MAX_SPEAKERS_PER_FOLD
        for index, speakers in enumerate(groups):
            models, tests = [_sample_cuts(train if side is None else side, speakers, rng) for side in (enrol, test)]
            trials = TrialMatrix.from_embeddings(models, tests)
            remaining = ~np.isin(sources, np.concatenate(groups) if is_shared else speakers)
            folds.append(Fold(trials, trainer, remaining, ("fold", seed, 0 if is_shared else index)))
        pair_count = sum(np.count_nonzero(fold.trials.is_target & fold.trials.valid) for fold in folds) // 2
        if is_default and pair_count < _MIN_TARGET_PAIRS_BY_DEFAULT:
            raise InputError(
                f"Testing on held-out speakers needs {_MIN_TARGET_PAIRS_BY_DEFAULT} same-speaker pairs; "
                f"got {pair_count}."
            )
        return cls(tuple(folds))

    def map_trainers(self, function: Callable[[Trainer], Value]) -> list[Value]:
        """Return ``function`` of each fold's trainer, called once for folds that share one."""
        distinct = {fold.name: fold for fold in self.folds}
        values = {name: function(fold.trainer) for name, fold in track(distinct.items(), "Training folds")}
        return [values[fold.name] for fold in self.folds]

    def score(self, fit: Callable[[Trainer], Backend]) -> HeldOutScores:
        """Score each fold's trials with the back end that ``fit`` trains on the other speakers."""
        parts = []
        for index, (fold, backend) in enumerate(zip(self.folds, self.map_trainers(fit), strict=True)):
            trials, (rows, columns) = fold.trials, fold.trials.valid.nonzero()
            scores = trials.score(backend)
            sides = trials.model_speakers[rows], trials.test_speakers[columns]
            speakers = (side * len(self.folds) + index for side in sides)
            parts.append((scores[rows, columns], trials.is_target[rows, columns], *speakers))
        return HeldOutScores(*map(np.concatenate, zip(*parts, strict=True)))

    def search(self, system: System, recipe: Recipe, names: Iterable[str]) -> Recipe:
        """Return ``recipe`` with the hyperparameters ``names`` of ``system`` at their best held-out values."""
        groups: dict[Callable[..., dict[str, float]], list[str]] = {}
        requested = set(names)
        for setting in system.hyperparameters:
            if setting.search and setting.name in requested:
                groups.setdefault(setting.search, []).append(setting.name)
        for search, group in groups.items():
            recipe = recipe.replace(**search(self, system, recipe, group))
        return recipe


def choose_defaults(trainer: Trainer, system: System, recipe: Recipe) -> tuple[Recipe, str | None]:
    """Set the hyperparameters that are chosen on held-out speakers by default, such as the shrinkage weights.

    The choice depends only on the training set, so a system is the same model in every command.

    Returns:
        The recipe, and why it holds fixed values instead, or None if the search ran or was not needed.
    """
    fallbacks = {
        setting.name: setting.fallback
        for setting in system.hyperparameters
        if setting.fallback is not None and getattr(recipe, setting.name) is None
    }

    def choose() -> tuple[Recipe, str | None]:
        try:
            held_out = HeldOut.from_trainer(trainer, recipe.seed, is_default=True)
            return held_out.search(system, recipe, fallbacks), None
        except InputError as error:
            return recipe.replace(**fallbacks), str(error)

    return trainer.get_or_compute(("defaults", system, recipe), choose) if fallbacks else (recipe, None)


def _get_source_speakers(embeddings: Embeddings) -> Texts:
    speakers = embeddings.speakers if embeddings.source_speakers is None else embeddings.source_speakers
    assert speakers is not None
    return speakers


def _sample_cuts(embeddings: Embeddings, speakers: Texts, rng: np.random.Generator) -> Embeddings:
    assert embeddings.speakers is not None
    rows = np.flatnonzero(np.isin(embeddings.speakers, speakers))
    rows = rows[select_balanced_rows(encode_labels(embeddings.speakers[rows]))] if len(rows) else rows
    return embeddings[np.sort(rng.permutation(rows)[:_MAX_CUTS_PER_SIDE])]
