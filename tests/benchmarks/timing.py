"""Timing two jobs in turn, and printing the outcome as a row of Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

import numpy as np

from tests.memory import with_peak_bytes

HEADER = (
    "| Work | Against | Ours | Theirs | Ratio | Target | Peak memory, ours / theirs | Agreement |\n"
    "| --- | --- | --: | --: | --: | --- | --: | --- |"
)

ON_CPU_CLOCK = bool(os.environ.get("BENCHMARK_CPU_CLOCK"))

# A child's peak memory starts from its parent's, so a bare interpreter stands between us and the command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Unavailable(Exception):
    """A row cannot run here, for the reason given."""


@dataclass
class Run:
    """What one run of a job gave and cost."""

    output: object
    seconds: float
    cpu_seconds: float
    peak_bytes: int = 0

    @property
    def time(self):
        return self.cpu_seconds if ON_CPU_CLOCK else self.seconds


@dataclass
class Command:
    """A job that is a whole process. Its output is its standard output, and its memory the peak resident size."""

    arguments: list
    environment: dict = field(default_factory=dict)

    def run(self):
        with tempfile.NamedTemporaryFile("r") as costs:
            launcher = [sys.executable, "-S", "-c", _LAUNCHER, costs.name, *map(str, self.arguments)]
            done = subprocess.run(launcher, capture_output=True, text=True, env=os.environ | self.environment)
            if done.returncode:
                raise RuntimeError(f"{' '.join(launcher[5:])} failed:\n{done.stderr[-2000:]}")
            seconds, cpu_seconds, peak = map(float, costs.read().split())
        return Run(done.stdout, seconds, cpu_seconds, int(peak) * (1 if sys.platform == "darwin" else 1024))


def explorer_command(*arguments, **environment):
    return Command([sys.executable, "-m", "explorer", *arguments], environment)


def run_once(job):
    if isinstance(job, Command):
        return job.run()
    start, cpu_start = time.perf_counter(), time.process_time()
    output = job()
    return Run(output, time.perf_counter() - start, time.process_time() - cpu_start)


def allocated(job):
    """The most memory that a function holds at once beyond its input, its output included."""
    return with_peak_bytes(job)[1]


def in_turn(*jobs, budget=4.0, memory=True):
    """Each job's quickest run, taking turns for about ``budget`` seconds and at least two rounds.

    The first round pays for compilation and cold caches, so it is never the only one.
    """
    best = [run_once(job) for job in jobs]
    end = time.perf_counter() + budget
    while True:
        for index, job in enumerate(jobs):
            if (run := run_once(job)).time < best[index].time:
                best[index] = run
        if time.perf_counter() > end:
            break
    for job, run in zip(jobs, best, strict=True):
        if memory and not isinstance(job, Command):
            run.peak_bytes = allocated(job)
    return best


def agreement(ours, theirs, tolerance, of="scores"):
    """Check that two outputs agree, absolutely or, beyond ±1, relatively; and say how well."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    gap = np.max(np.abs(ours - theirs) / np.maximum(1, np.abs(theirs)))
    if ours.shape != theirs.shape or not gap <= tolerance:
        raise AssertionError(f"The {of} differ by {gap:.2g}, more than {tolerance:g}.")
    return f"{of} within {gap:.0e}" if gap else f"{of} equal"


def duration(seconds):
    scale, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")) if seconds >= pair[0])
    return f"{float(f'{seconds / (scale or 1e-9):.3g}'):g} {unit}"


def size(count):
    scale, unit = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (0, "KB")) if count >= pair[0])
    return f"{float(f'{count / (scale or 1e3):.3g}'):g} {unit}"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def report(
    work, against, ours, theirs, agreed, *, faster=None, at_most=None, as_cost=False, per=(1, 1), also=("", True)
):
    """Print one row of the main table.

    The target is to be ``faster`` times as fast, or to take ``at_most`` so many times as long. ``per`` is the number
    of items in each run, and ``also`` a further condition with whether it held.
    """
    own, other = ours.time / per[0], theirs.time / per[1]
    if at_most or as_cost:
        ratio, target, met = f"{own / other:.2f}× the time", f"at most {at_most or 0:g}×", own / other <= (at_most or 0)
    else:
        ratio, target, met = f"{other / own:.2f}× as fast", f"{faster or 0:g}×", other / own >= (faster or 0)
    verdict = f"{target}{also[0]}: {'met' if met and also[1] else '**missed**'}" if faster or at_most else "none"
    memory = " / ".join(size(run.peak_bytes) if run.peak_bytes else "–" for run in (ours, theirs))
    print_row(work, against, duration(own), duration(other), ratio, verdict, memory, agreed)
