"""Everything that a comparison depends on, as one frozen value that can be written as text and read back."""
# ruff: noqa: RUF009 (as_field returns a dataclasses.field)

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from explorer.datasets.duration import Duration
from explorer.errors import InputError, format_parameter
from explorer.experiments import schema
from explorer.experiments.schema import PAIRED, SWITCHED
from explorer.systems import Recipe, get_system
from explorer.systems.full_posterior import KAPPA, format_fp_name
from explorer.systems.recipe import HYPERPARAMETERS, add_hyperparameter_fields
from explorer.systems.setting import get_settings, parse_fields
from explorer.systems.specification import RANK, SEED
from explorer.systems.wpcml import BETA

if TYPE_CHECKING:
    from explorer.datasets.simulator import SimulatedDataset
    from explorer.models.wpcml import PairChoice

#: The settings that select the system behind each of the two indirect names.
_SELECTORS = {SWITCHED: ("q_gamma", "q_lambda", "q_y", "basis", "uncertainty"), PAIRED: ("pairs",)}


@dataclass(frozen=True)
@add_hyperparameter_fields
class Settings:
    """The controls of the dashboard and of ``plda-explorer compare``. Each also takes its text form: ``"1:10"``.

    Attributes:
        data: ``bundled``, ``neural`` or ``simulated``, unless an `Experiment` is given a data set.
        systems: system names; ``fp-switches`` and ``wpcml-pairs`` follow the settings below.
        enrol_duration, test_duration, train_duration: seconds, a range of seconds, or ``"whole"``.
        q_gamma, q_lambda, q_y, basis, uncertainty: select the system that ``fp-switches`` stands for.
        pairs: ``nearest`` or ``random``; selects the system that ``wpcml-pairs`` stands for.
        kappa, beta, gamma, rank, seed, reduce, within_shrinkage, between_shrinkage: as in `Recipe`.
        cost: the cost that minDCF is shown for: a name, a prior, or ``prior,miss,false_accept``.
        same_gender: count only same-gender trials.
        gender: count only the trials within this gender.
        enrol_cuts: how many cuts of one recording make an enrolment.
        dimension, speaker_rank, heavy_tails, mismatch: the simulator's; see `SimulatedDataset`.
        enrol_condition, test_condition: ``clean``, or the simulated ``room`` or ``telephone``.
        train_condition: ``all`` or ``clean``.
        max_trials: the bound on enrolments × tests, above which cuts are sampled; None for no bound.
    """

    data: str = schema.DATA.as_field()
    systems: tuple[str, ...] = schema.SYSTEMS.as_field()
    enrol_duration: Duration = schema.ENROL_DURATION.as_field()
    test_duration: Duration = schema.TEST_DURATION.as_field()
    train_duration: Duration = schema.TRAIN_DURATION.as_field()
    q_gamma: bool = schema.Q_GAMMA.as_field()
    q_lambda: bool = schema.Q_LAMBDA.as_field()
    q_y: bool = schema.Q_Y.as_field()
    basis: str = schema.BASIS.as_field()
    kappa: float | None = KAPPA.as_field()
    beta: float = BETA.as_field()
    gamma: float | None = schema.GAMMA.as_field()
    pairs: "PairChoice" = schema.PAIRS.as_field()
    rank: int | None = RANK.as_field()
    cost: str = schema.COST.as_field()
    same_gender: bool = schema.SAME_GENDER.as_field()
    gender: str | None = schema.GENDER.as_field()
    enrol_cuts: int = schema.ENROL_CUTS.as_field()
    seed: int = SEED.as_field()
    dimension: int = schema.DIMENSION.as_field()
    speaker_rank: int = schema.SPEAKER_RANK.as_field()
    heavy_tails: float = schema.HEAVY_TAILS.as_field()
    mismatch: float = schema.MISMATCH.as_field()
    enrol_condition: str = schema.ENROL_CONDITION.as_field()
    test_condition: str = schema.TEST_CONDITION.as_field()
    train_condition: str = schema.TRAIN_CONDITION.as_field()
    uncertainty: str = schema.UNCERTAINTY.as_field()
    max_trials: int | None = schema.MAX_TRIALS.as_field()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        parse_fields(self)
        if self.speaker_rank > self.dimension:
            raise InputError(
                f"{format_parameter('speaker_rank')} must be at most {format_parameter('dimension')}, "
                f"{self.dimension}; got {self.speaker_rank}."
            )

    def replace(self, **changes: Any) -> Self:
        """Change some settings.

        Args:
            changes: values or their text forms. ``duration`` and ``condition`` set both sides of a trial. A new
                ``data`` brings its own defaults for the settings that were not changed.

        Returns:
            A changed copy.
        """
        for keyword in schema.BOTH_SIDES.keys() & changes.keys():
            changes = dict.fromkeys((side.name for side in schema.BOTH_SIDES[keyword]), changes.pop(keyword)) | changes
        if unknown := changes.keys() - SETTINGS.keys():
            raise InputError(f"There is no setting {min(unknown)[:60]!r}.")
        if "dimension" in changes:
            changes.setdefault("speaker_rank", min(self.speaker_rank, schema.DIMENSION.parse(changes["dimension"])))
        if "data" in changes:
            defaults = schema.DATA_DEFAULTS.get(schema.DATA.parse(changes["data"]), {})
            for name in {*defaults, *schema.DATA_DEFAULTS.get(self.data, ())}:
                if getattr(self, name) == self.get_default(name):
                    changes.setdefault(name, defaults.get(name, SETTINGS[name].default))
        return replace(self, **changes)

    def get_default(self, name: str) -> Any:
        """Return the default of the setting ``name`` for this data."""
        return schema.DATA_DEFAULTS.get(self.data, {}).get(name, SETTINGS[name].default)

    def simulator(self) -> "SimulatedDataset":
        """Return the simulated data set that these settings describe."""
        from explorer.datasets.simulator import SimulatedDataset

        return SimulatedDataset(self.dimension, self.speaker_rank, self.seed, self.heavy_tails, self.mismatch)

    def get_recipe(self) -> Recipe:
        """Return the hyperparameters among these settings."""
        return Recipe(**{name: getattr(self, name) for name in get_settings(Recipe)})

    def get_fp_name(self, q_gamma: bool, q_lambda: bool, q_y: bool, joint: bool = False) -> str:
        """Return the name of FP-PLDA with ``q_gamma``, ``q_lambda``, ``q_y`` and the ``joint`` basis on or off."""
        return format_fp_name(q_gamma, q_lambda, q_y, joint) + "-duration" * (self.uncertainty == "duration")

    @property
    def switched_system(self) -> str:
        """The name of the FP-PLDA that the switches, the basis and the uncertainty select."""
        return self.get_fp_name(self.q_gamma, self.q_lambda, self.q_y, self.basis == "joint")

    @property
    def paired_system(self) -> str:
        """The name of the WPCML that the pair choice selects."""
        return "wpcml-n" if self.pairs == "nearest" else "wpcml"

    @property
    def system_names(self) -> tuple[str, ...]:
        """`systems`, with ``fp-switches`` and ``wpcml-pairs`` replaced by the systems that they stand for."""
        resolved = {SWITCHED: self.switched_system, PAIRED: self.paired_system}
        return tuple(dict.fromkeys(resolved.get(name, name) for name in self.systems))

    def find_unused(self) -> set[str]:
        """Return the names of the hyperparameters and selectors that none of `systems` depends on."""
        systems = [get_system(name) for name in self.system_names]
        unused = {name for name in HYPERPARAMETERS if not any(system.takes(name) for system in systems)}
        return unused.union(*(names for system, names in _SELECTORS.items() if system not in self.systems))

    def changed(self) -> Mapping[str, str]:
        """Return the settings that differ from the defaults, as text that `replace` reads back exactly."""
        values = {name: value for name in SETTINGS if (value := getattr(self, name)) != self.get_default(name)}
        return {name: SETTINGS[name].format(value) for name, value in values.items()}

    def command_line(self, command: str = "compare") -> str:
        """Return the ``plda-explorer`` ``command`` that gives these results, without the settings that it ignores."""
        words, unused = ["plda-explorer", command], self.find_unused() if command == "compare" else set(SET_BY_TABLES)
        for name, text in self.changed().items():
            if name not in unused and (self.data == "simulated" or SETTINGS[name].group != "Simulator"):
                flag = name.replace("_", "-")
                words += {"true": [f"--{flag}"], "false": [f"--no-{flag}"]}.get(text, [f"--{flag}", text])
        return shlex.join(words)

    def python_lines(self) -> str:
        """Return the Python lines that define the same ``experiment``."""
        values = {name: getattr(self, name) for name in self.changed()}
        arguments = [
            f"{name}={str(value) if isinstance(value, Duration) else value!r}" for name, value in values.items()
        ]
        return f"from explorer.experiments import Experiment\n\nexperiment = Experiment({', '.join(arguments)})"


#: The schema: name → declaration of every field of `Settings`.
SETTINGS = get_settings(Settings)
#: The settings that the papers' tables fix.
SET_BY_TABLES = (
    *("systems", "cost", "gender", "same_gender", "within_shrinkage", "between_shrinkage"),
    *_SELECTORS[SWITCHED],
    *_SELECTORS[PAIRED],
)
