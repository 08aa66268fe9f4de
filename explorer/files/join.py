"""Matching the trials of two files by their ids, never by row."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap

import numpy as np

from explorer.arrays import Booleans, Floats, Integers, encode_labels
from explorer.errors import InputError, InputWarning
from explorer.files.binary.hdf5 import is_hdf5
from explorer.files.labels import lookup_values, read_utt2dur, read_utt2spk
from explorer.files.source import Source, get_source_name, read_head
from explorer.files.trials import TrialList, drop_spoof_with_warning, read_with_options
from explorer.files.trials.matching import match_hashes, match_trials
from explorer.files.trials.text import ReadOptions
from explorer.models.sets import SetIds


def read_labelled_scores(
    scores: Source,
    key: Source | None = None,
    columns: str | None = None,
    key_columns: str | None = None,
    *,
    ids: bool = True,
    extra_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    missing_ok: bool = False,
    keep_spoof: bool = False,
) -> TrialList:
    """Read scores with their labels.

    Args:
        scores: the score file.
        key: the file of labels, joined as by `attach_labels`. By default the score file's own labels are used.
        columns: the roles of the score file's columns, as for `read_scores`.
        key_columns: the roles of the key's columns.
        ids: whether the result must have the ids. Omitting them saves time.
        extra_columns: text columns of the key, or of the score file if there is no key; as for `read_trials`.
        numeric_columns: numeric columns of the score file, likewise.
        missing_ok: as for `read_trials`.
        keep_spoof: as for `read_trials`.

    Returns:
        The trials with ``scores`` and ``is_target``, in the order of the key if there is one.

    Raises:
        InputError: if there are no labels, or a trial of the key has no score.
    """
    options = ReadOptions(columns, scores=True, numeric_columns=numeric_columns, missing_ok=missing_ok)
    if key is None:
        trials = read_with_options(scores, replace(options, ids=ids, extra_columns=extra_columns))
        trials.labels()
    else:
        key_options = ReadOptions(key_columns, "key_columns", extra_columns=extra_columns, missing_ok=missing_ok)
        files = [(scores, replace(options, labels=False)), (key, key_options)]
        # The join by hashes may have to be repeated with ids, which a pipe does not allow.
        hashed = None if ids or not all(_is_rereadable_text(file) for file, _ in files) else _join_by_hashes(files)
        trials = attach_labels(*starmap(read_with_options, files)) if hashed is None else hashed
    return trials if keep_spoof else drop_spoof_with_warning(trials)


def _is_rereadable_text(source: Source) -> bool:
    return bool(head := read_head(source)) and not is_hdf5(head)


def _join_by_hashes(files: list[tuple[Source, ReadOptions]]) -> TrialList | None:
    """Fast path for a score file and a key that list the same distinct trials; return None for any others."""
    scored, key = (read_with_options(source, replace(options, hash_ids=True)) for source, options in files)
    rows = None if key.is_target is None else match_hashes(key, scored)
    return None if rows is None else _merge_columns(scored, replace(key, pair_hashes=None), rows)


def _merge_columns(scored: TrialList, key: TrialList, rows: Integers | slice) -> TrialList:
    """Return ``key`` with the scores and additional columns of ``scored[rows]``."""
    return replace(
        key,
        scores=scored.values()[rows],
        name=scored.name,
        extra={name: column[rows] for name, column in scored.extra.items()} | key.extra,
        numeric=key.numeric | {name: column[rows] for name, column in scored.numeric.items()},
    )


def attach_labels(scored: TrialList, key: TrialList) -> TrialList:
    """Join scores to a key by their ids. A trial counts as often as the key lists it.

    Args:
        scored: the scores. Trials that the key lacks are dropped with a warning, and so, silently, are exact repeats.
        key: the labels. Spoof trials that have no score are dropped, since many systems do not score them.

    Returns:
        One row per row of ``key``, in its order, with the extra and numeric columns of both.

    Raises:
        InputError: if a trial of the key has no score, or a repeated trial has conflicting scores or labels.
    """
    if key.is_target is None:
        raise InputError(f"{key.name} is not a key: it does not say which trials are targets.")
    match = match_trials(key, scored, check_labels=True)
    _check_all_scored(match.is_found if key.is_spoof is None else match.is_found | key.is_spoof, key, scored)
    if match.is_unused.any():
        warnings.warn(
            f"{np.count_nonzero(match.is_unused):,} of the {len(scored):,} trials in {scored.name} are not in "
            f"{key.name} and are left out; the first is {scored.format_pair(int(match.is_unused.argmax()))!r}.",
            InputWarning,
            stacklevel=2,
        )
    joined = _merge_columns(scored, key, match.rows)
    if match.is_found.all():
        return joined
    if key.is_spoof is not None and not (key.is_spoof & match.is_found).any():
        return joined.drop_spoof()
    return joined[match.is_found]


def align_scores(trials: TrialList, systems: Sequence[TrialList]) -> list[Floats]:
    """Return each system's scores in the order of ``trials``, or raise `InputError` if a system lacks one of them."""
    columns = []
    for system in systems:
        if system is trials:
            columns.append(system.values())
            continue
        match = match_trials(trials, system)
        _check_all_scored(match.is_found, trials, system)
        columns.append(system.values()[match.rows])
    return columns


