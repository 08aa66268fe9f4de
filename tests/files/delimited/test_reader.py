import csv
import gzip
import io

import pytest

from explorer.errors import InputError, InputWarning
from explorer.files.delimited import lines
from explorer.files.source import Upload
from explorer.files.trials import read_scores, read_trials
from tests.files.builders import (
    CSV_SCORES,
    ROWS,
    SCORES,
    format_trials,
    get_rows,
    make_upload,
)


@pytest.mark.parametrize(
    "text",
    [
        SCORES,
        format_trials("{e} {t} {l} {s}", words="01"),
        format_trials("{l} {e} {t} {s}", words=("IMP", "Tgt")),
        format_trials("{e}\t{t}\t{s}\t{l}", words=("False", "TRUE")),
        format_trials("  {e} \t {t}   {s} {l}  "),
        format_trials("{e}, {t}, {s}, {l}"),
        format_trials("{e}|{t}|{s}|{l}"),
        format_trials("{e};{t};{s};{l};").replace(".", ","),
        format_trials('"{e}","{t}","{s}","{l}"').replace(".", ","),
        SCORES.replace(".", ","),
        SCORES.replace("-", "−"),
        "\ufeff" + SCORES.replace("\n", "\r\n"),
        SCORES.replace("\n", "\r").rstrip(),
        "\n" + SCORES.replace("\n", "\n \n"),
        "# enrol test score label\n" + SCORES,
        CSV_SCORES,
        CSV_SCORES.replace("\nb,x", "\n,,,\nenrol,test,score,label\nb,x"),
        "sep=,\nResults of May\n\nBy,me\n" + CSV_SCORES,
        "Results,,,\n" + CSV_SCORES,
        format_trials("{l}\t{s}\tA\t{t}\t{e}", "TargetType\tLLR\tside\tsegmentid\tmodelid\n"),
        format_trials("7,{e},{t},{s},{l}", ",utt1,utt2,Score,is_target\n"),
        format_trials('"7" "{e}" "{t}" {s} {l}', '"model" "test" "score" "target"\n', ("FALSE", "TRUE")),
        format_trials("{e} {t} {s} {l}", "model test score target\n"),
        format_trials("{e},{t},{s},{l}", "0,1,2,3\n", "01"),
        format_trials("7,{e},{t},{s},{l}", ",0,1,2,3\n"),
        format_trials("{e},{t},{s},{l}", "file1,file2,cosine,same\n", "01"),
        format_trials("{t} {e} {l} {s}", "# test enrol label score\n"),
        format_trials("{e};{t};{s};{l}", words=("FALSCH", "WAHR")),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.filterwarnings("error")
def test_scores_are_independent_of_separator_header_and_encoding(text, pack):
    assert get_rows(read_scores(Upload("file", pack(text.encode())))) == ROWS


def test_title_without_header_warns():
    with pytest.warns(InputWarning, match="line 1, was skipped as a title: 'My results'"):
        assert get_rows(read_scores(make_upload("My results\n" + SCORES))) == ROWS


def test_ambiguous_numbered_header_warns():
    with pytest.warns(InputWarning, match="line 1, was skipped as a title: '0 1'"):
        assert get_rows(read_scores(make_upload("0,1\n0.5,1\n0.25,0\n"))) == [(0.5, True), (0.25, False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCORES + "c z nan target\n", "line 5, has 'nan'.*not a finite number"),
        (SCORES + "c z -inf target\n", "line 5, has '-inf'"),
        (SCORES + "c z #N/A target\n", "line 5, has '#N/A'.*not a number"),
        (SCORES + "c z 1,5 target\n", "line 5.*decimal mark"),
        (SCORES + "c z 1.5 maybe\n", "line 5, has the label 'maybe'"),
        (SCORES + "c z 1.5\n", "line 5, needs 4 columns but has 3"),
        ("a z 1.5\n" + SCORES, "line 1, needs 4 columns but has 3"),
        ("a z NA target\n" + SCORES, "line 1, has 'NA'"),
        (CSV_SCORES + ",z,1.5,target\n", "line 6, has nothing in column 1"),
        (CSV_SCORES + '"c,z,1.5,target\nd",z,1.5,target\n', "line 6"),
        ("enrol,test,score,label\n", "no rows of data"),
        ("a b 0.5 -1\na c 0.2 0\na d 0.1 1\n", "both 0 and -1"),
        ("a b target\n", "not a score file"),
        ("", "is empty"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        read_scores(make_upload(text))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_block_size_changes_neither_rows_nor_line_numbers(monkeypatch, ending):
    for size in range(90, 115):
        monkeypatch.setattr(lines, "BLOCK_BYTES", size)
        assert get_rows(read_scores(make_upload((SCORES * 9).replace("\n", ending)))) == ROWS * 9
        with pytest.raises(InputError, match="line 37,"):
            read_scores(make_upload((SCORES * 9 + "c z ? target\n").replace("\n", ending)))


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
@pytest.mark.parametrize("header", ["", "enrol{0}test{0}score\n"])
@pytest.mark.parametrize(
    "name", ["Smith, J. {}", "a,{},b", "my {} file.wav", "a;b;{}", 'say "{}", then', "1, 2, 3, {}x"]
)
def test_quoted_ids_may_hold_any_separator(separator, header, name):
    expected = [(name.format(enrol), name.format(test), score) for enrol, test, score, _ in ROWS]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows(expected)
    assert get_rows(read_scores(make_upload(header.format(separator) + text.getvalue()))) == expected


def test_unquoted_commas_in_the_ids_of_a_kaldi_key():
    key = read_trials(make_upload("Smith,J1 Smith,J2 target\nSmith,J1 Jones,A1 nontarget\n"))
    assert get_rows(key) == [("Smith,J1", "Smith,J2", True), ("Smith,J1", "Jones,A1", False)]


@pytest.mark.parametrize(
    "words", [("0.00", "1.00"), ("0.000000e+00", "1.000000e+00"), ("-1.", "+1."), ("−1", "1"), ("0,0", "1,0")]
)
@pytest.mark.parametrize("header", ["", "enrol;test;score;label\n"])
def test_numeric_labels_in_any_notation(words, header):
    text = format_trials("{e};{t};{s};{l}", header, words)
    assert get_rows(read_scores(make_upload(text.replace(".", ",") if "," in words[0] else text))) == ROWS


def test_zero_and_minus_one_labels_in_different_blocks_are_rejected(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 55)
    with pytest.raises(InputError, match="both 0 and -1"):
        read_scores(make_upload("a b 0.5 0.0\n" * 9 + "a b 0.5 1\n" * 20 + "a b 0.5 -1\n" * 9))
