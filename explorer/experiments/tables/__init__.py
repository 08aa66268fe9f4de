"""The papers' tables, recomputed on an experiment's data with same-gender trials, beside the papers' own figures."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

from explorer.compute.progress import track
from explorer.datasets.duration import Duration
from explorer.errors import InputError
from explorer.evaluation import Evaluation
from explorer.experiments.experiment import Experiment
from explorer.experiments.result_table import ResultTable
from explorer.experiments.tables import paper_figures as paper

#: Lei evaluates on long telephone speech.
LEI_SETTINGS = {"duration": 30, "condition": "telephone"}

_RATES = {"EER %": ".2f", "paper's EER %": ".3g"}
_COSTS = {"minDCF08 × 1000": ".0f", "paper's minDCF08": "d"}
_TIMES = {"µs per utterance": ".2f", "µs per set": ".2f", "ns per trial": ",.1f"}
_CONDITIONS = list(paper.CUMANI_CONDITIONS)


def corpus_notice(experiment: Experiment) -> str:
    """Return the caveat that accompanies our figures wherever they stand beside the papers'."""
    channels = " Room and telephone channels are simulated." * (len(experiment.dataset.conditions) > 1)
    return (
        f"Our figures are measured on: {experiment.dataset.label}.{channels} The papers' are theirs, measured on NIST "
        "and NUANCE speech that we cannot distribute. The corpora differ, so compare the order of the systems, not "
        "the numbers."
    )


def apply_paper_protocol(experiment: Experiment, **changes: object) -> Experiment:
    """Return ``experiment`` with same-gender trials, if genders are known, and the ``changes`` that its data allows."""
    if not experiment.dataset.has_durations and any(name.endswith("duration") for name in changes):
        raise InputError("It needs speech cut to given durations, and embeddings cannot be cut.")
    if len(experiment.dataset.conditions) == 1:
        changes = {name: value for name, value in changes.items() if not name.endswith("condition")}
    return experiment.replace(same_gender=bool(experiment.trials.genders), **changes)


def table_i(experiment: Experiment) -> ResultTable:
    """Return Cumani's Table I: the measured costs of naive PLDA, optimised PLDA and FP-PLDA."""
    return _build_cost_table("Cumani's Table I: the cost of PLDA and FP-PLDA", experiment, paper.TABLE_I)


def table_ii(experiment: Experiment) -> ResultTable:
    """Return Cumani's Table II: the measured costs of the eight settings of the switches."""
    return _build_cost_table("Cumani's Table II: the cost of each diagonalisation", experiment, paper.TABLE_II)


def table_ii_growth(_: Experiment) -> ResultTable:
    """Return Table II's orders beside measured exponents. It always uses simulated i-vectors, whose size can vary."""
    from explorer.experiments.growth import SIZES, STEPS, growth

    rows = []
    for name, orders in {"plda": paper.TABLE_I["plda"], **paper.TABLE_II}.items():
        in_m, in_s = growth(name, "M").exponents, growth(name, "S").exponents
        measured = [f"M^{round(m, 1) + 0:.1f} S^{round(s, 1) + 0:.1f}" for m, s in zip(in_m, in_s, strict=True)]
        rows.append((name, *(cell for pair in zip(orders, measured, strict=True) for cell in pair)))
    (low_m, rank), (dimension, low_s) = SIZES["M"][-3], SIZES["S"][-3]
    high_m, high_s = SIZES["M"][-1][0], SIZES["S"][-1][1]
    note = (
        f"Log-log slopes of time on simulated i-vectors: M from {low_m} to {high_m} at S = {rank}, "
        f"and S from {low_s} to {high_s} at M = {dimension}."
    )
    headings = [heading for step in STEPS for heading in (f"paper's, per {step}", f"measured, per {step}")]
    return ResultTable("Cumani's Table II: growth with M and S", note, dict.fromkeys(["System", *headings], ""), rows)


