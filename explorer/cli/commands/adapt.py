"""``plda-explorer adapt``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from explorer.cli.options.files import describe_embeddings, file_option, print_note
from explorer.cli.options.groups import format_flag, with_options
from explorer.cli.options.model import ModelOptions
from explorer.cli.output import validate_output_path
from explorer.errors import InputError

_METHOD_BY_OPTION = {
    "within_scale": "kaldi",
    "between_scale": "kaldi",
    "mean_difference_scale": "kaldi",
    "weight": "interpolate",
    "utt2spk": "interpolate",
}


@with_options("options", ModelOptions, without=["calibration", "allow_mismatch"])
def adapt(
    options: ModelOptions,
    target: Annotated[Path, file_option(metavar="EMB", help="Embeddings of the new domain.")],
    out: Annotated[Path, file_option(metavar="MODEL", help="Where to write the adapted model.")],
    source: Annotated[
        Path | None, file_option(metavar="EMB", help="recentre, coral: the embeddings that the model was trained on.")
    ] = None,
    method: Annotated[
        Literal["recentre", "coral", "kaldi", "interpolate"],
        typer.Option(
            help="Map the vectors to the training mean (recentre) and covariance (coral). Or change the PLDA: as "
            "ivector-adapt-plda does (kaldi), or towards the covariances of a labelled target (interpolate)."
        ),
    ] = "recentre",
    utt2spk: Annotated[Path | None, file_option("--utt2spk", help="interpolate: the target's speakers.")] = None,
    weight: Annotated[float | None, typer.Option(help="interpolate: the target's weight; 0.5 by default.")] = None,
    within_scale: Annotated[
        float | None, typer.Option(help="kaldi: the fraction of the excess variance added to W; 0.3 by default.")
    ] = None,
    between_scale: Annotated[
        float | None, typer.Option(help="kaldi: the fraction added to the speaker covariance; 0.7 by default.")
    ] = None,
    mean_difference_scale: Annotated[
        float | None, typer.Option(help="kaldi: the weight of the shift of the mean in that variance; 1 by default.")
    ] = None,
) -> None:
    """Adapt a model to a new domain.

    Use the result on the new domain only. Only interpolate needs labels. kaldi and interpolate change the scale of the
    scores, so their result is not calibrated.

    \b
    Examples:
      plda-explorer adapt model.npz --source train.scp --target calls.scp --method coral --out calls.npz
      plda-explorer adapt model.npz --target calls.scp --method kaldi --out calls.npz
      plda-explorer adapt model.npz --target calls.scp --utt2spk utt2spk --method interpolate --out calls.npz
    """
    from explorer.files.embeddings import read_embeddings
    from explorer.files.model import save_model
    from explorer.models import adaptation
    from explorer.models.backend import check_compatible
    from explorer.models.calibration_layer import find_calibration_layer
    from explorer.models.pipeline import Pipeline

    values = zip(_METHOD_BY_OPTION, (within_scale, between_scale, mean_difference_scale, weight, utt2spk), strict=True)
    given = {name: value for name, value in values if value is not None}
    for name in given:
        if _METHOD_BY_OPTION[name] != method:
            raise InputError(f"{format_flag(name)} is for --method {_METHOD_BY_OPTION[name]}; got {method}.")
    if source is None and method in ("recentre", "coral"):
        raise InputError(f"--method {method} needs --source, the embeddings that the model was trained on.")
    if source is not None and method not in ("recentre", "coral"):
        raise InputError(f"--source is for --method recentre or coral; got {method}.")
    out = validate_output_path(out, source, target, utt2spk, *options.input_paths)
    in_domain = read_embeddings(target, utt2spk=utt2spk)
    backend = original = options.build_backend(in_domain.dimension)
    check_compatible(backend, in_domain, str(target))
    parameters: dict[str, Any] = {name: value for name, value in given.items() if not isinstance(value, Path)}
    if source is not None:
        check_compatible(backend, train := read_embeddings(source), str(source))
        steps = adaptation.coral(train, in_domain) if method == "coral" else (adaptation.recentring(train, in_domain),)
        backend = Pipeline(backend, steps)
    elif method == "kaldi":
        backend = adaptation.adapt_covariances(backend, in_domain, **parameters)
    else:
        if in_domain.speakers is None:
            raise InputError(f"--method interpolate needs the speakers of {target}. Give them with --utt2spk.")
        backend = adaptation.interpolate_covariances(backend, in_domain, **parameters)
    save_model(out, backend)
    print_note(f"Adapted to {describe_embeddings(in_domain)}, and wrote {out}.")
    if find_calibration_layer(original) and not find_calibration_layer(backend):
        print_note(f"{out} is not calibrated. Fit a calibration on scores of the new domain with 'calibrate'.")
