import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explorer import PLDA, AsymmetricFullPosteriorPLDA, Embeddings, FullPosteriorPLDA
from explorer.errors import InputError
from explorer.files.delimited import lines
from explorer.files.embeddings import read_embeddings, write_embeddings
from explorer.files.model import save_model
from explorer.files.trials import list_scoring
from explorer.models.adaptation import adapt_covariances, interpolate_covariances
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration

UNIT = PLDA([0.0], [[1.0]], [[1.0]])
SIDES = "--enrol vectors --test vectors --trials trials --out scores"


def write_files(**texts):
    for name, text in texts.items():
        Path(name).write_text(text)


def read_scores(path="scores"):
    return np.loadtxt(path, usecols=2, ndmin=1)


def read_pairs(path):
    return [line.split()[:2] for line in Path(path).read_text().splitlines()]


@pytest.fixture
def simulated(run):
    """A model, 300 vectors and 3,000 trials in no order, which leave some vectors out."""
    rng = np.random.default_rng(0)
    plda = PLDA(np.zeros(6), rng.normal(size=(6, 3)), np.eye(6))
    vectors = Embeddings(
        rng.normal(size=(300, 6)), ids=[f"u{row}" for row in range(300)], precisions=rng.uniform(1, 5, (300, 6))
    )
    rows, columns = rng.integers(20, 300, (2, 3000))
    write_embeddings("vectors", vectors)
    write_files(trials="".join(map("u{} u{}\n".format, rows, columns)))
    save_model("model", plda)
    return plda, vectors, (rows, columns)


@pytest.mark.parametrize("model", ["plda", "plda.txt"])
@pytest.mark.parametrize(
    ("reference", "options"),
    [
        ("default", "--enrol {0}/xvec128.scp --enrol-map {0}/enroll.spk2utt"),
        ("default", "--enrol ark:{0}/enroll_mean.ark --num-utts ark,t:{0}/num_utts.ark"),
        ("simple_norm", "--enrol {0}/xvec128.ark --enrol-map {0}/enroll.spk2utt --length-norm simple"),
        ("no_norm", "--enrol {0}/xvec128.ark --enrol-map {0}/enroll.spk2utt --length-norm none"),
        ("default_n1", "--enrol {0}/xvec128.ark --enrol-map {0}/enroll.spk2utt --ignore-counts"),
        ("default_n1", "--enrol {0}/enroll_mean.ark"),
    ],
)
def test_kaldis_reference_scores(run, samples, model, reference, options):
    directory = samples / "kaldi"
    rest = f"--test {directory}/xvec128.scp --trials {directory}/trials --out scores"
    run(f"score {directory / model} {options.format(directory)} {rest}")
    assert read_pairs("scores") == read_pairs(directory / "trials")
    assert_allclose(read_scores(), read_scores(directory / f"scores.{reference}"), rtol=0, atol=1e-4)


def test_the_unit_model(run):
    save_model("model", UNIT)
    write_files(
        vectors="a [ 1 ]\nb [ 2 ]\nc [ 3 ]\nd [ -1 ]\n", trials="one a\none d\nall b\n", map="one a\nall a b c\n"
    )
    run(f"score model {SIDES} --enrol-map map")
    assert_allclose(read_scores(), [0.310508, -0.356159, 1.135002], atol=1e-6)


def test_the_unit_model_with_a_test_variance(run):
    save_model("model", FullPosteriorPLDA(UNIT))
    write_files(enrol="a [ 1 ]\n", test="id,x0,var0\nb,1,3\n", trials="a b\n")
    run("score model --enrol enrol --test test --trials trials --out scores --allow-mismatch")
    assert_allclose(read_scores(), [0.124902], atol=1e-6)
    save_model("model", AsymmetricFullPosteriorPLDA(UNIT))
    run("score model --enrol enrol --test test --trials trials --out scores")
    assert_allclose(read_scores(), [0.124902], atol=1e-6)


def test_variances_in_files_of_their_own(run):
    save_model("model", FullPosteriorPLDA(UNIT))
    write_files(vectors="a [ 1 ]\nb [ 1 ]\n", variances="b [ 3 ]\na [ 1e-12 ]\n", trials="a b\n")
    run(f"score model {SIDES} --enrol-variances variances --test-variances variances")
    assert_allclose(read_scores(), [0.124902], atol=1e-6)


@pytest.mark.parametrize("others", ["", "z s1/001.wav\nz z\n"])
def test_a_cosine_does_not_depend_on_other_trials(run, others):
    write_files(
        vectors="s1/001.wav [ 1 0 ]\ns2/001.wav [ 1 1 ]\nz [ -5 9 ]\nunused [ 0 0 ]\n",
        trials="s1/001.wav s2/001.wav\n" + others,
    )
    run(f"score cosine {SIDES}")
    assert_allclose(read_scores()[0], 0.707107, atol=1e-6)


