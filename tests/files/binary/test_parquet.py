from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from explorer.errors import InputError
from explorer.files import source
from explorer.files.binary.parquet import read_parquet
from explorer.files.embeddings import read_embeddings
from explorer.files.limits import UPLOAD_LIMITS
from tests.files.builders import (
    FRAME,
    IDS,
    MEANS,
    make_parquet,
    make_upload,
)


@pytest.mark.parametrize(
    "columns",
    [
        {"utt": IDS, "embedding": MEANS.tolist(), "audio": [b"a"] * 3, "split": ["a", None, "b"]},
        {"id": pa.array(IDS, pa.large_string()), "v": pa.array(MEANS.tolist(), pa.list_(pa.float32(), 3))},
        {"id": IDS, "embedding": MEANS[:, None].tolist()},
        {"x2": MEANS[:, 2], "x0": MEANS[:, 0], "x1": MEANS[:, 1], "file": IDS, "snr": [1.5] * 3},
        FRAME.rename(columns=str),
    ],
)
@pytest.mark.parametrize("row_group_size", [2, 10])
def test_vectors_as_lists_or_numbered_columns(columns, row_group_size):
    result = read_embeddings(make_parquet(columns, row_group_size=row_group_size))
    assert (result.ids.tolist(), result.means.tolist()) == (IDS, MEANS.tolist())


def test_label_columns():
    result = read_embeddings(make_parquet({"embedding": MEANS.tolist(), "speaker": [7, 7, 8], "duration": [1, 2, 3]}))
    assert (result.speakers.tolist(), result.durations.tolist()) == (["7", "7", "8"], [1, 2, 3])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_parquet({"embedding": [[1.0, 2.0], [1.0]]}), "got 2 in row 1 and 1 in row 2"),
        (make_parquet({"embedding": [[1.0, 2.0], None]}), "got 2 in row 1 and 0 in row 2"),
        (make_parquet({"id": ["a"], "embedding": [[1.0, None]]}), "'a' holds NaN"),
        (make_parquet({"id": ["a", None], "embedding": [[1.0], [2.0]]}), "'id'.*none missing"),
        (make_parquet({"x0": [1.0], "x2": [1.0]}), "lacks the column 'x1'"),
        (make_parquet({"age": [1.0, 2.0], "snr": [3.0, 4.0]}), "unclear which array"),
        (make_upload(make_parquet({"embedding": MEANS.tolist()}).data[:-9]), "not a readable Parquet file"),
    ],
)
def test_errors_name_the_cause(source, message):
    with pytest.raises(InputError, match=message):
        read_embeddings(source)


def test_unpacked_size_is_checked_before_decoding(monkeypatch):
    monkeypatch.setattr(source, "UPLOAD_LIMITS", replace(UPLOAD_LIMITS, unpacked_bytes=10**5))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_parquet(make_parquet({"embedding": np.zeros((200, 100)).tolist()}))
