"""``plda-explorer eval``."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.options.files import Columns, EnrolMap, Key, KeyColumns, file_option
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.experiments.report import Report
    from explorer.experiments.result_table import ResultTable

_TEXT_WIDTH = 120


def evaluate(
    # Text, not Path, which would normalise the names that key the JSON.
    scores: Annotated[
        list[str],
        typer.Argument(metavar="SCORES...", help="Score files, with labels or --key. The first is the baseline."),
    ],
    key: Key = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")] = False,
    cost: Annotated[
        list[str] | None,
        typer.Option(metavar="PRIOR[,MISS,FA]", help="A further cost, such as 0.01 or 0.01,10,1. May be repeated."),
    ] = None,
    false_accept: Annotated[
        list[float] | None,
        typer.Option(metavar="RATE", help="Find the threshold for this false-accept rate; 0.01 and 0.001 by default."),
    ] = None,
    threshold: Annotated[
        list[float] | None, typer.Option(metavar="SCORE", help="Give the error rates at this threshold.")
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add 95 % intervals, by resampling speakers. Several files imply it.")
    ] = False,
    utt2spk: Annotated[
        Path | None, file_option("--utt2spk", help="The speakers to resample. By default the target trials imply them.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Split the trials by a column of the key, gender or duration. Repeatable."),
    ] = None,
    spk2gender: Annotated[
        Path | None, file_option("--spk2gender", help="Lines 'speaker gender'; implies --by gender.")
    ] = None,
    utt2dur: Annotated[
        list[Path] | None, file_option("--utt2dur", help="Lines 'id seconds'; implies --by duration. Repeatable.")
    ] = None,
    duration_bands: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="The edges of the duration bands; 2,5,10,20,40 by default.")
    ] = None,
    enrol_map: EnrolMap = None,
    det: Annotated[
        Path | None, file_option("--det", "--plot", help="Save the DET curves: .png, .svg, .pdf or .html.")
    ] = None,
    report: Annotated[
        Path | None, file_option(metavar="FILE.html", help="Save the tables and plots as one HTML file.")
    ] = None,
    columns: Columns = None,
    key_columns: KeyColumns = None,
) -> None:
    """Give the error rates, costs and thresholds of score files, and compare them.

    Higher scores mean the same speaker, and a trial is accepted when its score is at least the threshold. Each file
    after the first also gets its paired difference from the first.

    \b
    Examples:
      plda-explorer eval scores --key trials --cost 0.01 --intervals --det det.png
      plda-explorer eval a.scores b.scores --key key.tsv --by gender --report report.html
    """
    from explorer.evaluation import Cost
    from explorer.experiments.report.conditions import DURATION_BAND_EDGES
    from explorer.experiments.report.reading import read_report

    costs = [Cost.parse(each) for each in cost or []]
    try:
        band_edges = [float(edge) for edge in duration_bands.split(",")] if duration_bands else DURATION_BAND_EDGES
    except ValueError as error:
        raise InputError(f"--duration-bands must be numbers separated by commas; got {duration_bands!r}.") from error
    inputs = [*scores, key, utt2spk, spk2gender, enrol_map, *(utt2dur or [])]
    if det is not None:
        from explorer.plots.det_export import get_export_format, save_det

        get_export_format(validate_output_path(det, *inputs))
    if report is not None:
        from explorer.plots.report import save_report

        validate_output_path(report, *inputs)
    with progress_bars():
        results = read_report(
            scores,
            key,
            by=by or (),
            intervals=intervals,
            utt2spk=utt2spk,
            spk2gender=spk2gender,
            utt2dur=utt2dur or (),
            enrol_map=enrol_map,
            duration_bands=band_edges,
            columns=columns,
            key_columns=key_columns,
            ids=report is not None,
            costs=costs,
            false_accept_rates=false_accept or None,
            thresholds=threshold or (),
            command=format_command_line(),
        )
        text = json.dumps(results.to_dict(), indent=2) if as_json else _format_report(results)
        if det is not None:
            save_det(results.evaluations, det, results.cost)
        if report is not None:
            save_report(results, report)
    typer.echo(text, err=is_standard_output(report))


def format_command_line() -> str:
    """Return the running command, quoted for a shell."""
    return shlex.join(["plda-explorer", *sys.argv[1:]])


def _format_report(report: "Report") -> str:
    if len(report.scores) > 1:
        names = ("systems", "differences", "conditions", "spoof", "thresholds")
        return "\n\n".join(_format_table(table) for table in map(report.get_table, names) if table.rows)
    summary = report.to_dict()
    intervals = summary.get("intervals")
    eer_interval = "; 95 % interval {low:.3%} to {high:.3%}".format(**intervals["eer"]) if intervals else ""
    tables = map(report.get_table, ("costs", "thresholds", "conditions", "spoof"))
    return "\n\n".join(
        [
            f"Trials           {summary['targets']:,} targets, {summary['nontargets']:,} non-targets\n"
            f"EER              {summary['eer']:.3%} (interpolated{eer_interval})\n"
            f"Convex-hull EER  {summary['eer_convex_hull']:.3%}\n"
            f"Cllr             {summary['cllr']:.4f} bits (minCllr {summary['min_cllr']:.4f})",
            *(_format_table(table, omitted_column="System") for table in tables if table.rows),
            "Cllr and actDCF read the scores as natural-log likelihood ratios; 'calibrate' makes them so.",
        ]
    )


def _format_table(table: "ResultTable", omitted_column: str = "") -> str:
    """Align text columns left and numbers right, with the table's note below."""
    from textwrap import wrap

    from explorer.experiments.report.tables import replace_control_characters

    columns = []
    for (heading, number_format), *cells in zip(table.columns.items(), *table.texts(), strict=True):
        if heading != omitted_column:
            cells = [heading, *map(replace_control_characters, cells)]
            width = max(map(len, cells))
            columns.append([cell.rjust(width) if number_format else cell.ljust(width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join([*lines, *wrap(replace_control_characters(table.note), _TEXT_WIDTH)])
