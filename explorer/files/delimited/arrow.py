"""NumPy and text to and from PyArrow, through buffers: PyArrow's own conversions import pandas, which is slow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from explorer.arrays import Integers


def to_numpy(array: pa.Array, dtype: type) -> np.ndarray:
    """Return a NumPy view of a numeric array that has no nulls."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def from_numpy(values: np.ndarray) -> pa.Array:
    """Return a numeric PyArrow array that shares the memory of ``values``."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: Sequence[str]) -> pa.Array:
    """Return a PyArrow string array."""
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))])


def get_utf8_buffer(texts: pa.Array) -> tuple[bytes, Integers]:
    """Return the concatenated UTF-8 of a string array, and the len(texts) + 1 offsets that bound its items."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return data[int(bounds[0]) : int(bounds[-1])].to_pybytes(), bounds - bounds[0]
