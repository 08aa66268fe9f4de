"""Deliberate errors in the notebooks' cells, at least one for each kind of check, and the claim that must then fail."""

from typing import NamedTuple


class Mutation(NamedTuple):
    name: str
    original: str
    replacement: str
    claim: str


_INTERVAL = "ends = (np.array([paired.low, paired.high])"
_CENTRE = "(paired.low + paired.high) / 2"

MUTATIONS = {
    "01-a-ten-minute-tour": [
        Mutation("unnormalised-dcf", " / min(1, r)", "", "so r < 1"),
        Mutation("wrong-distance", "distance, d / np.sqrt(2)", "distance, d", "its distance from"),
    ],
    "02-speech-to-ivectors": [
        Mutation("no-off-diagonals", ".T), covariance)[0]", ".T), np.diag(np.diag(covariance)))[0]", "covariance Γ⁻¹"),
        Mutation(
            "constant-divisor", "np.linalg.norm(draws, axis=1, keepdims=True)", "np.linalg.norm(mean)", "than C53"
        ),
        Mutation("no-posterior-covariance", "moments = covariances + ", "moments = ", "our step is the package's"),
    ],
    "03-plda": [
        Mutation("flipped-cross-term", "fast = (F_E @ P)", "fast = -(F_E @ P)", "fast against naive"),
        Mutation("wrong-w-update", "U @ xy.T) / (K * n)", "U @ xy.T) / (K * n - K)", "stationary point"),
    ],
    "04-full-posterior-plda": [
        Mutation(
            "halved-covariance", "pair = Embeddings(mu, precisions=", "pair = Embeddings(mu, precisions=2 * ", "C7"
        ),
        Mutation(
            "flipped-score",
            "FullPosteriorPLDA(model).score(five, five,",
            "-FullPosteriorPLDA(model).score(five, five,",
            "the package, against brute force",
        ),
    ],
    "06-cosine-and-wpcml": [
        Mutation("learned-metric", "WPCML(np.eye(len(learned.matrix)),", "WPCML(learned.matrix,", "with M = I"),
        Mutation("gradient-at-identity", "M = compute_metric(alpha, g=weight)", "M = np.eye(5)", "gradient"),
    ],
    "07-what-holds": [
        Mutation("zero-width", _INTERVAL, f"ends = (np.full(2, {_CENTRE})", "the package's interval"),
        Mutation("double-width", _INTERVAL, f"{_INTERVAL} * 2 - {_CENTRE}", "the package's interval"),
    ],
    "09-channels-and-adaptation": [
        Mutation("no-mismatch", 'replace(train_condition="clean")', 'replace(train_condition="all")', "the EER of"),
    ],
}
