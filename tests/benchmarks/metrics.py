"""Error rates against llreval, whose EER is that of the convex hull."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from explorer.evaluation import evaluate
from tests.benchmarks import inputs, peers
from tests.benchmarks.timing import Command, agreement, explorer_command, in_turn, report

PRIOR = 0.05

# Only the two columns that it needs, with their types given.
_PANDAS_AND_LLREVAL = f"""
import sys, numpy, pandas
from llreval.pav_rocch import PAV, ROCCH
options = dict(sep=" ", header=None, engine=sys.argv[2])
if sys.argv[2] == "c":
    options |= dict(usecols=[2, 3], dtype={{2: float, 3: "category"}}, na_filter=False)
table = pandas.read_csv(sys.argv[1], **options)
hull = ROCCH(PAV(table[2].to_numpy(), (table[3] == "target").to_numpy().astype(int)))
print(hull.EER(), hull.Bayes_error_rate(numpy.log({PRIOR} / (1 - {PRIOR}))) / {PRIOR})
"""


def labelled_scores(trials, target_share):
    random = np.random.default_rng(0)
    is_target = random.random(trials) < target_share
    return random.normal(8 * is_target - 4.0, 3), is_target


def metrics():
    rocch = peers.load("llreval.pav_rocch")
    for share, target in ((0.01, 10), (0.5, None)):
        scores, is_target = labelled_scores(4_000_000, share)
        labels = is_target.astype(int)

        def ours(scores=scores, is_target=is_target):
            result = evaluate(scores, is_target)
            return result.eer_convex_hull, result.min_dcf(PRIOR), result.eer

        def theirs(scores=scores, labels=labels):
            hull = rocch.ROCCH(rocch.PAV(scores, labels))
            return hull.EER(), hull.Bayes_error_rate(np.log(PRIOR / (1 - PRIOR))) / PRIOR

        own, other = in_turn(ours, theirs, budget=3)
        agreed = agreement(own.output[:2], other.output, 1e-7, "both")
        work = f"EER and minDCF of 4 million scores, {100 * share:g} % targets"
        report(work, "llreval", own, other, agreed, faster=target)


def eval_command():
    scores, is_target = labelled_scores(10_000_000, 0.01)
    enrol, test = np.divmod(np.arange(len(scores)), 5000)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "scores")
        columns = [
            inputs.from_codes(enrol, inputs.names("enrol", 2000)),
            inputs.from_codes(test, inputs.names("test", 5000)),
        ]
        inputs.write_columns(path, *columns, scores.round(6), inputs.from_codes(is_target, ["nontarget", "target"]))
        environment = {"PYTHONPATH": str(peers.python_directory())}
        engines = ("c", "pyarrow")
        rivals = [Command([sys.executable, "-c", _PANDAS_AND_LLREVAL, path, name], environment) for name in engines]
        ours, *others = in_turn(explorer_command("eval", path, "--json"), *rivals, budget=0)
    engine, theirs = min(zip(engines, others, strict=True), key=lambda pair: pair[1].time)
    summary = json.loads(ours.output)
    agreed = agreement([summary["eer_convex_hull"], summary["min_dcf"]["voxsrc"]], theirs.output.split(), 1e-7, "both")
    against = f"`pandas.read_csv` (its quicker engine, {engine}) and llreval"
    small = (", under 2 GB", ours.peak_bytes < 2e9)
    report("`eval` on 10 million lines, whole process", against, ours, theirs, agreed, faster=2, also=small)
