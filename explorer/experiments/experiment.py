"""One data set under one choice of settings, and every result that follows from it."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from explorer.arrays import Floats, encode_labels
from explorer.compute.cache import DEFAULT_BUDGET, SHARED, Cache
from explorer.datasets.dataset import Dataset, Part
from explorer.datasets.duration import Duration
from explorer.datasets.simulator import SimulatedDataset
from explorer.datasets.stored import bundled
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.evaluation import COSTS, Cost, Evaluation
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.experiments.protocol import ProtocolDataset
from explorer.experiments.settings import Settings
from explorer.models.backend import Backend
from explorer.systems import Recipe, get_system
from explorer.systems.held_out import HeldOut, choose_defaults
from explorer.systems.search import KappaSearch, MetricSearch, search_kappa, search_metric
from explorer.systems.trainer import Trainer
from explorer.systems.wpcml import get_gamma

if TYPE_CHECKING:
    from explorer.evaluation.intervals import Replicates
    from explorer.evaluation.measure import Measurement

Value = TypeVar("Value")

_PROVISIONAL_BLOCK_COUNT = 60
_MIN_PROVISIONAL_TRIALS = 10_000


class Experiment:
    """Computes results on first use, and caches each by only the settings that it depends on.

    It is cheap to construct and safe to share between threads. Arrays that it returns belong to the cache: do not
    modify them. Wherever a method takes ``name``, that is a system's name.

    Args:
        settings: by default the default experiment.
        changes: further keywords, as in `Settings.replace`.
        dataset: data other than the bundled or the simulated.
        cache: by default one for the whole process, or with ``dataset`` a private one that is freed with this object.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        dataset: Dataset | None = None,
        cache: Cache | None = None,
        **changes: Any,
    ) -> None:
        if dataset is not None and settings is None:
            changes.setdefault("gamma", None)
        self._requested = (settings or Settings()).replace(**changes)
        self._dataset = dataset
        # Each kind of preprocessing keeps a copy of the vectors. Without room for them, every result would retrain.
        self.cache = cache or (SHARED if dataset is None else Cache(DEFAULT_BUDGET + 5 * dataset.nbytes))

    def replace(self, **changes: Any) -> Self:
        """Return an experiment on the same data and cache with ``changes``, as in `Settings.replace`."""
        return type(self)(self._requested, self._dataset, self.cache, **changes)

    @cached_property
    def dataset(self) -> Dataset:
        """The source of the embeddings."""
        if self._dataset is not None:
            return self._dataset
        data = self._requested.data
        return self._requested.simulator() if data == "simulated" else bundled(data)

    @cached_property
    def settings(self) -> Settings:
        """The settings; with ``uncertainty="duration"`` if the embeddings have durations but no uncertainty."""
        if self.dataset.has_uncertainty or self.trainer.train.durations is None:
            return self._requested
        return self._requested.replace(uncertainty="duration")

    def cuts(self, part: Part, duration: Duration, condition: str | None = None) -> Embeddings:
        """Return a part of the data.

        Args:
            part: ``train``, ``enrol`` or ``test``.
            duration: of the cuts.
            condition: by default the part's condition in the settings.
        """
        condition, seed = condition or getattr(self._requested, f"{part}_condition"), self._requested.seed
        key = self._get_cuts_key(part, duration, condition)
        return self.cache.get(key, lambda: self.dataset.cuts(part, duration, seed, condition))

    @cached_property
    def trainer(self) -> Trainer:
        """Fits systems on the training part, which is its ``train``."""
        train = self.cuts("train", self._requested.train_duration)
        true_model = self.dataset.true_model() if isinstance(self.dataset, SimulatedDataset) else None
        return Trainer(train, self.cache, self._training_key, true_model)

    @cached_property
    def trials(self) -> TrialMatrix:
        """The evaluation trials."""
        key = "trials", self._sides_key
        trials = self.cache.get(key, self._build_trials)
        return (
            self.cache.get((key, "same gender"), trials.restrict_to_same_gender)
            if self.settings.same_gender
            else trials
        )

    @cached_property
    def held_out(self) -> HeldOut:
        """Folds over the training speakers, whose trials have the evaluation's durations and conditions."""
        settings = self.settings
        enrol = self.cuts("train", settings.enrol_duration, settings.enrol_condition)
        test = self.cuts("train", settings.test_duration, settings.test_condition)
        return HeldOut.from_trainer(self.trainer, settings.seed, enrol, test)

    def why_not(self, name: str) -> str | None:
        """Return why a system cannot run on this data, or None if it can."""
        system = get_system(name)
        # The simulator meets every requirement, and generating its training set can take seconds.
        return None if isinstance(self.dataset, SimulatedDataset) else self.trainer.find_unmet_requirement(system)

    def list_runnable_systems(self) -> list[str]:
        """Return the settings' system names, without those behind ``fp-switches`` that this data cannot train."""
        settings = self.settings
        return [name for name in settings.system_names if name in settings.systems or not self.why_not(name)]

    def recipe(self, name: str) -> Recipe:
        """Return the hyperparameters that a system is trained with, including those chosen on held-out speakers."""
        recipe = self.choose_defaults(name)[0]
        kappa = self._get_requested_recipe(name).kappa
        if get_system(name).takes("gamma"):
            recipe = recipe.replace(gamma=get_gamma(self.trainer, recipe))
        return recipe.replace(kappa=self.kappa_search(name).best if kappa is None else kappa)

    def choose_defaults(self, name: str) -> tuple[Recipe, str | None]:
        """Return `systems.held_out.choose_defaults` for a system, with κ = 1."""
        return choose_defaults(self.trainer, get_system(name), self._get_requested_recipe(name).replace(kappa=1))

    def backend(self, name: str) -> Backend:
        """Return the fitted system, with its preprocessing."""
        if reason := self.why_not(name):
            raise InputError(f"{name} cannot be used here. {reason}")
        return self.trainer.fit(get_system(name), self.recipe(name))

    def scores(self, name: str) -> Floats:
        """Return the (enrolments, tests) scores of `trials`."""
        return self.cache.get(("scores", self._get_scores_key(name)), lambda: self.trials.score(self.backend(name)))

    def evaluation(self, name: str) -> Evaluation:
        """Return a system's error rates, thresholds, DET points and histograms."""
        return self._get_result("evaluation", name, lambda: self._evaluate(self.trials, self.scores(name)))

    def is_ready(self, name: str) -> bool:
        """Return whether `evaluation` needs no scoring."""
        keys = self._get_result_key("evaluation", name), ("scores", self._get_scores_key(name))
        return any(key in self.cache for key in keys)

    def provisional(self, name: str) -> Evaluation:
        """Return `evaluation` on a sample of the trials, to show while a slow system scores all of them."""

        def evaluate_sample() -> Evaluation:
            backend = self.backend(name)
            sample = self.trials.sample(
                max(_MIN_PROVISIONAL_TRIALS, _PROVISIONAL_BLOCK_COUNT * backend.trials_per_block)
            )
            return self._evaluate(sample, sample.score(backend))

        return self._get_result("provisional", name, evaluate_sample)

    def replicates(self, name: str) -> "Replicates":
        """Return the system's EER and minDCF under resampled speakers. Subtract two systems' for a paired interval."""
        from explorer.evaluation.intervals import resample

        costs = tuple(dict.fromkeys([*COSTS.values(), Cost.parse(self.settings.cost)]))

        def draw() -> "Replicates":
            trials, valid = self.trials, self.trials.get_valid(self.settings.gender)
            rows, columns = map(np.ravel, trials.broadcast(trials.model_speakers, trials.test_speakers))
            return resample(
                self.scores(name), trials.is_target, rows, columns, valid, costs=costs, seed=self.settings.seed
            )

        return self._get_result(("replicates", costs), name, draw)

    def measurement(self, name: str, repetition: int = 0) -> "Measurement":
        """Return a system's time and memory on this machine.

        They depend only on the sizes, so they are measured once for each value of ``repetition``.
        """
        from explorer.evaluation.measure import measure

        key = "measurement", self.dataset, self.settings.rank, self.settings.reduce, get_system(name), repetition
        return self.cache.get(key, lambda: measure(self.backend(name), self.trials.models.embeddings, self.trials.test))

    def kappa_search(self, name: str) -> KappaSearch:
        """Return the held-out Cllr against κ."""
        system, recipe = get_system(name), self.choose_defaults(name)[0]
        key = "kappa", self._training_key, self._sides_key, system, recipe
        return self.cache.get(key, lambda: search_kappa(self.held_out, system, recipe))

    def metric_search(self) -> MetricSearch:
        """Return WPCML's errors over β and γ, on held-out trials among the training cuts of all conditions."""
        pairs, recipe, trainer = self.settings.pairs, self._get_requested_recipe("cosine-lda"), self.trainer
        return trainer.get_or_compute(
            ("metric search", pairs, recipe),
            lambda: search_metric(HeldOut.from_trainer(trainer, recipe.seed), pairs, recipe),
        )

    def get_candidate_sides(self) -> tuple[Embeddings, Embeddings]:
        """Return all enrolment and test cuts, before `Settings.max_trials` applies."""
        settings = self.settings
        part: Part = "enrol" if settings.enrol_cuts == 1 else self.dataset.pooled_part
        return self.cuts(part, settings.enrol_duration, settings.enrol_condition), self.cuts(
            "test", settings.test_duration
        )

    def _build_trials(self) -> TrialMatrix:
        if isinstance(self.dataset, ProtocolDataset):
            return self.dataset.trials
        settings, (enrol, test) = self.settings, self.get_candidate_sides()
        if settings.max_trials and len(enrol) * len(test) > settings.max_trials:
            fraction = (settings.max_trials / len(enrol) / len(test)) ** 0.5
            enrol, test = (_sample_per_speaker(side, fraction, settings.seed) for side in (enrol, test))
        return TrialMatrix.from_embeddings(enrol, test, settings.enrol_cuts)

    def _get_requested_recipe(self, name: str) -> Recipe:
        return self._recipe.of(name)

    def _evaluate(self, trials: TrialMatrix, scores: Floats) -> Evaluation:
        return trials.evaluate(scores, self.settings.gender).compact()

    def _get_cuts_key(self, part: Part, duration: Duration, condition: str) -> Hashable:
        served = self.dataset.served(duration) if self.dataset.has_durations else None
        return self.dataset, part, served, condition, self._requested.seed

    @cached_property
    def _recipe(self) -> Recipe:
        return self._requested.get_recipe().replace(rank=self._requested.rank or self.dataset.rank)

    @cached_property
    def _training_key(self) -> Hashable:
        return self._get_cuts_key("train", self._requested.train_duration, self._requested.train_condition)

    @cached_property
    def _sides_key(self) -> Hashable:
        settings = self._requested
        enrol = self._get_cuts_key("enrol", settings.enrol_duration, settings.enrol_condition)
        test = self._get_cuts_key("test", settings.test_duration, settings.test_condition)
        return enrol, test, settings.enrol_cuts, settings.max_trials

    def _get_scores_key(self, name: str) -> Hashable:
        return self._training_key, self._sides_key, get_system(name), self._get_requested_recipe(name)

    def _get_result_key(self, kind: Hashable, name: str) -> Hashable:
        return kind, self._get_scores_key(name), self.settings.same_gender, self.settings.gender

    def _get_result(self, kind: Hashable, name: str, compute: Callable[[], Value]) -> Value:
        return self.cache.get(self._get_result_key(kind, name), compute)


def _sample_per_speaker(cuts: Embeddings, fraction: float, seed: int) -> Embeddings:
    """A ``fraction`` of the rows: one random cut of every speaker, then a second of every speaker, and so on."""
    assert cuts.speakers is not None
    speakers = encode_labels(cuts.speakers)
    order = np.lexsort((np.random.default_rng([seed, len(cuts)]).random(len(cuts)), speakers))
    positions = np.arange(len(cuts)) - np.searchsorted(speakers[order], speakers[order])
    return cuts[np.sort(order[np.argsort(positions, kind="stable")[: max(1, int(fraction * len(cuts)))]])]
