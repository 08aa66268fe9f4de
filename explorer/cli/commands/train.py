"""``plda-explorer train``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from explorer.cli.options.cluster import Scheduler, Workers
from explorer.cli.options.files import LabelFiles, describe_embeddings, file_option, print_note
from explorer.cli.options.groups import format_flag, set_signature, with_options
from explorer.cli.options.settings import drop_absent, make_flags
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError
from explorer.systems import Recipe, System, get_system
from explorer.systems.setting import get_settings

if TYPE_CHECKING:
    from explorer.experiments.tuning import TrainingResult, Wrap

_recipe_options = set_signature(lambda **options: drop_absent(**options), make_flags(get_settings(Recipe).values()))


@with_options("hyperparameters", _recipe_options)
@with_options("files", LabelFiles, without=["spk2gender"])
def train(
    embeddings: Annotated[
        Path, typer.Argument(metavar="EMBEDDINGS", help="The training vectors, in any supported format.")
    ],
    out: Annotated[Path, file_option(metavar="MODEL", help="Where to write the model, an .npz.")],
    files: LabelFiles,
    hyperparameters: dict[str, Any],
    name: Annotated[
        str,
        typer.Option(
            "--system", metavar="NAME", help="plda, cosine, wpcml-n, fp-gly-joint, or any other of 'compare'."
        ),
    ] = "plda-shrinkage",
    basis: Annotated[
        Literal["joint", "paper"] | None,
        typer.Option(help="The basis of FP-PLDA's switch l; joint adds -joint to NAME."),
    ] = None,
    search: Annotated[
        bool, typer.Option("--search", help="Choose beta and gamma, or kappa, on held-out speakers.")
    ] = False,
    calibrate: Annotated[
        bool | None,
        typer.Option(help="Calibrate on held-out speakers. By default, if there are enough.", show_default=False),
    ] = None,
    norm: Annotated[
        Literal["s", "z", "t", "zt"] | None, typer.Option(help="Save this score normalisation with the model.")
    ] = None,
    cohort: Annotated[
        Path | None, file_option(metavar="EMB", help="Its cohort; by default up to 2,000 training vectors.")
    ] = None,
    cohort_top: Annotated[
        int | None, typer.Option(metavar="N", help="Use only each side's N highest cohort scores: adaptive S-norm.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train and calibrate a back end, and save it with its preprocessing in one file.

    The model is tested on held-out training speakers, beside cosine. FP-PLDA needs each embedding's uncertainty: from
    'extract', from --variances, or, with the option -duration in its name, fitted from --utt2dur.

    \b
    Examples:
      plda-explorer train xvector.scp --utt2spk utt2spk --out model.npz
      plda-explorer train xvector.scp --utt2spk utt2spk --utt2dur utt2dur \\
          --system fp-gly-joint-duration-shrinkage --out model.npz
    """
    from explorer.compute.cluster import cluster
    from explorer.experiments.tuning import train_system
    from explorer.files.embeddings import read_embeddings
    from explorer.files.model import save_model

    out = validate_output_path(out, embeddings, cohort, *files.given.values())
    system, recipe = _apply_basis(get_system(name), basis), Recipe(**hyperparameters)
    searchable = {each.name for each in system.hyperparameters if each.search} - hyperparameters.keys()
    unused = [option for option in hyperparameters if option != "seed" and not system.takes(option)]
    if unused := unused + ["search"] * (search and not searchable):
        raise InputError(f"{format_flag(unused[0])} has no effect on {system.name}. Omit it, or change --system.")
    # An uncertainty that is fitted, not measured, may not help, so it is tested against the same PLDA without it.
    reference = {"duration"} <= (words := set(system.name.split("-"))) and "plda" + "-shrinkage" * (
        "shrinkage" in words
    )
    with cluster(workers, scheduler), progress_bars():
        vectors = read_embeddings(embeddings, **files.given)
        if vectors.speakers is None and system.name != "cosine":
            raise InputError(f"{embeddings} has no speaker labels. Give them with --utt2spk or --spk2utt.")
        result = train_system(
            system.name,
            vectors,
            recipe,
            search=searchable if search else (),
            calibrate=calibrate,
            baselines=[reference, "cosine"] if reference else ["cosine"],
            wrap=_make_normaliser(norm, cohort, cohort_top),
        )
        lines = _format_findings(result, system, vectors.recordings is not None)
        lines += _format_difference(result, system.name, reference) if reference and result.held_out_scores else []
    save_model(out, result.backend)
    typer.echo("\n".join(lines), err=is_standard_output(out))
    print_note(f"Trained {system.name} ({system.description}) on {describe_embeddings(vectors)}, and wrote {out}.")
    if system.takes("gamma") and not (search or "gamma" in hyperparameters):
        print_note("The default beta and gamma were chosen on the bundled speech. --search chooses them for your data.")
    if files.utt2dur is not None and vectors.uncertainty is None and not reference:
        print_note(f"{system.name} ignores durations. --system fp-gly-joint-duration-shrinkage uses them.")


