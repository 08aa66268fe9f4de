"""Each kernel on two threads against one, and against what one core can do."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from explorer import FullPosteriorPLDA
from explorer.compute.simd import lanes
from explorer.compute.threads import get_thread_count, thread_limit
from explorer.speech.total_variability import compute_posteriors
from tests.benchmarks import inputs
from tests.benchmarks.full_posterior import combining
from tests.benchmarks.speech import utterance_statistics
from tests.benchmarks.timing import Unavailable, agreement, duration, in_turn, print_header, print_row, report

RANK = 120


class Kernel(NamedTuple):
    name: str
    job: object
    items: int
    operations: float  # additions and multiplications that one item needs
    dtype: type = np.float64


def _kernels():
    plda, random = inputs.true_plda(400, RANK), np.random.default_rng(0)
    sides = [inputs.vectors(plda, 3072, 100, side, "diagonal") for side in ("enrol", "test")]
    diagonal, exact = (FullPosteriorPLDA(plda, q_gamma=True, q_lambda=True, q_y=q_y) for q_y in (True, False))
    trials = {"PLDA": (plda, 3072, 2 * RANK), "diagonal": (diagonal, 2048, 7 * RANK), "exact": (exact, 96, RANK**3 / 3)}
    for name, (backend, count, operations) in trials.items():
        for dtype in (np.float64, np.float32):
            job = combining(backend, [side[:count] for side in sides], dtype)
            yield Kernel(f"{name} trial, {dtype.__name__}", job, count**2, operations, dtype)
    rows, columns = np.sort(random.integers(3072, size=1 << 20)), random.integers(3072, size=1 << 20)
    for name, backend, operations in (("PLDA", plda, 4 * RANK), ("diagonal", diagonal, 7 * RANK)):
        job = partial(backend.combine_trials, *combining(backend, sides, np.float64).args, rows, columns)
        yield Kernel(f"listed {name} trial", job, len(rows), operations)
    many = inputs.vectors(plda, 8192, 100, "test", "diagonal")
    operations = 4 * 400 * (400 + RANK)
    yield Kernel("all-diagonal utterance, M = 400", lambda: diagonal.prepare(many, "test").parts[0], 8192, operations)
    model, (counts, sums) = inputs.total_variability(100), utterance_statistics(1600)
    # Γ from the counts, its inverse, and Tᵀ f, which is in float32 and so counts half.
    operations = 256 * 100 * 101 + 100**3 + 256 * 60 * 100
    yield Kernel("i-vector with its covariance", lambda: compute_posteriors(model, counts, sums)[0], 1600, operations)
    ubm, frames = inputs.ubm_and_frames(1 << 17)
    yield Kernel("UBM frame", lambda: ubm.compute_moments(frames).sums, len(frames), 4 * 256 * 121, np.float32)


def threads():
    if get_thread_count() < 2:
        raise Unavailable("this needs two cores")

    def on(count, job):
        with thread_limit(count):
            return job()

    for kernel in _kernels():
        two, one = in_turn(partial(on, 2, kernel.job), partial(on, 1, kernel.job), budget=1.5)
        agreed, per = agreement(two.output, one.output, 1e-12, "outputs"), (kernel.items,) * 2
        report(f"{kernel.name}, two threads", "itself on one", two, one, agreed, faster=1.8, per=per)


@njit
def _multiply_and_add(room, rounds):
    """Twelve independent chains of fused multiply-adds that never leave the registers."""
    work = lanes.get_register_pointer(room)
    a, b, c, d, e, f = work[0], work[1], work[2], work[3], work[4], work[5]
    g, h, i, j, k, m = work[6], work[7], work[8], work[9], work[10], work[11]
    x, y = work[12], work[13]
    for _ in range(rounds):
        a, b, c, d, e, f = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y, f * x + y
        g, h, i, j, k, m = g * x + y, h * x + y, i * x + y, j * x + y, k * x + y, m * x + y
    work[0] = a + b + c + d + e + f + g + h + i + j + k + m


def _peak(dtype, rounds=10_000_000):
    room = lanes.workspace(14, dtype)
    room[:] = 0.5
    (run,) = in_turn(partial(_multiply_and_add, room, rounds), budget=0.5, memory=False)
    return rounds * 12 * 2 * lanes.lane_count(dtype) / run.time


def peak():
    peaks = {dtype: _peak(dtype) for dtype in (np.float64, np.float32)}
    print_header(
        f"Kernel (S = {RANK}), one thread", "Time an item", "Operations an item", "GFLOP/s", "Share of the peak"
    )
    for dtype, rate in peaks.items():
        print_row(f"the peak: multiply-adds in registers, {dtype.__name__}", "", "", f"{rate / 1e9:.0f}", "100 %")
    square = np.random.default_rng(0).normal(size=(1500, 1500))
    product = Kernel("for comparison, a large BLAS product", lambda: square @ square, square.size, 2 * len(square))
    for kernel in [product, *_kernels()]:
        (run,) = in_turn(kernel.job, budget=0.7, memory=False)
        rate = kernel.operations * kernel.items / run.time
        figures = f"{kernel.operations:,.0f}", f"{rate / 1e9:.0f}", f"{100 * rate / peaks[kernel.dtype]:.0f} %"
        print_row(kernel.name, duration(run.time / kernel.items), *figures)
