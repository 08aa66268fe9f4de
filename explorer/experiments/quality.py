"""The quality measures of listed trials, for `Calibration` and `Fusion`."""

from collections.abc import Iterable, Sequence

import numpy as np

from explorer.arrays import Floats
from explorer.errors import InputError
from explorer.files.labels import lookup_values, read_utterance_table
from explorer.files.source import Source, get_source_name
from explorer.files.trials import TrialList
from explorer.models.sets import SetIds

# Symmetric in the two sides, as the score is.
_SIDE_REDUCTIONS = {" (min of sides)": np.minimum, " (max of sides)": np.maximum}


def read_trial_quality(
    trials: TrialList, tables: Sequence[Source] = (), enrol_sets: SetIds | None = None
) -> dict[str, Floats]:
    """Collect the quality measures of each trial.

    Args:
        trials: its numeric columns are measures as they are.
        tables: lines ``id value …``. Each column gives two measures, the minimum and the maximum of a trial's sides.
            Columns of one name in several tables are merged.
        enrol_sets: model id → its utterances, whose mean value the model gets.

    Returns:
        Measure name → one value per trial.

    Raises:
        InputError: if an id has no value, or two different ones.
    """
    columns: dict[str, dict[str, float]] = {}
    for table in tables:
        for name, values in read_utterance_table(table).items():
            known = columns.setdefault(name, {})
            if conflicts := [id_ for id_, value in values.items() if known.setdefault(id_, value) != value]:
                raise InputError(
                    f"{get_source_name(table)} gives {conflicts[0]!r} another {name!r} than an earlier table."
                )
    quality, source, sets = dict(trials.numeric), " with ".join(map(get_source_name, tables)), enrol_sets or {}
    for name, values in columns.items():
        enrol, test = (side.drop_unused_names() for side in trials.sides())
        means = {model: np.mean(lookup_values(values, sets[model], source)) for model in enrol.names if model in sets}
        enrol_values = enrol.expand_values(lookup_values(values | means, enrol.names, source))
        test_values = test.expand_values(lookup_values(values, test.names, source))
        quality |= {name + suffix: reduce(enrol_values, test_values) for suffix, reduce in _SIDE_REDUCTIONS.items()}
    return quality


def get_score_columns(quality_names: Iterable[str]) -> list[str]:
    """Return those of `read_trial_quality`'s ``quality_names`` that are columns of the score file."""
    return [name for name in quality_names if not name.endswith(tuple(_SIDE_REDUCTIONS))]
