from collections import Counter

import numpy as np
import pytest

from explorer.datasets.clips import SAMPLE_RATE, list_clips
from explorer.datasets.stored import bundled
from explorer.experiments import Experiment


def test_clips_are_two_chapters_of_each_of_twelve_evaluation_speakers():
    clips = list_clips()
    assert Counter(clip.gender for clip in clips) == {"f": 12, "m": 12}
    assert all(first.speaker == second.speaker for first, second in zip(clips[::2], clips[1::2], strict=True))
    assert len({clip.name for clip in clips}) == 24
    cuts = bundled().cuts("test", Experiment().settings.test_duration, 0)
    assert {clip.speaker for clip in clips} <= set(cuts.speakers)
    assert sum(clip.path.stat().st_size for clip in clips) < 2_000_000
    assert min(len(clip.read_samples()) for clip in clips) >= 10 * SAMPLE_RATE


@pytest.mark.parametrize("condition", ["room", "telephone"])
def test_a_shorter_duration_is_a_prefix_with_the_same_channel(condition):
    clip = list_clips()[4]
    short, long = clip.read_samples(1, condition), clip.read_samples(2, condition)
    np.testing.assert_array_equal(short, long[:SAMPLE_RATE])
    assert not np.allclose(short, clip.read_samples(1))
