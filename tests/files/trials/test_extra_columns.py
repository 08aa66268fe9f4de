import pytest

from explorer.errors import InputError, InputWarning
from explorer.files.delimited import lines
from explorer.files.join import read_labelled_scores
from explorer.files.trials import read_trials
from tests.files.builders import (
    ROWS,
    format_trials,
    get_rows,
    make_upload,
)

KEY = "modelid\tsegmentid\ttargettype\tGender\tage\nb\ty\ttarget\tm\t40\na\tx\ttarget\tf\t30\na\ty\tnontarget\t\t50\n"
QUALITY_SCORES = "a x 1.5 target 11.5 0 0 0\na y -0.25 nontarget 12.5 0 0 0\nb y 0.75 target 13.5 0 0 0\n"
SPOOF_KEY = format_trials("{e} {t} bonafide {l}") + "a z A07 spoof\n"


@pytest.mark.parametrize("block_bytes", [64, 1 << 20])
def test_columns_of_both_files_follow_their_trials_through_the_join(monkeypatch, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    trials = read_labelled_scores(
        make_upload(QUALITY_SCORES), make_upload(KEY), extra_columns=["gender", "modelid"], numeric_columns=["5"]
    )
    assert trials.scores.tolist() == [0.75, 1.5, -0.25]
    assert {name: ids.tolist() for name, ids in trials.extra.items()} == {
        "gender": ["m", "f", ""],
        "modelid": list("baa"),
    }
    assert trials.numeric["5"].tolist() == [13.5, 11.5, 12.5]
    assert (trials[1:].extra["gender"].tolist(), trials[1:].numeric["5"].tolist()) == (["f", ""], [11.5, 12.5])


def test_column_may_be_read_as_both_text_and_numbers():
    trials = read_trials(make_upload(KEY), extra_columns=["age"], numeric_columns=["age"])
    assert (trials.extra["age"].tolist(), trials.numeric["age"].tolist()) == (["40", "30", "50"], [40, 30, 50])


def test_unrequested_columns_are_not_parsed():
    malformed = make_upload(KEY.replace("50", "old"))
    assert read_trials(malformed).numeric == {}
    with pytest.raises(InputError, match="line 4, has 'old' in column 5"):
        read_trials(malformed, numeric_columns=["age"])


@pytest.mark.parametrize("name", ["language", "0", "6"])
def test_unknown_column_error_lists_the_headings(name):
    with pytest.raises(InputError, match=rf"no column '{name}'.*'Gender', 'age'"):
        read_trials(make_upload(KEY), extra_columns=[name])
    trials = read_trials(make_upload(KEY), extra_columns=[name, "age"], missing_ok=True)
    assert (list(trials.extra), trials.headings[3]) == (["age"], "Gender")


def test_spoof_trials_are_never_nontargets():
    files = make_upload(format_trials("{e} {t} {s}") + "a z 9.5\n"), make_upload(SPOOF_KEY)
    with pytest.warns(InputWarning, match="1 of the 5 trials.*are spoof"):
        assert get_rows(read_labelled_scores(*files)) == ROWS
    with pytest.warns(InputWarning, match="1 of the 5 trials.*are spoof"):
        assert len(read_trials(files[1])) == 4
    trials = read_labelled_scores(*files, keep_spoof=True)
    assert (trials.scores[trials.is_spoof].tolist(), get_rows(trials.drop_spoof())) == ([9.5], ROWS)


@pytest.mark.filterwarnings("error")
def test_spoof_trials_need_no_score():
    trials = read_labelled_scores(make_upload(format_trials("{e} {t} {s}")), make_upload(SPOOF_KEY), keep_spoof=True)
    assert (get_rows(trials), trials.is_spoof) == (ROWS, None)