def speakers_of(trials: TrialList, utt2spk: Source | None = None) -> tuple[Integers, Integers]:
    """Return the speaker of both sides of each trial.

    Args:
        trials: labelled trials with ids.
        utt2spk: the speaker of each id. By default, ids that a chain of target trials connects are one speaker.

    Returns:
        An integer speaker code per trial for the enrolment side, and one for the test side.
    """
    from explorer.evaluation.intervals import speakers_from_key

    enrol, test = (side.drop_unused_names() for side in trials.sides())
    if utt2spk is not None:
        known = read_utt2spk(utt2spk)
        # A model is often named after its speaker.
        known |= {speaker: speaker for speaker in known.values() if speaker not in known}
        speakers = encode_labels(lookup_values(known, enrol.names + test.names, utt2spk))
        return enrol.expand_values(speakers), test.expand_values(speakers[len(enrol.names) :])
    is_nontarget = ~trials.labels() if trials.is_spoof is None else ~(trials.labels() | trials.is_spoof)
    first, second = speakers_from_key(enrol.codes, test.encode_with(enrol).codes, trials.labels())
    if (first == second)[is_nontarget].any():  # so equal ids on the two sides are not one speaker
        return speakers_from_key(enrol.codes, test.codes + len(enrol.names), trials.labels())
    return first, second


def get_trial_durations(
    trials: TrialList, utt2dur: Sequence[Source], enrol_sets: SetIds | None = None
) -> tuple[Floats, Floats]:
    """Return the seconds of both sides of each trial. An enrolment set's duration is the sum over its utterances."""
    seconds, name = read_utt2dur(*utt2dur), " with ".join(map(get_source_name, utt2dur))
    enrol, test = (side.drop_unused_names() for side in trials.sides())
    sets = enrol_sets or {}
    models = seconds | {model: sum(lookup_values(seconds, sets[model], name)) for model in enrol.names if model in sets}
    return enrol.expand_values(lookup_values(models, enrol.names, name)), test.expand_values(
        lookup_values(seconds, test.names, name)
    )


def _check_all_scored(is_scored: Booleans, expected: TrialList, scored: TrialList) -> None:
    if not is_scored.all():
        other_count = int(np.count_nonzero(~is_scored)) - 1
        raise InputError(
            f"{scored.name} has no score for the trial {expected.format_pair(int(is_scored.argmin()))!r}"
            + (f" (and {other_count:,} other{'s' * (other_count > 1)})" if other_count else "")
            + f" of {expected.name}."
            + ("" if is_scored.any() else f" Its own first trial is {scored.format_pair(0)!r}.")
        )
