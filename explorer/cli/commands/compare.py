"""``plda-explorer compare`` and ``plda-explorer tables``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from explorer.cli.commands.evaluate import format_command_line
from explorer.cli.options.cluster import Scheduler, Workers
from explorer.cli.options.experiment import PROTOCOL_OPTIONS, experiment_options
from explorer.cli.options.files import LabelFiles, file_option, print_note
from explorer.cli.options.groups import with_options
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError
from explorer.experiments.settings import SET_BY_TABLES

if TYPE_CHECKING:
    from explorer.experiments import Experiment

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]


@with_options("experiment", experiment_options)
def compare(
    context: typer.Context,
    experiment: "Experiment",
    as_json: AsJson = False,
    search: Annotated[
        bool, typer.Option("--search", help="First choose beta and gamma on speakers held out of training.")
    ] = False,
    report: Annotated[Path | None, file_option(metavar="FILE.html", help="Also write a self-contained report.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare back ends: error rates with 95 % intervals, memory and time.

    \b
    Examples:
      plda-explorer compare --duration 2 --systems plda,fp,fp-gly-joint
      plda-explorer compare --data xvector.scp --utt2spk utt2spk --systems cosine,plda
      plda-explorer compare --train train.npz --enrol all.npz --test all.npz --trials key --report r.html
    """
    from explorer.compute.cluster import cluster
    from explorer.experiments import comparison

    if report is not None:
        validate_output_path(report)
    elif context.params["by"]:
        raise InputError("--by has no effect without --report.")
    with cluster(workers, scheduler), progress_bars():
        if search:
            if "gamma" in experiment.settings.find_unused():
                raise InputError("--search has no effect: it chooses beta and gamma, which none of the systems takes.")
            beta, gamma = experiment.metric_search().best
            print_note(f"The lowest held-out minCllr is at beta {beta:g}, gamma {gamma:g}.")
            experiment = experiment.replace(beta=beta, gamma=gamma)
        result = comparison.compare(experiment)
        if report is not None:
            _write_report(experiment, report, result["protocol"], context.params)
    for line in result["notes"]:
        print_note(line)
    text = json.dumps(result, indent=2) if as_json else comparison.build_comparison_table(result).markdown()
    typer.echo(text, err=is_standard_output(report))


def _write_report(experiment: "Experiment", path: Path, heading: str, options: dict[str, Any]) -> None:
    from explorer.experiments.protocol import build_report
    from explorer.plots.report import save_report

    names = ("data", *vars(LabelFiles()), *PROTOCOL_OPTIONS[:5])
    paths = dict.fromkeys(Path(options[name]) for name in names if options[name])
    report = build_report(
        experiment,
        by_gender=not options["trials"],
        description=f"Data: {experiment.dataset.label}. {heading}",
        command=format_command_line(),
        inputs=[each for each in paths if each.is_file()],
    )
    save_report(report, path)


@with_options("experiment", experiment_options, without=(*SET_BY_TABLES, *PROTOCOL_OPTIONS))
def tables(
    experiment: "Experiment",
    as_json: AsJson = False,
    only: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Some of I, II, growth, IV, V, VI (Cumani), 1, 2, 3 (Lei), claims."),
    ] = None,
) -> None:
    """Recompute the papers' tables, beside the papers' own figures, and test their claims.

    \b
    Examples:
      plda-explorer tables --only V,claims
      plda-explorer tables --data simulated
    """
    from explorer.compute.progress import track
    from explorer.experiments.claims import claims_table
    from explorer.experiments.tables import TABLES, corpus_notice

    builders = {name.lower(): (name, build) for name, build in (TABLES | {"claims": claims_table}).items()}
    selected = list(builders) if only is None else [name.strip().lower() for name in only.split(",")]
    if unknown := [name for name in selected if name not in builders]:
        raise InputError(
            f"There is no table {unknown[0]!r}. Choose from {', '.join(name for name, _ in builders.values())}."
        )
    results, errors = {}, []
    with progress_bars():
        for name, build in track([builders[name] for name in selected], "Computing tables"):
            try:
                results[name] = build(experiment)
            except InputError as error:
                errors.append(f"Table {name} cannot be made from this data. {error}")
    if not results:
        raise InputError(errors[0])
    for error_message in errors:
        print_note(error_message)
    if as_json:
        listed = {
            name: {"title": table.title, "note": table.note, "rows": table.records()} for name, table in results.items()
        }
        typer.echo(json.dumps({"notice": corpus_notice(experiment), "tables": listed}, indent=2))
    else:
        typer.echo("\n\n".join([corpus_notice(experiment), *(table.markdown() for table in results.values())]))
