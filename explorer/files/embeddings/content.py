"""Validating a parsed file's content and converting it to `Embeddings`."""

from typing import Any

import numpy as np

from explorer.arrays import Floats, as_floats
from explorer.embeddings import Embeddings, is_positive_definite
from explorer.errors import InputError
from explorer.files.delimited.aliases import LABEL_ROLES
from explorer.files.limits import check_ids
from explorer.files.source import Source, check_vector_count, get_source_name, prefix_errors_with_filename

#: A file's arrays and lists by role: ``means``, any of `LABEL_ROLES`, and any form of uncertainty.
Content = dict[str, Any]

# The conversion from each form of diagonal uncertainty to precisions.
_TO_PRECISIONS = {
    "precisions": lambda values: values,
    "variances": lambda values: 1 / values,
    "deviations": lambda values: np.sign(values) / values**2,
    "log-variances": lambda values: np.exp(-values),
}


def build_embeddings(source: Source, content: Content) -> Embeddings:
    """Return the embeddings of ``content``, or raise an `InputError` that names ``source``."""
    name, means = get_source_name(source), content["means"]
    if means.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold its vectors as one plain array of numbers; got {str(means.dtype)[:60]}.")
    if means.ndim and set(means.shape[1:-1]) <= {1}:  # one vector, or SpeechBrain's (N, 1, M)
        means = means.reshape(-1, means.shape[-1] or 1)
    if means.ndim == 2:
        check_vector_count(source, *means.shape)
    for values in content.values():
        if isinstance(values, list):
            check_ids(name, values)
    labels = {f"{role}s": content[role] for role in LABEL_ROLES if role in content}
    forms = [form for form in _TO_PRECISIONS if form in content]
    with prefix_errors_with_filename(source):
        embeddings = Embeddings(means, **labels)
        if len(forms) > 1:
            raise InputError(f"It holds both {forms[0]} and {forms[1]}. Keep one.")
        if forms:
            precisions = compute_precisions(embeddings, forms[0], as_floats(forms[0], content[forms[0]]))
            return Embeddings(embeddings.means, precisions=precisions, **labels)
    return embeddings


def compute_precisions(embeddings: Embeddings, form: str, values: Floats) -> Floats:
    """Convert ``values``, the (N, M) or (N, M, M) uncertainty of ``embeddings`` in the given ``form``."""
    if values.shape == embeddings.means.shape:
        with np.errstate(all="ignore"):
            precisions = _TO_PRECISIONS[form](values)
        is_valid = (np.isfinite(precisions) & (precisions > 0)).all(axis=1)
        embeddings.require(is_valid, f"has {form} that are zero, negative or not finite")
        return precisions
    if values.shape != (*embeddings.means.shape, embeddings.dimension) or form not in ("precisions", "variances"):
        raise InputError(f"The {form} have shape {values.shape}, but the vectors have {embeddings.means.shape}.")
    if form == "precisions":
        return values
    is_valid = np.array([is_positive_definite(matrix) for matrix in values])
    embeddings.require(is_valid, "has a covariance that is not a symmetric positive definite matrix")
    inverses = np.linalg.inv(values)
    return (inverses + inverses.mT) / 2
