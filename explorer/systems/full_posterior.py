"""Full-posterior PLDA systems: ``afp``, and ``fp`` with every valid combination of switches and options."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from explorer.errors import format_parameter
from explorer.systems.plda import SHRINKAGE, PLDAStage
from explorer.systems.setting import Setting, make_logarithmic_stops
from explorer.systems.specification import RANK, REDUCE, System

if TYPE_CHECKING:
    from explorer import Backend, Embeddings
    from explorer.arrays import Floats
    from explorer.systems.held_out import HeldOut
    from explorer.systems.recipe import Recipe
    from explorer.systems.trainer import Trainer

#: Option → description, in the order in which a name lists them.
OPTIONS = {
    "joint": "in the joint basis",
    "plain": "Q_Γ without the U_T rotation",
    "hlda": "Q_Γ in HLDA coordinates",
    "approx": "on approximate i-vectors",
    "trained": "trained with the covariances",
    "duration": "uncertainty fitted from durations",
    "shrinkage": "with shrunk covariances",
}
_SYMBOLS = {"g": "Q_Γ", "l": "Q_Λ", "y": "Q_Y"}
_MAX_AVERAGED_VALUES = 1 << 26


def _search_kappa(held_out: "HeldOut", system: System, recipe: "Recipe", names: list[str]) -> dict[str, float]:
    from explorer.systems.search import search_kappa

    return {"kappa": search_kappa(held_out, system, recipe).best}


KAPPA = Setting(
    "kappa",
    "κ, scale of the uncertainty",
    "FP-PLDA: the scale of the uncertainty.",
    1.0,
    bounds=(1e-3, 1e3),
    none_text="fitted",
    group="FP-PLDA",
    stops=(*make_logarithmic_stops(1, 10), 12, 16),
    search=_search_kappa,
)


def format_fp_name(q_gamma: bool, q_lambda: bool, q_y: bool, joint: bool = False) -> str:
    """Return the name of a setting of the switches. The ``joint`` basis is named only with Q_Λ, which uses it."""
    letters = "g" * q_gamma + "l" * q_lambda + "y" * q_y
    return "fp" + f"-{letters}" * bool(letters) + "-joint" * (joint and q_lambda)


#: Name → (Q_Γ, Q_Λ, Q_Y) for the eight settings, from exact to all-diagonal.
SWITCHES = {
    format_fp_name(q_gamma, q_lambda, q_y): (q_gamma, q_lambda, q_y)
    for q_gamma, q_lambda, q_y in sorted(product([True, False], repeat=3), key=sum)
}


def _fit_asymmetric(trainer: "Trainer", recipe: "Recipe") -> "Backend":
    from explorer import AsymmetricFullPosteriorPLDA, Pipeline

    assert recipe.kappa is not None
    backend = AsymmetricFullPosteriorPLDA(PLDAStage().fit(trainer, recipe), recipe.kappa)
    return Pipeline(backend, PLDAStage().fit_steps(trainer, recipe)[0])


def _fit_symmetric(
    switches: tuple[bool, ...], options: tuple[str, ...], trainer: "Trainer", recipe: "Recipe"
) -> "Backend":
    from explorer import FullPosteriorPLDA, Pipeline
    from explorer.models.precision_bases import fit_hlda_basis, unrotated_basis

    assert recipe.kappa is not None
    q_gamma, q_lambda, q_y = switches
    stage = PLDAStage(
        approximate="approx" in options,
        duration="duration" in options,
        use_uncertainty="trained" in options,
        shrinkage="shrinkage" in options,
    )
    steps, train = stage.fit_steps(trainer, recipe)
    reference = basis = None
    if q_lambda and "joint" in options:
        key = "mean covariance", stage.approximate, stage.duration, stage.shrinkage, recipe.reduce
        reference = trainer.get_or_compute(key, partial(_compute_mean_covariance, train))
    if "hlda" in options:
        basis = trainer.get_or_compute("hlda", partial(fit_hlda_basis, trainer.train))
    elif "plain" in options:
        basis = unrotated_basis(trainer.train)
    plda = stage.fit(trainer, recipe)
    return Pipeline(FullPosteriorPLDA(plda, q_gamma, q_lambda, q_y, reference, recipe.kappa, basis), steps)


def _compute_mean_covariance(train: "Embeddings") -> "Floats":
    """C̄. Each term costs an inversion and the mean converges quickly, so a large set is sampled at a fixed stride."""
    assert train.uncertainty is not None
    max_count = max(256, _MAX_AVERAGED_VALUES // train.dimension**2)
    return train.uncertainty[:: -(-len(train) // max_count)].mean_covariance()


def _require_uncertainty(trainer: "Trainer") -> str | None:
    if trainer.train.uncertainty is not None:
        return None
    return (
        f"These embeddings have no uncertainty. Give {format_parameter('variances')}, "
        "or fit it from durations, as fp-gly-joint-duration does."
    )


def _require_durations(trainer: "Trainer") -> str | None:
    if trainer.train.durations is not None:
        return None
    return f"These embeddings have no durations. Give them with {format_parameter('utt2dur')}."


def _require_ivectors(trainer: "Trainer") -> str | None:
    return None if trainer.has_ivectors else "Only i-vectors with zero-order statistics have an extractor rotation."


def _specify(switch_name: str, options: tuple[str, ...]) -> System:
    q_gamma, q_lambda, q_y = SWITCHES[switch_name]
    symbols = ", ".join(_SYMBOLS[letter] for letter in switch_name[3:])
    return System(
        "-".join([switch_name, *options]),
        "; ".join([f"FP-PLDA with {symbols}" if symbols else "exact FP-PLDA", *map(OPTIONS.__getitem__, options)]),
        partial(_fit_symmetric, SWITCHES[switch_name], options),
        (RANK, REDUCE, *SHRINKAGE * ("shrinkage" in options), KAPPA),
        (
            _require_durations if "duration" in options else _require_uncertainty,
            *[_require_ivectors] * ("plain" in options),
        ),
        gives_likelihood_ratios=True,
        is_slow=not q_y,
        # Q_Y barely changes the scores, and makes a trial a hundred times cheaper.
        surrogate=None if q_y else "-".join([format_fp_name(q_gamma, q_lambda, True), *options]),
        family="fp",
    )


def _specify_all() -> Iterator[System]:
    optional = [("", option) for option in ("approx", "trained", "duration", "shrinkage")]
    for name, joint, basis, *others in product(SWITCHES, ("", "joint"), ("", "plain", "hlda"), *optional):
        if not basis or (SWITCHES[name][0] and not {"approx", "duration"} & set(others)):
            yield _specify(name, tuple(filter(None, (joint, basis, *others))))


ASYMMETRIC = System(
    "afp",
    "asymmetric FP-PLDA: only the test is uncertain",
    _fit_asymmetric,
    (RANK, REDUCE, KAPPA),
    (_require_uncertainty,),
    gives_likelihood_ratios=True,
    family="afp",
)
SYSTEMS = tuple(_specify_all())
