"""The tables of a report, defined once for the terminal, the HTML file, the page and pandas."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from unicodedata import category

import numpy as np

from explorer.experiments.result_table import ResultTable
from explorer.experiments.score_report import get_named_thresholds

if TYPE_CHECKING:
    from explorer.experiments.report import Report, Summary

#: Doddington's rule of 30: with that many independent errors, a rate is within 30 % at 90 % confidence.
MIN_ERROR_COUNT = 30
WORST_TRIAL_COUNT = 10

_RATE, _COST, _THRESHOLD, _COUNT = ".3%", ".4f", ".9g", ","
_FEW_ERRORS = "few errors"


def replace_control_characters(text: str) -> str:
    """Return ``text`` with U+FFFD for each character that a terminal or a browser would not show as text."""
    return "".join(each if each.isprintable() or category(each) == "Zs" else "\ufffd" for each in text)


def _build_systems_table(report: "Report") -> ResultTable:
    cost, first = report.cost, next(iter(report.summaries.values()))
    columns = {"System": "", "EER": _RATE, "EER low": _RATE, "EER high": _RATE, "minDCF": _COST, "actDCF": _COST}
    columns |= {"Cllr": _COST, "minCllr": _COST, "EER difference": "+.3%", "Verdict": ""}
    rows = [
        (
            name,
            summary["eer"],
            *_get_ends(summary.get("intervals", {}).get("eer")),
            summary["min_dcf"][cost.name],
            summary["actual_dcf"][cost.name],
            summary["cllr"],
            summary["min_cllr"],
            *map(summary.get("difference", {}).get("eer", {}).get, ("value", "verdict")),
        )
        for name, summary in report.summaries.items()
    ]
    note = (
        f"{first['targets']:,} targets, {first['nontargets']:,} non-targets. The DCF has {cost}. "
        "Cllr (bits) and actDCF read the scores as natural-log likelihood ratios."
        + " Low and high bound a 95 % interval, from resampling speakers."
        * ("intervals" in first)
    )
    return _make_table("Systems", note, columns, rows)


def _build_differences_table(report: "Report") -> ResultTable:
    columns = {"Condition": "", "System": ""}
    for metric, number_format in (("EER", "+.3%"), ("minDCF", "+.4f")):
        columns |= {f"{metric} difference": number_format, f"{metric} low": number_format}
        columns |= {f"{metric} high": number_format, f"{metric} verdict": ""}
    pooled = [("all", name, summary) for name, summary in report.summaries.items()]
    rows = []
    for condition, name, summary in [*pooled, *_iterate_conditions(report)]:
        if difference := summary.get("difference"):
            eer, min_dcf = difference["eer"], difference["min_dcf"][report.cost.name]
            higher_eer = summary["eer"] - min(eer["value"], 0)
            has_few_errors = higher_eer * min(summary["targets"], summary["nontargets"]) < MIN_ERROR_COUNT
            rows.append((condition, name, *eer.values(), *min_dcf.values(), _FEW_ERRORS * has_few_errors))
    note = (
        f"Each system minus {next(iter(report.scores))}, with a 95 % interval from the same draws of the speakers. "
        '"Not significant" is not evidence that two systems match. The intervals are not corrected for multiple '
        f'comparisons. "{_FEW_ERRORS.capitalize()}": both EERs rest on under {MIN_ERROR_COUNT} errors of one type.'
    )
    return _make_table("Paired differences", note, columns | {"Note": ""}, rows)


def _build_conditions_table(report: "Report") -> ResultTable:
    columns = {"Condition": "", "System": "", "Targets": _COUNT, "Non-targets": _COUNT, "EER": _RATE}
    columns |= {"EER low": _RATE, "EER high": _RATE, "minDCF": _COST, "actDCF": _COST, "Cllr": _COST}
    columns |= {"Misses": _RATE, "False accepts": _RATE, "Note": ""}
    point_name, rows = _select_operating_point(report), []
    for condition, name, summary in _iterate_conditions(report):
        point = get_named_thresholds(summary, "pooled_thresholds")[point_name]
        rows.append(
            (
                condition,
                name,
                *map(summary.get, ("targets", "nontargets", "eer")),
                *_get_ends(summary.get("intervals", {}).get("eer")),
                *(summary.get(metric, {}).get(report.cost.name) for metric in ("min_dcf", "actual_dcf")),
                summary.get("cllr"),
                point["miss_rate"],
                point["false_accept_rate"],
                _FEW_ERRORS * (min(point["misses"], point["false_accepts"]) < MIN_ERROR_COUNT),
            )
        )
    note = (
        f"Misses and false accepts are at each system's threshold on all trials ({point_name}), where a bias between "
        f'groups shows. "{_FEW_ERRORS.capitalize()}" marks fewer than {MIN_ERROR_COUNT} misses or false accepts, too '
        "few for a reliable rate."
    )
    return _make_table("Conditions", note, columns, rows)


def _build_costs_table(report: "Report") -> ResultTable:
    columns = {"System": "", "Cost": "", "Prior": ".4g", "Miss": ".4g", "False accept": ".4g"}
    columns |= dict.fromkeys(("minDCF", "actDCF", "minDCF low", "minDCF high"), _COST)
    rows = [
        (
            name,
            cost,
            *parameters.values(),
            summary["min_dcf"][cost],
            summary["actual_dcf"][cost],
            *_get_ends(summary.get("intervals", {}).get("min_dcf", {}).get(cost)),
        )
        for name, summary in report.summaries.items()
        for cost, parameters in summary["costs"].items()
    ]
    return _make_table("Costs", "", columns, rows)


def _build_thresholds_table(report: "Report") -> ResultTable:
    columns = {"System": "", "Threshold for": "", "Accept from": _THRESHOLD, "Misses": _RATE, "False accepts": _RATE}
    rows = []
    for name, summary in report.summaries.items():
        for point_name, point in get_named_thresholds(summary).items():
            counts = point["miss_rate"] * summary["targets"], point["false_accept_rate"] * summary["nontargets"]
            rows.append((name, point_name, *point.values(), _FEW_ERRORS * (round(min(counts)) < MIN_ERROR_COUNT)))
    note = f'"{_FEW_ERRORS.capitalize()}": under {MIN_ERROR_COUNT} of one type, so expect other rates on new trials.'
    return _make_table("Thresholds", note, columns | {"Note": ""}, rows)


def _build_spoof_table(report: "Report") -> ResultTable:
    columns = {"System": "", "Spoof trials": _COUNT, "EER against spoofs": _RATE, "EER as non-targets": _RATE}
    point_name = _select_operating_point(report)
    rows = [
        (
            name,
            *map(spoof.get, ("trials", "eer", "eer_as_nontargets")),
            get_named_thresholds(spoof, "pooled_thresholds")[point_name]["false_accept_rate"],
        )
        for name, summary in report.summaries.items()
        if (spoof := summary.get("spoof"))
    ]
    note = f"Every other figure excludes the spoof trials. Acceptance is at each system's threshold ({point_name})."
    return _make_table("Spoof trials", note, columns | {"Spoofs accepted": _RATE}, rows)


def _build_worst_trials_table(report: "Report") -> ResultTable:
    trials, rows = report.trials, []
    for name in report.scores:
        scores = report.get_scores(name)
        for label, mask, sign in (("target", trials.labels(), 1), ("non-target", ~trials.labels(), -1)):
            indices = np.flatnonzero(mask)
            worst = indices[np.argsort(sign * scores[indices], kind="stable")[:WORST_TRIAL_COUNT]]
            # Only these rows become Python strings, however many ids there are.
            enrol, test = (
                [None] * len(worst) if side is None else side.dictionary.take(side.codes[worst]).to_pylist()
                for side in (trials.enrol, trials.test)
            )
            rows += [(name, label, *cells) for cells in zip(enrol, test, scores[worst].tolist(), strict=True)]
    columns = {"System": "", "Label": "", "Enrolment": "", "Test": "", "Score": ".6g"}
    note = "The lowest-scoring targets and the highest-scoring non-targets: check their labels and their audio."
    return _make_table("Worst trials", note, columns, rows)


def _select_operating_point(report: "Report") -> str:
    """The name of the first given threshold, else false-accept rate, else cost; by default the equal-error point."""
    names = list(get_named_thresholds(next(iter(report.summaries.values()))))
    if report.thresholds or report.false_accept_rates:
        return next(name for name in names if name.startswith("given" if report.thresholds else "false accepts"))
    return f"least cost, {report.cost.name}" if report.costs else names[0]


def _iterate_conditions(report: "Report") -> Iterator[tuple[str, str, "Summary"]]:
    for condition in next(iter(report.summaries.values())).get("conditions", ()):
        for name, summary in report.summaries.items():
            yield condition, name, summary["conditions"][condition]


def _get_ends(interval: dict[str, float] | None) -> tuple[float | None, float | None]:
    return (interval["low"], interval["high"]) if interval else (None, None)


def _make_table(title: str, note: str, columns: dict[str, str], rows: list[tuple[Any, ...]]) -> ResultTable:
    """A table without the columns that have no value in any row."""
    kept = [index for index in range(len(columns)) if not rows or any(row[index] is not None for row in rows)]
    headings = list(columns.items())
    return ResultTable(
        title, note, dict(headings[index] for index in kept), [tuple(row[index] for index in kept) for row in rows]
    )


TABLE_BUILDERS: dict[str, Callable[["Report"], ResultTable]] = {
    "systems": _build_systems_table,
    "differences": _build_differences_table,
    "conditions": _build_conditions_table,
    "spoof": _build_spoof_table,
    "costs": _build_costs_table,
    "thresholds": _build_thresholds_table,
    "worst_trials": _build_worst_trials_table,
}
