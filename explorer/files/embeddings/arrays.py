"""Embeddings in other tools' ``.npz``, HDF5 and Parquet files: named arrays, or one array per id."""

import re

import numpy as np

from explorer.errors import InputError
from explorer.files.binary.npz import Arrays, decode_labels
from explorer.files.delimited.aliases import (
    INDEX_HEADINGS,
    LABEL_ROLES,
    get_header_priority,
    get_roles,
    get_uncertainty_form,
)
from explorer.files.embeddings.content import Content

_VECTOR_NAMES = {"means", "mean", "embeddings", "embedding", "emb", "embs", "vectors", "xvectors", "ivectors", "x"}
# The names in a SIDEKIT or SpeechBrain StatServer, and scikit-learn's for labels.
_TOOLKIT_NAMES = {"stat1": "means", "segset": "id", "modelset": "speaker", "y": "speaker"}
_POSITIONAL_NAME = re.compile(r"arr_\d+")


def extract_content(arrays: Arrays) -> Content:
    """Return the arrays by role, or raise `InputError` if it is ambiguous which array has a role."""
    if any(key.endswith("block0_values") for key in arrays):
        raise InputError(f"{arrays.name} is a pandas store, which mixes vectors with other numbers. Save it as CSV.")
    if _has_one_array_per_id(arrays):
        return {"means": np.array([array.ravel() for array in arrays.values()]), "id": _get_ids_from_keys(list(arrays))}
    keys = _assign_roles(arrays)
    if "means" not in keys:
        matrices = [key for key, a in arrays.items() if a.ndim > 1 and a.dtype.kind == "f" and key not in keys.values()]
        if len(matrices) != 1:
            raise InputError(
                f"It is unclear which array of {arrays.name} holds the vectors: it has {_describe_arrays(arrays)}. "
                "Name it 'embeddings', or store one vector per id, all of one length."
            )
        keys["means"] = matrices[0]
    content: Content = {}
    for role, key in keys.items():
        values = arrays[key].ravel() if role in LABEL_ROLES else arrays[key]
        is_text = role in LABEL_ROLES and role != "duration"
        content[role] = decode_labels(f"{key!r} in {arrays.name}", values) if is_text else values
    return content


def extract_ids(arrays: Arrays) -> list[str]:
    """Return the ids of a file that was given as a list of ids: its only array, or the one that is named so."""
    if (key := next(iter(arrays)) if len(arrays) == 1 else _assign_roles(arrays).get("id")) is None:
        raise InputError(f"{arrays.name} must have one array, or one named 'ids'; it has {_describe_arrays(arrays)}.")
    return decode_labels(f"{key!r} in {arrays.name}", arrays[key].ravel() if _is_list(arrays[key]) else arrays[key])


def _assign_roles(arrays: Arrays) -> dict[str, str]:
    keys: dict[str, str] = {}
    for key in sorted(arrays, key=_get_priority):
        role = _get_array_role(_get_basename(key), arrays[key])
        if role and keys.setdefault(role, key) != key and _get_priority(key) == _get_priority(keys[role]):
            raise InputError(f"{arrays.name} has two arrays for the {role}, {keys[role]!r} and {key!r}. Keep one.")
    if "id" not in keys:
        candidates = [key for key in arrays if key not in keys.values() and _may_be_ids(key, arrays[key])]
        keys |= {"id": candidates[0]} if len(candidates) == 1 else {}
    return keys


def _may_be_ids(key: str, array: np.ndarray) -> bool:
    """Return whether an array is distinct text under a name that is automatic, or contains a word for ids."""
    words = re.split(r"[\W_]+", _get_basename(key))
    is_automatic = key in INDEX_HEADINGS or bool(_POSITIONAL_NAME.fullmatch(key))
    roles = set().union(*map(get_roles, words)) & set(LABEL_ROLES)
    is_text = array.dtype.kind in "SUO" and array.ndim == 1
    return (is_automatic or roles == {"id"}) and is_text and len(set(map(str, array))) == len(array)


def _describe_arrays(arrays: Arrays) -> str:
    return ", ".join(f"{key!r} {array.shape}" for key, array in list(arrays.items())[:5]) or "nothing"


def _get_basename(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _get_priority(key: str) -> int:
    """Of two arrays for one role, the one with the lower number is used: ``mean`` may be the global mean."""
    return 1 if _get_basename(key) == "mean" else get_header_priority(_get_basename(key))


def _get_ids_from_keys(keys: list[str]) -> list[str]:
    """In HDF5 an id may be a group that holds the vector, as in ``utt1/embedding``."""
    names = set(map(_get_basename, keys))
    is_grouped = len(keys) > 1 and len(names) == 1 and names <= _VECTOR_NAMES and all("/" in key for key in keys)
    return [key.rpartition("/")[0] for key in keys] if is_grouped else keys


def _has_one_array_per_id(arrays: Arrays) -> bool:
    if arrays.is_table or any(_get_array_role(key.lower(), array) == "means" for key, array in arrays.items()):
        return False
    are_vectors = all(a.dtype.kind in "fiu" and a.ndim and a.size == a.shape[-1] for a in arrays.values())
    return are_vectors and len({array.size for array in arrays.values()}) == 1


def _is_list(array: np.ndarray) -> bool:
    """Return whether ``array`` is one-dimensional, or a single row or column."""
    return array.size in array.shape


def _get_array_role(name: str, array: np.ndarray) -> str | None:
    if name in _TOOLKIT_NAMES:
        return _TOOLKIT_NAMES[name]
    if array.ndim > 1 and (role := "means" if name in _VECTOR_NAMES else get_uncertainty_form(name)):
        return role
    return next((role for role in LABEL_ROLES if _is_list(array) and role in get_roles(name)), None)
