"""PLDA systems, and the PLDA stage on which the full-posterior systems build."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from explorer.systems.setting import FRACTION_STOPS, Setting
from explorer.systems.specification import RANK, REDUCE, System

if TYPE_CHECKING:
    from explorer import PLDA, Backend
    from explorer.systems.held_out import HeldOut
    from explorer.systems.recipe import Recipe
    from explorer.systems.trainer import FittedSteps, Trainer


def _search_shrinkage(held_out: "HeldOut", system: System, recipe: "Recipe", names: list[str]) -> dict[str, float]:
    from explorer.systems.search import search_shrinkage

    return search_shrinkage(held_out, recipe, names)


SHRINKAGE = tuple(
    Setting(
        f"{covariance}_shrinkage",
        f"{symbol}, {covariance}-speaker shrinkage",
        f"How far the {covariance}-speaker covariance is shrunk towards a multiple of I.",
        None,
        none_text="fitted",
        group="Shrinkage",
        stops=FRACTION_STOPS,
        search=_search_shrinkage,
        fallback=0.5,
    )
    for covariance, symbol in (("within", "a"), ("between", "b"))
)


@dataclass(frozen=True)
class PLDAStage:
    """Preprocessing and PLDA training, cached for all the systems that share them.

    Attributes:
        approximate: replace the i-vectors by those of the approximate extractor.
        channel: whiten the vectors and fit M / 2 eigenchannels, as Lei's baseline does.
        duration: replace the uncertainty by one fitted from durations.
        use_uncertainty: train with the posterior covariances.
        shrinkage: shrink both covariances by the recipe's weights, and limit the size of any one speaker.
    """

    approximate: bool = False
    channel: bool = False
    duration: bool = False
    use_uncertainty: bool = False
    shrinkage: bool = False

    def fit_steps(self, trainer: "Trainer", recipe: "Recipe") -> "FittedSteps":
        """Return the preprocessing, and the training set after it."""
        from explorer.models import transforms
        from explorer.models.duration_uncertainty import DurationUncertainty

        return (trainer.limit_speaker_sizes() if self.shrinkage else trainer).fit_steps(
            recipe,
            [
                transforms.whitening if self.channel else transforms.centring,
                transforms.LengthNormalisation(),
                *[DurationUncertainty.fit] * self.duration,
            ],
            key=("plda", self.channel, self.duration),
            approximate=self.approximate,
        )

    def fit(self, trainer: "Trainer", recipe: "Recipe") -> "PLDA":
        """Return the PLDA of the preprocessed training set."""
        from explorer import PLDA

        # The uncertainty from durations changes the model only if it is trained with it.
        stage = replace(self, duration=self.duration and self.use_uncertainty)
        key = stage, recipe.rank, recipe.reduce

        def fit_unshrunk() -> PLDA:
            train, rank = stage.fit_steps(trainer, recipe)[1], trainer.get_rank(recipe)
            return PLDA.fit(
                train,
                # Redundant columns may lower a full rank, which deserves a warning only if it was requested.
                None if recipe.rank is None and rank >= train.dimension else rank,
                channel_rank=train.dimension // 2 if self.channel and train.dimension > 1 else None,
                use_uncertainty=self.use_uncertainty,
                # Any weight above 0 admits a singular within-speaker scatter; the real weights are applied below.
                within_shrinkage=1e-12 * self.shrinkage,
            )

        plda = trainer.get_or_compute(key, fit_unshrunk)
        return plda.shrink(recipe.within_shrinkage, recipe.between_shrinkage) if self.shrinkage else plda

    def fit_pipeline(self, trainer: "Trainer", recipe: "Recipe") -> "Backend":
        """Return the PLDA behind its preprocessing."""
        from explorer import Pipeline

        return Pipeline(self.fit(trainer, recipe), self.fit_steps(trainer, recipe)[0])


def _fit_naive(trainer: "Trainer", recipe: "Recipe") -> "Backend":
    from explorer import Pipeline
    from explorer.models.variants import NaivePLDA

    return Pipeline(NaivePLDA(PLDAStage().fit(trainer, recipe)), PLDAStage().fit_steps(trainer, recipe)[0])


def _fit_oracle(trainer: "Trainer", recipe: "Recipe") -> "Backend":
    from explorer.models.variants import PriorFreePLDA

    assert trainer.true_model is not None
    return PriorFreePLDA(trainer.true_model)


def _require_true_model(trainer: "Trainer") -> str | None:
    return "Only simulated data has a known true model." if trainer.true_model is None else None


_specify = partial(System, hyperparameters=(RANK, REDUCE), gives_likelihood_ratios=True, family="plda")
SYSTEMS = (
    _specify("plda", "PLDA", PLDAStage().fit_pipeline),
    _specify(
        "plda-shrinkage",
        "PLDA with shrunk covariances",
        PLDAStage(shrinkage=True).fit_pipeline,
        hyperparameters=(RANK, REDUCE, *SHRINKAGE),
    ),
    _specify("plda-naive", "PLDA, factorising a matrix for every trial", _fit_naive, is_slow=True),
    _specify(
        "plda-channel", "PLDA with an eigenchannel subspace, on whitened vectors", PLDAStage(channel=True).fit_pipeline
    ),
)
ORACLE = System(
    "oracle",
    "the simulator's true model: the best possible on Gaussian data",
    _fit_oracle,
    requirements=(_require_true_model,),
    gives_likelihood_ratios=True,
    is_slow=True,
    family="oracle",
)
