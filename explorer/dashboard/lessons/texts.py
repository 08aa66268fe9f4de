"""What the lessons say. No result is written here: figures, and verdicts on differences, come from `Figures`."""

from collections.abc import Callable
from dataclasses import dataclass

from explorer.dashboard.lessons.figures import Figures
from explorer.experiments.schema import GAMMA


@dataclass(frozen=True)
class Step:
    """``query`` sets the controls. ``format_texts`` returns the text, a question and its answer."""

    query: str
    format_texts: Callable[[Figures], tuple[str, str, str]]


@dataclass(frozen=True)
class Lesson:
    title: str
    summary: str
    steps: tuple[Step, ...]


_DET = (
    Step(
        "systems=plda",
        lambda f: (
            "A trial asks: are these two cuts of speech from one speaker? The system, here PLDA, answers with a "
            "score. Under Scores, blue trials truly are one speaker and orange ones are impostors. Everything to the "
            f"right of the grey threshold is accepted, so the system now {f.describe_errors('plda')}.",
            "Drag the threshold both ways. Can you bring both errors down?",
            "No. The distributions overlap, so fewer false accepts always means more misses. Only better scores help "
            "both.",
        ),
    ),
    Step(
        "systems=plda&threshold=8",
        lambda f: (
            f"The threshold has moved right: the system now {f.describe_errors('plda', 8)}. The ring on the DET curve "
            "is the pair of errors, and the curve is the path that the ring takes as the threshold moves.",
            "Drag the threshold until the ring sits on the dot. What is special there?",
            f"Both errors are about {f.format_eer('plda')}. That is the equal error rate, EER, which sums up the "
            "curve.",
        ),
    ),
    Step(
        "systems=plda&cost=sre10",
        lambda f: (
            f"A bank fears impostors. Under the cost {f.cost.name}, the rate of false accepts weighs {f.cost.ratio:g} "
            "times the rate of misses. The dashed line under Scores is the cost of each threshold. Its lowest point "
            f"is minDCF, {f.format_min_dcf('plda')}.",
            "Set Cost, at the foot of the sidebar, to voxsrc, which is milder. Which way does the best threshold move?",
            f"Left, from {f.format_threshold('plda')} to {f.replace(cost='voxsrc').format_threshold('plda')}, and the "
            "diamond slides down the curve. The curve itself stays: it belongs to the system, and the cost to the "
            "application.",
        ),
    ),
    Step(
        "systems=plda,cosine",
        lambda f: (
            "Now there are two systems. Cosine only measures the angle between two vectors; PLDA has learned which "
            "directions tell speakers apart. The curve nearer the lower left corner is the better one.",
            "Is the gap real, or luck in the choice of speakers? Look at the table.",
            f"{f.compare_eers('cosine', 'plda')}. The table resamples the speakers to find out.",
        ),
    ),
)

_SHORT = (
    Step(
        "systems=plda&duration=30",
        lambda f: (
            f"Each cut of speech is summed up as one vector, an i-vector. With {f.test_label} on both sides of a "
            f"trial, PLDA's equal error rate (EER) is {f.format_eer('plda')}, and the two distributions of scores "
            "barely touch.",
            "Click the far left of the Test slider's track. How much worse does it get?",
            f"With tests of {f.replace(test_duration=0.5).test_label} the EER is "
            f"{f.replace(test_duration=0.5).format_eer('plda')}. The faint curve is the one before your last change.",
        ),
    ),
    Step(
        "systems=plda&duration=1",
        lambda f: (
            f"With {f.test_label} on both sides the EER is {f.format_eer('plda')}, and the distributions overlap "
            "widely. So little speech holds only a few sounds, which makes the i-vector a rough guess. PLDA takes it "
            "as exact.",
            f"PLDA learned from cuts of {f.training_label}. Does it help to set Training to "
            f"{f.replace(train_duration='1:10').training_label}?",
            f"Its EER is then {f.replace(train_duration='1:10').format_eer('plda')}. It learns that vectors are "
            "noisy, but it still gives every cut the same noise.",
        ),
    ),
    Step(
        "systems=plda&tab=duration",
        lambda f: (
            f"Here is every duration at once. The EER falls from {f.replace(duration=1).format_eer('plda')} at "
            f"{f.replace(duration=1).test_label} to {f.replace(duration=10).format_eer('plda')} at "
            f"{f.replace(duration=10).test_label}, and is {f.replace(duration=30).format_eer('plda')} at "
            f"{f.replace(duration=30).test_label}.",
            "Why does the curve flatten, when there is ever more speech?",
            "Two recordings of one person differ in room, microphone and mood. More of the same recording cannot "
            "average that away. Only the uncertainty that comes from too little speech shrinks.",
        ),
    ),
)

