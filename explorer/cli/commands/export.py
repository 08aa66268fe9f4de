"""``plda-explorer export``."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from explorer.cli.options.files import file_option, open_model, print_note
from explorer.cli.options.model import NoCalibrate
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.errors import InputError, InputWarning


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A PLDA model from 'train', or a Kaldi plda file.")],
    out: Annotated[Path, file_option(help="Where to write the Kaldi plda file.")],
    text: Annotated[bool, typer.Option("--text", help="Write text, not binary.")] = False,
    no_calibrate: NoCalibrate = False,
) -> None:
    """Write a model's PLDA for Kaldi's programs.

    Kaldi's file holds no preprocessing, normalisation or calibration. Give Kaldi vectors from 'convert --preprocess
    MODEL' and --normalize-length=false, and it gives the scores of 'score --no-calibrate'. The formula that calibrates
    them is printed.

    \b
    Example:
      plda-explorer export model.npz --out plda
    """
    from explorer.files.kaldi.model import write_kaldi_plda
    from explorer.models.calibrated import Calibrated
    from explorer.models.kaldi_plda import KaldiPLDA
    from explorer.models.normalisation import ScoreNormalised
    from explorer.models.pipeline import Pipeline, iterate_layers
    from explorer.models.plda import PLDA

    out, backend = validate_output_path(out, model), open_model(str(model))
    *wrappers, plda = iterate_layers(backend)
    if not isinstance(plda, PLDA | KaldiPLDA):
        raise InputError(
            f"Kaldi's file holds plain PLDA only, and {model} is a {type(plda).__name__}. Train --system plda."
        )
    if any(isinstance(layer, ScoreNormalised) for layer in wrappers):
        raise InputError(f"Kaldi's file cannot hold the score normalisation of {model}. Train without --norm.")
    calibrated = [layer for layer in wrappers if isinstance(layer, Calibrated)]
    formula = None
    if len(calibrated) == 1 and not (calibration := calibrated[0].calibration).needs_durations:
        formula = f"LLR = {calibration.slope:.9g} * score {calibration.offset:+.9g}"
    if not no_calibrate and not all(layer.is_optional for layer in calibrated):
        raise InputError(
            f"Kaldi's file cannot hold the calibration of {model}{f', {formula}' if formula else ''}. "
            "Set --no-calibrate to export the PLDA alone."
        )
    write_kaldi_plda(out, plda, text=text)
    if calibrated:
        print_note(f"{out} gives uncalibrated scores, not the log-likelihood ratios of {model}.")
    if formula:
        typer.echo(f"To calibrate Kaldi's scores: {formula}", err=is_standard_output(out))
    steps = []
    if any(isinstance(layer, Pipeline) for layer in wrappers):
        steps.append(f"'convert --preprocess {model}'")
    if isinstance(plda, KaldiPLDA) and plda.normalise_input:
        steps.append("ivector-normalize-length")
    if steps:
        message = f"{out} lacks the steps before the PLDA. Prepare its vectors with {', then '.join(steps)}."
        warnings.warn(message, InputWarning, stacklevel=1)
