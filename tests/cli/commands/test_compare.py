import hashlib
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from explorer import Embeddings, InputError, evaluate, write_embeddings
from explorer.experiments import Experiment, fit_system
from explorer.experiments.comparison import compare
from explorer.experiments.tables import TABLES

SMALL = {"data": "simulated", "dimension": 20, "speaker_rank": 8}
PROTOCOL = "compare --train train.npz --enrol enrol.npz --test test.npz --enrol-map map --trials key"


def simulate(speaker_count, prefix, seed):
    rng, speakers = np.random.default_rng(seed), np.arange(speaker_count).repeat(6)
    means = rng.normal(size=(speaker_count, 10))[speakers] + rng.normal(size=(len(speakers), 10))
    return Embeddings(means, ids=[f"{prefix}{row}" for row in range(len(means))], speakers=speakers)


@pytest.fixture
def protocol(run):
    """Twenty models of two utterances, against a shuffled third of the possible trials."""
    train, others = simulate(40, "t", 0), simulate(20, "e", 1)
    is_enrolment = np.arange(len(others)) % 6 < 2
    enrol, test = others[is_enrolment], others[~is_enrolment]
    sets = {f"m{index}": enrol.ids[2 * index : 2 * index + 2].tolist() for index in range(20)}
    rows, columns = np.divmod(np.random.default_rng(2).permutation(20 * 80)[:600], 80)
    labels = rows == columns // 4
    for name, embeddings in {
        "train": train,
        "enrol": enrol.replace(speakers=None),
        "test": test.replace(speakers=None),
    }.items():
        write_embeddings(f"{name}.npz", embeddings)
    Path("map").write_text("".join(f"{name} {' '.join(ids)}\n" for name, ids in sets.items()))
    words = np.where(labels, "target", "nontarget")
    Path("key").write_text("".join(map("m{} {} {}\n".format, rows, test.ids[columns], words)))
    return lambda name: evaluate(fit_system(name, train).score(enrol, test, enrol_sets=sets)[rows, columns], labels)


def test_a_given_protocol_replaces_the_automatic_split(run, protocol):
    printed = json.loads(run(f"{PROTOCOL} --systems cosine,plda --json").stdout)
    assert printed["training_vectors"] == 240
    for name, result in printed["systems"].items():
        expected = protocol(name)
        assert (result["targets"], result["nontargets"]) == (expected.targets, expected.nontargets)
        assert (result["eer"], result["cllr"]) == pytest.approx((expected.eer, expected.cllr))
        assert result["eer_interval"][0] < result["eer"] < result["eer_interval"][1]


def test_a_protocol_that_scores_training_vectors_is_rejected(run, protocol):
    write_embeddings("train.npz", simulate(20, "other-id", 1))
    with pytest.raises(InputError, match=r"also in the training set.*--allow-overlap"):
        run(f"{PROTOCOL} --systems cosine")
    assert "cosine" in run(f"{PROTOCOL} --systems cosine --allow-overlap").stdout


def test_the_report_has_the_systems_and_the_input_checksums(run, protocol):
    run(f"{PROTOCOL} --systems cosine,plda --report report.html")
    html = Path("report.html").read_text()
    assert f"{100 * protocol('plda').eer:.2f}" in html
    assert hashlib.sha256(Path("key").read_bytes()).hexdigest() in html
    with pytest.raises(InputError, match="key is also an input"):
        run(f"{PROTOCOL} --report key")


def test_an_incomplete_protocol_names_what_is_missing(run, protocol):
    with pytest.raises(InputError, match="--test is required"):
        run(PROTOCOL.replace("--test test.npz", ""))
    Path("key").write_text("m0 nobody target\nm1 e2 nontarget\n")
    with pytest.raises(InputError, match="'nobody'"):
        run(PROTOCOL)


def test_the_heading_says_when_recordings_are_unknown_and_that_cosine_is_centred(run):
    vectors = simulate(30, "u", 0)
    write_embeddings("unknown.npz", vectors)
    write_embeddings("known.npz", vectors.replace(recordings=(np.arange(len(vectors)) // 2).astype(str)))
    unknown, known = (run(f"compare --data {name}.npz --systems cosine").stdout for name in ("unknown", "known"))
    assert "Recordings are unknown" in unknown
    assert "Recordings are unknown" not in known
    assert "cosine after centring" in known


def test_the_printed_command_reproduces_the_comparison(run):
    changes = {
        "duration": "1:2",
        "q_gamma": False,
        "basis": "joint",
        "beta": 2,
        "same_gender": True,
        "cost": "0.05,1,2",
    }
    experiment = Experiment(**SMALL, **changes, within_shrinkage=0.2)
    printed = json.loads(run(shlex.join([*shlex.split(experiment.settings.command_line())[1:], "--json"])).stdout)
    assert list(printed["systems"]) == ["plda", "fp-ly-joint", "wpcml-n"]
    for name, expected in compare(experiment)["systems"].items():
        result = printed["systems"][name]
        assert (result["eer"], result["min_dcf"]) == (
            pytest.approx(expected["eer"]),
            pytest.approx(expected["min_dcf"]),
        )
        assert result["bytes_per_model"] == expected["bytes_per_model"]
        assert result["seconds_per_trial"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--systems oracle", "Only simulated data"),
        ("--duration 10:1", "shorter end first"),
        ("--mismatch 1", "add --data simulated"),
        ("--data nowhere", "an existing path; got 'nowhere'"),
        ("--systems cosine --rank 50", "--rank has no effect on the systems cosine"),
        ("--systems fp-gly --basis joint", "--basis has no effect"),
        ("--systems plda --search", "--search has no effect"),
        ("--condition car", "must be one of clean, room, telephone; got 'car'"),
        ("--data simulated --test-condition room", "--test-condition must be clean"),
    ],
)
def test_an_invalid_option_is_named(run, arguments, message):
    with pytest.raises(InputError, match=message):
        run(f"compare {arguments}")


def test_tables_put_our_figures_beside_the_papers(run):
    names = [name for name in [*TABLES, "claims"] if name != "growth"]
    arguments = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SMALL.items())
    printed = json.loads(run(f"tables {arguments} --only {','.join(names)} --json").stdout)
    assert list(printed["tables"]) == names
    assert "Simulated" in printed["notice"]
    assert "corpora differ" in printed["notice"]
    row = printed["tables"]["V"]["rows"][3]
    ours = Experiment(**SMALL, duration="3:30", same_gender=True).evaluation("fp").eer
    assert (row["System"], row["EER %"], row["paper's EER %"]) == ("fp", pytest.approx(100 * ours), 7.6)
