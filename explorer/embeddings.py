"""Vectors with their ids, labels and uncertainty: the data type that all layers share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from explorer.arrays import Booleans, Floats, Integers, Rows, Texts, as_floats, as_rows, as_text
from explorer.compute.simd.packed import unpack
from explorer.errors import InputError, format_first_item
from explorer.uncertainty import DiagonalPrecisions, FullPrecisions, Precisions, Uncertainty

Labels = Sequence[object] | np.ndarray

# Squares of such values, summed over any data set, still fit a float64.
MAX_ABS_VALUE = 1e100

_BLOCK_IDS = 1 << 16
_MISSING_LABELS = ("nan", "None", "<NA>")
_PER_ROW_FIELDS = ("means", "ids", "speakers", "durations", "recordings", "genders", "source_speakers", "uncertainty")


class Embeddings:
    """N vectors of dimension M, validated once on construction.

    Arrays of float64 are used as they are, not copied: pass a copy of one that you will change.

    Args:
        means: (N, M), the vectors; for i-vectors, the posterior means.
        ids: N distinct names, kept as text. By default the row indices.
        speakers: N speaker labels, needed for training. They never pool rows in scoring.
        durations: N durations in seconds.
        precisions: (N, M, M), or (N, M) for diagonal ones, in the coordinates where Q_Γ acts.
        recordings: N recording labels. Two cuts of one recording never make a trial.
        genders: N gender labels.
        source_speakers: N labels of the real speaker behind each speed-perturbed one, who share a held-out fold.
        extractor: identifies what made the vectors. A model rejects those of another extractor than its own.

    Raises:
        InputError: naming the first vector, id or label that cannot be used.
    """

    means: Floats
    speakers: Texts | None
    durations: Floats | None
    recordings: Texts | None
    genders: Texts | None
    source_speakers: Texts | None
    extractor: str | None
    uncertainty: Uncertainty | None
    #: Whether `assume_exact` has declared that the vectors have no uncertainty.
    is_exact = False

    def __init__(
        self,
        means: ArrayLike,
        *,
        ids: Labels | None = None,
        speakers: Labels | None = None,
        durations: ArrayLike | None = None,
        precisions: ArrayLike | Precisions | None = None,
        recordings: Labels | None = None,
        genders: Labels | None = None,
        source_speakers: Labels | None = None,
        extractor: str | None = None,
    ) -> None:
        self.means = as_floats("means", means)
        if self.means.ndim != 2 or not self.means.size:
            raise InputError(f"means must have shape (N, M) with N, M ≥ 1; got {self.means.shape}.")
        if (names := self._validate_labels("ids", ids)) is not None:
            self.ids = names
            if len(self._row_by_id) < len(self):
                repeated = [name for name, count in Counter(names.tolist()).items() if count > 1]
                raise InputError(f"The id {format_first_item(repeated)} occurs more than once.")
        with np.errstate(over="ignore", invalid="ignore"):
            is_valid = np.vecdot(self.means, self.means) < MAX_ABS_VALUE**2
        self.require(is_valid, f"holds NaN, infinity or a value beyond {MAX_ABS_VALUE:g}")
        self.speakers = self._validate_labels("speakers", speakers)
        self.recordings = self._validate_labels("recordings", recordings)
        self.genders = self._validate_labels("genders", genders)
        self.source_speakers = self._validate_labels("source_speakers", source_speakers)
        self.extractor = extractor
        self.durations = None if durations is None else self._validate_durations(durations)
        self.uncertainty = None
        if precisions is not None:
            self.uncertainty = Uncertainty.from_precisions(self._validate_precisions(precisions))

    def __len__(self) -> int:
        return len(self.means)

    def __repr__(self) -> str:
        present = [name for name in _PER_ROW_FIELDS[2:] if getattr(self, name) is not None]
        return f"Embeddings({len(self):,} × {self.dimension}{', with ' if present else ''}{', '.join(present)})"

    def __getitem__(self, rows: Rows | Sequence[int] | int) -> Self:
        """Select rows, with their ids, labels and uncertainty."""
        selected = as_rows(rows)
        present = {name: value for name in _PER_ROW_FIELDS if (value := getattr(self, name)) is not None}
        return self.replace(**{name: value[selected] for name, value in present.items()})

    @cached_property
    def ids(self) -> Texts:
        """(N,): the id of each vector, as text."""
        return np.arange(len(self)).astype(f"U{len(str(len(self)))}")

    @property
    def dimension(self) -> int:
        """Dimension M of the vectors: ``means.shape[1]``."""
        return self.means.shape[1]

    @property
    def precisions(self) -> Floats | None:
        """Each Γ_i as the extractor gave it, before any transform: (N, M, M), or (N, M) if diagonal."""
        if self.uncertainty is None:
            return None
        source = self.uncertainty.precisions
        return source.values if isinstance(source, FullPrecisions | DiagonalPrecisions) else unpack(source.packed())

    def replace(self, **changes: Any) -> Self:
        """Return a shallow copy with the attributes in ``changes`` replaced. The new values are not validated."""
        copy = object.__new__(type(self))
        vars(copy).update({name: value for name, value in vars(self).items() if name[0] != "_"}, **changes)
        return copy

    def assume_exact(self) -> Self:
        """Return a copy without uncertainty that FP-PLDA accepts, and scores with C_i = 0 as PLDA does."""
        return self.replace(uncertainty=None, is_exact=True)

    def rows_of(self, ids: Iterable[object], side: str = "given", dtype: DTypeLike = np.intp) -> Integers:
        """Look up ids.

        Args:
            ids: the ids, compared as text.
            side: the name of these embeddings in the error for an unknown id.
            dtype: the integer type of the result.

        Returns:
            The row index of each id.
        """
        return find_rows(self._row_by_id, ids, f"has no vector among the {side} embeddings", dtype)

    def require(self, is_valid: Booleans, error_message: str) -> None:
        """Raise `InputError` with the id of the first row where ``is_valid`` is False, then ``error_message``."""
        if not is_valid.all():
            raise InputError(f"The embedding {format_first_item(self.ids[~is_valid].tolist())} {error_message}.")

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids.tolist())}

    def _validate_labels(self, name: str, labels: Labels | None) -> Texts | None:
        if labels is None:
            return None
        try:
            texts = np.array(labels, dtype=str)
        except (TypeError, ValueError):  # NumPy casts neither its own variable-width strings nor UTF-8 bytes
            texts = np.array([as_text(label) for label in labels])
        self._check_one_per_row(name, texts)
        # As text, a table's empty cells would all become one speaker, "nan".
        if name != "genders" and len(candidates := np.flatnonzero(np.isin(texts, _MISSING_LABELS))):
            objects = np.asarray(labels, dtype=object)
            if missing := [row for row in candidates if not isinstance(objects[row], str | bytes)]:
                raise InputError(
                    f"{name} has no value in row {format_first_item(missing)}. Supply a value or remove the row."
                )
        return texts

    def _check_one_per_row(self, name: str, values: np.ndarray) -> np.ndarray:
        if values.shape != (len(self),):
            raise InputError(f"{name} must hold one value for each of the {len(self):,} vectors; got {values.shape}.")
        return values

    def _validate_durations(self, durations: ArrayLike) -> Floats:
        seconds = self._check_one_per_row("durations", as_floats("durations", durations))
        self.require(np.isfinite(seconds) & (seconds > 0), "has a duration that is not a positive number")
        return seconds

    def _validate_precisions(self, precisions: ArrayLike | Precisions) -> Precisions:
        if isinstance(precisions, Precisions):
            return precisions
        values = as_floats("precisions", precisions)
        full_shape = (*self.means.shape, self.dimension)
        if values.shape == self.means.shape:
            is_valid = (values.min(axis=1) > 1 / MAX_ABS_VALUE) & (values.max(axis=1) < MAX_ABS_VALUE)
            self.require(is_valid, "has a precision that is not a finite positive number")
            return DiagonalPrecisions(values)
        if values.shape == full_shape:
            is_valid = np.array([is_positive_definite(matrix) for matrix in values])
            self.require(is_valid, "has a precision that is not a symmetric positive definite matrix")
            return FullPrecisions(values)
        raise InputError(f"precisions must have shape {self.means.shape} or {full_shape}; got {values.shape}.")


#: `Embeddings`, an (N, M) array, one (M,) vector, or a pandas DataFrame or Series.
EmbeddingsLike = Embeddings | ArrayLike


def as_embeddings(name: str, value: EmbeddingsLike, speakers: Labels | None = None) -> Embeddings:
    """Convert a back end's input to `Embeddings`.

    Args:
        name: the name of the input in error messages, such as "cohort".
        value: `Embeddings`; an (N, M) array; one (M,) vector; a DataFrame, whose index becomes the ids; or one row of a
            DataFrame, whose name becomes the id.
        speakers: N speaker labels, which replace any that ``value`` has.

    Returns:
        The embeddings. A float64 array is not copied.
    """
    if isinstance(value, Embeddings):
        return value if speakers is None else value.replace(speakers=value._validate_labels("speakers", speakers))
    means = as_floats(f"The {name}", value)
    if means.ndim not in (1, 2) or not means.size:
        raise InputError(
            f"The {name} must be Embeddings, an (N, M) array or one vector; got {type(value).__name__} of shape "
            f"{means.shape}."
        )
    table: Any = value  # pandas is recognised by its attributes, so that it is never imported
    if hasattr(table, "columns") and hasattr(table, "index"):
        ids = table.index
    else:
        ids = [table.name] if hasattr(table, "iloc") and table.name is not None else None
    return Embeddings(np.atleast_2d(means), ids=ids, speakers=speakers)


def check_embeddings(name: str, value: object, min_count: int = 1) -> None:
    """Raise `InputError` unless the input ``name`` is `Embeddings` with at least ``min_count`` rows."""
    if not isinstance(value, Embeddings):
        raise InputError(f"The {name} must be Embeddings(means, …); got {type(value).__name__}.")
    if len(value) < min_count:
        raise InputError(f"The {name} has {len(value)} vectors, but needs at least {min_count}.")


def find_rows(
    row_by_id: dict[str, int], ids: Iterable[object], error_message: str, dtype: DTypeLike = np.intp
) -> Integers:
    """Look up ``ids`` as text. The error names the first missing id, counts the others and adds ``error_message``."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError(f"ids must be a list; got the single value {ids!r}.")
    # One buffer that grows in place, since joining the blocks would hold the rows twice.
    rows, missing = bytearray(), dict[str, None]()
    for names in _iterate_blocks(ids):
        try:
            rows += np.fromiter(map(row_by_id.__getitem__, names), dtype, len(names)).data
        except (KeyError, TypeError):
            texts = [as_text(name) for name in names]
            missing |= dict.fromkeys(text for text in texts if text not in row_by_id)
            if not missing:
                rows += np.fromiter(map(row_by_id.__getitem__, texts), dtype, len(texts)).data
    if missing:
        raise InputError(f"The id {format_first_item(list(missing))} {error_message}.")
    return np.frombuffer(rows, dtype)


def _iterate_blocks(ids: Iterable[object]) -> Iterator[list[Any]]:
    """Yield blocks of ids, so that a long array is never converted to Python objects at once."""
    if isinstance(ids, np.ndarray):
        yield from (ids[start : start + _BLOCK_IDS].tolist() for start in range(0, len(ids), _BLOCK_IDS))
    elif isinstance(ids, list):
        yield from (ids[start : start + _BLOCK_IDS] for start in range(0, len(ids), _BLOCK_IDS))
    else:
        iterator = iter(ids)
        while names := list(islice(iterator, _BLOCK_IDS)):
            yield names


def is_positive_definite(matrix: Floats) -> bool:
    """Whether a square matrix is finite, symmetric (to float32's rounding) and positive definite."""
    largest = np.abs(matrix).max()
    if not (largest < MAX_ABS_VALUE**2 and np.abs(matrix - matrix.T).max() <= 1e-5 * largest):
        return False
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
