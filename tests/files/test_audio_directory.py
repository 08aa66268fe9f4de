from pathlib import Path

import pytest

from explorer.errors import InputError, InputWarning
from explorer.files.audio_directory import read_audio_directory, read_audio_paths


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())
    return directory


def get_labels(utterances):
    return [(each.id, each.speaker, each.recording, each.gender) for each in utterances]


def test_a_tree_names_speakers_and_recordings(tmp_path):
    names = ["s2/a/001.WAV", "s1/a/001.wav", "s1/a/._001.wav", "s1/a/notes.txt", "s1/loose.flac"]
    write_files(tmp_path, dict.fromkeys(names, "") | {"spk2gender": "s1 f\ns2 Male\n"})
    (tmp_path / "s1" / "cycle").symlink_to(tmp_path)
    assert get_labels(read_audio_directory(tmp_path)) == [
        ("s1/a/001.wav", "s1", "s1/a", "f"),
        ("s1/loose.flac", "s1", "s1/loose.flac", "f"),
        ("s2/a/001.WAV", "s2", "s2/a", "m"),
    ]


@pytest.mark.parametrize("paths", [["s1/001.wav", "s2/001.wav"], ["s1", "s2"], ["."]])
def test_files_of_one_name_in_two_directories_are_two_ids(tmp_path, monkeypatch, paths):
    monkeypatch.chdir(write_files(tmp_path, {"s1/001.wav": "", "s2/001.wav": ""}))
    assert get_labels(read_audio_paths(paths)) == [("s1/001.wav", None, None, None), ("s2/001.wav", None, None, None)]


def test_a_file_given_twice_is_rejected():
    with pytest.raises(InputError, match=r"'a\.wav' occurs twice"):
        read_audio_paths(["a.wav", "./a.wav"])


@pytest.mark.parametrize(
    "scp",
    [
        "u1 my a.wav\n002 b.wav\n",
        "\ufeffu1\tmy a.wav \r\n\r\n002\tb.wav",
        '# my list\nu1   "my a.wav"\n002   "b.wav"\n',
    ],
)
def test_a_kaldi_directory_however_it_was_saved(tmp_path, scp):
    write_files(tmp_path, {"wav.scp": scp, "utt2spk": "002 bob\nu1 ann\n", "utt2session": "u1 monday\n002 friday\n"})
    utterances = read_audio_directory(tmp_path)
    assert get_labels(utterances) == [("u1", "ann", "monday", None), ("002", "bob", "friday", None)]
    assert [each.clip.source for each in utterances] == [tmp_path / "my a.wav", tmp_path / "b.wav"]


def test_a_relative_path_is_tried_against_the_working_directory_first(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"data/wav.scp": "a a.wav\nb b.wav\n", "a.wav": "", "data/a.wav": ""}))
    sources = [each.clip.source for each in read_audio_directory("data")]
    assert sources == [Path.cwd() / "a.wav", Path.cwd() / "data/b.wav"]


def test_segments_cut_recordings(tmp_path):
    write_files(
        tmp_path, {"wav.scp": "call c.wav\n", "segments": "a call 0 1.5\nb call 1.5 -1\n", "utt2spk": "a x\nb y\n"}
    )
    utterances = read_audio_directory(tmp_path)
    assert get_labels(utterances) == [("a", "x", "call", None), ("b", "y", "call", None)]
    assert [(each.clip.start, each.clip.end) for each in utterances] == [(0, 1.5), (1.5, None)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "neither a wav.scp nor audio"),
        ({"wav.scp": "\n"}, "is empty"),
        ({"wav.scp": "a a.wav\nb\n"}, "line 2, is not an id and a path"),
        ({"wav.scp": "a,a.wav\n"}, "line 1, is not an id and a path with a space between them"),
        ({"wav.scp": "a a.wav\na b.wav\n"}, "line 2, lists 'a' a second time"),
        ({"wav.scp": "a a.wav\nb b.wav\n", "utt2spk": "a x\n"}, "utt2spk has no line for 'b'"),
        ({"wav.scp": "a a.wav\n", "segments": "u b 0 1\n"}, "line 1, names the recording 'b'"),
        ({"wav.scp": "a a.wav\n", "segments": "u a 2 1\n"}, "line 1, runs from 2 s to 1 s"),
        ({"wav.scp": "a a.wav\n", "reco2file_and_channel": "a a Z\n"}, "line 1, must end in the channel"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_audio_directory(write_files(tmp_path, files))


def test_a_command_is_rejected_and_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"wav.scp": "a touch marker |\n"}))
    with pytest.raises(InputError, match=r"line 1, is a command .* Run it yourself"):
        read_audio_directory(tmp_path)
    assert not (tmp_path / "marker").exists()


def test_the_sample_data_directory_of_commands_is_rejected(samples):
    with pytest.raises(InputError, match=r"line 1, is a command \('sox"):
        read_audio_directory(samples / "datadir")


def test_m4a_is_listed_and_unknown_suffixes_are_reported(tmp_path):
    write_files(tmp_path, {"id1/video/1.m4a": "", "id1/video/2.ape": "", "id1/video/3.ape": "", "notes.txt": ""})
    with pytest.warns(InputWarning, match=r"2\.ape' \(and 1 other\) was not read"):
        assert get_labels(read_audio_directory(tmp_path)) == [("id1/video/1.m4a", "id1", "id1/video", None)]


@pytest.mark.parametrize("sides", ["AB", "ab", "12", "01"])
def test_segments_inherit_the_side_of_their_recording(tmp_path, sides):
    files = {
        "wav.scp": "left c.wav\nright c.wav\n",
        "reco2file_and_channel": f"right c {sides[1]}\nleft c {sides[0]}\n",
        "segments": "u left 0 1\nv right 0 1\n",
    }
    assert [each.clip.call_side for each in read_audio_directory(write_files(tmp_path, files))] == [0, 1]