def table_iv(experiment: Experiment) -> ResultTable:
    """Return Cumani's Table IV: whole recordings, with and without the covariances in training."""
    whole, index = apply_paper_protocol(experiment, duration="whole"), _find_paper_condition(experiment)
    rows = []
    for name, figures in paper.TABLE_IV.items():
        ours, (eer, cost_08, cost_10) = whole.evaluation(name), figures[index]
        rows.append((name, *_interleave(ours, eer, cost_08), 1000 * ours.min_dcf("sre10"), cost_10))
    columns = {"System": ""} | _RATES | _COSTS | {"minDCF10 × 1000": ".0f", "paper's minDCF10": "d"}
    note = f"Training cuts last {whole.settings.train_duration.label}. {_describe_conditions([whole])}"
    return ResultTable("Cumani's Table IV: whole recordings", note, columns, rows)


def table_v(experiment: Experiment, by_condition: bool = False) -> ResultTable:
    """Recompute Cumani's Table V: ranges of duration, on both sides of a trial.

    Args:
        experiment: gives the data and the training settings.
        by_condition: cover the paper's five conditions and their mean, not only the experiment's own condition.
    """
    experiments = [experiment]
    if by_condition and len(experiment.dataset.conditions) > 1:
        experiments = [experiment.replace(enrol_condition=enrol, test_condition=test) for enrol, test in _CONDITIONS]
    rows: list[tuple] = []
    for (duration, name), figures in track(paper.TABLE_V.items(), "Table V"):
        label, gains = Duration.parse(duration).label, []
        for each in experiments:
            cut, index = apply_paper_protocol(each, duration=duration), _find_paper_condition(each)
            ours, plda = cut.evaluation(name), cut.evaluation("plda")
            our_gain = _compute_gain((ours.eer, ours.min_dcf()), (plda.eer, plda.min_dcf()))
            gains.append((our_gain, _compute_gain(figures[index], paper.TABLE_V[duration, "plda"][index])))
            shown = (None, None) if name == "plda" else gains[-1]
            rows.append((label, name, *_interleave(ours, *figures[index]), *shown, _format_condition(each)))
        if len(experiments) > 1 and name != "plda":
            rows.append((label, name, *[None] * 4, *map(fmean, zip(*gains, strict=True)), "mean"))
    order = [*map(_format_condition, experiments), "mean"]
    rows.sort(key=lambda row: order.index(row[-1]))
    columns = {"Duration": "", "System": ""} | _RATES | _COSTS
    columns |= {"Gain %": ".1f", "paper's gain %": ".1f", "Condition": ""}
    note = f"{_describe_conditions(experiments)} A gain is the mean reduction of PLDA's EER and minDCF08."
    return ResultTable("Cumani's Table V: cuts of variable duration", note, columns, rows)


def table_vi(experiment: Experiment) -> ResultTable:
    """Return Cumani's Table VI: tests of 1–2 s, with the size of a model and the time of one verification."""
    short = apply_paper_protocol(experiment, test_duration="1:2")

    def get_seconds(name: str) -> float:
        measured = short.measurement(name)
        return measured.seconds_per_utterance + measured.seconds_per_set + measured.seconds_per_trial

    rows = []
    for name, (eer, cost, size, time) in paper.TABLE_VI.items():
        kilobytes, ratio = short.measurement(name).bytes_per_model / 1000, get_seconds(name) / get_seconds("plda")
        rows.append((name, *_interleave(short.evaluation(name), eer, cost), kilobytes, size, ratio, time))
    columns = {"System": ""} | _RATES | _COSTS
    columns |= {"Model KB": ".1f", "paper's KB": "g", "Time ÷ PLDA's": ".1f", "paper's time": "g"}
    note = (
        f"Enrolment cuts last {short.settings.enrol_duration.label}. The time is for preparing one test and scoring it "
        f"once, at {_format_sizes(short)}. The paper's figures are for NUANCE's short sentences, at M = 400, S = 200."
    )
    return ResultTable("Cumani's Table VI: very short tests", note, columns, rows)


def lei_by_gender(experiment: Experiment, gender: str) -> ResultTable:
    """Return Lei's Table 1 if ``gender`` is ``m``, or Table 2 if it is ``f``, on long telephone speech."""
    within = _apply_lei_protocol(experiment, gender=gender)
    rows = []
    for name, (eer, cost) in (paper.LEI_BY_GENDER[gender] | {"plda": (None, None)}).items():
        ours = within.evaluation(name)
        rows.append((name, 100 * ours.eer, eer, ours.min_dcf("sre08") / 10, cost))
    title = "Lei's Table 1: male speakers" if gender == "m" else "Lei's Table 2: female speakers"
    note = f"{_describe_lei_settings(within)} minDCF08 is unnormalised, as in the paper, which uses NIST SRE 2008."
    return ResultTable(title, note, {"System": ""} | _RATES | {"minDCF08": ".3f", "paper's minDCF08": ".3f"}, rows)


