"""The model file: a fitted back end with its preprocessing, or a calibration, as a versioned ``.npz``.

The array ``structure`` is JSON: a tree of objects, each with its ``kind`` and fields, in which an array is given by
its name in the file. Only the kinds of `schemas` are ever built.
"""

import json
import math
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from explorer.arrays import as_finite
from explorer.embeddings import MAX_ABS_VALUE
from explorer.errors import InputError
from explorer.files.binary.hdf5 import is_hdf5
from explorer.files.binary.npz import ZIP_MAGIC, Arrays, read_arrays, write_arrays
from explorer.files.kaldi.model import KALDI_MODEL_START, read_kaldi_plda
from explorer.files.model.cohort import flatten_cohort, restore_cohort
from explorer.files.model.schemas import BACKENDS, CALIBRATIONS, SCHEMAS, STEPS, ModelSchema
from explorer.files.model.wespeaker import read_wespeaker_plda
from explorer.files.source import Source, get_source_name, prefix_errors_with_filename, read_head
from explorer.models.backend import Backend
from explorer.models.calibration import Calibration, Fusion
from explorer.models.inner_product import Cosine
from explorer.models.normalisation import ScoreNormalised
from explorer.models.pipeline import Pipeline, get_innermost_backend
from explorer.models.provenance import VERSION_1_EXTRACTOR, Provenance
from explorer.models.transforms import Affine, Transform

MODEL_FORMAT = "plda-explorer model"
CALIBRATION_FORMAT = "plda-explorer calibration"
VERSION = 2

_NAMES = {f"explorer.models.{kind.class_path}": name for name, kind in SCHEMAS.items()}


def save_model(path: str | os.PathLike[str], backend: Backend) -> None:
    """Write a fitted back end atomically, with its wrappers and its provenance.

    Args:
        path: the file to write, an ``.npz``.
        backend: a back end made of this package's classes.
    """
    _save(path, MODEL_FORMAT, backend)


def load_model(source: Source) -> Backend:
    """Read a model.

    Args:
        source: a file from `save_model` of this or an earlier release, a Kaldi ``plda``, or WeSpeaker's HDF5 PLDA.

    Returns:
        The back end.
    """
    head = read_head(source)
    if not head or KALDI_MODEL_START.match(head):
        return read_kaldi_plda(source)
    if is_hdf5(head):
        return read_wespeaker_plda(source)
    if not head.startswith(ZIP_MAGIC):
        raise InputError(
            f"{get_source_name(source)} is neither a model from 'plda-explorer train' nor a Kaldi or WeSpeaker PLDA."
        )
    return _load(source, MODEL_FORMAT, BACKENDS)


def save_calibration(path: str | os.PathLike[str], calibration: Calibration | Fusion) -> None:
    """Write ``calibration``, which may be a fusion, atomically to the ``.npz`` file ``path``."""
    _save(path, CALIBRATION_FORMAT, calibration)


def load_calibration(source: Source) -> Calibration | Fusion:
    """Return the calibration or fusion that `save_calibration` wrote to ``source``."""
    return _load(source, CALIBRATION_FORMAT, CALIBRATIONS)


def _save(path: str | os.PathLike[str], format_name: str, model: object) -> None:
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return name
        if isinstance(value, tuple | list):
            return [describe(item, f"{name}.{index}") for index, item in enumerate(value)]
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if (kind := _NAMES.get(f"{type(value).__module__}.{type(value).__name__}")) is None:
            raise InputError(
                f"A {type(value).__name__} cannot be saved: a model file holds only this package's models."
            )
        fields = {field: getattr(value, field) for field in SCHEMAS[kind].fields}
        if isinstance(value, ScoreNormalised) and value.cohort is not None:
            arrays.update(flatten_cohort(value.cohort, f"{name}.cohort", value.reads_precisions))
            fields = {"backend": value.backend, "method": value.method, "top": value.top, "cohort": f"{name}.cohort"}
        elif isinstance(value, ScoreNormalised) and not isinstance(get_innermost_backend(value), Cosine):
            raise InputError("Score normalisation cannot be saved without its cohort. Use ScoreNormalised.fit.")
        return {"kind": kind} | {field: describe(item, f"{name}.{field}") for field, item in fields.items()}

    structure = describe(model, "model")
    # Validate first, so that an unreadable file is never written.
    _build(structure, BACKENDS if format_name == MODEL_FORMAT else CALIBRATIONS, Arrays("The model", arrays))
    if isinstance(model, Backend) and model.provenance:
        arrays |= {name: np.asarray(value) for name, value in vars(model.provenance).items() if value is not None}
    write_arrays(path, format_name, VERSION, {"structure": json.dumps(structure), **arrays})


