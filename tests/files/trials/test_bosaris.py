import h5py
import numpy as np
import pytest

from explorer.errors import InputError
from explorer.files.join import read_labelled_scores
from explorer.files.trials import read_trials
from tests.files.builders import (
    ROWS,
    get_rows,
    make_hdf5,
)


def test_bosaris_scores_are_joined_to_their_key(tmp_path):
    for name, arrays in {
        "scores.h5": {"scores": [[1.5, -0.25, 9], [-2, 0.75, 9]], "score_mask": [[1, 1, 0], [1, 1, 0]]},
        "key.h5": {"trial_mask": np.array([[1, -1, 0], [-1, 1, 0]]).T},
    }.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.update({"modelset": ["a", "b"], "segset": ["x", "y", "z"], **arrays})
    assert get_rows(read_labelled_scores(tmp_path / "scores.h5", tmp_path / "key.h5")) == ROWS


@pytest.mark.parametrize("userblock_size", [0, 512, 8192])
def test_key_with_target_and_nontarget_masks(userblock_size):
    arrays = {"modelset": ["a", "b"], "segset": ["x", "y", "z"], "target_mask": [[1, 0, 0], [0, 1, 0]]}
    key = make_hdf5(arrays | {"nontarget_mask": [[0, 1, 0], [1, 0, 0]]}, userblock_size=userblock_size)
    assert get_rows(read_trials(key)) == [(enrol, test, label) for enrol, test, _, label in ROWS]
    with pytest.raises(InputError, match="in both target_mask and nontarget_mask"):
        read_trials(make_hdf5(arrays | {"nontarget_mask": np.ones((2, 3))}))
