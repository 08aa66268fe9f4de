"""Reading the columns of a Parquet file as named arrays."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa

from explorer.errors import InputError
from explorer.files.binary.npz import Arrays
from explorer.files.source import Source, check_unpacked_size, check_vector_count, get_source_name, open_seekable

PARQUET_MAGIC = b"PAR1"

_NUMBERED_COLUMN = re.compile(r"(\D*?)[\W_]*(\d{1,9})")


def read_parquet(source: Source) -> Arrays:
    """Return each column of text, numbers or lists of numbers by its name.

    A list column becomes a matrix, as does a series of numbered columns such as ``x0``, ``x1``, … Columns of other
    types, such as audio or timestamps, are not read.
    """
    from pyarrow import parquet

    name = get_source_name(source)
    try:
        with open_seekable(source) as file:
            reader = parquet.ParquetFile(file)
            metadata = reader.metadata
            check_vector_count(source, metadata.num_rows)
            columns = [field.name for field in reader.schema_arrow if _is_supported(field.type)]
            chunks = [
                metadata.row_group(group).column(column)
                for group in range(metadata.num_row_groups)
                for column in range(metadata.num_columns)
            ]
            check_unpacked_size(source, sum(max(8 * each.num_values, each.total_uncompressed_size) for each in chunks))
            # Text stays dictionary-encoded, so a long value that is repeated takes memory once.
            texts = [field.name for field in reader.schema_arrow if _is_text(field.type)]
            table = parquet.ParquetFile(file, read_dictionary=texts).read(columns, use_threads=False)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is not a readable Parquet file ({error}).") from error
    if not table.num_rows:
        raise InputError(f"{name} has no rows of data.")
    arrays = {
        key: _convert_column(f"The column {key!r} of {name}", column.combine_chunks())
        for key, column in zip(table.column_names, table.columns, strict=True)
    }
    return Arrays(name, _stack_numbered_columns(name, arrays), is_table=True)


def _is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(data_type)


def _is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_numeric(data_type: pa.DataType) -> bool:
    if _is_list(data_type):
        return _is_numeric(data_type.value_type)
    return pa.types.is_floating(data_type) or pa.types.is_integer(data_type)


def _is_supported(data_type: pa.DataType) -> bool:
    return _is_text(data_type) or _is_numeric(data_type)


def _convert_column(description: str, column: pa.Array) -> np.ndarray:
    """A missing number becomes NaN and missing text None, which are rejected only if the column is used."""
    if pa.types.is_dictionary(column.type):
        values = np.array([*column.dictionary.to_pylist(), None], object)
        return values[column.indices.fill_null(len(column.dictionary)).to_numpy()]
    if not _is_list(column.type):
        return column.to_numpy(zero_copy_only=False)
    lengths = column.value_lengths().fill_null(0).to_numpy()
    if (is_different := lengths != lengths[0]).any():
        row = int(is_different.argmax())
        raise InputError(
            f"{description} must hold lists of one length; "
            f"got {lengths[0]} in row 1 and {lengths[row]} in row {row + 1}."
        )
    values = _convert_column(description, column.flatten()) if lengths[0] else np.empty(0)
    return values.reshape(len(column), lengths[0], *values.shape[1:])


def _stack_numbered_columns(name: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for key, array in arrays.items():
        if (match := _NUMBERED_COLUMN.fullmatch(key)) and array.ndim == 1 and array.dtype.kind == "f":
            series[match[1]][int(match[2])] = key
    for stem, keys in series.items():
        numbers = range(min(keys), min(keys) + len(keys))
        if missing := [number for number in numbers if number not in keys]:
            raise InputError(f"{name} lacks the column '{stem}{missing[0]}' of its vectors.")
        if len(keys) > 1:
            arrays[f"{stem}{min(keys)}…"] = np.column_stack([arrays.pop(keys[number]) for number in numbers])
    return arrays