@pytest.mark.parametrize(("options", "expected"), [("--cohort-top 2", -2.25), ("", 0.639876)])
def test_s_norm(run, options, expected):
    write_files(
        vectors="e [ 1 0 ]\nt [ 0.6 0.8 ]\n",
        trials="e t\n",
        cohort="a [ 0.8 0.6 ]\nb [ 0 1 ]\nc [ -1 0 ]\nd [ 0.6 -0.8 ]\n",
    )
    run(f"score cosine {SIDES} --cohort cohort {options}")
    assert_allclose(read_scores(), [expected], atol=1e-6)


@pytest.mark.parametrize("short_list", [0, 10**6])
@pytest.mark.parametrize("uncertain", [False, True])
def test_a_list_in_many_blocks_equals_the_matrix(run, simulated, monkeypatch, short_list, uncertain):
    plda, vectors, trials = simulated
    save_model("model", backend := FullPosteriorPLDA(plda, True, True, True) if uncertain else plda)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(list_scoring, "_BLOCK_TRIALS", 700)
    monkeypatch.setattr(list_scoring, "_SPOOL_BYTES", 999)
    monkeypatch.setattr("explorer.models.kernels.short_lists._BAND_TRIALS", 50)
    monkeypatch.setattr("explorer.models.kernels.short_lists._MAX_SHORT_LIST_LENGTH", short_list)
    for option, tolerance in (("", 1e-12), ("--float32", 1e-4)):
        run(f"score model {SIDES} {option}")
        assert read_pairs("scores") == read_pairs("trials")
        assert_allclose(read_scores(), backend.score(vectors, vectors)[trials], atol=tolerance)


def test_two_workers_give_the_scores_of_one_process(run, simulated, monkeypatch):
    monkeypatch.setattr(list_scoring, "_BLOCK_TRIALS", 700)
    run(f"score model {SIDES}")
    expected = read_scores()
    run(f"score model {SIDES} --workers 2")
    assert read_pairs("scores") == read_pairs("trials")
    assert_allclose(read_scores(), expected, atol=1e-12)


def test_a_scheduler_gives_the_same_scores_even_when_a_worker_is_killed(run, simulated, scheduler, monkeypatch):
    address, workers = scheduler
    monkeypatch.setattr(list_scoring, "_BLOCK_TRIALS", 100)
    run(f"score model {SIDES}")
    expected = read_scores()

    def kill_midway(task, completed, total):
        if (task, completed) == ("Scoring", 1000):
            workers[0].kill()

    monkeypatch.setattr(list_scoring, "report_progress", kill_midway)
    Path("scores").unlink()
    run(f"score model {SIDES} --scheduler {address}")
    assert workers[0].wait(10) < 0 and workers[1].poll() is None
    assert read_pairs("scores") == read_pairs("trials")
    assert_allclose(read_scores(), expected, atol=1e-12)


def test_an_unknown_id_is_named_before_any_score_is_written(run, cli):
    write_files(vectors="a [ 1 0 ]\n", trials="a a\n" * 5 + "a x\na y\na z\na x\n", scores="earlier")
    for out in ("scores", "-"):
        completed = cli("score", "cosine", *SIDES.split()[:-1], out, status=1)
        assert "the test id 'x' (and 2 others), which has no embedding" in completed.stderr
        assert completed.stdout == ""
    assert Path("scores").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("cosine --test zero", "'a' has zero length"),
        ("cosine --test wide", "vectors has 2 dimensions, but wide has 3"),
        ("model", "have 2 dimensions, but the model takes 1"),
        ("cosine --enrol-map map", "'a', which is not in the enrolment map"),
        ("cosine --cohort-top 5", "need --cohort"),
        ("cosine --length-norm none", "for Kaldi models"),
        ("cosine --out trials", "also an input"),
        ("cosine --test missing --out trials/scores", "trials is a file, not a directory"),
        ("cosine --trials sides", "both sides, A and B, of the test 'a'"),
        ("cosine --test missing", "missing cannot be read"),
    ],
)
def test_invalid_input_is_rejected(run, options, message):
    save_model("model", UNIT)
    write_files(vectors="a [ 1 0 ]\n", zero="a [ 0 0 ]\n", wide="a [ 1 2 3 ]\n", trials="a a\n", map="m a\n")
    write_files(sides="a,a,A\na,a,B\n")
    with pytest.raises(InputError, match=message):
        run(f"score {SIDES} {options}")
    assert not Path("scores").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_command_preserves_the_previous_output(run, signal_number):
    write_files(vectors="a [ 1 2 ]\nb [ 2 1 ]\n", trials="a b\n" * 5_000_000, scores="earlier")
    command = [sys.executable, "-m", "explorer", "score", "cosine", *SIDES.split()]
    # A shell has its background jobs ignore Ctrl-C.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".scores.*")):
            time.sleep(0.002)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate()[1]
    assert Path("scores").read_text() == "earlier"
    assert process.returncode == (130 if signal_number == signal.SIGINT else -signal_number)
    assert signal_number == signal.SIGKILL or not list(Path().glob(".scores.*"))