def _load(source: Source, format_name: str, allowed: Mapping[str, ModelSchema]) -> Any:
    arrays = read_arrays(source, format_name, VERSION)
    try:
        with prefix_errors_with_filename(source):
            model = _build(json.loads(str(arrays["structure"])), allowed, arrays)
        return model.record_provenance(_read_provenance(arrays)) if isinstance(model, Backend) else model
    except InputError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{arrays.name} is damaged ({error}).") from error


def _read_provenance(arrays: Arrays) -> Provenance:
    if arrays.version == 1:
        return Provenance(VERSION_1_EXTRACTOR)
    return Provenance(
        str(arrays.get_validated("extractor", "U", ())) if "extractor" in arrays else None,
        arrays.get_validated("signatures", "f", (None, 4)) if "signatures" in arrays else None,
    )


def _build(node: Any, allowed: Mapping[str, ModelSchema], arrays: Arrays) -> Any:
    name = node.get("kind") if isinstance(node, dict) else None
    if not isinstance(name, str) or name not in allowed:
        raise InputError(f"kind must be one of {', '.join(allowed)}; got {str(name)[:60]!r}.")
    kind, lengths = allowed[name], {"2": 2}
    if unknown := set(node) - {"kind", *kind.fields}:
        raise InputError(f"{name} has the unknown field {min(unknown)[:60]!r}. Upgrade plda-explorer.")
    fields = {
        field: _parse_field(f"{name}.{field}", node[field], form, arrays, lengths)
        for field, form in kind.fields.items()
        if field in node
    }
    module, _, class_name = kind.class_path.rpartition(".")
    built = getattr(import_module(f"explorer.models.{module}"), class_name)(**fields)
    _check_consistency(built)
    return built


def _parse_field(name: str, value: Any, form: str, arrays: Arrays, lengths: dict[str, int]) -> Any:
    if value is None and form.endswith("?"):
        return None
    form = form.removesuffix("?")
    if form.startswith("[") and isinstance(value, str):
        axes = form.strip("[]").split()
        array = as_finite(name, arrays[value], len(axes))
        if any(lengths.setdefault(axis, size) != size for axis, size in zip(axes, array.shape, strict=True)):
            raise InputError(f"{name} has the shape {array.shape}, which does not fit its other arrays.")
        if not array.size or np.abs(array).max() > MAX_ABS_VALUE**2:
            raise InputError(
                f"{name} must be non-empty with max(abs(value)) <= {MAX_ABS_VALUE**2:g}; got shape {array.shape}."
            )
        return array
    if form == "backend" or form in SCHEMAS:
        return _build(value, BACKENDS if form == "backend" else {form: SCHEMAS[form]}, arrays)
    if form == "embeddings" and isinstance(value, str):
        return restore_cohort(arrays, value)
    if form == "steps" and isinstance(value, list):
        return tuple(_build(step, STEPS, arrays) for step in value)
    if form == "texts" and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    if form == "parts" and isinstance(value, list) and len(value) == 1:
        return (_parse_field(name, value[0], "[K width]", arrays, lengths),)
    if (
        (form == "flag" and value in (True, False))
        or (form == "count" and isinstance(value, int) and value > 1)
        or (form == "number" and isinstance(value, int | float) and abs(value) < math.inf)
        or ("|" in form and value in form.split("|"))
    ):
        return value
    raise InputError(f"{name} is not a valid {form}; got {str(value)[:60]!r}.")


def _check_consistency(built: object) -> None:
    """Check the constraints that involve several fields."""
    if isinstance(built, Pipeline):
        dimension = built.dimension
        parts: list[Transform | Backend] = [*built.steps, built.backend]
        for part in parts:
            if part.dimension not in (None, dimension):
                raise InputError(f"One step gives {dimension} dimensions, but the next takes {part.dimension}.")
            if isinstance(part, Affine) and part.matrix is not None:
                dimension = len(part.matrix)
    elif isinstance(built, Calibration | Fusion):
        rows, terms = built.coefficients.shape
        if terms != (4 if built.needs_durations else 1) or rows < 2 or (rows > 2 and isinstance(built, Calibration)):
            raise InputError(f"The calibration's coefficients have the wrong shape, {(rows, terms)}.")
        if built.duration_range is not None and built.duration_range.min() <= 0:
            raise InputError("The calibration's durations are not all above zero.")
    elif isinstance(built, ScoreNormalised) and built.cohort_moments[:, 1].min() <= 0:
        raise InputError("The cohort's deviations are not all above zero.")
