"""``plda-explorer score``."""

from pathlib import Path
from typing import Annotated

from explorer.cli.options.cluster import Scheduler, Workers
from explorer.cli.options.files import Columns, file_option, print_note
from explorer.cli.options.groups import with_options
from explorer.cli.options.scoring import ScoringOptions
from explorer.cli.output import validate_output_path
from explorer.cli.progress import progress_bars


@with_options("options", ScoringOptions)
def score(
    options: ScoringOptions,
    trials: Annotated[Path, file_option(help="Lines 'enrol test', with or without labels.")],
    out: Annotated[Path, file_option(help="Where to write lines 'enrol test score'; - for standard output.")],
    columns: Columns = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Score a list of trials.

    The scores come in the order of the trials. A Kaldi model scores as ivector-plda-scoring does by default, with the
    enrolment counts. A list with labels is an evaluation: its test vectors must not be in their enrolments, and no
    scored vector may be in the model's training set or the cohort.

    \b
    Examples:
      plda-explorer score model.npz --enrol enrol.scp --enrol-map spk2utt --test test.scp \\
          --trials trials --out scores
      plda-explorer score cosine --enrol all.ark --test all.ark --trials trials --out scores \\
          --cohort cohort.ark --cohort-top 300
    """
    from explorer.compute.cluster import cluster
    from explorer.files.trials.list_scoring import score_list

    target = validate_output_path(out, trials, *options.input_paths)
    with cluster(workers, scheduler), progress_bars():
        backend, models, tests = options.load()
        count = score_list(
            backend,
            models,
            tests,
            trials,
            target,
            columns=columns,
            dtype=options.dtype,
            allow_overlap=options.allow_overlap,
            allow_mismatch=options.allow_mismatch,
        )
    print_note(f"Wrote {count:,} score{'s' * (count > 1)} to {target}.")
    options.print_score_notes(backend)