_CHANNELS = (
    Step(
        "systems=cosine,plda&train_condition=clean",
        lambda f: (
            "A channel is everything between the mouth and the file: room, noise, microphone, codec. Here PLDA is "
            f"trained on clean speech alone, {f.format_training_size()}, and every trial is clean too. Its EER is "
            f"{f.format_eer('plda')}, and cosine's {f.format_eer('cosine')}.",
            "Under Channel, set Test to Telephone, a simulated channel. What happens to both?",
            f"Both get much worse: PLDA {f.replace(test_condition='telephone').format_eer('plda')}, cosine "
            f"{f.replace(test_condition='telephone').format_eer('cosine')}. The channel moves a vector, and they take "
            "that for another speaker.",
        ),
    ),
    Step(
        "systems=cosine,plda&train_condition=clean&test_condition=telephone",
        lambda f: (
            "PLDA discounts the directions in which one speaker's training vectors vary. It has seen no telephone, "
            f"so it trusts the very directions that a telephone moves: {f.compare_eers('plda', 'cosine')}.",
            "Under Channel, set Training to All, which adds simulated rooms and telephones. Which system gains?",
            f"PLDA: with {f.replace(train_condition='all').format_training_size()}, "
            f"{f.replace(train_condition='all').compare_eers('plda', 'cosine')}. Cosine learns only a mean, so it "
            "cannot use the new copies.",
        ),
    ),
    Step(
        "systems=cosine,cosine-lda,plda&test_condition=telephone",
        lambda f: (
            "Every back end that compensates channels learns them from labelled training speech. LDA and WCCN do it "
            f"by a linear transform: {f.compare_eers('cosine-lda', 'cosine')}.",
            "Set Test back to Clean. How much does compensation buy when there is no mismatch?",
            f"Much less: PLDA has {f.replace(test_condition='clean').format_eer('plda')} and cosine "
            f"{f.replace(test_condition='clean').format_eer('cosine')}, where against the telephone they had "
            f"{f.format_eer('plda')} and {f.format_eer('cosine')}. It even has a price: trained on clean speech "
            f"alone, PLDA had {f.replace(test_condition='clean', train_condition='clean').format_eer('plda')}. Train "
            "on the channels that you will meet.",
        ),
    ),
)

