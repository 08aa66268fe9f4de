import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.errors import InputError, InputWarning
from explorer.files.ids import Ids
from explorer.files.join import align_scores, read_labelled_scores
from explorer.files.trials import matching, read_scores
from explorer.files.trials.hashing import hash_pairs
from tests.files.builders import (
    ROWS,
    format_trials,
    get_rows,
    make_upload,
    write_to_pipe,
)


@pytest.mark.parametrize("max_value", [50, 2**62])
def test_sort_returns_indices_with_and_without_bit_packing(max_value):
    numbers = np.random.default_rng(0).integers(max_value, size=100)
    rows = matching._sort_with_indices(sorted_numbers := numbers.copy())
    assert sorted_numbers.tolist() == sorted(numbers.tolist()) == numbers[rows].tolist()
    assert sorted(rows) == list(range(100))


def test_the_two_sides_of_a_nist_call_are_different_trials():
    scores = make_upload("7,call,A,1.5\n7,call,B,-2.5\n")
    header = "modelid\tsegmentid\tside\ttargettype\n"
    both = read_labelled_scores(scores, make_upload(header + "7\tcall\tb\tnontarget\n7\tcall\ta\ttarget\n"))
    assert get_rows(both) == [("7", "call", -2.5, False), ("7", "call", 1.5, True)]
    with pytest.warns(InputWarning, match="1 of the 2 trials"):
        assert (
            get_rows(read_labelled_scores(scores, make_upload(header + "7\tcall\ta\ttarget\n"))) == get_rows(both)[1:]
        )


def test_missing_extra_and_conflicting_trials():
    scores, key = make_upload(format_trials("{e} {t} {s}"), "scores"), format_trials("{e} {t} {l}")
    with pytest.raises(InputError, match=r"scores has no score for the trial 'x a' \(and 1 other\) of key"):
        read_labelled_scores(scores, make_upload(key + "x a target\nc x target\n", "key"))
    with pytest.raises(InputError, match="gives the trial 'a x' different labels"):
        read_labelled_scores(scores, make_upload(key + "a x nontarget\n"))
    with pytest.warns(InputWarning, match="1 of the 4 trials in scores are not in key.*'a x'"):
        assert get_rows(read_labelled_scores(scores, make_upload(key.split("\n", 1)[1], "key"))) == ROWS[1:]
    with pytest.raises(InputError, match="never by row"):
        read_labelled_scores(make_upload("1.5\n2.5\n3.5\n4.5\n"), make_upload(key))
    with pytest.raises(InputError, match="Set key to"):
        read_labelled_scores(scores)


def test_systems_are_aligned_by_ids():
    first, second = (
        read_scores(make_upload("a x 1.5\nb y 2.5\n")),
        read_scores(make_upload("b y 0.2\nc z 0.3\na x 0.1\n")),
    )
    assert np.array(align_scores(first, [first, second])).tolist() == [[1.5, 2.5], [0.1, 0.2]]
    with pytest.raises(InputError, match="no score for the trial 'c z'"):
        align_scores(second, [first])


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from(ROWS), min_size=1, max_size=6), st.lists(st.sampled_from(ROWS), max_size=6), st.randoms()
)
@pytest.mark.filterwarnings("ignore:.*are not in")
def test_trial_counts_as_often_as_the_key_lists_it(key_rows, repeated_rows, random):
    score_rows = [*dict.fromkeys(key_rows), *repeated_rows]
    random.shuffle(score_rows)
    scores = "".join(f"{enrol} {test} {score}\n" for enrol, test, score, _ in score_rows)
    key = "".join(f"{enrol} {test} {label}\n" for enrol, test, _, label in key_rows)
    assert get_rows(read_labelled_scores(make_upload(scores), make_upload(key))) == key_rows


def test_different_scores_of_one_trial_need_a_key_line_each():
    scores = make_upload("a x 1.5\na y 0.5\na x 2.5\n", "scores")
    with pytest.raises(InputError, match="scores gives the trial 'a x' different scores"):
        read_labelled_scores(scores, make_upload("a x target\na y nontarget\n"))
    trials = read_labelled_scores(scores, make_upload("a x target\na x target\na y nontarget\n"))
    assert trials.scores.tolist() == [1.5, 2.5, 0.5]


@given(st.lists(st.tuples(*[st.text("aé", min_size=1, max_size=20)] * 2), min_size=1, unique=True), st.randoms())
def test_join_without_ids_equals_a_dictionary_lookup(pairs, random):
    scores = {pair: row + 0.5 for row, pair in enumerate(pairs)}
    score_text = "".join(f"{enrol} {test} {score}\n" for (enrol, test), score in scores.items())
    random.shuffle(pairs)
    key_text = "".join(f"{enrol}*{test} target\n" for enrol, test in pairs)
    trials = read_labelled_scores(make_upload(score_text), make_upload(key_text), ids=False)
    assert (trials.enrol, trials.scores.tolist()) == (None, [scores[pair] for pair in pairs])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("m1 t A target\nm2 u A target\nm2 u A nontarget\n", "different labels"),
        ("t m1 A target\nm2 u A target\nm2 u A target\n", "no score for the trial 't m1'"),
        ("m1 t B target\nm2 u A target\nm2 u A target\n", "no score for the trial 'm1 t'"),
        ("m 1t A target\nm2 u A target\nm2 u A target\n", "no score for the trial 'm 1t'"),
    ],
)
def test_join_without_ids_reports_the_same_errors(key, message):
    with pytest.raises(InputError, match=message):
        read_labelled_scores(make_upload("m2 u A 0.5\nm2 u A 0.5\nm1 t A 1.5\n"), make_upload(key), ids=False)


@pytest.mark.parametrize("trial", ["t m A", "m t B", "m u A"])
def test_join_without_ids_detects_one_different_trial(trial):
    with pytest.raises(InputError, match="no score for the trial"):
        read_labelled_scores(make_upload("m t A 0.5\n"), make_upload(f"{trial} target\n"), ids=False)


def test_join_without_ids_reads_a_pipe_once(tmp_path):
    pipe = write_to_pipe(tmp_path / "pipe", format_trials("{e} {t} {s}").encode() * 2)
    trials = read_labelled_scores(pipe, make_upload(format_trials("{e} {t} {l}")), ids=False)
    assert trials.scores.tolist() == [row[2] for row in ROWS]


def test_similar_ids_have_distinct_hashes():
    names = [
        f"id{speaker:05d}/video{video}/{n:05d}.wav" for speaker in range(10) for video in range(10) for n in range(5)
    ]
    enrol, test = (Ids.from_codes(names, codes) for codes in np.indices((500, 500)).reshape(2, -1))
    assert len(np.unique(hash_pairs(enrol, test))) == 500**2
