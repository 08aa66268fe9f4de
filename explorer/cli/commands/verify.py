"""``plda-explorer verify``."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from explorer.cli.options.files import Durations, file_option
from explorer.cli.options.groups import with_options
from explorer.cli.options.model import ModelOptions
from explorer.cli.options.scoring import add_durations
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.embeddings import Embeddings

_DEFAULT_PRIOR = 0.5
_SIDE_HELP = "An audio file, a file with one embedding, or an id in --embeddings."


@with_options("options", ModelOptions)
def verify(
    options: ModelOptions,
    enrol: Annotated[str, typer.Argument(metavar="A", help=_SIDE_HELP)],
    test: Annotated[str, typer.Argument(metavar="B", help="The same, for the test side.")],
    embeddings: Annotated[
        Path | None, file_option(metavar="EMB", help="Read the embeddings with the ids A and B from this file.")
    ] = None,
    prior: Annotated[
        float | None, typer.Option(help="The prior probability that the speaker is the same; 0.5 by default.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Accept from this score upwards. An uncalibrated model needs it to decide.")
    ] = None,
    extractor: Annotated[
        Path | None, typer.Option(help="For audio: a directory from 'corpus'. By default the bundled extractor.")
    ] = None,
    channel: Annotated[int | None, typer.Option(metavar="N", help="For audio: the channel, counted from 0.")] = None,
    utt2dur: Durations = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Decide whether two recordings or embeddings are of one speaker.

    A calibrated model gives the likelihood ratio, and the decision with the fewest expected errors at the prior. Any
    other model gives only its score. The exit status is 0 for either decision.

    \b
    Examples:
      plda-explorer verify model.npz alice.wav unknown.wav --prior 0.01
      plda-explorer verify model.npz utt1 utt2 --embeddings xvector.scp
    """
    import numpy as np

    from explorer.models.calibration_layer import check_calibration, find_calibration_layer

    if prior is not None and threshold is not None:
        raise InputError(f"Give --prior or --threshold, not both; got {prior:g} and {threshold:g}.")
    if prior is not None and not 0 < prior < 1:
        raise InputError(f"--prior must lie between 0 and 1, both excluded; got {prior:g}.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be finite; got {threshold}.")
    sides = [add_durations(side, utt2dur) for side in _read_sides([enrol, test], embeddings, extractor, channel)]
    backend = options.add_calibration(options.build_backend(sides[0].dimension))
    is_calibrated = find_calibration_layer(backend) is not None
    if prior is not None and not is_calibrated:
        raise InputError(
            f"--prior cannot be applied, since {options.model} is not calibrated. Give --calibration or --threshold."
        )
    remedy = "Give audio, or an .npz from 'extract'."
    first, second = (
        options.validate_embeddings(backend, sides[0], enrol, "enrol", remedy),
        options.validate_embeddings(backend, sides[1], test, "test", remedy),
    )
    prepared = backend.prepare(first, "enrol"), backend.prepare(second, "test")
    if not options.allow_mismatch:
        check_calibration(backend, *prepared, np.zeros(1, np.intp), np.zeros(1, np.intp))
    score = float(backend.combine(*prepared)[0, 0])
    if is_calibrated and threshold is None:
        prior = prior or _DEFAULT_PRIOR
        threshold = math.log((1 - prior) / prior)
    result = {
        "score": score,
        "calibrated": is_calibrated,
        "prior": prior,
        "posterior": None if prior is None or threshold is None else (1 + math.tanh((score - threshold) / 2)) / 2,
        "threshold": threshold,
        "same_speaker": None if threshold is None else score >= threshold,
    }
    typer.echo(json.dumps(result) if as_json else _format_result(result))
    options.print_cosine_note()


def _read_sides(
    names: list[str], embeddings: Path | None, extractor: Path | None, channel: int | None
) -> list["Embeddings"]:
    from explorer.files.audio_directory import AUDIO_SUFFIXES
    from explorer.files.embeddings import read_embeddings

    if embeddings is not None:
        vectors = read_embeddings(embeddings)
        return [vectors[vectors.rows_of([name], str(embeddings))] for name in names]
    sides = []
    for name in names:
        is_audio = Path(name).suffix.lower() in AUDIO_SUFFIXES
        sides.append(_extract(name, extractor, channel) if is_audio else read_embeddings(name))
        if len(sides[-1]) != 1:
            raise InputError(
                f"{name} must hold one embedding; got {len(sides[-1]):,}. Give two ids and --embeddings {name}."
            )
    return sides


def _extract(path: str, extractor: Path | None, channel: int | None) -> "Embeddings":
    from explorer.datasets.stored import bundled, open_stored
    from explorer.speech.audio import Clip, Utterance
    from explorer.speech.batches import extract_all

    dataset = bundled() if extractor is None else open_stored(extractor)
    dataset.extractor.front_end.read_samples(clip := Clip(path, channel=channel), is_strict=True)
    return extract_all(dataset.extractor, [Utterance(path, clip)])


def _format_result(result: dict[str, Any]) -> str:
    from decimal import Decimal  # the ratio may exceed the range of a float

    score = result["score"]
    if result["calibrated"]:
        ratio = f"{Decimal(score).exp():.4g}" if abs(score) < 1e6 else f"exp({score:.4g})"
        lines = [f"Likelihood ratio: {ratio} (natural log {score:+.4f})"]
    else:
        lines = [f"Score: {score:.6g} (not calibrated)"]
    if result["threshold"] is None:
        return f"{lines[0]}\nNo decision: give --threshold, for example from 'eval', or --calibration."
    if result["prior"] is None:
        rule = f"the threshold {result['threshold']:g}"
    else:
        rule = f"prior {result['prior']:g} and equal costs (log threshold {result['threshold']:+.4f})"
        lines.append(f"Probability of the same speaker at prior {result['prior']:g}: {result['posterior']:.4g}")
    return "\n".join(
        [*lines, f"Decision at {rule}: {'same speaker' if result['same_speaker'] else 'different speakers'}"]
    )