_UNCERTAINTY = (
    Step(
        "tab=inside&q_gamma=false&q_lambda=false&q_y=false",
        lambda f: (
            "The extractor gives more than a vector: it says how unsure it is, as a covariance C. Full-posterior "
            "PLDA (FP-PLDA) adds C to the noise of that one cut. Look at the ellipses under As a speaker talks.",
            "Press Another speaker a few times. Which cut is trusted least?",
            "The shortest: its ellipse is the widest, so a trial with it counts as weak evidence either way.",
        ),
    ),
    Step(
        "systems=plda,fp-switches&q_gamma=false&q_lambda=false&q_y=false",
        lambda f: (
            f"Exact FP-PLDA, fp, uses the very same trained model as PLDA. On cuts of {f.test_label}, "
            f"{f.compare_eers('fp', 'plda')}.",
            "Tick “whole” beside Enrolment and Test. Does the gain survive?",
            f"There {f.replace(duration='whole').compare_eers('fp', 'plda')}. As C shrinks to nothing, FP-PLDA "
            "becomes PLDA.",
        ),
    ),
    Step(
        "systems=plda,fp-switches&q_gamma=false&q_lambda=false&focus=fp-y",
        lambda f: (
            "A score is meant to be a log-likelihood ratio. Cllr, in the table, tests that: lower is better, and a "
            f"system that always says “don't know” gets one bit. PLDA has {f.format_cllr('plda')} and fp-y, a quick "
            f"FP-PLDA, {f.format_cllr('fp-y')}. The extractor treats frames as independent, so its C is too small.",
            "κ multiplies C. Raise it, or tick “fitted”. What happens to Cllr, and to the scores?",
            f"At the fitted κ = {f.replace(kappa=None).experiment.recipe('fp-y').kappa:g}, Cllr is "
            f"{f.replace(kappa=None).format_cllr('fp-y')} and the EER {f.replace(kappa=None).format_eer('fp-y')}. The "
            "distributions now cross nearer a score of zero, where the odds should be even.",
        ),
    ),
)

_SWITCHES = (
    Step(
        "systems=plda,fp-switches&q_gamma=false&q_lambda=false&q_y=false",
        lambda f: (
            "With every switch off, FP-PLDA is exact, and factorises a matrix for each trial: "
            f"{f.format_time('fp', 'trial')} against PLDA's {f.format_time('plda', 'trial')}. Each switch keeps only "
            "the diagonal of one matrix.",
            "Try each switch alone and watch the table's last column. Which makes a trial cheap?",
            f"Only Q_Y: {f.format_time('fp-y', 'trial')} a trial, and a model shrinks from "
            f"{f.format_size('fp', 'model')} to {f.format_size('fp-y', 'model')}. And {f.compare_eers('fp-y', 'fp')}.",
        ),
    ),
    Step(
        "systems=plda,fp-switches&q_gamma=false&q_lambda=false",
        lambda f: (
            f"Q_Y is on, so trials are cheap. But each utterance still takes {f.format_time('fp-y', 'utterance')}, "
            f"and its posterior fills {f.format_size('fp-y', 'posterior')} where PLDA stores "
            f"{f.format_size('plda', 'posterior')}.",
            "Turn on Q_Γ. Which column changes most?",
            f"The stored posterior, now {f.format_size('fp-gy', 'posterior')}: a diagonal in place of a matrix. And "
            f"{f.compare_eers('fp-gy', 'fp-y')}.",
        ),
    ),
    Step(
        "systems=plda,fp-switches&q_lambda=false",
        lambda f: (
            "Q_Γ and Q_Y are on. One matrix is still inverted for each utterance, in "
            f"{f.format_time('fp-gy', 'utterance')}.",
            "Turn on Q_Λ as well. What does it save, and what does it cost?",
            f"An utterance takes {f.format_time('fp-gly', 'utterance')}, since no matrix is left. And "
            f"{f.compare_eers('fp-gly', 'fp-gy')}.",
        ),
    ),
    Step(
        "tab=cost",
        lambda f: (
            "Here are all eight settings. A name lists the switches that are on: g for Q_Γ, l for Q_Λ, y for Q_Y.",
            "Which switch do the FP-PLDA dots with the most error have in common?",
            f"Compare each switch alone with exact fp, at {f.format_eer('fp')}: fp-g has {f.format_eer('fp-g')}, fp-y "
            f"{f.format_eer('fp-y')} and fp-l {f.format_eer('fp-l')}. The next lesson is about Q_Λ.",
        ),
    ),
)

