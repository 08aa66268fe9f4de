"""``plda-explorer extract``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from explorer.cli.options.cluster import Scheduler, SkipUnreadable, Workers
from explorer.cli.options.files import print_note
from explorer.cli.output import validate_output_path
from explorer.cli.progress import progress_bars
from explorer.errors import InputError


def extract(
    audio: Annotated[
        list[Path], typer.Argument(help="Audio files, directories of them, Kaldi data directories or .scp lists.")
    ],
    out: Annotated[Path, typer.Option(help="An .npz, which keeps the uncertainty, or Kaldi's .ark, .scp or .txt.")],
    extractor: Annotated[
        Path | None,
        typer.Option(help="A directory from 'corpus'. By default the bundled extractor, trained on read English."),
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(
            metavar="N|mean",
            help="Use one channel, counted from 0, or the mean of all. "
            "By default the mean, unless the channels carry different speakers.",
        ),
    ] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="Divide by the precision's diagonal instead of inverting it.")
    ] = False,
    skip_unreadable: SkipUnreadable = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Turn audio into i-vectors with their uncertainty.

    A file's id is its path as given; in a single directory, its relative path; in a wav.scp, the id there.

    \b
    Example:
      plda-explorer extract alice/1.wav bob/1.flac --out vectors.npz
    """
    from dataclasses import replace

    from explorer.compute.cluster import cluster
    from explorer.datasets.stored import bundled, open_stored
    from explorer.files.audio_directory import AUDIO_SUFFIXES, read_audio_paths
    from explorer.files.embeddings import list_output_paths, write_embeddings
    from explorer.speech.batches import extract_all

    utterances = read_audio_paths(audio)
    if channel is not None:
        selection = _parse_channel(channel)
        utterances = [replace(each, clip=replace(each.clip, channel=selection)) for each in utterances]
    for path in list_output_paths(out, [each.id for each in utterances]):
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(f"--out must end in .npz, .ark, .scp or .txt; {path} names an audio file.")
        validate_output_path(path, *{str(each.clip.source) for each in utterances})
    dataset = bundled() if extractor is None else open_stored(extractor)
    with cluster(workers, scheduler), progress_bars():
        embeddings = extract_all(
            dataset.extractor, utterances, approximate=approximate, skip_unreadable=skip_unreadable
        )
    write_embeddings(out, embeddings)
    print_note(f"Wrote {len(embeddings):,} i-vector{'s' * (len(embeddings) > 1)} to {out}.")


def _parse_channel(text: str) -> int | Literal["mean"]:
    if text.lower() == "mean":
        return "mean"
    if not (text.isdecimal() and len(text) < 5):
        raise InputError(f"--channel must be a zero-based channel index or mean; got {text!r}.")
    return int(text)
