import csv
import gzip
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from explorer.errors import InputError
from explorer.files.delimited import lines
from explorer.files.ids import Ids
from explorer.files.trials import TrialList, read_scores, stream_trials
from explorer.files.trials.writer import write_trials
from tests.files.builders import (
    SCORES,
    get_rows,
    make_upload,
)


def test_gz_suffix_compresses(tmp_path):
    write_trials(tmp_path / "s.gz", read_scores(make_upload(SCORES)))
    assert gzip.decompress((tmp_path / "s.gz").read_bytes()).decode() == SCORES.replace("-2.0", "-2")


def test_failed_stream_leaves_no_output(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    with pytest.raises(InputError, match="line 101"):
        write_trials(tmp_path / "out", stream_trials(make_upload("a b\n" * 100 + "a b c d\n")))
    assert not list(tmp_path.iterdir())


def test_reading_and_writing_do_not_import_pandas(tmp_path):
    (tmp_path / "in").write_text(SCORES)
    code = (
        "import sys; from explorer.files.trials import read_scores, writer;"
        "writer.write_trials('out', read_scores('in')); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "False\n"


ID_STRATEGY = st.text("ab1/._-=é<,;|'\" #", min_size=1, max_size=6).map(lambda name: f"u{name}".strip())


@pytest.mark.parametrize("name", ["scores", "scores.csv", "scores.tsv"])
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(ID_STRATEGY, ID_STRATEGY, st.floats(allow_nan=False, allow_infinity=False), st.booleans()), min_size=1
    ),
    st.booleans(),
)
@example([("u1", "u;1;", 0.0, False)], False)
@example([("u,1,1", "u,1,1", 0.0, False)], False)
def test_scores_round_trip(tmp_path, name, rows, has_labels):
    enrol, test, scores, labels = zip(*rows, strict=True)
    is_target = np.array(labels) if has_labels else None
    write_trials(tmp_path / name, TrialList(Ids.from_names(enrol), Ids.from_names(test), np.array(scores), is_target))
    assert get_rows(read_scores(tmp_path / name)) == [row[: 3 + has_labels] for row in rows]


@pytest.mark.parametrize(("name", "separator"), [("s.csv", ","), ("S.TSV", "\t")])
def test_csv_has_a_header_and_no_formulas_and_reads_back_exactly(tmp_path, name, separator):
    rows = [("=1+1", "-x", -0.5), ("'=a", "b, c", 1.5)]
    enrol, test, scores = zip(*rows, strict=True)
    write_trials(tmp_path / name, TrialList(Ids.from_names(enrol), Ids.from_names(test), np.array(scores)))
    assert list(csv.reader((tmp_path / name).read_text().splitlines(), delimiter=separator)) == [
        ["enrol", "test", "score"],
        ["'=1+1", "'-x", "-0.5"],
        ["''=a", "b, c", "1.5"],
    ]
    assert get_rows(read_scores(tmp_path / name)) == rows


def test_spoof_label_is_written(tmp_path):
    write_trials(tmp_path / "s", read_scores(make_upload(text := "a x 1.5 target\na z 0.5 spoof\n"), keep_spoof=True))
    assert (tmp_path / "s").read_text() == text
