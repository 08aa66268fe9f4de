"""The options that ``score`` and ``identify`` share, and the back end and sides that these describe."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from explorer.cli.options.files import Durations, EnrolMap, file_option, print_note
from explorer.cli.options.model import ModelOptions
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.embeddings import Embeddings
    from explorer.models.backend import Backend
    from explorer.models.sets import Sets

SideIds = Annotated[Path | None, file_option(help="The id of each row, if that side is an .npy.")]
SideVariances = Annotated[
    Path | None, file_option(help="That side's posterior variances, as a second file of vectors.")
]


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(ModelOptions):
    """The model's options, the two sides, and score normalisation."""

    enrol: Annotated[Path, file_option(metavar="EMB", help="The enrolment embeddings.")]
    test: Annotated[Path, file_option(metavar="EMB", help="The test embeddings; it may be the same file.")]
    enrol_map: EnrolMap = None
    enrol_ids: SideIds = None
    test_ids: SideIds = None
    enrol_variances: SideVariances = None
    test_variances: SideVariances = None
    utt2dur: Durations = None
    num_utts: Annotated[
        Path | None,
        file_option(help="Kaldi models: lines 'model count', where each enrolment vector is already an average."),
    ] = None
    ignore_counts: Annotated[
        bool,
        typer.Option("--ignore-counts", help="Kaldi models: count an average as one utterance, as without --num-utts."),
    ] = False
    cohort: Annotated[
        Path | None, file_option(metavar="EMB", help="Normalise scores against these other speakers' embeddings.")
    ] = None
    cohort_variances: Annotated[Path | None, file_option(help="The cohort's posterior variances.")] = None
    norm: Annotated[
        Literal["s", "z", "t", "zt"] | None, typer.Option(help="Which normalisation; S-norm by default.")
    ] = None
    cohort_top: Annotated[
        int | None, typer.Option(metavar="N", help="Use only each side's N highest cohort scores: adaptive S-norm.")
    ] = None
    allow_overlap: Annotated[
        bool,
        typer.Option(
            "--allow-overlap",
            help="With labels, accept vectors that are also in the enrolment, training set or cohort.",
        ),
    ] = False
    float32: Annotated[
        bool, typer.Option("--float32", help="Score in single precision: faster, and about 6 digits.")
    ] = False

    @property
    def dtype(self) -> str:
        """The precision to score in."""
        return "float32" if self.float32 else "float64"

    @property
    def input_paths(self) -> list[Path | str]:
        return [*super().input_paths, *(self.utt2dur or [])]

    def load(self) -> tuple["Backend", "Sets", "Sets"]:
        """Return the back end, the enrolment sets and the tests."""
        from explorer.files.labels import read_spk2utt
        from explorer.models.normalisation import ScoreNormalised
        from explorer.models.provenance import check_same_extractor
        from explorer.models.sets import Sets

        if self.cohort is None and (self.norm or self.cohort_variances or self.cohort_top is not None):
            raise InputError(
                "--norm, --cohort-top and --cohort-variances need --cohort, the embeddings to normalise against."
            )
        if self.enrol_map and self.num_utts:
            raise InputError("--enrol-map already gives the counts. Use --num-utts only for vectors that are averages.")
        self._check_calibration_is_kept()
        read = cache(self._read_side)
        enrol = read(self.enrol, self.enrol_ids, self.enrol_variances)
        test = read(self.test, self.test_ids, self.test_variances)
        cohort = read(self.cohort, None, self.cohort_variances) if self.cohort else None
        for path, other in ((self.test, test), (self.cohort, cohort)):
            if other is not None:
                check_same_extractor(enrol.extractor, other.extractor, str(self.enrol), str(path))
            if other is not None and other.dimension != enrol.dimension:
                raise InputError(f"{self.enrol} has {enrol.dimension} dimensions, but {path} has {other.dimension}.")
        backend = self.build_backend(enrol.dimension)
        if self.ignore_counts or self.num_utts:
            flag = "--ignore-counts" if self.ignore_counts else "--num-utts"
            backend = self.replace_kaldi_fields(backend, flag, use_counts=not self.ignore_counts)
        remedy = "Use an .npz from 'extract', or give --{}-variances."
        enrol = self.validate_embeddings(backend, enrol, self.enrol, "enrol", remedy.format("enrol"))
        test = self.validate_embeddings(backend, test, self.test, "test", remedy.format("test"))
        if self.cohort and cohort is not None:
            cohort = self.validate_embeddings(backend, cohort, self.cohort, "test", remedy.format("cohort"))
            backend = ScoreNormalised.fit(backend, cohort, self.norm or "s", self.cohort_top)
        models = Sets.from_embeddings(enrol, read_spk2utt(self.enrol_map) if self.enrol_map else None, "enrolment")
        return self.add_calibration(backend), self._apply_counts(models), Sets.from_embeddings(test, None, "test")

    def print_score_notes(self, backend: "Backend") -> None:
        """State what kind of scores ``backend``, from `load`, gives."""
        from explorer.models.calibration_layer import find_calibration_layer

        self.print_cosine_note()
        if find_calibration_layer(backend):
            print_note("The scores are calibrated log-likelihood ratios.")
        elif self.cohort and find_calibration_layer(self.stored_backend):
            print_note(
                "The scores are normalised by --cohort and not calibrated: they are not the model's log-likelihood "
                "ratios. 'train --cohort' gives a model that is both."
            )
        else:
            print_note("The scores are not calibrated.")

    def _check_calibration_is_kept(self) -> None:
        from explorer.models.calibration_layer import find_calibration_layer

        layer = find_calibration_layer(self.stored_backend)
        is_waived = self.no_calibrate or self.allow_mismatch or self.calibration is not None
        if self.cohort and layer and not layer.is_optional and not is_waived:
            raise InputError(
                f"--cohort would cancel the calibration of {self.model}. Use 'train --cohort' to calibrate normalised "
                "scores, give --calibration, or set --no-calibrate for normalised scores that are not calibrated."
            )

    def _read_side(self, path: Path, ids: Path | None, variances: Path | None) -> "Embeddings":
        from explorer.files.embeddings import read_embeddings

        return add_durations(read_embeddings(path, ids=ids, variances=variances), self.utt2dur, path == self.cohort)

    def _apply_counts(self, models: "Sets") -> "Sets":
        """An average of n vectors scores as n copies of itself."""
        import numpy as np

        from explorer.files.labels import lookup_values, read_num_utts

        if self.num_utts is None:
            return models
        names = models.embeddings.ids.tolist()
        counts = np.array(lookup_values(read_num_utts(self.num_utts), names, self.num_utts), np.intp)
        return replace(models, counts=counts, members=np.arange(len(names)).repeat(counts), names=names)


def add_durations(embeddings: "Embeddings", utt2dur: list[Path] | None, is_optional: bool = False) -> "Embeddings":
    """Return ``embeddings`` with the durations in the files ``utt2dur``.

    The files may omit all of the ids, if ``is_optional`` is true or the embeddings already have durations.
    """
    import numpy as np

    from explorer.files.labels import lookup_values, read_utt2dur

    if not utt2dur:
        return embeddings
    seconds, ids = read_utt2dur(*utt2dur), embeddings.ids.tolist()
    if seconds.keys().isdisjoint(ids) and (is_optional or embeddings.durations is not None):
        return embeddings
    return embeddings.replace(durations=np.array(lookup_values(seconds, ids, " with ".join(map(str, utt2dur)))))