def _apply_basis(system: System, basis: str | None) -> System:
    words = system.name.split("-")
    if basis and not (words[0] == "fp" and len(words) > 1 and words[1] in ("l", "gl", "ly", "gly")):
        raise InputError(f"--basis has no effect on {system.name}, which does not have FP-PLDA's switch l.")
    if basis == "paper" and "joint" in words:
        raise InputError(f"{system.name} is in the joint basis, so --basis must be joint; got paper.")
    return get_system(f"{system.name}-joint") if basis == "joint" and "joint" not in words else system


def _make_normaliser(method: Any, cohort: Path | None, top: int | None) -> "Wrap | None":
    from explorer.files.embeddings import read_embeddings
    from explorer.models.normalisation import ScoreNormalised
    from explorer.systems.trainer import select_cohort

    if method is None and cohort is None and top is None:
        return None
    given = None if cohort is None else read_embeddings(cohort)
    return lambda backend, trainer: ScoreNormalised.fit(
        backend, given or select_cohort(trainer.train), method or "s", top
    )


def _format_findings(result: "TrainingResult", system: System, has_recordings: bool) -> list[str]:
    def format_values(names: list[str]) -> str:
        return ", ".join(f"{name} = {getattr(result.recipe, name):g}" for name in names)

    lines = [f"{format_values(result.searched)}, fitted on held-out speakers."] * bool(result.searched)
    if result.held_out_error:
        fixed = [each.name for each in system.hyperparameters if each.fallback and each.name not in result.searched]
        lines += [result.held_out_error, *[f"Using fixed weights: {format_values(fixed)}."] * bool(fixed)]
    if result.held_out_scores:
        caveat = "" if has_recordings else " Recordings are unknown (--utt2session), so trials may lie within one."
        width = max(map(len, result.held_out_scores))
        lines.append(f"On held-out training speakers, with minDCF for sre08 and cosine centred.{caveat}")
        for name, scores in result.held_out_scores.items():
            found = scores.evaluate()
            measures = f"EER {found.eer:6.2%}  minDCF {found.min_dcf():.3f}  Cllr {found.cllr:.3f} bits"
            lines.append(f"  {name:{width}}  {measures}")
    if (calibration := result.calibration) is None:
        return [*lines, "The scores are not calibrated: choose a threshold with 'eval' or 'calibrate'."]
    return [*lines, f"LLR = {calibration.slope:.6f} * score {calibration.offset:+.6f}, fitted on held-out speakers."]


def _format_difference(result: "TrainingResult", name: str, reference: str) -> list[str]:
    from explorer.evaluation.intervals import resample  # it loads Numba

    ours, theirs = (resample(*result.held_out_scores[each], costs=()) for each in (name, reference))
    change = (ours - theirs).eer()
    return [
        f"The uncertainty is fitted from durations. The change in EER from {reference} is {change.get_verdict()} "
        f"(95 % interval {100 * change.low:+.2f} to {100 * change.high:+.2f} points)."
    ]
