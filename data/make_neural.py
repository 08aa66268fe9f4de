# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["plda-explorer", "resemblyzer==0.1.4", "setuptools<80", "torch"]
#
# [tool.uv.sources]
# plda-explorer = { path = "..", editable = true }
# ///
"""Makes neural.npz: the bundled speakers and conditions, embedded by Resemblyzer's GE2E encoder.

Usage: uv run data/make_neural.py TRAIN_DIRECTORY EVAL_DIRECTORY OUTPUT_FILE
"""

import math
import sys
from dataclasses import replace

import numpy as np
import torch
from resemblyzer import VoiceEncoder, preprocess_wav, wav_to_mel_spectrogram

from explorer.datasets.copies import get_cut_plan, list_copies, make_copies
from explorer.datasets.corpus import group_recordings
from explorer.datasets.stored_format import FORMAT, VERSION
from explorer.files.audio_directory import read_audio_directory
from explorer.files.binary.npz import write_arrays
from explorer.speech import FRAMES_PER_SECOND, FrontEnd
from explorer.speech.features import detect_voiced_frames

DURATIONS = (1.0, 2.0, 5.0, 10.0, math.inf)
EVALUATION_CUT_COUNT = 6
FRONT_END = FrontEnd()
FRAME_STEP = FRONT_END.rate // FRAMES_PER_SECOND


def embed_files(encoder, files):
    """Return `VoiceEncoder.embed_utterance` of each file with its default arguments, computed in one batch."""
    windows, counts = [], []
    for samples in files:
        sample_slices, frame_slices = encoder.compute_partial_slices(len(samples), rate=1.3, min_coverage=0.75)
        mel = wav_to_mel_spectrogram(np.pad(samples, (0, max(0, sample_slices[-1].stop - len(samples)))))
        windows += [mel[frames] for frames in frame_slices]
        counts.append(len(frame_slices))
    with torch.no_grad():
        sums = np.add.reduceat(encoder(torch.from_numpy(np.array(windows))).numpy(), np.cumsum(counts) - counts)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def embed_part(encoder, name, directory):
    """Return the arrays of the part ``name``, with each cut preprocessed as a file of its own."""
    training, recordings = name == "train", group_recordings(read_audio_directory(directory))
    copies, cuts, lengths, means = list_copies(training=False, augment=True), [], [], []
    for row, (label, utterances) in enumerate(recordings.items()):
        print(f"{name}: recording {row + 1} of {len(recordings)}", flush=True)
        pieces = [FRONT_END.read_samples(utterance.clip) for utterance in utterances]
        samples = np.concatenate([*pieces, np.zeros(FRONT_END.window_length, np.float32)])
        voiced, files = detect_voiced_frames(FRONT_END.analyse(samples)[:, 0]), []
        for index, audio in enumerate(make_copies(samples, FRONT_END.rate, label, copies, seed=0)):
            plan = get_cut_plan(copies[index], training, augment=True)
            spans = (plan if training else replace(plan, count=EVALUATION_CUT_COUNT)).plan_cuts(voiced, DURATIONS)
            # A whole recording is needed only to stand in for the durations that it is too short for.
            for duration_index, start, end in spans[spans[:, 2] - spans[:, 1] <= DURATIONS[-2] * FRAMES_PER_SECOND]:
                cut = audio[start * FRAME_STEP : end * FRAME_STEP]
                # The package's voice detector may reject all of a short noisy cut.
                files.append(speech if len(speech := preprocess_wav(cut)) else cut)
                cuts.append((row * len(copies) + index, duration_index, start, end))
        lengths += [len(file) // FRAME_STEP for file in files]
        means.append(embed_files(encoder, files))
    firsts = [utterances[0] for utterances in recordings.values()]
    arrays = {
        "recordings": list(recordings),
        "speakers": [each.speaker for each in firsts],
        "genders": [each.gender for each in firsts],
        "copies": np.array([(row, *copy) for row in range(len(recordings)) for copy in copies], np.int32),
        "cuts": np.array(cuts, np.int32),
        "voiced_frames": np.array(lengths, np.int32),
        "means": np.concatenate(means).astype(np.float16),
    }
    return {f"{name}_{key}": array for key, array in arrays.items()}


def main(train_directory, eval_directory, output_file):
    encoder = VoiceEncoder("cpu")
    arrays = {"label": "LibriSpeech, GE2E embeddings", "encoder": "ge2e-resemblyzer-0.1.4", "rungs": DURATIONS[:-1]}
    for name, directory in (("train", train_directory), ("eval", eval_directory)):
        arrays |= embed_part(encoder, name, directory)
    write_arrays(output_file, FORMAT, VERSION, arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