def test_trials_are_read_from_standard_input_and_the_output_directory_is_created(run):
    write_files(vectors="a [ 1 0 ]\nb [ 1 1 ]\n")
    command = [sys.executable, "-m", "explorer", "score", "cosine", *SIDES.split(), "--trials", "-", "--out", "new/s"]
    subprocess.run(command, input=b"a b\n", check=True)
    assert_allclose(read_scores("new/s"), [0.707107], atol=1e-6)


def test_an_npz_may_go_to_standard_output_even_if_that_is_a_file(run):
    write_files(vectors="a [ 1 2 ]\n")
    with Path("copy.npz").open("wb") as file:
        subprocess.run([sys.executable, "-m", "explorer", "convert", "vectors", "--out", "-"], stdout=file, check=True)
    assert read_embeddings("copy.npz").means.tolist() == [[1, 2]]


def test_a_short_list_loads_nothing_slow(simulated):
    command = [sys.executable, "-X", "importtime", "-m", "explorer", "score", "model", *SIDES.split()]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "pyarrow" in imported
    assert not imported & {"pandas", "scipy", "numba", "h5py", "dask"}


def test_identify_gives_the_best_of_the_matrix(run, simulated):
    plda, vectors, _ = simulated
    run("identify model --enrol vectors --test vectors --top 3 --out best")
    candidates, matrix = np.loadtxt("best", str).reshape(300, 3, 4), plda.score(vectors, vectors).T
    assert (candidates[:, :, 0] == vectors.ids[:, None]).all()
    assert (candidates[:, :, 1] == ["1", "2", "3"]).all()
    assert (candidates[:, :, 2] == vectors.ids[np.argsort(-matrix)[:, :3]]).all()
    assert_allclose(candidates[:, :, 3].astype(float), np.sort(matrix)[:, :-4:-1], atol=1e-12)


@pytest.mark.parametrize(("method", "scale"), [("recentre", 1), ("coral", 3)])
def test_adapting_undoes_a_change_of_domain(run, simulated, method, scale):
    plda, vectors, trials = simulated
    write_embeddings("source", vectors)
    write_embeddings("vectors", vectors.replace(means=scale * vectors.means + 5))
    run(f"adapt model --source source --target vectors --method {method} --out adapted")
    run(f"score adapted {SIDES}")
    assert_allclose(read_scores(), plda.score(vectors, vectors)[trials], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "adapt"),
    [
        ("kaldi", adapt_covariances),
        (
            "kaldi --within-scale 0.9 --between-scale 0.1",
            partial(adapt_covariances, within_scale=0.9, between_scale=0.1),
        ),
        ("interpolate --utt2spk utt2spk --weight 0.2", partial(interpolate_covariances, weight=0.2)),
    ],
)
def test_adapting_the_model_equals_the_library_and_reports_the_lost_calibration(run, simulated, options, adapt):
    plda, vectors, trials = simulated
    target = Embeddings(3 * vectors.means[:60] + 1, speakers=np.arange(60) // 5)
    write_embeddings("target", target.replace(speakers=None))
    write_files(utt2spk="".join(map("{} s{}\n".format, target.ids, target.speakers)))
    save_model("model", Calibrated(plda, Calibration(np.array([[2.0], [1.0]]))))
    assert "adapted is not calibrated" in run(f"adapt model --target target --method {options} --out adapted").stderr
    run(f"score adapted {SIDES}")
    assert_allclose(read_scores(), adapt(plda, target).score(vectors, vectors)[trials], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "recentre needs --source"),
        ("--method kaldi --weight 0.5", "--weight is for --method interpolate"),
        ("--method kaldi --source vectors", "--source is for --method recentre or coral"),
        ("--method interpolate", "needs the speakers"),
    ],
)
def test_adapt_rejects_missing_and_unused_options(run, simulated, options, message):
    with pytest.raises(InputError, match=message):
        run(f"adapt model --target vectors --out adapted {options}")


def test_scores_in_a_csv_file_have_a_header_and_no_formula(run):
    write_files(vectors="=1+1 [ 1 0 ]\nb [ 2 0 ]\n", trials="=1+1 b\n")
    run(f"score cosine {SIDES} --out scores.csv")
    assert Path("scores.csv").read_text() == "enrol,test,score\n'=1+1,b,1\n"


@pytest.mark.parametrize(
    "command", ["train", "score", "eval", "calibrate", "fuse", "identify", "verify", "adapt", "convert", "export"]
)
def test_each_help_has_an_example(run, command):
    assert f"  plda-explorer {command} " in run(f"{command} --help").stdout.partition("Example")[2]
