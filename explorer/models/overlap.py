"""Leakage in an evaluation: scored vectors that the enrolment, the training set or a cohort also contains.

Vectors are compared by content, since ids may coincide by chance and a copy may have another id.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from explorer.arrays import Booleans, Floats, Integers
from explorer.errors import InputError, format_first_item, format_parameter
from explorer.models.backend import Backend
from explorer.models.normalisation import ScoreNormalised
from explorer.models.pipeline import iterate_layers
from explorer.models.provenance import compute_signatures, find_equal_vectors
from explorer.models.sets import Sets

#: The name of a set of vectors in error messages → its `compute_signatures`.
References = Mapping[str, Floats | None]


def get_references(backend: Backend) -> References:
    """Return the signatures of the training set and the cohort of ``backend``, as far as it records them."""
    references = {"the model's training set": backend.provenance.signatures if backend.provenance else None}
    for depth, layer in enumerate(iterate_layers(backend)):
        if isinstance(layer, ScoreNormalised) and layer.cohort is not None:
            references["the model's cohort" if depth else "the cohort"] = compute_signatures(layer.cohort)
    return references


def check_overlap(
    models: Sets, tests: Sets, trials: Iterable[tuple[Integers, Integers]], references: References
) -> None:
    """Reject an evaluation whose error rates would be too low because of shared vectors.

    Vectors of under four dimensions are not compared, since they coincide by chance.

    Args:
        models: the enrolment sets that the trials use.
        tests: the tests that they use, one vector each.
        trials: blocks of (indices into ``models``, indices into ``tests``).
        references: the vector sets that no scored vector may be in, as from `get_references`.

    Raises:
        InputError: if a reference set contains a scored vector, or a trial's enrolment contains its test vector.
    """
    enrol_signatures, test_signatures = _compute_member_signatures(models), _compute_member_signatures(tests)
    if enrol_signatures is None or test_signatures is None:
        return
    for name, reference in references.items():
        for side, sets, signatures in (("test", tests, test_signatures), ("enrolment", models, enrol_signatures)):
            if reference is not None and (is_shared := find_equal_vectors(signatures, reference) >= 0).any():
                ids = sets.embeddings.ids[np.unique(sets.get_member_rows()[is_shared])].tolist()
                raise _make_error(f"The {side} vector {format_first_item(ids)} is also in {name}")

    # Equal vectors get one class: the index of one of the equal tests.
    test_classes = find_equal_vectors(test_signatures, test_signatures)
    member_classes = find_equal_vectors(enrol_signatures, test_signatures)
    is_tested = member_classes >= 0
    if not is_tested.any():
        return
    keys = np.unique((np.arange(len(models)).repeat(models.counts) * len(tests) + member_classes)[is_tested])
    is_enrolled = np.isin(test_classes, member_classes)
    first_trial, trial_count = None, 0
    for rows, columns in trials:
        if len(member_classes) == len(models):
            leaks = np.flatnonzero(member_classes[rows] == test_classes[columns])
        else:
            candidates = np.flatnonzero(is_enrolled[columns])
            trial_keys = rows[candidates].astype(np.intp) * len(tests) + test_classes[columns[candidates]]
            leaks = candidates[keys.take(keys.searchsorted(trial_keys), mode="clip") == trial_keys]
        if len(leaks) and first_trial is None:
            first_trial = f"{models.name(rows[leaks[0]])} {tests.name(columns[leaks[0]])}"
        trial_count += len(leaks)
    if trial_count:
        raise _make_error(
            f"In {trial_count:,} trial{'s' * (trial_count > 1)}, first {first_trial!r}, the enrolment contains the "
            "test vector itself"
        )


def find_enrolled_tests(models: Sets, tests: Sets) -> Booleans:
    """Return whether each of ``tests`` equals a vector in any of ``models``."""
    enrol_signatures, test_signatures = _compute_member_signatures(models), _compute_member_signatures(tests)
    if enrol_signatures is None or test_signatures is None:
        return np.zeros(len(tests), bool)
    return find_equal_vectors(test_signatures, enrol_signatures) >= 0


def _compute_member_signatures(sets: Sets) -> Floats | None:
    signatures = compute_signatures(sets.embeddings)
    return None if signatures is None else signatures[sets.get_member_rows()]


def _make_error(cause: str) -> InputError:
    return InputError(
        f"{cause}, so error rates from these scores would be too low. Remove the overlap, or set "
        f"{format_parameter('allow_overlap')} to score regardless."
    )
