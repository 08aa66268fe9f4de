"""A report's results as tables, for the page and for a spreadsheet."""

import gzip
import io
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from markupsafe import Markup
from scipy.special import expit

from explorer.compute.threads import split_into_blocks
from explorer.dashboard.components import markup
from explorer.evaluation import Evaluation
from explorer.evaluation.calibration_curves import compute_bayes_error, compute_cross_entropy, compute_tippett_curve
from explorer.experiments.report import Report
from explorer.experiments.report.tables import replace_control_characters
from explorer.experiments.result_table import ResultTable
from explorer.files.delimited.spreadsheet import encode_csv
from explorer.files.trials import TrialList
from explorer.models.calibration import Calibration
from explorer.plots.colours import assign_strokes

_BLOCK_ROW_COUNT = 20_000
_MAX_CELL_LENGTH = 80
_MAX_NAME_LENGTH = 30
_SYSTEM = Markup('<span class="system" title="{}"><i style="border-top: 3px {} {}"></i>{}</span>')


def abbreviate_names(names: Collection[str]) -> dict[str, str]:
    """Return each of ``names`` → a distinct label that fits in a legend."""
    labels = [
        name if len(name) <= _MAX_NAME_LENGTH else f"{name[:10]}…{name[11 - _MAX_NAME_LENGTH :]}" for name in names
    ]
    if len(set(labels)) < len(labels):
        labels = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
    return dict(zip(names, labels, strict=True))


def render_report_table(table: ResultTable, report: Report) -> Markup:
    """Render a ``table`` of ``report``, with each interval under its value and each system in its curves' stroke."""
    columns = {
        heading: [_shorten_text(cell) for cell in cells]
        for heading, *cells in zip(table.columns, *table.texts(), strict=True)
    }
    for metric in [heading.removesuffix(" low") for heading in columns if heading.endswith(" low")]:
        heading = metric if metric in columns else f"{metric} difference"
        cells = zip(columns[heading], columns.pop(f"{metric} low"), columns.pop(f"{metric} high"), strict=True)
        columns[heading] = [markup.render_with_note(value, f"{low} to {high}") for value, low, high in cells]
    short_names = abbreviate_names(report.scores)
    labels = {
        name: _SYSTEM.format(name, dash if dash in ("solid", "dotted") else "dashed", colour, short_names[name])
        for name, (colour, dash) in zip(report.scores, assign_strokes(report.scores), strict=True)
    }
    columns["System"] = [labels[record["System"]] for record in table.records()]
    text_column_count = next(index for index, spec in enumerate(table.columns.values()) if spec)
    return markup.render_grid(columns, zip(*columns.values(), strict=True), table.title, text_column_count)


def convert_to_percent(table: ResultTable) -> ResultTable:
    """Return ``table`` for a CSV file: unformatted, with each rate as a percentage and ``%`` in its heading."""
    is_rate = [spec.endswith("%") for spec in table.columns.values()]
    headings = [heading + " %" * flag for heading, flag in zip(table.columns, is_rate, strict=True)]
    rows = [
        tuple(100 * cell if flag and cell is not None else cell for cell, flag in zip(row, is_rate, strict=True))
        for row in table.rows
    ]
    return ResultTable(table.title, table.note, dict.fromkeys(headings, ""), rows)


def build_curve_table(plot: str, evaluations: Mapping[str, Evaluation]) -> ResultTable:
    """Return the points of the ``plot`` ``tippett``, ``bayes_error`` or ``cross_entropy`` of ``evaluations``."""
    rows, columns = [], {}
    for name, result in evaluations.items():
        if plot == "tippett":
            rates = compute_tippett_curve(result)
            columns = {
                "Log-likelihood ratio": rates.thresholds,
                "Targets at or above %": 100 * (1 - rates.miss_rates),
                "Non-targets at or above %": 100 * rates.false_accept_rates,
            }
        else:
            curve = compute_bayes_error(result) if plot == "bayes_error" else compute_cross_entropy(result)
            columns = {
                "Target prior": expit(curve.prior_log_odds),
                "Actual": curve.actual,
                "Minimum": curve.minimum,
                "Prior alone": curve.reference,
            }
        rows += [(name, *row) for row in zip(*(column.tolist() for column in columns.values()), strict=True)]
    return ResultTable(plot, "", dict.fromkeys(["System", *columns], ""), rows)


def render_first_trials(trials: TrialList) -> Markup:
    """Render the first target and the first non-target of ``trials``, to show how the columns were interpreted."""
    labels = trials.labels()
    columns = _get_columns(trials[np.array([labels.argmax(), labels.argmin()])])
    columns["Score"] = [markup.format_signed(score, ".6g") for score in columns["Score"]]
    rows = [list(map(_shorten_text, row)) for row in zip(*columns.values(), strict=True)]
    return markup.render_grid(columns, rows, "Two trials, as they were read", text_columns=len(columns) - 1)


def encode_calibrated_scores(trials: TrialList, calibration: Calibration, compress: bool) -> bytes:
    """Return a CSV file of ``trials`` with the log-likelihood ratios of ``calibration``; gzipped if ``compress``."""
    content = io.BytesIO()
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=1) if compress else nullcontext(content) as file:
        for rows in split_into_blocks(len(trials), _BLOCK_ROW_COUNT):
            block = trials[rows]
            ratios = calibration.apply(block.values(), allow_mismatch=True)
            columns = _get_columns(block) | {"Log-likelihood ratio": ratios.tolist()}
            lines = encode_csv(list(columns), zip(*columns.values(), strict=True))
            file.write(lines.partition(b"\n")[2] if rows.start else lines)
    return content.getvalue()


def _get_columns(trials: TrialList) -> dict[str, list[Any]]:
    sides = {"Enrolment": trials.enrol, "Test": trials.test}
    # Only these rows become Python strings, however many ids the file has.
    columns = {name: ids.dictionary.take(ids.codes).to_pylist() for name, ids in sides.items() if ids is not None}
    if trials.is_side_b is not None:
        columns["Side"] = np.where(trials.is_side_b, "b", "a").tolist()
    labels = np.where(trials.labels(), "target", "nontarget").tolist()
    return columns | {"Label": labels, "Score": trials.values().tolist()}


def _shorten_text(text: str) -> str:
    return replace_control_characters(text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…")
