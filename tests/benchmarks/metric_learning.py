"""WPCML against ITML. They minimise different objectives, so the row gives both EERs in place of an agreement."""

from functools import partial

import numpy as np

from explorer import WPCML, evaluate
from tests.benchmarks import inputs, peers
from tests.benchmarks.timing import in_turn, report

# A much larger γ leaves M at I, and a smaller one collapses it: either would leave the solver nothing to do.
GAMMA = 0.01


def metric_learning():
    truth, random = inputs.true_plda(150, 100), np.random.default_rng(0)
    train, enrol, test = (
        side.replace(means=side.means / np.linalg.norm(side.means, axis=1, keepdims=True))
        for side in (
            inputs.vectors(truth, *sizes) for sizes in ((5000, 2500, "train"), (1000, 100, "a"), (1000, 100, "b"))
        )
    )
    first, second = train.means.reshape(2, 2500, -1)
    # A dissimilar pair is a vector and its nearest of another speaker.
    likeness = first @ second.T - 2 * np.eye(2500)
    strangers = second[likeness.argmax(axis=1)]
    pairs = np.stack([np.vstack([first, first]), np.vstack([second, strangers])], axis=1)
    labels, itml = np.repeat([1, -1], 2500), peers.load("metric_learn").ITML
    # Left to find its bounds, ITML would first measure every distance between vectors.
    sample = random.integers(2500, size=(2, 20_000))
    bounds = np.percentile(np.linalg.norm(first[sample[0]] - second[sample[1]], axis=1), (5, 95))
    learn = partial(WPCML.from_pairs, first - second, first - strangers, gamma=GAMMA)
    listed, harder, other = in_turn(
        partial(learn, beta=1.0, tolerance=1e-3),
        partial(learn, beta=2.0, tolerance=1e-6),
        lambda: itml().fit(pairs, labels, bounds=bounds.copy()),
        budget=0,
    )

    def eer(matrix):
        return 100 * evaluate(WPCML(matrix).score(enrol, test), enrol.speakers[:, None] == test.speakers).eer

    theirs, unlearned = eer(other.output.get_mahalanobis_matrix()), eer(np.eye(150))
    for work, own, gap, target in (
        (f"metric from 5,000 pairs, d = 150, relative duality gap 10⁻³ (β = 1, γ = {GAMMA})", listed, 1e-3, 10),
        ("the same with β = 2, to a gap of 10⁻⁶", harder, 1e-6, None),
    ):
        gaps, ours = own.output.relative_gaps, eer(own.output.matrix)
        assert gaps[-1] <= gap
        assert ours < 0.9 * unlearned, "nothing was learned, so the time means nothing"
        agreed = f"EER {ours:.2f} % / {theirs:.2f} % ({unlearned:.2f} % with M = I); {len(gaps)} steps"
        report(work, "metric-learn's ITML", own, other, agreed, faster=target)
