"""The declarations of an experiment's settings. Hyperparameters are declared with their systems."""

from dataclasses import replace
from typing import Any

from explorer.datasets.duration import Duration
from explorer.systems import Setting, get_system, wpcml
from explorer.systems.setting import FRACTION_STOPS

#: In `Settings.systems`: FP-PLDA as the switches and the basis set it, and WPCML as the pair choice sets it.
SWITCHED, PAIRED = "fp-switches", "wpcml-pairs"

_DURATION_STOPS = (0.5, 1, 1.5, 2, 3, 5, 8, 10, 15, 20, 30, 60)
_CONDITIONS = {"clean": "Clean", "room": "Room", "telephone": "Telephone"}


def _parse_systems(value: Any) -> tuple[str, ...]:
    names = filter(None, (name.strip().lower() for name in (value.split(",") if isinstance(value, str) else value)))
    if not (systems := [name if name in (SWITCHED, PAIRED) else get_system(name).name for name in names]):
        raise ValueError(value)
    return tuple(dict.fromkeys(systems))


def _parse_cost(value: Any) -> str:
    from explorer.evaluation import Cost

    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    Cost.parse(text)
    return text


def _declare_duration(side: str, label: str, default: Duration) -> Setting:
    return Setting(
        f"{side}_duration",
        label,
        f"{label} cuts: seconds such as 2, a range such as 1:10, or whole.",
        default,
        "duration",
        convert=Duration.parse,
        metavar="SECONDS",
        group="Duration",
        stops=_DURATION_STOPS,
    )


def _declare_condition(side: str, label: str, choices: dict[str, str]) -> Setting:
    text = f"The recording condition of the {label.lower()} speech; the channels are simulated."
    return Setting(f"{side}_condition", label, text, next(iter(choices)), "choice", choices, group="Condition")


def _declare_switch(name: str, label: str, text: str) -> Setting:
    return Setting(name, label, text, True, "boolean", group="FP-PLDA")


DATA = Setting(
    "data",
    "Data",
    "The bundled i-vectors or neural embeddings, or the simulator.",
    "bundled",
    "choice",
    {"bundled": "Real speech", "neural": "Neural", "simulated": "Simulated"},
    group="Data",
)
SYSTEMS = Setting(
    "systems",
    "Systems",
    f"Names such as cosine, plda or fp-gly-joint. {SWITCHED} and {PAIRED} follow the options below.",
    ("plda", SWITCHED, PAIRED),
    "systems",
    {SWITCHED: "FP-PLDA, as the switches set it", PAIRED: "WPCML, as the pair choice sets it"},
    convert=_parse_systems,
    metavar="NAME[,NAME...]",
    group="Systems",
)
#: Data → the defaults that differ there.
DATA_DEFAULTS: dict[str, dict[str, Any]] = {
    "neural": {
        "systems": ("cosine", "plda", "plda-shrinkage", SWITCHED),
        "train_duration": Duration(1, 10),
        "gamma": None,
    },
    "simulated": {"gamma": None},
}

#: What auto gives on the bundled i-vectors, as a number at which the slider opens.
GAMMA = replace(wpcml.GAMMA, default=0.008)

ENROL_DURATION = _declare_duration("enrol", "Enrolment", Duration(1, 10))
TEST_DURATION = _declare_duration("test", "Test", Duration(1, 10))
TRAIN_DURATION = _declare_duration("train", "Training", Duration(8, 20))
ENROL_CONDITION = _declare_condition("enrol", "Enrolment", _CONDITIONS)
TEST_CONDITION = _declare_condition("test", "Test", _CONDITIONS)
TRAIN_CONDITION = _declare_condition("train", "Training", {"all": "All", "clean": "Clean"})
#: Keyword → the settings that it sets for both sides of a trial.
BOTH_SIDES = {"duration": (ENROL_DURATION, TEST_DURATION), "condition": (ENROL_CONDITION, TEST_CONDITION)}

Q_GAMMA = _declare_switch("q_gamma", "Q_Γ", "Q_Gamma: keep the diagonal of each precision.")
Q_LAMBDA = _declare_switch("q_lambda", "Q_Λ", "Q_Lambda: diagonalise the residual.")
Q_Y = _declare_switch("q_y", "Q_Y", "Q_Y: diagonalise the speaker posterior.")
BASIS = Setting(
    "basis",
    "Basis of Q_Λ",
    "The basis in which Q_Lambda diagonalises.",
    "paper",
    "choice",
    {"paper": "Paper's", "joint": "Joint"},
    group="FP-PLDA",
)
UNCERTAINTY = Setting(
    "uncertainty",
    "Uncertainty",
    f"What {SWITCHED} uses: the embeddings' own uncertainty, or one fitted from durations, as when they have none.",
    "own",
    "choice",
    {"own": "The embeddings' own", "duration": "Fitted from durations"},
)
PAIRS = Setting(
    "pairs",
    "Dissimilar pairs",
    "WPCML: which dissimilar pairs to learn from.",
    "nearest",
    "choice",
    {"nearest": "Nearest", "random": "Random"},
    group="WPCML",
)

COST = Setting(
    "cost",
    "Cost",
    "The cost of minDCF: sre08, sre10, ivec14, voxsrc, a prior, or prior,miss,false_accept.",
    "sre08",
    "text",
    convert=_parse_cost,
    metavar="COST",
    group="Trials",
)
SAME_GENDER = Setting(
    "same_gender",
    "Same-gender trials only",
    "Count same-gender trials only, as the papers do.",
    False,
    "boolean",
    group="Trials",
)
GENDER = Setting(
    "gender", "Gender", "Count only the trials within one gender.", None, "text", none_text="all", metavar="f|m"
)
ENROL_CUTS = Setting(
    "enrol_cuts", "Cuts per enrolment", "The number of cuts in an enrolment.", 1, "integer", bounds=(1, 5)
)
MAX_TRIALS = Setting(
    "max_trials",
    "Most trials",
    "Use a random subset of each speaker's cuts if all of them would give more trials; or all.",
    2_500_000,
    "integer",
    bounds=(1000, 10**12),
    none_text="all",
)

DIMENSION = Setting(
    "dimension",
    "M, size of an i-vector",
    "Simulator: the dimension M of the i-vectors.",
    100,
    "integer",
    bounds=(10, 600),
    group="Simulator",
    stops=(20, 50, 100, 200, 400, 600),
)
SPEAKER_RANK = Setting(
    "speaker_rank",
    "S, speaker dimensions",
    "Simulator: the true speaker rank S, at most M.",
    70,
    "integer",
    bounds=(2, 200),
    group="Simulator",
    stops=(10, 20, 40, 70, 120, 200),
)
HEAVY_TAILS = Setting(
    "heavy_tails",
    "Heavy tails",
    "Simulator: 0 is Gaussian, 1 is Student's t with 3 degrees of freedom.",
    0.0,
    group="Simulator",
    stops=FRACTION_STOPS,
)
MISMATCH = Setting(
    "mismatch",
    "Train/test mismatch",
    "Simulator: from 0 to 1, how far the evaluation domain is from the training domain.",
    0.0,
    group="Simulator",
    stops=FRACTION_STOPS,
)