_BASIS = (
    Step(
        "systems=plda,fp-y,fp-switches&duration=1",
        lambda f: (
            f"On cuts of {f.test_label}, PLDA's EER is {f.format_eer('plda')}. Using the uncertainty, fp-y has "
            f"{f.format_eer('fp-y')}. The far cheaper fp-gly, with all three switches on, has "
            f"{f.format_eer('fp-gly')}.",
            "Turn Q_Γ and Q_Λ off and on, one at a time. Which of them costs accuracy?",
            f"With Q_Γ but not Q_Λ the EER is {f.format_eer('fp-gy')}; with Q_Λ but not Q_Γ it is "
            f"{f.format_eer('fp-ly')}.",
        ),
    ),
    Step(
        "tab=inside&duration=1",
        lambda f: (
            "Q_Λ keeps the diagonal of W + C, the middle map. But a diagonal depends on the axes. The paper takes "
            f"the axes in which W is diagonal. C is not, so {f.format_dropped_fraction()} of this cut's matrix is "
            "lost.",
            "Set Basis of Q_Λ to Joint. What happens to the middle map?",
            f"It clears: {f.replace(basis='joint').format_dropped_fraction()} is lost. The joint basis makes W and a "
            "typical C diagonal at once, and every cut's C has much the same shape.",
        ),
    ),
    Step(
        "systems=plda,fp-y,fp-gly,fp-gly-joint&duration=1",
        lambda f: (
            f"Both bases, side by side: {f.compare_eers('fp-gly-joint', 'fp-gly')}. The costlier fp-y has "
            f"{f.format_eer('fp-y')}.",
            "What does the joint basis cost? Look at the table.",
            f"One more step in training, and nothing after: a trial takes {f.format_time('fp-gly-joint', 'trial')} "
            f"against {f.format_time('fp-gly', 'trial')}, by the same arithmetic.",
        ),
    ),
)

_LEI_QUERY = "duration=30&condition=telephone"
_SHORT_CLEAN = {"duration": "1:10", "condition": "clean"}
_METRIC = (
    Step(
        f"tab=wpcml&{_LEI_QUERY}&gamma=1",
        lambda f: (
            "WPCML has no model of speakers. It learns a distance, the matrix M, that draws pairs of one speaker "
            "together and pushes other pairs apart. These trials are like its paper's: long, over a (simulated) "
            f"telephone. γ ties M to the identity: at γ = {f.settings.gamma:g} its eigenvalues lie "
            f"{f.describe_spectrum()}, and the EER is {f.format_eer('wpcml-n')}.",
            "Drag γ slowly to the far left, watching the spectrum. Does more freedom help?",
            f"Here it does: at the default, γ = {GAMMA.default:g}, the eigenvalues lie "
            f"{f.replace(gamma=GAMMA.default).describe_spectrum()} and the EER is "
            f"{f.replace(gamma=GAMMA.default).format_eer('wpcml-n')}. But M is fitted to long training cuts. On clean "
            f"cuts of 1–10 s, the whole slider takes the EER from {f.replace(**_SHORT_CLEAN).format_eer('wpcml-n')} "
            f"up to {f.replace(**_SHORT_CLEAN, gamma=GAMMA.stops[0]).format_eer('wpcml-n')}.",
        ),
    ),
    Step(
        f"tab=wpcml&{_LEI_QUERY}&beta=0.1",
        lambda f: (
            f"β weighs the dissimilar pairs. At β = {f.settings.beta:g} they hardly count, and the cheapest way to "
            f"draw similar pairs together is to shrink everything: the eigenvalues lie {f.describe_spectrum()}, and "
            f"the EER is {f.format_eer('wpcml-n')}.",
            "Drag β to the far right. What happens under Pairs after?",
            "The dissimilar pairs are pushed out towards the margin. The eigenvalues lie "
            f"{f.replace(beta=10).describe_spectrum()}, and the EER is {f.replace(beta=10).format_eer('wpcml-n')}.",
        ),
    ),
    Step(
        f"tab=wpcml&{_LEI_QUERY}&gamma=0.03&pairs=random",
        lambda f: (
            "So far the dissimilar pairs were the nearest ones. Now they are drawn at random, and most lie beyond "
            f"the margin already: {f.format_active_fraction()} are active, against "
            f"{f.replace(pairs='nearest').format_active_fraction()} of the nearest.",
            "Move β. Why does so little change?",
            "β acts only through active pairs. From one end of the slider to the other, the EER goes from "
            f"{f.replace(beta=0.1).format_eer('wpcml')} to {f.replace(beta=10).format_eer('wpcml')}.",
        ),
    ),
    Step(
        f"systems=plda,plda-channel,wpcml-pairs&{_LEI_QUERY}",
        lambda f: (
            f"β = {f.settings.beta:g} and γ = {f.settings.gamma:g} are the defaults, chosen on held-out speakers. Lei "
            "and colleagues found WPCML ahead of their PLDA, here plda-channel, on NIST's telephone speech.",
            "Does that hold on this speech?",
            f"No. Here {f.compare_eers('wpcml-n', 'plda-channel')}. And {f.compare_eers('wpcml-n', 'plda')}. A result "
            "belongs to its data, so measure on your own.",
        ),
    ),
)

