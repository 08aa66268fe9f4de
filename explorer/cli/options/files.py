"""Options and helpers shared by the commands that read users' files."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from explorer.embeddings import Embeddings
    from explorer.models.backend import Backend


def file_option(*names: str, help: str, metavar: str = "FILE") -> typer.models.OptionInfo:
    """An option that names a file. Its reader, not Typer, rejects a missing file."""
    return typer.Option(*names, help=help, metavar=metavar, readable=False, show_default=False)


Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model from 'train', a Kaldi plda file, or the word cosine.")
]
Durations = Annotated[
    list[Path] | None, file_option("--utt2dur", help="Lines 'id seconds', for both sides. May be repeated.")
]
EnrolMap = Annotated[
    Path | None, file_option(metavar="SPK2UTT", help="Lines 'model id id ...': enrol each model on several embeddings.")
]
Key = Annotated[Path | None, file_option(help="Which trials are targets, if the scores do not say. Matched by ids.")]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="ROLES",
        help="The role of each column, if ambiguous: in order (enrol,test,-,score) or by heading (score=llr). "
        "Roles: enrol, test, score, label, side, pair, enrol_speaker, test_speaker; - skips a column.",
    ),
]
KeyColumns = Annotated[str | None, typer.Option(metavar="ROLES", help="The same, for the key.")]


@dataclass(frozen=True)
class LabelFiles:
    """The label files of an embeddings file, named like the keyword arguments of `read_embeddings`."""

    utt2spk: Annotated[Path | None, file_option("--utt2spk", help="The embeddings' speakers: lines 'id speaker'.")] = (
        None
    )
    spk2utt: Annotated[
        Path | None, file_option("--spk2utt", help="The same, as lines 'speaker id id ...', in place of --utt2spk.")
    ] = None
    utt2dur: Annotated[Path | None, file_option("--utt2dur", help="Their durations: lines 'id seconds'.")] = None
    spk2gender: Annotated[Path | None, file_option("--spk2gender", help="Their genders: lines 'speaker gender'.")] = (
        None
    )
    utt2session: Annotated[
        Path | None, file_option("--utt2session", help="Their recordings: lines 'id recording', or Kaldi's segments.")
    ] = None
    ids: Annotated[
        Path | None, file_option(help="The id of each row of an .npy, one a line. By default NAME.ids beside it.")
    ] = None
    variances: Annotated[
        Path | None, file_option(help="Each embedding's posterior variances, as a second file of vectors.")
    ] = None

    @property
    def given(self) -> dict[str, Path]:
        """The paths that are not None, by parameter name."""
        return {name: path for name, path in vars(self).items() if path is not None}


def open_model(model: str) -> "Backend":
    """Load the back end that a MODEL argument names: a model file, or ``cosine``."""
    if model.lower() == "cosine":
        from explorer.models.inner_product import Cosine

        return Cosine()
    from explorer.files.model import load_model

    return load_model(model)


def describe_embeddings(embeddings: "Embeddings") -> str:
    """Format the vector count, the dimension and, if known, the speaker count."""
    speakers = "" if embeddings.speakers is None else f" from {len(set(embeddings.speakers.tolist())):,} speakers"
    return f"{len(embeddings):,} vector{'s' * (len(embeddings) > 1)} of dimension {embeddings.dimension}{speakers}"


def print_note(message: str) -> None:
    """Print a message on standard error, so that standard output holds results only."""
    typer.echo(message, err=True)
