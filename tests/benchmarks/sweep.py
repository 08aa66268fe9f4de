"""Every way of scoring, at shapes and sizes that nothing was tuned for. BENCHMARK_DIMENSIONS=100,400 picks some M."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from explorer.files.embeddings import write_embeddings
from explorer.files.model import save_model
from explorer.systems import Recipe, get_system
from explorer.systems.full_posterior import SWITCHES
from explorer.systems.trainer import Trainer
from tests.benchmarks import inputs
from tests.benchmarks.timing import agreement, duration, explorer_command, in_turn, print_header, print_row, run_once

RANKS = {100: 70, 192: 150, 400: 125, 600: 203}
SYSTEMS = ("cosine", "cosine-zt", "wpcml-n", "plda", "afp", *SWITCHES, "fp-gly-joint-duration")
CUT_SECONDS = 0.25

NOTE = f"""
Each time is one call from raw vectors, preprocessing included, and so takes in both sides' preparation. The other
systems score by the same code as one of these. Training is on 6,000 vectors of 600 speakers. A list is 100,000
random trials among 5,000 × 5,000; the command scores such a list from files, and its time is the whole process.
Systems that cost O(M³) an utterance or O(S³) a trial are cut down, to the sizes in brackets, to take about
{CUT_SECONDS} s. Lists, float32 and the command are each checked against the float64 matrix."""


def sweep():
    print(NOTE)
    shapes = "1 × 1", "1 × 100,000", "5,000 × 5,000", "in float32", "5 utterances a model", "List", "Command"
    print_header("M, S", "System", "Training", *shapes)
    for dimension in map(int, os.environ.get("BENCHMARK_DIMENSIONS", "100,192,400,600").split(",")):
        rank = RANKS.get(dimension, dimension // 2 | 1)
        truth = inputs.true_plda(dimension, rank)
        train, pool = (
            inputs.vectors(truth, 6000, 600, "train", "full"),
            inputs.vectors(truth, 100_000, 5000, "x", "full"),
        )
        for name in SYSTEMS:
            system = get_system(name)
            training = run_once(partial(Trainer(train).fit, system, Recipe(rank=rank)))
            has_precisions = system.takes("kappa") and "duration" not in name
            is_cubic = system.takes("kappa") and not name.startswith("fp-gly")
            cells = _cells(training.output, pool if has_precisions else pool.replace(uncertainty=None), is_cubic)
            print_row(f"{dimension}, {rank}", name, duration(training.time), *cells)


class _Cutter:
    """Shrinks a job until, by costs measured on a few utterances, it takes `CUT_SECONDS`."""

    def __init__(self, backend, pool, is_cubic):
        self.costs = np.zeros(3)
        if is_cubic:
            sides = in_turn(
                *(partial(backend.prepare, pool[:8], role) for role in ("enrol", "test")), budget=0, memory=False
            )
            trials = run_once(partial(backend.combine, sides[0].output[np.arange(32) % 8], sides[1].output))
            self.costs = np.array([sides[0].time / 8, sides[1].time / 8, trials.time / 256])

    def __call__(self, models, tests, each=1, trials=None):
        """The numbers of models, tests and listed trials to use, and a note if they are fewer than asked."""
        note = ""
        while self.costs @ (models * each, tests, trials or models * tests) > CUT_SECONDS and tests > 8:
            models, tests, trials = max(1, models * 4 // 5), tests * 4 // 5, trials and trials * 4 // 5
            note = f" ({trials:,} of {models:,} × {tests:,})" if trials else f" ({models:,} × {tests:,})"
        return models, tests, trials, note


def _second_try(job):
    """A short job's first run is mostly the system finding it memory."""
    first = run_once(job)
    return first if first.time > 1 else min(first, run_once(job), key=lambda run: run.time)


def _cells(backend, pool, is_cubic):
    for dtype in (np.float32, np.float64):  # loads the kernels
        backend.score(pool[:4], pool[:16], dtype=dtype)
        backend.score_trials(pool[:1], pool[:1], pool.ids[:1], pool.ids[:1], dtype=dtype)
    cut, timed = _Cutter(backend, pool, is_cubic), run_once if is_cubic else _second_try
    yield duration(in_turn(partial(backend.score, pool[:1], pool[1:2]), budget=0.02, memory=False)[0].time)

    _, tests, _, note = cut(1, 100_000)
    yield duration(timed(partial(backend.score, pool[:1], pool[:tests])).time) + note

    models, tests, _, note = cut(5000, 5000)
    double, single = (timed(partial(backend.score, pool[:models], pool[-tests:], dtype=t)) for t in ("f8", "f4"))
    agreement(single.output[:50], double.output[:50], 1e-2)
    yield from (duration(double.time) + note, duration(single.time))

    models, tests, _, note = cut(5000, 5000, each=5)
    enrol = pool[: 5 * models]
    yield duration(timed(partial(backend.score, enrol, pool[-tests:], enrol_sets=inputs.sets_of(enrol, 5))).time) + note

    models, tests, trials, note = cut(5000, 5000, trials=100_000)
    enrol, test, random = pool[:models], pool[-tests:], np.random.default_rng(0)
    rows, columns = random.integers(models, size=trials), random.integers(tests, size=trials)
    listed = timed(partial(backend.score_trials, enrol, test, enrol.ids[rows].tolist(), test.ids[columns].tolist()))
    agreement(listed.output[:8], backend.score(enrol[rows[:8]], test[columns[:8]]).diagonal(), 1e-8)
    yield duration(listed.time) + note

    with tempfile.TemporaryDirectory() as directory:
        files = {name: Path(directory, f"{name}.npz") for name in ("model", "enrol", "test")}
        trial_file, out = Path(directory, "trials"), Path(directory, "scores")
        save_model(files["model"], backend)
        write_embeddings(files["enrol"], enrol)
        write_embeddings(files["test"], test)
        inputs.write_columns(trial_file, inputs.from_codes(rows, enrol.ids), inputs.from_codes(columns, test.ids))
        options = "--enrol", files["enrol"], "--test", files["test"], "--trials", trial_file, "--out", out
        command = explorer_command("score", files["model"], *options).run()
        agreement(inputs.read_last_column(out), listed.output, 1e-8)
    yield duration(command.time)
