import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explorer import Embeddings
from explorer.errors import InputError, InputWarning
from explorer.files.embeddings import write_embeddings
from explorer.models.calibration import Calibration, Fusion


def load_scores(path):
    return np.loadtxt(path, usecols=2)


def test_the_known_calibration(run):
    rows = zip([1, 1, 1, -1, 1, -1, -1, -1], ["target"] * 4 + ["nontarget"] * 4, strict=True)
    Path("raw").write_text("".join(f"e{row} t {score} {label}\n" for row, (score, label) in enumerate(rows)))
    result = run("calibrate raw --out llr")
    assert result.stdout.replace("-0.0", "+0.0") == "LLR = 1.098612 * raw +0.000000\n"
    assert "0.812615 before, 0.811278 bits after" in result.stderr
    assert_allclose(load_scores("llr"), 1.098612 * load_scores("raw"), atol=1e-6)
    assert "0.8113 bits" in run("eval llr").stdout


def test_fusion_matches_files_by_ids_and_applies_to_others(run):
    rng = np.random.default_rng(0)
    labels = rng.random(400) < 0.3
    first, second = rng.normal(labels, size=(2, 400))
    for name, values, order in (("a", first, 1), ("b", second, -1), ("key", labels, -1)):
        rows = [f"e{row % 9} t{row} {value}\n" for row, value in enumerate(values)]
        Path(f"{name}.dev").write_text("".join(rows[:300][::order]))
        Path(f"{name}.eval").write_text("".join(rows[300:][::order]))
    expected = Fusion.fit([first[:300], second[:300]], labels[:300], prior=0.1).apply([first[300:], second[300:]])
    run("fuse a.dev b.dev --key key.dev --prior 0.1 --apply a.eval --apply b.eval --out fused --save fusion")
    run("fuse a.eval b.eval --load fusion --out again")
    assert_allclose([load_scores("fused"), load_scores("again")], [expected] * 2, atol=1e-9)
    with pytest.raises(InputError, match="no score for the trial"):
        run("fuse a.dev b.eval --key key.dev")
    with pytest.raises(InputError, match="fitted on 2 systems, not 1"):
        run("calibrate a.eval --load fusion --out again")


def test_a_calibration_with_durations_gives_the_same_afterwards_and_while_scoring(run):
    rng = np.random.default_rng(0)
    speakers, seconds = np.arange(20).repeat(6), rng.uniform(1, 20, 120)
    means = rng.normal(size=(20, 5))[speakers] + rng.normal(size=(120, 5)) * 2 / np.sqrt(seconds)[:, None]
    write_embeddings("x.ark", Embeddings(means, ids=[f"u{row}" for row in range(120)]))
    Path("utt2dur").write_text("".join(map("u{} {}\n".format, range(120), seconds)))
    Path("map").write_text("".join(f"s{s} u{6 * s} u{6 * s + 1}\n" for s in range(20)))
    Path("key").write_text("".join(f"s{s} u{u} {s == u // 6}\n" for s in range(20) for u in range(120) if u % 6 > 1))
    score = "score cosine --enrol x.ark --enrol-map map --test x.ark --trials key"
    run(f"{score} --out raw")
    run("calibrate raw --key key --utt2dur utt2dur --enrol-map map --out after --save saved")
    run(f"{score} --utt2dur utt2dur --calibration saved --out during")
    assert_allclose(load_scores("during"), load_scores("after"), atol=1e-9)
    assert np.corrcoef(load_scores("raw"), load_scores("after"))[0, 1] < 0.99
    for line in (f"{score} --calibration saved --out x", "calibrate raw --load saved --out x"):
        with pytest.raises(InputError, match="utt2dur"):
            run(line)


def write_scores(name, labels, *columns, header=""):
    words = np.where(labels, "target", "nontarget")
    rows = zip(columns[0], words, *columns[1:], strict=True)
    lines = (f"e{index % 30} t{index} {' '.join(map(str, row))}\n" for index, row in enumerate(rows))
    Path(name).write_text(header + "".join(lines))


def simulate_systems(seed=0, count=5400):
    labels = np.arange(count) % 30 == 0
    return labels, *np.random.default_rng(seed).normal(1.8 * labels, size=(2, count))


def test_one_placeholder_score_does_not_reverse_the_calibration(run):
    labels, scores, _ = simulate_systems()
    expected = Calibration.fit(scores, labels).apply(scores)
    write_scores("raw", labels, np.r_[-9999, scores[1:]])
    with pytest.warns(InputWarning, match="1 misclassified outlier"):
        run("calibrate raw --out llr")
    assert_allclose(load_scores("llr")[1:], expected[1:], atol=0.15)
    before, after = (json.loads(run(f"eval {name} --json").stdout)["eer"] for name in ("raw", "llr"))
    assert after == before < 0.25


