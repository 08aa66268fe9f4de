"""The options that open a model and adjust it, shared by ``score``, ``identify``, ``verify`` and ``adapt``."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from explorer.cli.options.files import Model, file_option, open_model, print_note
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.embeddings import Embeddings
    from explorer.models.backend import Backend, Role

NoCalibrate = Annotated[bool, typer.Option("--no-calibrate", help="Use the model without its own calibration.")]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The MODEL argument, and the options that change its scores."""

    model: Model
    mean: Annotated[
        Path | None, file_option(help="Kaldi models: the recipe's mean.vec. Subtract it, then normalise the length.")
    ] = None
    transform: Annotated[
        Path | None, file_option(help="Kaldi models: the recipe's transform.mat, applied after --mean.")
    ] = None
    length_norm: Annotated[
        Literal["default", "simple", "none"] | None,
        typer.Option(help="Kaldi models: its default length normalisation, the simple one, or none."),
    ] = None
    calibration: Annotated[
        Path | None, file_option(help="Give log-likelihood ratios, by a file from 'calibrate --save'.")
    ] = None
    no_calibrate: NoCalibrate = False
    allow_mismatch: Annotated[
        bool,
        typer.Option(
            "--allow-mismatch",
            help="Accept embeddings that lack the uncertainty that the model needs, or that are distributed unlike "
            "those of the model or its calibration.",
        ),
    ] = False

    @property
    def input_paths(self) -> list[Path | str]:
        """Every file that the options name."""
        return [self.model, *(value for value in vars(self).values() if isinstance(value, Path))]

    @cached_property
    def stored_backend(self) -> "Backend":
        """The back end that MODEL names."""
        return open_model(self.model)

    def build_backend(self, dimension: int) -> "Backend":
        """Return the back end for embeddings of ``dimension``, with every option applied but ``calibration``."""
        from explorer.models.calibration_layer import remove_calibration

        backend = remove_calibration(self.stored_backend) if self.no_calibrate else self.stored_backend
        if self.length_norm:
            backend = self.replace_kaldi_fields(backend, "--length-norm", length_mode=self.length_norm)
        if self.mean or self.transform:
            from explorer.files.kaldi.model import add_kaldi_preprocessing
            from explorer.models.kaldi_plda import KaldiPLDA

            if not isinstance(backend, KaldiPLDA):
                raise InputError(f"--mean and --transform are for Kaldi models; got {self.model}.")
            backend = add_kaldi_preprocessing(backend, dimension, self.mean, self.transform)
        return backend

    def replace_kaldi_fields(self, backend: "Backend", flag: str, **changes: object) -> "Backend":
        """Return ``backend`` with ``changes`` made to its Kaldi PLDA. If it has none, the error names ``flag``."""
        from explorer.models.kaldi_plda import KaldiPLDA
        from explorer.models.pipeline import get_innermost_backend, map_layers

        if not isinstance(plda := get_innermost_backend(backend), KaldiPLDA):
            raise InputError(f"{flag} is for Kaldi models; got {self.model}.")
        changed = replace(plda, **changes)  # type: ignore[arg-type]
        return map_layers(backend, lambda layer: changed if layer is plda else layer)

    def add_calibration(self, backend: "Backend") -> "Backend":
        """Return ``backend`` inside the calibration of ``--calibration``, if that is given."""
        if self.calibration is None:
            return backend
        from explorer.files.model import load_calibration
        from explorer.models.calibrated import Calibrated
        from explorer.models.calibration import Calibration

        if not isinstance(calibration := load_calibration(self.calibration), Calibration):
            raise InputError(f"{self.calibration} fuses several systems. Apply it with 'fuse --load'.")
        return Calibrated(backend, calibration)

    def validate_embeddings(
        self, backend: "Backend", embeddings: "Embeddings", path: Path | str, role: "Role", remedy: str
    ) -> "Embeddings":
        """Return the ``embeddings`` read from ``path``, if ``backend`` would score them correctly in ``role``.

        ``remedy`` says how to supply their uncertainty, if they lack one that ``backend`` needs.
        """
        from explorer.models.backend import check_compatible
        from explorer.models.kaldi_plda import KaldiPLDA
        from explorer.models.pipeline import get_innermost_backend

        check_compatible(backend, embeddings, str(path))
        if self.allow_mismatch:
            return embeddings.assume_exact() if embeddings.uncertainty is None else embeddings
        if (
            embeddings.uncertainty is None
            and backend.reads_precisions
            and role in get_innermost_backend(backend).uncertain_roles
        ):
            raise InputError(
                f"{self.model} needs each embedding's uncertainty, but {path} has none. {remedy} "
                "--allow-mismatch scores the embeddings as exact, as plain PLDA does."
            )
        if isinstance(backend, KaldiPLDA) and backend.is_far_from_mean(embeddings):
            raise InputError(
                f"The vectors of {path} lie far from the mean of {self.model}, so they lack its recipe's "
                "preprocessing. Give --mean and --transform, or --allow-mismatch to score them as they are."
            )
        return embeddings

    def print_cosine_note(self) -> None:
        """State which cosine the word ``cosine`` is, if it is the model."""
        if self.model.lower() == "cosine":
            print_note(
                "cosine here is the bare, uncentred cosine. 'compare' and 'train --system cosine' centre the vectors."
            )