_NEURAL = (
    Step(
        "data=neural&systems=cosine,plda&duration=10",
        lambda f: (
            "These embeddings come from a neural encoder, which was trained to make the cosine work. On clean cuts "
            f"of {f.test_label}, {f.compare_eers('plda', 'cosine')}.",
            "PLDA is the richer model. Why does it lose?",
            "It estimates two full covariance matrices from a few hundred speakers, and trusts every direction in "
            "which their vectors happened to vary little. Cosine estimates only a mean.",
        ),
    ),
    Step(
        "data=neural&systems=cosine,plda,plda-shrinkage&within_shrinkage=0&between_shrinkage=0",
        lambda f: (
            "Shrinkage pulls each covariance towards a multiple of I, by the weights a and b. At a = b = 0 it is "
            f"PLDA: plda-shrinkage has an EER of {f.format_eer('plda-shrinkage')}, and plda {f.format_eer('plda')}.",
            "Under Shrinkage, drag a and b to 1. Which curve does it reach?",
            f"Cosine's: {f.replace(within_shrinkage=1, between_shrinkage=1).format_eer('plda-shrinkage')} against "
            f"{f.format_eer('cosine')}. With both covariances spherical, PLDA ranks trials as the cosine does.",
        ),
    ),
    Step(
        "data=neural&systems=cosine,plda,plda-shrinkage",
        lambda f: (
            "Now a and b are fitted on speakers held out of training: a = "
            f"{f.experiment.recipe('plda-shrinkage').within_shrinkage:g}, b = "
            f"{f.experiment.recipe('plda-shrinkage').between_shrinkage:g}. Here "
            f"{f.compare_eers('plda-shrinkage', 'cosine')}. This is what plda-explorer train fits by default.",
            "Under Channel, set Test to Telephone. Does cosine still keep up with plain PLDA?",
            f"No: {f.replace(test_condition='telephone').compare_eers('plda', 'cosine')}. Cosine wins when the "
            "encoder already suits the speech; PLDA wins when there is a mismatch to learn.",
        ),
    ),
)

#: By their name in a URL, in the order to take them.
LESSONS = {
    "det": Lesson("Reading a DET curve", "Scores, thresholds, and the two ways to be wrong.", _DET),
    "short": Lesson("Why short speech hurts", "From half a minute down to a second.", _SHORT),
    "channels": Lesson("Why training needs channels", "A back end compensates only what it has seen.", _CHANNELS),
    "uncertainty": Lesson("What uncertainty buys", "A back end that knows how short its input was.", _UNCERTAINTY),
    "switches": Lesson("What each switch costs and saves", "Q_Γ, Q_Λ and Q_Y, one at a time.", _SWITCHES),
    "basis": Lesson("Why the basis matters", "A diagonal depends on the axes.", _BASIS),
    "metric": Lesson("What β and γ do", "Learning a distance, and learning too much.", _METRIC),
    "neural": Lesson("When cosine beats PLDA", "Neural embeddings, and shrinkage between the two.", _NEURAL),
}