def test_reversed_scores_write_nothing(run):
    labels, scores, _ = simulate_systems()
    write_scores("distances", labels, -scores)
    with pytest.raises(InputError, match=r"^distances: Targets must score higher"):
        run("calibrate distances --out llr --save saved")
    assert [path.name for path in Path().iterdir()] == ["distances"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("calibrate a.dev --apply cosine.eval", "another system than cosine.eval"),
        ("calibrate cosine.eval --load a.npz", "another system than cosine.eval"),
        ("fuse a.dev b.dev --apply b.eval --apply a.eval", "not in the order of the fit"),
        ("fuse b.eval a.eval --load fusion.npz", "not in the order of the fit"),
    ],
)
def test_scores_of_another_system_or_order_need_allow_mismatch(run, command, message):
    for seed, part in enumerate(("dev", "eval")):
        labels, first, second = simulate_systems(seed, 1500)
        for name, scores in (("a", first), ("b", 2 * second - 1), ("cosine", second / 10)):
            write_scores(f"{name}.{part}", labels, scores)
    run("calibrate a.dev --save a.npz --apply a.eval --out accepted")
    run("fuse a.dev b.dev --save fusion.npz --apply a.eval --apply b.eval --out accepted")
    with pytest.raises(InputError, match=message):
        run(f"{command} --out llr")
    assert not Path("llr").exists()
    run(f"{command} --out llr --allow-mismatch")
    assert len(load_scores("llr")) == 1500


def test_espnet_scores_are_calibrated_and_their_labels_are_not(run):
    labels, scores, others = simulate_systems(count=600)
    write_scores("dev", labels, scores)
    Path("espnet").write_text("".join(f"a/{row}*b/{row} {others[row]} {int(labels[row])}\n" for row in range(600)))
    run("calibrate dev --apply espnet --out applied --save saved")
    run("calibrate espnet --load saved --out loaded")
    expected = Calibration.fit(scores, labels).apply(others)
    assert_allclose([load_scores("applied"), load_scores("loaded")], [expected] * 2, atol=1e-9)


def test_spoof_trials_are_calibrated_but_not_fitted_on(run):
    labels, scores, _ = simulate_systems(count=600)
    write_scores("raw", labels, scores)
    Path("raw").write_text(Path("raw").read_text() + "".join(f"e0 s{row} 3.0 spoof\n" for row in range(200)))
    with pytest.warns(InputWarning, match="200 of the 800 trials"):
        run("calibrate raw --out llr")
    assert_allclose(load_scores("llr"), Calibration.fit(scores, labels).apply(np.r_[scores, [3] * 200]), atol=1e-9)
    assert Path("llr").read_text().endswith(" spoof\n")


@pytest.mark.parametrize(
    ("header", "option"), [("", "5,6"), ("enrol test score label snr norm\n", "snr --quality norm")]
)
def test_quality_columns_of_the_score_file(run, header, option):
    labels, scores, other = simulate_systems(count=900)
    snr, norm = np.random.default_rng(1).uniform(0, 30, (2, 900))
    write_scores(
        "raw", labels, scores + snr / 10, snr, norm, *(() if header else (other, other)), header=header
    )  # as WeSpeaker
    write_scores("other", labels, other)
    run(f"fuse raw other --quality {option} --out fitted --save saved")
    run("fuse raw other --load saved --out loaded")
    systems, quality = [scores + snr / 10, other], {"snr": snr, "norm": norm}
    expected = Fusion.fit(systems, labels, quality=quality).apply(systems, quality=quality)
    assert_allclose([load_scores("fitted"), load_scores("loaded")], [expected] * 2, atol=1e-8)
    with pytest.raises(InputError, match="pitch"):
        run("calibrate raw --quality pitch")


def test_a_quality_table_gives_the_minimum_and_maximum_of_the_sides(run):
    labels, scores, _ = simulate_systems(count=900)
    snr = np.random.default_rng(1).uniform(0, 30, 900)
    write_scores("raw", labels, scores + snr / 10)
    Path("table").write_text("id,snr\n" + "".join(f"t{row},{value}\n" for row, value in enumerate(snr)))
    Path("map").write_text("".join(f"e{model} t{model} t{model + 30}\n" for model in range(30)))
    result = run("calibrate raw --quality-table table --enrol-map map --out fitted --save saved")
    run("calibrate raw --load saved --quality-table table --enrol-map map --out loaded")
    enrol = np.tile((snr[:30] + snr[30:60]) / 2, 30)
    quality = {"min": np.minimum(enrol, snr), "max": np.maximum(enrol, snr)}
    expected = Calibration.fit(scores + snr / 10, labels, quality=quality).apply(scores + snr / 10, quality=quality)
    assert_allclose([load_scores("fitted"), load_scores("loaded")], [expected] * 2, atol=1e-8)
    assert "[snr (min of sides)]" in result.stdout
    with pytest.raises(InputError, match="Give --quality-table"):
        run("calibrate raw --load saved --out loaded")
    with pytest.raises(InputError, match="'e0'"):
        run("calibrate raw --quality-table table")
