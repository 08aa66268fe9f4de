"""What it costs to start."""

import sys

from tests.benchmarks.timing import Command, explorer_command, in_turn, report


def python(code):
    return Command([sys.executable, "-c", code])


def startup():
    libraries = "import numpy, scipy.linalg, numba"
    everything = "from explorer import Embeddings, PLDA, FullPosteriorPLDA, WPCML, evaluate"
    bare, names, theirs = in_turn(python("import explorer"), python(everything), python(libraries))
    report("`import explorer`", f"`{libraries}`", bare, theirs, "–", at_most=1.5)
    report("importing every back end and `evaluate`", "the same", names, theirs, "–", at_most=1.5)
    ours, theirs = in_turn(explorer_command("--help"), python("import numpy"), budget=2)
    report("`plda-explorer --help`", "`import numpy`", ours, theirs, "–", at_most=3)
