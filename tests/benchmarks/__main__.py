"""Run the benchmarks, each row in a process of its own, and print the results as Markdown.

With no ROW it prints the main table. `peak`, `sweep` and `scale` print tables of their own.

The peers are installed on first use, into .peers/ or the directory that BENCHMARK_PEERS names. Kaldi needs micromamba,
unless BENCHMARK_KALDI names the directory of its programs.
"""

import argparse
import importlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

# Each row's module, in which a function has the row's name.
MAIN_ROWS = {
    "plda-training": "plda",
    "plda-matrix": "plda",
    "trial-files": "plda",
    "metrics": "metrics",
    "ubm": "speech",
    "ivectors": "speech",
    "diagonal-trial": "full_posterior",
    "exact-trial": "full_posterior",
    "metric-learning": "metric_learning",
    "verification": "full_posterior",
    "threads": "kernels",
    "startup": "startup",
    "eval-command": "metrics",
    "corpus": "speech",
}
OTHER_ROWS = {"peak": "kernels", "sweep": "sweep", "scale": "scale"}
ROWS = MAIN_ROWS | OTHER_ROWS
ON_TWO_THREADS = {"threads", "corpus", "scale"}


def environment(row, cpu_clock):
    """One thread count for every library, and OpenBLAS left to choose its own kernels."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "MKL_NUM_THREADS"))}
    if row in ON_TWO_THREADS:
        return kept | {"OMP_NUM_THREADS": "2"}
    return kept | {"OMP_NUM_THREADS": "1"} | ({"BENCHMARK_CPU_CLOCK": "1"} if cpu_clock else {})


def describe_machine():
    import numba
    import numpy
    import threadpoolctl

    details = Path("/proc/cpuinfo")
    named = details.is_file() and re.search(r"model name\s*: (.*)", details.read_text())
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    blas = "".join(f", {each['internal_api']} {each['version']} ({each.get('architecture')})" for each in libraries[:1])
    print(
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores; Python {platform.python_version()}, "
        f"NumPy {numpy.__version__}{blas}, Numba {numba.__version__}. Simulated inputs; the quickest of several runs, "
        "taken in turn, on one thread unless the row says otherwise. Memory is what a function allocates beyond its "
        "input, or a whole process's resident size."
    )


def run_here(row):
    from tests.benchmarks.timing import Unavailable, print_row

    try:
        getattr(importlib.import_module(f"tests.benchmarks.{ROWS[row]}"), row.replace("-", "_"))()
    except Unavailable as reason:
        print_row(row, f"not run: {reason}", *[""] * 6)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument(
        "--cpu-clock", action="store_true", help="time one-thread rows in CPU seconds, if the machine is busy"
    )
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return describe_machine() if arguments.inside == "machine" else run_here(arguments.inside)
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")
    from tests.benchmarks.timing import HEADER, print_row

    def passes(row):
        command = [sys.executable, "-Wignore::FutureWarning", "-m", "tests.benchmarks", "--inside", row]
        if status := subprocess.run(command, env=environment(row, arguments.cpu_clock)).returncode:
            print_row(row, "**failed**", *[""] * 6)
        return not status

    chosen = [row for row in ROWS if row in (arguments.rows or MAIN_ROWS)]
    passes("machine")
    if chosen[0] in MAIN_ROWS:
        print(f"\n{HEADER}", flush=True)
    outcomes = [passes(row) for row in chosen]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
