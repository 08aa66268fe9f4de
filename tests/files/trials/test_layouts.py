import pandas as pd
import pytest

from explorer.errors import InputError
from explorer.files import limits, source
from explorer.files.trials import read_scores, read_trials, stream_trials
from tests.files.builders import (
    CSV_SCORES,
    ROWS,
    SCORES,
    format_trials,
    get_rows,
    make_upload,
)


@pytest.mark.parametrize("template", ["{e} {t} {s}", "{s} {e} {t}"])
def test_kaldi_and_voxsrc_scores(template):
    assert get_rows(read_scores(make_upload(format_trials(template)))) == [row[:3] for row in ROWS]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a b target\n", [("a", "b", True)]),
        ("1 a b\n", [("a", "b", True)]),
        ("000 001 1\n001 000 0\n", [("000", "001", True), ("001", "000", False)]),
        ("a b\n", [("a", "b")]),
        ("enrol test target\n", [("enrol", "test", True)]),
        ("utt1 utt2 target\nutt3 utt4 nontarget\n", [("utt1", "utt2", True), ("utt3", "utt4", False)]),
        ("model test\nmodel other\n", [("model", "test"), ("model", "other")]),
        ("1 0 target\n0 1 nontarget\n", [("1", "0", True), ("0", "1", False)]),
        ("007 NA\n7 null\n", [("007", "NA"), ("7", "null")]),
        ("s1/001.wav s2/001.wav\n", [("s1/001.wav", "s2/001.wav")]),
        ("my a.wav\tmy b.wav\t1\n", [("my a.wav", "my b.wav", True)]),
        ("my a.wav,my b.wav,1\n", [("my a.wav", "my b.wav", True)]),
        ("modelid\tsegmentid\tside\nm\ts\ta\n", [("m", "s")]),
        ("a b 0.5 target\n", [("a", "b", True)]),
        ("32707,tabfsa.sph,A\n", [("32707", "tabfsa.sph")]),
        ("32707,tabfsa,B,target\n", [("32707", "tabfsa", True)]),
        ("My trials,\nenrol,test\na,b\n", [("a", "b")]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_trial_list_layouts(text, rows):
    assert get_rows(read_trials(make_upload(text))) == rows


def test_decision_column_is_not_read_as_labels():
    assert read_scores(make_upload(CSV_SCORES.replace("label", "dec"))).is_target is None


@pytest.mark.parametrize(
    ("text", "columns", "row"),
    [
        ("a b 1 0\n", "enrol,test,label,score", ("a", "b", 0.0, True)),
        ("1 b 3\n", "score,enrol,test", ("b", "3", 1.0)),
        ("a b A 0.5 0.7\n", "enrol,test,-,-,score", ("a", "b", 0.7)),
        ("model,test,score,llr\na,b,1.5,2.5\n", "score=LLR", ("a", "b", 2.5)),
    ],
)
def test_ambiguous_layout_requires_columns(text, columns, row):
    with pytest.raises(InputError, match="Set columns to"):
        read_scores(make_upload(text))
    assert get_rows(read_scores(make_upload(text), columns)) == [row]


def test_row_limit(monkeypatch):
    monkeypatch.setattr(source, "UPLOAD_LIMITS", limits.Limits(unpacked_bytes=10**6, rows=3, vectors=3))
    with pytest.raises(InputError, match="limit of 3 rows"):
        read_scores(make_upload(SCORES))


def test_sample_files(samples):
    scored = read_scores(samples / "scores/ru.2009.table.gz")
    assert (len(scored), scored.is_target.sum(), get_rows(scored)[0]) == (
        24852,
        15252,
        ("AR", "aefea", -15.926903, False),
    )
    voxceleb = read_trials(samples / "voxceleb/voxceleb1_test_first200.txt")
    assert (len(voxceleb), voxceleb.is_target.sum()) == (200, 100)
    key, index = (read_trials(samples / f"hyperion/core-core_det5_{kind}.h5") for kind in ("key", "ndx"))
    assert (len(key), key.is_target.sum(), index.is_target) == (30373, 708, None)
    assert get_rows(index) == [row[:2] for row in get_rows(key)]


@pytest.mark.parametrize(
    "text",
    [
        format_trials("{e}*{t} {s} {l}", words="01"),
        format_trials("{e}*{t},{s},{l}", "pair,score,label\n"),
        format_trials("{e} {t} {s} {l} 18.3 15.1 0.14 0.16"),
        format_trials("{e} {t} bonafide {l} {s}"),
        pd.DataFrame(ROWS).to_csv(header=False),
    ],
    ids=["espnet", "pair-heading", "wespeaker-asnorm", "sasv", "pandas-index"],
)
def test_other_tools_score_layouts(text):
    assert get_rows(read_scores(make_upload(text))) == ROWS
    assert get_rows(read_trials(make_upload(text))) == [(enrol, test, label) for enrol, test, _, label in ROWS]


def test_one_name_per_trial_is_not_read_as_two_ids():
    trials = read_scores(make_upload(format_trials("{e}-{t} {s} {l}", words="01")))
    assert get_rows(trials) == [row[2:] for row in ROWS]


@pytest.mark.parametrize("speakers", ["01", "56", "ab"])
@pytest.mark.parametrize(
    ("header", "template"),
    [("", "{0} {1} {2} {3}\n"), ("probe_subject_id,probe_key,bio_ref_subject_id,score,note\n", "{1},{2},{0},{3},x\n")],
)
def test_bob_trial_is_a_target_if_its_speakers_are_equal(speakers, header, template):
    rows = [(claimed, real, f"probe/{real}", 0.5) for claimed in speakers for real in speakers]
    trials = read_scores(make_upload(header + "".join(template.format(*row) for row in rows)))
    assert get_rows(trials) == [(claimed, probe, 0.5, claimed == real) for claimed, real, probe, _ in rows]


@pytest.mark.parametrize("template", ["{},{},{},True\n", "{},{},{},1\n", "{},{},{}\n", "{},{},{},0.5\n"])
def test_pandas_index_before_numeric_ids_is_skipped(template):
    trials = read_trials(make_upload("".join(template.format(row, 20 + row % 2, 30 + row) for row in range(4))))
    assert [row[:2] for row in get_rows(trials)] == [("20", "30"), ("21", "31"), ("20", "32"), ("21", "33")]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_trials, "0,20,30,True\n"),
        (read_trials, "0 20 30 True\n1 20 31 False\n2 21 30 False\n"),
        (read_trials, "7,20,30,True\n7,20,30,True\n4,21,30,False\n"),
        (read_trials, "17,20,30,True\n4,20,31,False\n9,21,30,False\n"),
        (read_scores, "0,20,30,True\n1,20,31,False\n2,21,30,False\n"),
        (read_scores, "a 0.5 0.7\nb 0.1 0.2\n"),
        (read_scores, "a x 0.5 target 0.7\n"),
        (read_scores, "0 0 p 0.5\n0 1 q 0.1\n"),
        (read_scores, "enrol,test,votes,snr,label\na,x,3,20.5,target\n"),
    ],
)
def test_column_that_could_be_wrong_is_neither_guessed_nor_suggested(read, text):
    with pytest.raises(
        InputError, match=r"Set columns to (one role per column|ROLE=HEADING pairs), separated"
    ) as error:
        read(make_upload(text))
    assert "--" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "columns", "row"),
    [
        ("x 0.5 a*b\n", "-,score,pair", ("a", "b", 0.5)),
        ("0.5 p 1 1\n", "score,test,test_speaker,enrol_speaker", ("1", "p", 0.5, True)),
        ("0.5 p 1 2\n", "score,test,real_id,claimed_id", ("2", "p", 0.5, False)),
        ("9 a b 0.5\n", "index,enrol,test,score", ("a", "b", 0.5)),
    ],
)
def test_columns_accepts_every_role(text, columns, row):
    assert get_rows(read_scores(make_upload(text), columns)) == [row]


@pytest.mark.parametrize("role", ["side", "channel"])
def test_columns_accepts_the_side(role):
    trials = read_scores(make_upload("B m t 0.5\nA m t 0.7\n"), f"{role},enrol,test,score")
    assert trials.is_side_b.tolist() == [True, False]


def test_malformed_pair_names_its_line():
    with pytest.raises(InputError, match=r"line 3, has the pair 'c\*d\*e'"):
        read_scores(make_upload("a*b 0.5 1\na*c 0.1 0\nc*d*e 0.2 0\n"))


def test_sdsv_header_is_not_a_trial():
    assert get_rows(read_trials(make_upload("model-id evaluation-file-id\nm1 e1\n"))) == [("m1", "e1")]


@pytest.mark.parametrize(("text", "expected"), [("a b\n", False), ("a b target\n", True), ("a b 0.5\n", False)])
def test_streamed_blocks_report_whether_the_list_has_labels(text, expected):
    assert [block.has_labels for block in stream_trials(make_upload(text))] == [expected]
