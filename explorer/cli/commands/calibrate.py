"""``plda-explorer calibrate`` and ``plda-explorer fuse``; the first is the second with one system."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from explorer.cli.options.files import Columns, Durations, EnrolMap, Key, KeyColumns, file_option, print_note
from explorer.cli.options.groups import with_options
from explorer.cli.output import is_standard_output, validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError

if TYPE_CHECKING:
    from explorer.files.trials import TrialList
    from explorer.models.calibration import Calibration, Fusion


@dataclass(frozen=True)
class _Job:
    """The options and the work that both commands share."""

    key: Key = None
    out: Annotated[
        Path | None, file_option(help="Where to write the log-likelihood ratios, as lines 'enrol test score'.")
    ] = None
    save: Annotated[Path | None, file_option(help="Save the fitted parameters to this file.")] = None
    load: Annotated[Path | None, file_option(help="Apply a file from --save instead of fitting.")] = None
    prior: Annotated[
        float, typer.Option(metavar="P", help="The weight of the targets in the fit; 0.5 minimises Cllr.")
    ] = 0.5
    utt2dur: Durations = None
    quality: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMNS", help="Numeric columns of the first score file to add as quality measures: snr or 5,6."
        ),
    ] = None
    quality_table: Annotated[
        list[Path] | None,
        file_option(help="Lines 'id value ...': quality measures of the utterances of both sides. May be repeated."),
    ] = None
    enrol_map: EnrolMap = None
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Accept scores that are distributed unlike those of the fit.")
    ] = False
    columns: Columns = None
    key_columns: KeyColumns = None

    def run(self, fit_paths: list[Path], apply_paths: list[Path]) -> None:
        """Fit on ``fit_paths`` unless --load is given, and write the ratios of ``apply_paths`` or else of those."""
        from explorer.experiments.quality import get_score_columns
        from explorer.files.model import load_calibration, save_calibration

        self._check_options(len(fit_paths), len(apply_paths))
        inputs = [*fit_paths, *apply_paths, self.key, self.load, self.enrol_map]
        for path in filter(None, (self.out, self.save)):
            validate_output_path(path, *inputs, *(self.utt2dur or []), *(self.quality_table or []))
        with progress_bars():
            if self.load:
                fitted = load_calibration(self.load)
                if fitted.needs_durations and not self.utt2dur:
                    raise InputError(f"{self.load} was fitted with durations. Give them with --utt2dur.")
                score_columns = get_score_columns(fitted.quality_names)
                if len(score_columns) < len(fitted.quality_names) and not self.quality_table:
                    raise InputError(f"{self.load} was fitted with a table of quality measures. Give --quality-table.")
                systems = self._read_systems(fit_paths, self._quality_columns or score_columns)
                self._write_ratios(fitted, systems, self.allow_mismatch)
                return
            systems = self._read_systems(fit_paths, self._quality_columns)
            fitted = self._fit_parameters(systems)
            if apply_paths:
                self._write_ratios(fitted, self._read_systems(apply_paths, self._quality_columns), self.allow_mismatch)
            elif self.out:
                self._write_ratios(fitted, systems, allow_mismatch=True)
        if self.save:
            save_calibration(self.save, fitted)
        typer.echo(_format_formula(fitted, fit_paths), err=any(map(is_standard_output, (self.out, self.save))))

    @property
    def _quality_columns(self) -> list[str]:
        return [name.strip() for names in self.quality or [] for name in names.split(",")]

    def _check_options(self, system_count: int, apply_count: int) -> None:
        if apply_count not in (0, system_count):
            raise InputError(f"Give --apply once for each of the {system_count} systems; got {apply_count}.")
        if self.load and (self.key or apply_count or self.save):
            raise InputError("--load applies a saved fit to SCORES, and cannot go with --key, --apply or --save.")
        if (self.load or apply_count) and not self.out:
            raise InputError("--load and --apply need --out, the file for the new scores.")

    def _read_systems(self, paths: list[Path], quality_columns: list[str]) -> list["TrialList"]:
        from explorer.files.trials import read_scores

        return [
            read_scores(path, self.columns, numeric_columns=() if index else quality_columns, keep_spoof=True)
            for index, path in enumerate(paths)
        ]

    def _read_side_information(self, trials: "TrialList") -> dict[str, Any]:
        from explorer.experiments.quality import read_trial_quality
        from explorer.files.join import get_trial_durations
        from explorer.files.labels import read_spk2utt

        enrol_sets = read_spk2utt(self.enrol_map) if self.enrol_map else None
        return {
            "durations": get_trial_durations(trials, self.utt2dur, enrol_sets) if self.utt2dur else None,
            "quality": read_trial_quality(trials, self.quality_table or (), enrol_sets),
        }

    def _fit_parameters(self, systems: list["TrialList"]) -> "Calibration | Fusion":
        from explorer.evaluation import evaluate
        from explorer.files.join import align_scores, attach_labels
        from explorer.files.source import prefix_errors_with_filename
        from explorer.files.trials import drop_spoof_with_warning, read_trials
        from explorer.models.calibration import Calibration, Fusion

        trials = systems[0]
        if self.key:
            trials = attach_labels(trials, read_trials(self.key, self.key_columns, "key_columns", keep_spoof=True))
        trials = drop_spoof_with_warning(trials)
        scores, labels = align_scores(trials, [trials, *systems[1:]]), trials.labels()
        side_information = self._read_side_information(trials)
        with prefix_errors_with_filename(trials.name):
            fusion = Fusion.fit(scores, labels, prior=self.prior, **side_information)
        before = ", ".join(f"{evaluate(each, labels).cllr:.6f}" for each in scores)
        after = evaluate(fusion.apply(scores, allow_mismatch=True, **side_information), labels).cllr
        print_note(
            f"Cllr on the {len(labels):,} trials of the fit (optimistic): {before} before, {after:.6f} bits after."
        )
        return fusion if len(systems) > 1 else Calibration(**vars(fusion))

    def _write_ratios(self, fitted: "Calibration | Fusion", systems: list["TrialList"], allow_mismatch: bool) -> None:
        from explorer.files.join import align_scores
        from explorer.files.trials.writer import write_trials
        from explorer.models.calibration import Fusion

        trials, scores = systems[0], align_scores(systems[0], systems)
        if not allow_mismatch:
            fitted.check_scores(scores, [system.name for system in systems])
        side_information = self._read_side_information(trials)
        ratios = Fusion(**vars(fitted)).apply(scores, allow_mismatch=True, **side_information)
        write_trials(self.out or "-", replace(trials, scores=ratios, numeric={}))


def _format_formula(fitted: "Calibration | Fusion", paths: list[Path]) -> str:
    weights = [*fitted.coefficients[:-1, -1], *(() if fitted.quality_weights is None else fitted.quality_weights)]
    names = [*(path.name for path in paths), *(f"[{name}]" for name in fitted.quality_names)]
    terms = " + ".join(f"{weight:.6f} * {name}" for weight, name in zip(weights, names, strict=True))
    return f"LLR = {terms} {fitted.offset:+.6f}" + ", at the middle of the durations" * fitted.needs_durations


@with_options("job", _Job)
def calibrate(
    scores: Annotated[Path, typer.Argument(metavar="SCORES", help="The scores to fit on, with labels or --key.")],
    job: _Job,
    apply: Annotated[
        Path | None, file_option(help="Other scores of the same system, to calibrate instead of SCORES.")
    ] = None,
) -> None:
    """Convert scores to log-likelihood ratios, by logistic regression.

    Fit on speakers that the system was not trained on, and evaluate on others again. With --utt2dur the slope and
    offset depend on both sides' durations. Each quality measure adds a linear term.

    \b
    Example:
      plda-explorer calibrate dev.scores --key dev.trials --apply eval.scores --out eval.llr
    """
    job.run([scores], [apply] if apply else [])


@with_options("job", _Job)
def fuse(
    scores: Annotated[
        list[Path], typer.Argument(metavar="SCORES...", help="Each system's scores for the same trials.")
    ],
    job: _Job,
    apply: Annotated[
        list[Path] | None,
        file_option(help="Other scores to fuse instead of SCORES: once per system, in the same order."),
    ] = None,
) -> None:
    """Combine several systems' scores into one log-likelihood ratio.

    The files are matched by ids, and the result keeps the order of the first.

    \b
    Example:
      plda-explorer fuse a.dev b.dev --key dev.trials --apply a.eval --apply b.eval --out fused
    """
    job.run(scores, apply or [])
