"""Kaldi's ``plda`` file and its recipe's ``mean.vec`` and ``transform.mat``, binary and text."""

import os
import re
from dataclasses import replace

import numpy as np

from explorer.arrays import Floats, as_finite
from explorer.errors import InputError, format_parameter
from explorer.files.atomic import atomic_write
from explorer.files.kaldi.objects import BINARY_MARK, Reader, encode_binary_array, encode_text_array
from explorer.files.limits import check_dimension
from explorer.files.source import Source, get_source_name, prefix_errors_with_filename, read_bytes
from explorer.models.kaldi_plda import KaldiPLDA
from explorer.models.pipeline import Pipeline
from explorer.models.plda import PLDA
from explorer.models.transforms import Affine

KALDI_MODEL_START = re.compile(rb"(\0B|\xef\xbb\xbf)?\s*<Plda>")


def read_kaldi_plda(source: Source) -> KaldiPLDA:
    """Return the model in ``source``, set to score as Kaldi does by default. `KaldiPLDA.to_plda` converts it."""
    name, data = get_source_name(source), read_bytes(source)
    if not KALDI_MODEL_START.match(data):
        raise InputError(f"{name} is not a Kaldi plda file: it does not start with <Plda>.")
    reader = Reader(data)
    binary = reader.is_binary()
    arrays, part = [], "start"
    try:
        reader.read_token()
        for part in ("mean", "transform", "psi"):  # noqa: B007  # the error names it
            arrays.append(reader.array(binary))
        part = "end"
        if reader.read_token() != "</Plda>" or not reader.at_end():
            raise InputError("is not </Plda>")
    except InputError as error:
        raise InputError(f"In {name}, the model's {part} {error}.") from None
    check_dimension(name, max(max(array.shape) for array in arrays))
    with prefix_errors_with_filename(source):
        return KaldiPLDA(*(array.copy() for array in arrays))  # type: ignore[arg-type]


def add_kaldi_preprocessing(
    plda: KaldiPLDA, dimension: int, mean: Source | None = None, transform: Source | None = None
) -> Pipeline:
    """Put a Kaldi recipe's steps before its model: centring, ``transform-vec`` and ``ivector-normalize-length``.

    Args:
        plda: the model.
        dimension: the dimension of the raw embeddings.
        mean: ``mean.vec``; None for no centring.
        transform: ``transform.mat``, with a last column of offsets or without; None for no transform.

    Returns:
        A back end for the raw embeddings. As in the recipes, a set is averaged before its length is normalised.
    """
    centre: Floats = np.zeros(dimension)
    if mean is not None and len(centre := _read_array(mean, 1)) != dimension:
        raise InputError(
            f"{get_source_name(mean)} must have the embeddings' {dimension} dimensions; got {len(centre)}."
        )
    steps: tuple[Affine, ...] = (Affine(centre),)
    if transform is not None:
        matrix = _read_array(transform, 2)
        if matrix.shape not in ((plda.dimension, dimension), (plda.dimension, dimension + 1)):
            raise InputError(
                f"{get_source_name(transform)} must have the model's {plda.dimension} rows, and {dimension} or "
                f"{dimension + 1} columns for these embeddings; got shape {matrix.shape}."
            )
        steps = (Affine(centre, matrix[:, :dimension]), *(Affine(-offset) for offset in matrix.T[dimension:]))
    elif dimension != plda.dimension:
        raise InputError(
            f"The embeddings have {dimension} dimensions, but the model takes {plda.dimension}. "
            f"Give the recipe's matrix with {format_parameter('transform')}."
        )
    return Pipeline(replace(plda, normalise_input=True), steps)


def _read_array(source: Source, ndim: int) -> Floats:
    reader = Reader(read_bytes(source))
    try:
        array = reader.array(reader.is_binary())
        if not reader.at_end():
            raise InputError("is followed by other content")
    except InputError as error:
        raise InputError(f"The {'vector' if ndim == 1 else 'matrix'} in {get_source_name(source)} {error}.") from None
    return as_finite(get_source_name(source), array, ndim)


def write_kaldi_plda(path: str | os.PathLike[str], model: KaldiPLDA | PLDA, *, text: bool = False) -> None:
    """Write ``model`` to ``path``, binary or ``text``. A `PLDA` keeps its scores with ``--normalize-length=false``."""
    kaldi = model if isinstance(model, KaldiPLDA) else KaldiPLDA.from_plda(model)
    arrays = map(encode_text_array if text else encode_binary_array, (kaldi.mean, kaldi.transform, kaldi.psi))
    with atomic_write(path) as file:
        file.writelines([b"" if text else BINARY_MARK, b"<Plda> ", *arrays, b"</Plda> "])
