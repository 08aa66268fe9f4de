"""``plda-explorer convert``."""

from pathlib import Path
from typing import Annotated

import typer

from explorer.cli.options.files import LabelFiles, describe_embeddings, file_option, open_model, print_note
from explorer.cli.options.groups import with_options
from explorer.cli.output import validate_output_path


@with_options("files", LabelFiles)
def convert(
    embeddings: Annotated[
        Path, typer.Argument(metavar="EMBEDDINGS", help="A file in any supported format, or a directory.")
    ],
    out: Annotated[
        Path,
        file_option(
            help="An .npz, which keeps labels and uncertainty; or Kaldi's .ark, .scp, .txt or ark,scp:ARK,SCP."
        ),
    ],
    files: LabelFiles,
    preprocess: Annotated[
        Path | None, file_option(metavar="MODEL", help="Apply this model's preprocessing, for use with 'export'.")
    ] = None,
) -> None:
    """Write embeddings in another format, or gather them and their labels in one file.

    \b
    Example:
      plda-explorer convert xvector.scp --utt2spk utt2spk --utt2dur utt2dur --out all.npz
    """
    from explorer.files.embeddings import list_output_paths, read_embeddings, write_embeddings
    from explorer.models.pipeline import Pipeline, Wrapper

    for path in list_output_paths(out):
        validate_output_path(path, embeddings, preprocess, *files.given.values())
    vectors = read_embeddings(embeddings, **files.given)
    backend = open_model(str(preprocess)) if preprocess else None
    while isinstance(backend, Wrapper):
        vectors = backend.transform(vectors) if isinstance(backend, Pipeline) else vectors
        backend = backend.backend
    write_embeddings(out, vectors)
    print_note(f"Wrote {describe_embeddings(vectors)} to {out}.")
