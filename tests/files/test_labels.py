import pytest

from explorer.errors import InputError, InputWarning
from explorer.files.labels import (
    read_ids,
    read_num_utts,
    read_spk2gender,
    read_spk2utt,
    read_utt2dur,
    read_utt2spk,
    read_utterance_table,
)
from explorer.files.source import Upload
from tests.files.builders import make_upload


def test_sample_files(samples):
    directory = samples / "datadir"
    speakers = read_utt2spk(directory / "utt2spk")
    assert len(speakers) == 38
    assert read_spk2utt(directory / "spk2utt") == {speaker: [id_] for id_, speaker in speakers.items()}
    assert sum(read_utt2dur(directory / "utt2dur").values()) == pytest.approx(299.01, abs=0.01)
    assert set(read_spk2gender(directory / "spk2gender").values()) == {"m", "f"}
    assert list(read_num_utts(samples / "kaldi/num_utts.ark").values()) == [1, 8, 4, 5, 1, 2, 3, 5]


@pytest.mark.parametrize(
    "text",
    [
        "007 NA\ns1/a.wav 1e3\n",
        "\ufeff007\tNA\r\n\r\ns1/a.wav\t1e3",
        "  007   NA \r s1/a.wav \t 1e3\r",
        "007,NA\n,\ns1/a.wav,1e3\n",
        'Speaker_ID;"Utterance ID";notes\nNA;007;\n1e3;s1/a.wav;x\n',
        "My speakers,\nutt,speaker\n007,NA\ns1/a.wav,1e3\n",
        "ID,duration,wav,spk_id\n007,3.0,/a.wav,NA\ns1/a.wav,3.0,/b.wav,1e3\n",
        ",0\n007,NA\ns1/a.wav,1e3\n",
        "# made by hand\n007 NA\ns1/a.wav 1e3\n007 NA\n",
    ],
)
def test_utt2spk_variants_keep_ids_as_text(text):
    assert read_utt2spk(make_upload(text)) == {"007": "NA", "s1/a.wav": "1e3"}


@pytest.mark.parametrize(
    "text", ["a 0,5\nb 12\n", "a;0,5\nb;12\n", 'a,"0,5"\nb,12\n', "id,duration (s)\na,.5\nb,1.2e1\n"]
)
def test_utt2dur_variants(text):
    assert read_utt2dur(make_upload(text)) == {"a": 0.5, "b": 12}


def test_title_is_skipped_with_a_warning():
    with pytest.warns(InputWarning, match="line 1, was skipped as a title"):
        assert read_utt2spk(make_upload("Speakers of the study\na s\nb s\n")) == {"a": "s", "b": "s"}


@pytest.mark.parametrize(
    "text",
    [
        "m a b\nn c\n",
        "m\ta b\nn\tc\n",
        "m,a,b\nn,c,\n",
        "m a\nn c\nm b\n",
        "modelid\tsegmentid\tside\nm\ta\tA\nm\tb\tA\nn\tc\tB\n",
        "target_speaker_modelid,model_ivectorids[5]\nm,a b\nn,c\n",
        "utterance,speaker\na,m\nb,m\nc,n\n",
        "speaker,utt,utt\nm,a,b\nn,c,\n",
        "model-id enroll-file-ids ...\nm a b\nn c\n",
        "segmentid,side,modelid\na,A,m\nb,,m\nc,B,n\n",
        ",model,speaker,utt\n0,m,s,a\n1,m,s,b\n2,n,t,c\n",
        "My models,\nmodel,segment\nm,a\nm,b\nn,c\n",
    ],
)
def test_enrolment_maps(text):
    assert read_spk2utt(make_upload(text)) == {"m": ["a", "b"], "n": ["c"]}


def test_ids_and_genders():
    assert read_ids(make_upload("first one.wav\nsecond.wav\nthird.wav\n")) == [
        "first one.wav",
        "second.wav",
        "third.wav",
    ]
    assert read_ids(make_upload("id\n1\n02\n")) == ["1", "02"]
    assert read_ids(make_upload(",0\n0,a\n1,b\n")) == ["a", "b"]
    assert read_spk2gender(make_upload("a M\nb Female\n")) == {"a": "m", "b": "f"}


@pytest.mark.parametrize(
    ("read", "data", "message"),
    [
        (read_utt2spk, b"a s\nb\nc s\n", "line 2, needs 2 columns but has 1"),
        (read_utt2spk, b"a s\na t\n", "line 2, gives 'a' the speaker 't', after 's'"),
        (read_utt2spk, b"a s x\nb s x\n", "3 columns. It needs two"),
        (read_utt2spk, "a s\n".encode("utf-16"), "not UTF-8"),
        (read_utt2spk, "a s\né s\n".encode("latin-1"), "line 2, is not UTF-8"),
        (read_utt2spk, b"\n\n", "is empty"),
        (read_utt2spk, b"a" * 2000 + b" s\n", "limit of 1,024 characters"),
        (read_utt2dur, b"a 1\nb 0\n", "line 2, has 0 where a number above zero"),
        (read_utt2dur, b"a 1.5\nb 1,234\nc 2.5\n", "line 2.*decimal mark"),
        (read_utt2dur, b"a 987\nb 1,234\nc 12\n", "decimals or thousands"),
        (read_spk2utt, b"m a a\n", "'a' for 'm' a second time"),
        (read_spk2utt, b"m a\nn\n", "line 2, names 'n' but none"),
    ],
)
def test_errors_name_the_cause(read, data, message):
    with pytest.raises(InputError, match=message):
        read(Upload("labels", data))


@pytest.mark.parametrize(
    "text",
    [
        "m a,b\nn c\n",
        "m a, b\n,,\nn c\n",
        "m\ta,b\r\nn\tc\r\n",
        "model-id phrase-id enroll-file-id1 enroll-file-id2\nm 07 a b\nn 07 c\n",
        "model-id phrase-id gender enroll-file-id1 enroll-file-id2\nm 07 f a b\nn 07 f c\n",
    ],
)
def test_asvspoof_and_sdsv_enrolment_maps(text):
    assert read_spk2utt(make_upload(text)) == {"m": ["a", "b"], "n": ["c"]}


def test_quoted_ids_in_an_enrolment_map_are_not_split():
    assert read_spk2utt(make_upload('m "a,b"\nn "c d"\n')) == {"m": ["a,b"], "n": ["c d"]}
    assert read_spk2utt(make_upload('"Ann Lee",a,b\n"Bo Wu",c\n')) == {"Ann Lee": ["a", "b"], "Bo Wu": ["c"]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a 1.5 3\nb 2.5 4\n", ["2", "3"]),
        ("snr,utt,room,words\n1.5,a,hall,3\n2.5,b,car,4\n", ["snr", "words"]),
        (",snr,words\na,1.5,3\nb,2.5,4\n", ["snr", "words"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*skipped as a title")
def test_utterance_table(text, names):
    assert read_utterance_table(make_upload(text)) == {names[0]: {"a": 1.5, "b": 2.5}, names[1]: {"a": 3, "b": 4}}


def test_invalid_first_row_under_a_header_is_not_skipped():
    with pytest.raises(InputError, match="line 2, has '#DIV/0!'"):
        read_utterance_table(make_upload("utt,snr,words\na,#DIV/0!,3\nb,2.5,4\nc,1.5,5\nd,0.5,6\n"))
