"""Writes api.md from the docstrings of the public names listed here."""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

# Section → module → names.
PUBLIC = {
    "Embeddings and errors": {"explorer": "Embeddings InputError thread_limit"},
    "Back ends": {
        "explorer": "Backend PLDA FullPosteriorPLDA AsymmetricFullPosteriorPLDA WPCML Cosine Pipeline",
        "explorer.models.kaldi_plda": "KaldiPLDA",
        "explorer.models.normalisation": "ScoreNormalised",
        "explorer.models.identification": "identify compute_accuracy",
        "explorer.sklearn": "PLDAClassifier",
    },
    "Preprocessing": {
        "explorer.models.pipeline": "fit_steps",
        "explorer.models.transforms": "centring whitening pca lda wccn LengthNormalisation",
        "explorer.models.adaptation": "recentring coral adapt_covariances interpolate_covariances",
        "explorer.models.duration_uncertainty": "DurationUncertainty",
    },
    "Evaluation and calibration": {
        "explorer.evaluation": "evaluate Evaluation Cost",
        "explorer.evaluation.intervals": "resample Replicates Interval speakers_from_key",
        "explorer.evaluation.measure": "measure",
        "explorer.models.calibration": "Calibration Fusion",
        "explorer.models.calibrated": "Calibrated",
        "explorer.experiments.report": "Report",
        "explorer.experiments.report.reading": "read_report",
    },
    "Plots": {
        "explorer.plots": "plot_det plot_histogram plot_bayes_error plot_cross_entropy plot_tippett save_plot",
        "explorer.plots.det": "define_det",
        "explorer.plots.histogram": "define_histogram",
        "explorer.plots.calibration": "define_bayes_error",
        "explorer.plots.det_export": "save_det",
        "explorer.plots.report": "save_report",
    },
    "Files": {
        "explorer": "read_embeddings write_embeddings load_model save_model",
        "explorer.files.labels": "read_spk2utt",
        "explorer.files.trials": "read_trials read_scores",
        "explorer.files.join": "read_labelled_scores",
    },
    "Data and experiments": {
        "explorer.experiments": "Experiment Settings fit_system Recipe",
        "explorer.experiments.tuning": "train_system",
        "explorer.experiments.protocol": "open_protocol",
        "explorer.systems": "get_system",
        "explorer.datasets.stored": "bundled open_stored",
        "explorer.datasets.own": "open_own",
        "explorer.datasets.simulator": "SimulatedDataset",
        "explorer.speech": "Extractor",
        "explorer.speech.augmentation": "apply_condition",
    },
}
_FOR_IMPLEMENTERS = {
    "preparing_bytes",
    "combining_bytes",
    "check",
    "numbers_per_utterance",
    "utterances_per_block",
    "prepare_sets",
    "require",
    "replace",
}
_FOR_IMPLEMENTERS |= {
    "speaker_terms",
    "certain_terms",
    "delegate",
    "uncertain_roles",
    "compute_set_parts",
    "centre_inputs",
    "is_far_from_mean",
    "record_provenance",
    "choose_defaults",
    "get_candidate_sides",
    "residual_factor",
    "residual_whitener",
    "reads_precisions",
}


def _format_signature(name, function):
    """A signature without annotations, which the source holds."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + re.sub(r"<class '([\w.]+)'>", r"\1", str(bare))


def _to_markdown(docstring):
    text = re.sub(r"^(Args|Attributes|Returns|Raises):\n", r"\1:\n\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    text = re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {4,}", "  ", text, flags=re.MULTILINE).replace("``", "`")


def _describe_members(cls):
    for name, member in vars(cls).items():
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        documented = (is_method or isinstance(member, property | cached_property)) and member.__doc__
        if documented and not name.startswith("_") and name not in _FOR_IMPLEMENTERS:
            heading = _format_signature(name, getattr(cls, name)) if is_method else name
            yield f"- **`{heading}`**: " + re.sub(r"\n(?=.)", "\n  ", _to_markdown(member.__doc__))


def build_reference():
    parts = ["# API reference", "Made from the docstrings by `docs/make_api.py`."]
    for section, modules in PUBLIC.items():
        parts.append(f"## {section}")
        for module, names in modules.items():
            for name in names.split():
                item = getattr(import_module(module), name)
                plain = inspect.isabstract(item) or (inspect.isclass(item) and issubclass(item, Exception))
                parts += [
                    f"### {name}",
                    f"`{module}.{name if plain else _format_signature(name, item)}`",
                    _to_markdown(item.__doc__),
                ]
                parts += ["\n".join(_describe_members(item))] if inspect.isclass(item) else []
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(build_reference(), encoding="utf-8")
