"""``plda-explorer identify``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.options.files import file_option
from explorer.cli.options.groups import with_options
from explorer.cli.options.scoring import ScoringOptions
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.arrays import Texts
    from explorer.models.identification import IdentificationAccuracy
    from explorer.models.sets import Sets


@with_options("options", ScoringOptions)
def identify(
    options: ScoringOptions,
    top: Annotated[int, typer.Option(metavar="K", help="How many candidates to give for each test.")] = 5,
    threshold: Annotated[
        float | None, typer.Option(help="Open set: omit candidates below this score; with none left, give <unknown>.")
    ] = None,
    utt2spk: Annotated[
        Path | None, file_option("--utt2spk", help="The true speakers, as lines 'id speaker': print the accuracy.")
    ] = None,
    out: Annotated[Path, file_option(help="Where to write; by default standard output.")] = Path("-"),
) -> None:
    """Find the most likely enrolled speakers for each test.

    Writes lines 'test rank enrol score', best first. Without --threshold, some enrolled speaker is always first.

    \b
    Examples:
      plda-explorer identify model.npz --enrol enrol.scp --enrol-map spk2utt --test test.scp --top 3
      plda-explorer identify model.npz --enrol enrol.scp --enrol-map spk2utt --test test.scp \\
          --threshold 4.6 --utt2spk utt2spk --out candidates
    """
    import math

    import numpy as np

    from explorer.files.trials.list_scoring import write_candidates
    from explorer.models import identification, overlap
    from explorer.models.calibration_layer import SAMPLE_SIZE, check_calibration

    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be finite; got {threshold}.")
    target = validate_output_path(out, utt2spk, *options.input_paths)
    with progress_bars():
        backend, models, tests = options.load()
        is_counted = np.ones(len(tests), bool)
        if utt2spk is not None:
            model_speakers, test_speakers = _read_speakers(utt2spk, models, tests)
            if not options.allow_overlap:
                overlap.check_overlap(models, tests, [], overlap.get_references(backend))
                if not (is_counted := ~overlap.find_enrolled_tests(models, tests)).any():
                    raise InputError(
                        "Every test vector is itself enrolled, so the accuracy would be too high. Test other vectors, "
                        "or set --allow-overlap."
                    )
        sides = backend.prepare_sets(models, "enrol", options.dtype), backend.prepare_sets(tests, "test", options.dtype)
        if not options.allow_mismatch:
            trial_count = len(models) * len(tests)
            sample = np.random.default_rng(0).choice(trial_count, min(trial_count, SAMPLE_SIZE), replace=False)
            check_calibration(backend, *sides, *np.divmod(sample, len(tests)))
        rows, scores = identification.identify(backend, *sides, top, threshold)
        write_candidates(models, tests, rows, scores, target)
    options.print_score_notes(backend)
    if utt2spk is not None:
        accuracy = identification.compute_accuracy(rows[is_counted], model_speakers, test_speakers[is_counted])
        lines = _format_accuracy(accuracy, rows.shape[1], threshold)
        if excluded_count := np.count_nonzero(~is_counted):
            lines.append(f"Not counted: {excluded_count:,} test vectors that are themselves enrolled.")
        typer.echo("\n".join(lines), err=is_standard_output(target))


def _read_speakers(utt2spk: Path, models: "Sets", tests: "Sets") -> tuple["Texts", "Texts"]:
    """The speaker of each model and each test. A model's is that of its first vector, or else its own name."""
    import numpy as np

    from explorer.files.labels import lookup_values, read_utt2spk

    speakers = read_utt2spk(utt2spk)
    test_speakers = np.array(lookup_values(speakers, tests.embeddings.ids.tolist(), utt2spk))
    first_ids = models.embeddings.ids[models.get_member_rows()[models.bounds[:-1]]].tolist()
    model_speakers = np.array([speakers.get(id_, models.name(index)) for index, id_ in enumerate(first_ids)])
    if not np.isin(test_speakers, model_speakers).any():
        raise InputError(
            f"No test's speaker in {utt2spk}, such as {str(test_speakers[0])!r}, is enrolled; the first model's is "
            f"{str(model_speakers[0])!r}. List the enrolment ids there too, or name the models after their speakers."
        )
    return model_speakers, test_speakers


def _format_accuracy(accuracy: "IdentificationAccuracy", top: int, threshold: float | None) -> list[str]:
    def format_rate(label: str, count: int, total: int) -> str:
        return f"{label}: {count / total:.2%} ({count:,} of {total:,} tests)"

    known, unknown = accuracy.known_count, accuracy.unknown_count
    lines = [format_rate("Accuracy", accuracy.top_1_count + accuracy.rejected_unknown_count, known + unknown)]
    if known and unknown:
        lines.append(format_rate("Enrolled speakers identified", accuracy.top_1_count, known))
    if known and top > 1:
        lines.append(format_rate(f"Enrolled speakers among the top {top}", accuracy.top_k_count, known))
    if unknown:
        label = "Unknown speakers rejected" + " (there is no --threshold)" * (threshold is None)
        lines.append(format_rate(label, accuracy.rejected_unknown_count, unknown))
    return lines
