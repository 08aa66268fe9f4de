"""Reading trial lists, keys and score files: one type of table, with optional labels and scores."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from explorer.compute.progress import report_progress
from explorer.errors import InputError, InputWarning
from explorer.files.binary.hdf5 import is_hdf5
from explorer.files.source import Source, check_row_count, get_source_name, read_head
from explorer.files.trials.bosaris import stream_bosaris
from explorer.files.trials.text import ReadOptions, stream_text
from explorer.files.trials.trial_list import TrialList as TrialList


def read_trials(
    source: Source,
    columns: str | None = None,
    option: str = "columns",
    *,
    extra_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    missing_ok: bool = False,
    keep_spoof: bool = False,
) -> TrialList:
    """Read a trial list or a key.

    Args:
        source: delimited text in a known layout, or a BOSARIS HDF5 file.
        columns: the role of each column, if that is ambiguous: in order (``label,enrol,test``) or by heading
            (``label=truth``).
        option: the name that error messages give to ``columns``.
        extra_columns: columns to read as text into `TrialList.extra`: headings, or 1-based column numbers as text.
        numeric_columns: columns to read as numbers into `TrialList.numeric`, named likewise.
        missing_ok: whether to omit a requested column that the file lacks, instead of raising an error.
        keep_spoof: whether to keep trials labelled spoof, marked in `TrialList.is_spoof`. By default they are
            dropped with a warning, so that they are not counted as non-targets.

    Returns:
        The trials in the file's order, with their labels if it has any.

    Raises:
        InputError: naming the line or column that cannot be read.
    """
    options = ReadOptions(
        columns, option, extra_columns=extra_columns, numeric_columns=numeric_columns, missing_ok=missing_ok
    )
    return read_with_options(source, options, keep_spoof)


def read_scores(
    source: Source,
    columns: str | None = None,
    *,
    ids: bool = True,
    labels: bool = True,
    extra_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    missing_ok: bool = False,
    keep_spoof: bool = False,
) -> TrialList:
    """Read a score file.

    Args:
        source: delimited text in a known layout, or a BOSARIS HDF5 file.
        columns: the role of each column, if that is ambiguous: in order (``enrol,test,-,score``) or by heading
            (``score=llr``).
        ids: whether to read the ids. Skipping them saves time.
        labels: whether to read the labels.
        extra_columns: as for `read_trials`.
        numeric_columns: as for `read_trials`.
        missing_ok: as for `read_trials`.
        keep_spoof: as for `read_trials`.

    Returns:
        The scores in the file's order, with their ids and labels if it has any.

    Raises:
        InputError: naming the line or column that cannot be read.
    """
    options = ReadOptions(columns, "columns", True, ids, labels, extra_columns, numeric_columns, missing_ok)
    return read_with_options(source, options, keep_spoof)


def stream_trials(source: Source, columns: str | None = None) -> Iterator[TrialList]:
    """Yield the ids of a trial list in blocks, in constant memory. ``columns`` is as for `read_trials`."""
    return _stream_blocks(source, ReadOptions(columns, labels=False))


def _stream_blocks(source: Source, options: ReadOptions) -> Iterator[TrialList]:
    if not is_hdf5(read_head(source)):
        return stream_text(source, options)
    if (names := [*options.extra_columns, *options.numeric_columns]) and not options.missing_ok:
        raise InputError(f"{get_source_name(source)} is an HDF5 file, which has no column {names[0]!r}.")
    return stream_bosaris(source, options.scores)


def read_with_options(source: Source, options: ReadOptions, keep_spoof: bool = True) -> TrialList:
    """Read all blocks of ``source``. ``keep_spoof`` is as for `read_trials`."""

    def stream_with_progress() -> Iterator[TrialList]:
        row_count, task = 0, f"Reading {get_source_name(source)}"
        for block in _stream_blocks(source, options):
            check_row_count(source, row_count := row_count + len(block))
            report_progress(task, row_count, None)
            yield block
        report_progress(task, row_count, row_count)

    trials = TrialList.concatenate(stream_with_progress())
    if trials.is_spoof is None or not trials.is_spoof.any():
        return replace(trials, is_spoof=None)
    return trials if keep_spoof else drop_spoof_with_warning(trials)


def drop_spoof_with_warning(trials: TrialList) -> TrialList:
    """Return `TrialList.drop_spoof`, with an `InputWarning` that counts the dropped trials if there are any."""
    if trials.is_spoof is not None:
        message = (
            f"{np.count_nonzero(trials.is_spoof):,} of the {len(trials):,} trials of {trials.name} are spoof trials, "
            "which are neither targets nor non-targets, and are left out."
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    return trials.drop_spoof()
