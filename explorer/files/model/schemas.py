"""Everything that a model file may hold. The names here are the stored format, and must never change.

A field is one of:

- an array of finite floats, given by its axes: ``[d M]``. Within one object a letter is one length;
- ``number``, ``count``, ``flag``, a choice such as ``z|t``, or a list of ``texts``;
- another object: any ``backend``, or one kind by its name; or a list, of ``steps`` or of ``parts``;
- ``embeddings``, the common prefix of the names of a cohort's arrays.

A final ``?`` allows null. A field added in a later release needs a default in its class, for files that lack it.
"""

from typing import NamedTuple


class ModelSchema(NamedTuple):
    """A class of `explorer.models`, named so that it is imported only when a file needs it."""

    class_path: str
    fields: dict[str, str]


_LINEAR = {
    "coefficients": "[K T]",
    "duration_range": "[2 2]?",
    "score_quantiles": "[N 2 L]?",
    "quality_names": "texts",
    "quality_weights": "[Q]?",
    "quality_range": "[Q 2]?",
}

STEPS = {
    "affine": ModelSchema("transforms.Affine", {"centre": "[M]", "matrix": "[d M]?"}),
    "length-normalisation": ModelSchema("transforms.LengthNormalisation", {}),
    "approximate-extraction": ModelSchema("transforms.ApproximateExtraction", {}),
    "duration-uncertainty": ModelSchema("duration_uncertainty.DurationUncertainty", {"factor": "[M R]"}),
}
BACKENDS = {
    "cosine": ModelSchema("inner_product.Cosine", {}),
    "plda": ModelSchema("plda.PLDA", {"mean": "[M]", "loading": "[M S]", "residual_covariance": "[M M]"}),
    "kaldi-plda": ModelSchema(
        "kaldi_plda.KaldiPLDA",
        {
            "mean": "[M]",
            "transform": "[d M]",
            "psi": "[d]",
            "length_mode": "default|simple|none",
            "use_counts": "flag",
            "normalise_input": "flag",
        },
    ),
    "full-posterior-plda": ModelSchema(
        "full_posterior.FullPosteriorPLDA",
        {
            "plda": "plda",
            "q_gamma": "flag",
            "q_lambda": "flag",
            "q_y": "flag",
            "reference_covariance": "[d d]?",
            "kappa": "number",
            "precision_basis": "[M M]?",
        },
    ),
    "asymmetric-full-posterior-plda": ModelSchema(
        "full_posterior.asymmetric.AsymmetricFullPosteriorPLDA", {"plda": "plda", "kappa": "number"}
    ),
    "naive-plda": ModelSchema("variants.NaivePLDA", {"plda": "plda"}),
    "prior-free-plda": ModelSchema("variants.PriorFreePLDA", {"plda": "plda"}),
    "wpcml": ModelSchema(
        "wpcml.WPCML", {"matrix": "[d d]", "whitening": "[d M]?", "objectives": "[I 2]?", "active_share": "number?"}
    ),
    "pipeline": ModelSchema("pipeline.Pipeline", {"backend": "backend", "steps": "steps"}),
    "calibrated": ModelSchema(
        "calibrated.Calibrated", {"backend": "backend", "calibration": "calibration", "is_optional": "flag"}
    ),
    "score-normalised": ModelSchema(
        "normalisation.ScoreNormalised",
        {
            "backend": "backend",
            "method": "z|t|zt|s",
            "top": "count?",
            "cohort": "embeddings?",
            # Stored only without a cohort: version 1 held these, for cosine alone.
            "cohort_models": "parts",
            "cohort_tests": "parts",
            "cohort_moments": "[K 2]",
        },
    ),
}
CALIBRATIONS = {
    "calibration": ModelSchema("calibration.Calibration", _LINEAR),
    "fusion": ModelSchema("calibration.Fusion", _LINEAR),
}
SCHEMAS = STEPS | BACKENDS | CALIBRATIONS
