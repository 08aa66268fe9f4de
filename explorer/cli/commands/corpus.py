"""``plda-explorer corpus``."""

from pathlib import Path
from typing import Annotated

import typer

from explorer.cli.options.cluster import Scheduler, SkipUnreadable, Workers
from explorer.cli.progress import progress_bars


def corpus(
    train_dir: Annotated[
        Path, typer.Argument(help="Training speech: a Kaldi data directory, or speaker/recording/file.")
    ],
    eval_dir: Annotated[Path, typer.Argument(help="Evaluation speech, of other speakers with several recordings.")],
    out: Annotated[Path, typer.Option(help="The directory to write, for --data and --extractor.")],
    features: Annotated[
        str,
        typer.Option(metavar="KIND", help="mfcc (60 dimensions), plp (45) or telephone (39 MFCC of 300-3400 Hz)."),
    ] = "mfcc",
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="Resample to 16000 (the default) or 8000 (that for telephone).")
    ] = None,
    components: Annotated[int, typer.Option(help="Gaussians in the UBM.")] = 256,
    full_covariance: Annotated[bool, typer.Option("--full-covariance", help="Give them full covariances.")] = False,
    dimension: Annotated[int, typer.Option(help="The i-vectors' dimension, M.")] = 100,
    gender: Annotated[
        str | None, typer.Option(metavar="f|m", help="Train and evaluate on one gender of spk2gender.")
    ] = None,
    ubm_iterations: Annotated[int, typer.Option(help="EM iterations once the UBM has its size.")] = 10,
    iterations: Annotated[int, typer.Option(help="EM iterations for T.")] = 10,
    rungs: Annotated[
        str | None,
        typer.Option(metavar="1,3,10", help="The durations to store, in seconds. By default twelve, from 0.5 to 60."),
    ] = None,
    augment: Annotated[
        bool,
        typer.Option("--augment", help="Add simulated room and telephone copies, and training speeds 0.9 and 1.1."),
    ] = False,
    compact: Annotated[
        bool, typer.Option("--compact", help="Store each zero-order statistic in 4 bits, not 16: half the file size.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The seed of T's initialisation and of the simulated channels.")] = 0,
    label: Annotated[
        str | None, typer.Option(help="What captions call the data. By default the directory's name.")
    ] = None,
    skip_unreadable: SkipUnreadable = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Train an i-vector extractor on audio and make a data set.

    Run the same command again after an interruption, and it goes on where it stopped.

    \b
    Example:
      plda-explorer corpus speech/train speech/eval --out my-data
      plda-explorer compare --data my-data
    """
    from explorer.compute.cluster import cluster
    from explorer.datasets.corpus import CorpusSettings, build_corpus
    from explorer.datasets.duration import Duration
    from explorer.datasets.duration_grid import DURATIONS
    from explorer.errors import InputError
    from explorer.speech import FrontEnd

    durations = [] if rungs is None else [Duration.parse(duration) for duration in rungs.split(",")]
    if any(duration.low != duration.high for duration in durations):
        raise InputError(f"--rungs takes single durations such as 1,3,10, not the range in {rungs!r}.")
    settings = CorpusSettings(
        front_end=FrontEnd(
            features.lower(), (8000 if features.lower() == "telephone" else 16000) if rate is None else rate
        ),
        components=components,
        full_covariance=full_covariance,
        dimension=dimension,
        gender=gender and gender.lower(),
        ubm_iterations=ubm_iterations,
        iterations=iterations,
        rungs=tuple(duration.low for duration in durations) or DURATIONS,
        seed=seed,
        augment=augment,
        compact=compact,
    )
    with cluster(workers, scheduler), progress_bars():
        written = build_corpus(train_dir, eval_dir, out, settings, label=label, skip_unreadable=skip_unreadable)
    print(f"Wrote {written} ({written.stat().st_size / 1e6:,.1f} MB).")