def lei_table_3(experiment: Experiment) -> ResultTable:
    """Return Lei's Table 3: five cuts per enrolment, on long telephone speech."""
    pooled = _apply_lei_protocol(experiment, enrol_cuts=5)
    rows = []
    for name, (eer, cost) in (paper.LEI_TABLE_3 | {"plda": (None, None)}).items():
        ours = pooled.evaluation(name)
        rows.append((name, 100 * ours.eer, eer, ours.min_dcf("ivec14"), cost))
    note = f"{_describe_lei_settings(pooled)} The paper's figures are for the NIST 2014 challenge's evaluation subset."
    columns = {"System": ""} | _RATES | {"minDCF14": ".3f", "paper's minDCF14": ".3f"}
    return ResultTable("Lei's Table 3: five cuts per enrolment", note, columns, rows)


TABLES: dict[str, Callable[[Experiment], ResultTable]] = {
    "I": table_i,
    "II": table_ii,
    "growth": table_ii_growth,
    "IV": table_iv,
    "V": partial(table_v, by_condition=True),
    "VI": table_vi,
    "1": partial(lei_by_gender, gender="m"),
    "2": partial(lei_by_gender, gender="f"),
    "3": lei_table_3,
}


def _interleave(ours: Evaluation, eer: float, cost: float) -> tuple[float, float, float, float]:
    return 100 * ours.eer, eer, 1000 * ours.min_dcf("sre08"), cost


def _compute_gain(errors: tuple[float, float], baseline: tuple[float, float]) -> float:
    return fmean(100 - 100 * value / base if base else 0 for value, base in zip(errors, baseline, strict=True))


def _find_paper_condition(experiment: Experiment) -> int:
    """The index of the paper's nearest condition. Room against telephone is nearest to its condition 3."""
    pair = tuple(sorted((experiment.settings.enrol_condition, experiment.settings.test_condition)))
    return _CONDITIONS.index(pair if pair in _CONDITIONS else ("clean", "telephone"))


def _format_condition(experiment: Experiment) -> str:
    return f"{experiment.settings.enrol_condition}–{experiment.settings.test_condition}"


def _describe_conditions(experiments: list[Experiment]) -> str:
    names = list(paper.CUMANI_CONDITIONS.values())
    pairs = (f"{names[_find_paper_condition(each)]} beside our {_format_condition(each)}" for each in experiments)
    return f"The paper's figures are for NIST SRE 2010, female speakers: condition {'; '.join(pairs)}."


def _format_sizes(experiment: Experiment) -> str:
    return f"M = {experiment.trainer.train.dimension}, S = {experiment.trainer.get_rank(experiment.recipe('plda'))}"


def _apply_lei_protocol(experiment: Experiment, **changes: object) -> Experiment:
    return apply_paper_protocol(experiment, **(LEI_SETTINGS if experiment.dataset.has_durations else {}), **changes)


def _describe_lei_settings(experiment: Experiment) -> str:
    settings = experiment.settings
    cuts = f"Cuts of {settings.test_duration.label}, {settings.test_condition}; " * experiment.dataset.has_durations
    return f"{cuts}β = {settings.beta:g}, γ = {experiment.recipe('wpcml').gamma:g}. The paper's PLDA is plda-channel."


def _build_cost_table(title: str, experiment: Experiment, orders: dict[str, tuple[str, str, str]]) -> ResultTable:
    rows = []
    for name, order in orders.items():
        measured = experiment.measurement(name)
        times = 1e6 * measured.seconds_per_utterance, 1e6 * measured.seconds_per_set, 1e9 * measured.seconds_per_trial
        rows.append((name, ", ".join(order), *times, measured.bytes_per_posterior, measured.bytes_per_model))
    columns = {"System": "", "paper's orders": ""} | _TIMES | {"Bytes per posterior": ",d", "Bytes per model": ",d"}
    note = f"Measured on one thread here, at {_format_sizes(experiment)}. Orders are per utterance, set and trial."
    return ResultTable(title, note, columns, rows)
