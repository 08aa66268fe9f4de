"""Whole commands at a laboratory's sizes. The longest list needs 5 GB in the temporary directory."""

import json
import tempfile
from pathlib import Path

import numpy as np

from explorer.files.embeddings import write_embeddings
from explorer.files.model import load_model
from tests.benchmarks import inputs
from tests.benchmarks.timing import agreement, duration, explorer_command, print_header, print_row, size

MEMORY_LIMIT = 2e9
SYSTEMS = ("plda", "fp-gly", "wpcml-n")


def scale():
    print_header("Job, on simulated data and two threads", "Time", "Peak memory", "Under 2 GB", "Check")
    for job in (_challenge, _long_list):
        with tempfile.TemporaryDirectory() as directory:
            job(Path(directory))


def _report(work, run, check=""):
    verdict = "met" if run.peak_bytes < MEMORY_LIMIT else "**missed**"
    print_row(work, duration(run.seconds), size(run.peak_bytes), verdict, check)


def _score(directory, *options):
    files = {"--enrol": "enrol.npz", "--test": "test.npz", "--trials": "trials", "--out": "scores"}
    named = [word for option, name in files.items() for word in (option, directory / name)]
    return explorer_command("score", directory / "model.npz", *named, *options).run()


def _train(directory, system):
    return explorer_command(
        "train", directory / "train.npz", "--system", system, "--out", directory / "model.npz"
    ).run()


def _challenge(directory):
    """The size of the NIST 2014 i-vector challenge, with each vector's frame counts for 256 Gaussians."""
    truth = inputs.true_plda(600, 200)
    write_embeddings(directory / "train.npz", inputs.vectors(truth, 36_572, 4958, "train", "full"))
    enrol, test = (
        inputs.vectors(truth, count, 1306, side, "full") for count, side in ((6530, "enrol"), (9634, "test"))
    )
    write_embeddings(directory / "enrol.npz", enrol)
    write_embeddings(directory / "test.npz", test)
    models = inputs.sets_of(enrol, 5)
    (directory / "map").write_text("".join(f"{name} {' '.join(ids)}\n" for name, ids in models.items()))
    rows, columns = np.divmod(np.arange(len(models) * len(test)), len(test))
    labels = inputs.from_codes(rows == columns % len(models), ["nontarget", "target"])
    inputs.write_columns(
        directory / "trials", inputs.from_codes(rows, models), inputs.from_codes(columns, test.ids), labels
    )
    for system in SYSTEMS:
        _report(f"`train --system {system}`: 36,572 × 600", _train(directory, system))
        scoring = _score(directory, "--enrol-map", directory / "map")
        judging = explorer_command("eval", directory / "scores", "--key", directory / "trials", "--json").run()
        summary = json.loads(judging.output)
        assert summary["targets"] + summary["nontargets"] == len(rows)
        _report(
            "`score` with it: 1,306 models of 5 vectors × 9,634 tests", scoring, f"EER {100 * summary['eer']:.2f} %"
        )
    _report(f"`eval --key` on those {len(rows):,} trials", judging)


def _long_list(directory, count=20_000, blocks=20, block=5_000_000):
    truth, random = inputs.true_plda(192, 150), np.random.default_rng(0)
    sides = {side: inputs.vectors(truth, count, 2000, side[:2]) for side in ("train", "enrol", "test")}
    for side, embeddings in sides.items():
        write_embeddings(directory / f"{side}.npz", embeddings)
    with (directory / "trials").open("wb") as file:
        for _ in range(blocks):
            rows, columns = random.integers(count, size=(2, block))
            inputs.write_columns(
                file, inputs.from_codes(rows, sides["enrol"].ids), inputs.from_codes(columns, sides["test"].ids)
            )
    _train(directory, "plda")
    scoring = _score(directory)
    with (directory / "scores").open("rb") as file:
        lines = sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 24), b""))
        file.seek(-20_000, 2)
        last_scores = [float(line.split()[2]) for line in file.readlines()[-100:]]
    assert lines == blocks * block
    expected = load_model(directory / "model.npz").score(sides["enrol"][rows[-100:]], sides["test"][columns[-100:]])
    work = f"`score` with `plda`, M = 192: {lines:,} listed trials in random order among {count:,} × {count:,}"
    _report(work, scoring, agreement(last_scores, expected.diagonal(), 1e-8, "last 100 scores"))
