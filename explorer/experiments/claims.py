"""The papers' claims, and ours, each put to a paired test on an experiment's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from explorer.compute.progress import track
from explorer.evaluation.intervals import Interval, Verdict
from explorer.experiments.experiment import Experiment
from explorer.experiments.result_table import ResultTable
from explorer.experiments.tables import LEI_SETTINGS, apply_paper_protocol

HOLDS, FAILS, INCONCLUSIVE = "holds here", "does not hold here", "inconclusive"
#: Two systems match if the interval of their EER difference lies within this fraction of the second one's EER.
EQUIVALENCE_MARGIN = 0.1


@dataclass(frozen=True)
class Claim:
    """That ``system`` has a lower EER than ``baseline`` under ``changes``; or, if ``equal``, an equivalent one."""

    source: str
    text: str
    system: str
    baseline: str
    changes: Mapping[str, object] = field(default_factory=dict)
    equal: bool = False


_VARIABLE, _WHOLE, _SHORT = {"duration": "3:30"}, {"duration": "whole"}, {"test_duration": "1:2"}
CLAIMS = (
    Claim("Cumani V", "FP-PLDA beats PLDA on 3–30 s cuts", "fp", "plda", _VARIABLE),
    Claim("Cumani V", "So does Q_Y alone", "fp-y", "plda", _VARIABLE),
    Claim("Cumani V", "So do all three switches", "fp-gly", "plda", _VARIABLE),
    Claim("Cumani V", "Q_Y alone matches exact FP-PLDA", "fp-y", "fp", _VARIABLE, equal=True),
    Claim("Cumani IV", "FP-PLDA beats PLDA on whole recordings", "fp", "plda", _WHOLE),
    Claim("Cumani IV", "Training with covariances changes little", "fp-trained", "fp", _WHOLE, equal=True),
    Claim("Cumani VI", "FP-PLDA beats PLDA on 1–2 s tests", "fp", "plda", _SHORT),
    Claim("Cumani VI", "So do all three switches", "fp-gly", "plda", _SHORT),
    Claim("Cumani VI", "They match exact FP-PLDA there", "fp-gly", "fp", _SHORT, equal=True),
    Claim("Cumani V-A", "The U_T rotation beats the plain diagonal", "fp-gly", "fp-gly-plain"),
    Claim("Cumani V-A", "HLDA adds little to U_T", "fp-gly-hlda", "fp-gly", equal=True),
    Claim(
        "Cumani I", "Asymmetric FP-PLDA beats PLDA, 30 s against 1–2 s", "afp", "plda", _SHORT | {"enrol_duration": 30}
    ),
    Claim("Lei 1–2", "SUB-ML beats cosine with ZT-norm", "sub-ml", "cosine-zt", LEI_SETTINGS),
    Claim("Lei 1–2", "Nearest pairs beat random ones", "sub-ml-n", "sub-ml", LEI_SETTINGS),
    Claim("Lei 1–2", "Weighting the pairs beats β = 1", "wpcml-n", "sub-ml-n", LEI_SETTINGS),
    Claim("Lei 1–2", "WPCML-N beats PLDA", "wpcml-n", "plda-channel", LEI_SETTINGS),
    Claim(
        "Lei 3", "It does so with five cuts per enrolment", "wpcml-n", "plda-channel", LEI_SETTINGS | {"enrol_cuts": 5}
    ),
    Claim("Ours", "The joint basis beats the paper's", "fp-gly-joint", "fp-gly"),
    Claim("Ours", "With it, all three switches match exact FP-PLDA", "fp-gly-joint", "fp", equal=True),
)


def judge_claim(claim: Claim, interval: Interval, margin: float) -> str:
    """Return the verdict on ``claim``, given the ``interval`` of its EER difference and the equivalence ``margin``."""
    if not claim.equal:
        return {Verdict.BETTER: HOLDS, Verdict.WORSE: FAILS}.get(interval.get_verdict(), INCONCLUSIVE)
    if interval.get_verdict(margin) == Verdict.EQUIVALENT:
        return HOLDS
    return FAILS if interval.low > margin or interval.high < -margin else INCONCLUSIVE


def claims_table(experiment: Experiment, claims: Sequence[Claim] = CLAIMS) -> ResultTable:
    """Return, for each of ``claims``, the EER difference, its paired 95 % interval over speakers, and the verdict."""
    rows = []
    for claim in track(claims, "Testing claims"):
        test = apply_paper_protocol(experiment, **claim.changes)
        eer, baseline_eer = (test.evaluation(name).eer for name in (claim.system, claim.baseline))
        interval = (test.replicates(claim.system) - test.replicates(claim.baseline)).eer()
        rows.append(
            (
                claim.source,
                claim.text,
                f"{claim.system} − {claim.baseline}",
                100 * (eer - baseline_eer),
                f"{100 * interval.low:+.2f} to {100 * interval.high:+.2f}",
                judge_claim(claim, interval, EQUIVALENCE_MARGIN * baseline_eer),
            )
        )
    columns = {"Source": "", "Claim": "", "Systems": "", "EER points": "+.2f", "95 % interval": "", "Verdict": ""}
    note = (
        f"Same-gender trials, with cuts of {experiment.settings.test_duration.label} where the claim names none; Lei's "
        "claims on 30 s cuts, of telephone speech where the data has it. Two systems match if the whole interval lies "
        f"within ±{100 * EQUIVALENCE_MARGIN:g} % of the second one's EER."
    )
    return ResultTable("Claim by claim", note, columns, rows)
