"""Building a `Report` from score files, a key and label files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.arrays import Floats
from explorer.errors import InputError, format_parameter
from explorer.experiments.report import Report
from explorer.experiments.report.conditions import (
    DURATION_BAND_EDGES,
    combine_side_labels,
    label_duration_bands,
    sort_labels,
)
from explorer.files.ids import Ids
from explorer.files.join import align_scores, get_trial_durations, read_labelled_scores, speakers_of
from explorer.files.labels import lookup_values, read_spk2gender, read_spk2utt, read_utt2spk
from explorer.files.source import Source, get_source_name
from explorer.files.trials import TrialList, read_scores
from explorer.models.sets import SetIds

_DERIVED_FROM = {"gender": "spk2gender", "duration": "utt2dur"}


def read_report(
    scores: Mapping[str, Source] | Sequence[Source],
    key: Source | None = None,
    *,
    by: Sequence[str] = (),
    intervals: bool = False,
    utt2spk: Source | None = None,
    spk2gender: Source | None = None,
    utt2dur: Sequence[Source] = (),
    enrol_map: Source | None = None,
    duration_bands: Sequence[float] = DURATION_BAND_EDGES,
    columns: str | None = None,
    key_columns: str | None = None,
    ids: bool = True,
    **options: Any,
) -> Report:
    """Read the scores of one or more systems for the same trials, which are matched by ids.

    Args:
        scores: system name → score file, or a list of files that go by their paths. The first is the baseline.
        key: the labels; by default those of the first score file.
        by: the columns of the labels' file to split the trials by: headings, or 1-based numbers as text.
        intervals: resample speakers for intervals. Several systems and ``utt2spk`` imply it.
        utt2spk: the speaker of each id; by default, ids that target trials connect are one speaker.
        spk2gender: adds the condition ``gender``. Without ``utt2spk`` it must list the trials' own ids.
        utt2dur: adds the condition ``duration``, the band of each trial's shorter side.
        enrol_map: the utterances of each enrolment model, for its duration and gender.
        duration_bands: the ascending seconds between duration bands.
        columns, key_columns: the roles of the columns of the score files and of the key, as for `read_scores`.
        ids: False skips the ids where only the table of worst trials would use them, which saves time.
        options: further attributes of `Report`, such as ``costs``.

    Returns:
        The report. Spoof trials are separated from the others.

    Raises:
        InputError: naming a file that is repeated or covers other trials, or an unknown column.
    """
    sources = _name_sources(scores)
    (first_name, first_source), *others = sources.items()
    intervals = intervals or bool(others) or utt2spk is not None
    derived = [name for name, source in (("gender", spk2gender), ("duration", utt2dur)) if source]
    column_names = [name for name in by if name.lower() not in derived]
    trials = read_labelled_scores(
        first_source,
        key,
        columns,
        key_columns,
        ids=ids or intervals or bool(derived),
        extra_columns=column_names,
        missing_ok=True,
        keep_spoof=True,
    )
    for name in column_names:
        if name not in trials.extra:
            raise _make_unknown_column_error(name, key or first_source, trials.headings)
    systems = {first_name: trials.values()}
    for name, source in others:
        system = read_scores(source, columns, labels=key is None, keep_spoof=True)
        if key is None:
            _check_same_trials(trials, system)
        (systems[name],) = align_scores(replace(trials, name=get_source_name(key or first_source)), [system])
    spoof_scores: dict[str, Floats] = {}
    if (is_spoof := trials.is_spoof) is not None:
        spoof_scores = {name: values[is_spoof] for name, values in systems.items()}
        systems, trials = {name: values[~is_spoof] for name, values in systems.items()}, trials.drop_spoof()

    enrol_sets = read_spk2utt(enrol_map) if enrol_map else {}
    conditions = {name: sort_labels(trials.extra[name]) for name in column_names}
    if spk2gender:
        conditions["gender"] = _label_genders(trials, spk2gender, utt2spk, enrol_sets)
    if utt2dur:
        conditions["duration"] = label_duration_bands(*get_trial_durations(trials, utt2dur, enrol_sets), duration_bands)
    inputs = [each for each in (*sources.values(), key, utt2spk, spk2gender, *utt2dur, enrol_map) if each is not None]
    speakers = speakers_of(trials, utt2spk) if intervals else None
    return Report(trials, systems, speakers, conditions, spoof_scores=spoof_scores, inputs=inputs, **options)


def _name_sources(scores: Mapping[str, Source] | Sequence[Source]) -> Mapping[str, Source]:
    if isinstance(scores, str) or not isinstance(scores, Mapping | Sequence) or not scores:
        raise InputError(f"scores must be a list or a dictionary of one or more files; got {scores!r}.")
    if isinstance(scores, Mapping):
        return scores
    names = [get_source_name(source) for source in scores]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Each score file must be named once; got {repeated[0]} {names.count(repeated[0])} times.")
    return dict(zip(names, scores, strict=True))


def _make_unknown_column_error(name: str, source: Source, headings: Sequence[str]) -> InputError:
    known = f"Its headings are {', '.join(headings)}" if headings else "It has no header: give a column's number"
    parameter = _DERIVED_FROM.get(name.lower())
    hint = f" The {name.lower()} can also come from {format_parameter(parameter)}." if parameter else ""
    return InputError(
        f"{format_parameter('by')} names {name!r}, but {get_source_name(source)} has no such column. {known}.{hint}"
    )


def _check_same_trials(first: TrialList, other: TrialList) -> None:
    """Without a key no file takes precedence, so ``other`` may have no further trial and no other label."""
    (labels,) = align_scores(other, [replace(first, scores=first.labels().astype(float))])
    if other.is_target is not None and len(rows := np.flatnonzero(labels != other.is_target)):
        raise InputError(
            f"{first.name} and {other.name} give {len(rows):,} of their trials different labels; the first is "
            f"{other.format_pair(int(rows[0]))!r}."
        )


def _label_genders(trials: TrialList, spk2gender: Source, utt2spk: Source | None, enrol_sets: SetIds) -> Ids:
    genders, speakers = read_spk2gender(spk2gender), read_utt2spk(utt2spk) if utt2spk else {}

    def label_side(side: Ids, sets: SetIds) -> Ids:
        side = side.drop_unused_names()
        utterances = [sets[name][0] if name in sets and name not in genders else name for name in side.names]
        try:
            labels = lookup_values(genders, [speakers.get(name, name) for name in utterances], spk2gender)
        except InputError as error:
            raise InputError(f"{error} Each id's speaker comes from {format_parameter('utt2spk')}.") from error
        return Ids.from_names(labels)[side.codes]

    enrol, test = trials.sides()
    return combine_side_labels(label_side(enrol, enrol_sets), label_side(test, {}))
