"""The accepted spellings of numbers, trial labels and column headings."""

import re

NUMBER = re.compile(r"[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)

TARGET, NONTARGET, SPOOF = 1, 0, 2
#: A non-target in the convention +1/−1, which must not be mixed with 1/0.
MINUS_ONE = -1

# A spreadsheet saves true and false in the language of its locale.
_LABEL_WORDS = {
    word: value
    for value, words in {
        TARGET: "target tgt tar true genuine same yes wahr vrai verdadero vero",
        NONTARGET: "nontarget non-target non_target imp non false impostor imposter different no falsch faux falso",
        SPOOF: "spoof",
    }.items()
    for word in words.split()
}

# Headings of the id column in a table that has no other, in order of priority.
_FALLBACK_ID_HEADINGS = "file filename path filepath wav audio name"
#: The headings that pandas gives to its index.
INDEX_HEADINGS = ("", "index", "Unnamed: 0", "__index_level_0__")

_HEADINGS = {
    "enrol": "enrol enroll enrolment enrollment enrolled model modelname enrolutt enrollutt reference ref "
    "targetspeakermodel biorefkey",
    "test": "test segment seg testsegment testseg testutt testfile probe verification evaluationfile probekey "
    "testlabel probelabel",
    "pair": "pair",
    "enrol_speaker": "enrolspeaker biorefsubject claimed",
    "test_speaker": "testspeaker probesubject real",
    "side": "side channel",
    "score": "score scores llr loglikelihoodratio similarity cosine cosinesimilarity yscore",
    "label": "label labels target targettype istarget key truth groundtruth trialtype samespeaker same class ytrue",
    "id": "id ids key keys utt utts utterance utterances segment seg ivector xvector modelivector enrollfile "
    + _FALLBACK_ID_HEADINGS,
    "speaker": "speaker speakers speakername speakerlabel spk spks spkr subject client label labels class",
    "duration": "duration durations dur seconds secs speechduration",
    "recording": "recording recordings reco session video",
    "gender": "gender genders sex",
}
#: The per-row attributes of an embedding other than its vector.
LABEL_ROLES = ("id", "speaker", "duration", "recording", "gender")

_UNCERTAINTY_NAMES = {
    "precisions": "precision precisions prec",
    "variances": "variance variances var vars covariance covariances cov covs",
    "deviations": "std stds stddev sigma sigmas",
    "log-variances": "logvar logvars logvariance logvariances",
}
_NAMES_BY_ROLE = {role: frozenset(names.split()) for role, names in _HEADINGS.items()}


def parse_number(cell: str) -> float:
    """Return the value of a cell that matches `NUMBER`."""
    return float(cell.replace(",", ".").replace("−", "-"))


def parse_label(cell: str) -> int | None:
    """Return `TARGET`, `NONTARGET`, `MINUS_ONE` or `SPOOF` for a word, or a number in any notation; otherwise None."""
    if cell.lower() in _LABEL_WORDS:
        return _LABEL_WORDS[cell.lower()]
    return int(value) if NUMBER.fullmatch(cell) and (value := parse_number(cell)) in (1, 0, -1) else None


def is_label(cell: str) -> bool:
    """Return whether `parse_label` accepts ``cell``."""
    return parse_label(cell) is not None


def get_roles(heading: str) -> set[str]:
    """Return the roles that ``heading`` may name, ignoring case, punctuation, a unit and a suffix such as ``_id``."""
    spellings = _normalise_heading(heading)
    return {role for role, names in _NAMES_BY_ROLE.items() if names & spellings}


def get_header_priority(heading: str) -> int:
    """Return 0, or a higher number for a heading such as ``path``, which names the ids only if no lower one does."""
    spellings = _normalise_heading(heading)
    return next((rank for rank, name in enumerate(_FALLBACK_ID_HEADINGS.split(), 1) if name in spellings), 0)


def strip_punctuation(heading: str) -> str:
    """Return the letters and digits of ``heading`` in lower case."""
    return re.sub(r"[\W_]+", "", heading.lower())


def _normalise_heading(heading: str) -> set[str]:
    normalised = strip_punctuation(re.sub(r"[(\[（].*", "", heading))
    return {normalised, re.sub(r"(ids?|(?<=file)id\d+|sec|secs|seconds|s)$", "", normalised)}


def get_uncertainty_form(name: str) -> str | None:
    """Return the parametrisation of uncertainty that ``name`` denotes, such as ``variances``, or None."""
    normalised = re.sub(r"[\W_\d]+", "", name.lower())
    return next((form for form, names in _UNCERTAINTY_NAMES.items() if normalised in names.split()), None)
