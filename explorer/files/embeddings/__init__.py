"""Reading embeddings in any supported format, with their label files, and writing them."""

from pathlib import Path

import numpy as np

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.files.embeddings.content import build_embeddings, compute_precisions
from explorer.files.embeddings.formats import parse_embedding_file, read_id_list
from explorer.files.embeddings.recordings import infer_recordings, read_adjacent_recordings
from explorer.files.embeddings.writer import list_output_paths as list_output_paths
from explorer.files.embeddings.writer import write_embeddings as write_embeddings
from explorer.files.labels import (
    lookup_values,
    read_spk2gender,
    read_spk2utt,
    read_utt2dur,
    read_utt2session,
    read_utt2spk,
)
from explorer.files.limits import check_ids
from explorer.files.source import Source, Upload, get_source_name, prefix_errors_with_filename, to_path


def read_embeddings(
    source: Source,
    *,
    ids: Source | None = None,
    utt2spk: Source | None = None,
    spk2utt: Source | None = None,
    utt2dur: Source | None = None,
    utt2session: Source | None = None,
    spk2gender: Source | None = None,
    variances: Source | None = None,
) -> Embeddings:
    """Read embeddings, with the labels that their file and the given label files hold.

    Args:
        source: a Kaldi archive or index, ``.npy``, ``.npz``, HDF5, Parquet, CSV or TSV file; or a directory of
            archives, or of one ``.npy`` per utterance.
        ids: the id of each row, in any of those formats. The default, for a file without ids, is ``NAME.ids`` beside
            it.
        utt2spk: the speakers. Like each file below it is matched by id, and must cover every vector.
        spk2utt: the ids of each speaker, as an alternative to ``utt2spk``.
        utt2dur: the durations in seconds.
        utt2session: the recordings, as lines ``id recording`` or a Kaldi ``segments`` file. The default is the file's
            own, then ``utt2session`` or ``segments`` beside it, then ids of the form ``speaker/video/n``.
        spk2gender: the genders.
        variances: a second file of vectors, holding each embedding's posterior variances.

    Returns:
        The embeddings in the file's order. A label that no file gives is None.

    Raises:
        InputError: naming the file and the line or id that cannot be used.
    """
    embeddings = _read_vectors(source, ids)
    if variances is not None:
        embeddings = _attach_variances(embeddings, variances)
    if utt2session is None and embeddings.recordings is None and not isinstance(source, Upload):
        embeddings = embeddings.replace(recordings=read_adjacent_recordings(to_path(source), embeddings))
    return attach_label_files(
        embeddings, utt2spk=utt2spk, spk2utt=spk2utt, utt2dur=utt2dur, utt2session=utt2session, spk2gender=spk2gender
    )


def attach_label_files(
    embeddings: Embeddings,
    *,
    utt2spk: Source | None = None,
    spk2utt: Source | None = None,
    utt2dur: Source | None = None,
    utt2session: Source | None = None,
    spk2gender: Source | None = None,
) -> Embeddings:
    """Return ``embeddings`` with the labels of these files, which are as for `read_embeddings`."""
    ids = embeddings.ids.tolist()
    if utt2spk is not None:
        embeddings = embeddings.replace(speakers=_lookup_labels(read_utt2spk(utt2spk), ids, utt2spk))
    elif spk2utt is not None:
        embeddings = embeddings.replace(speakers=_lookup_labels(_invert_spk2utt(spk2utt), ids, spk2utt))
    if utt2dur is not None:
        embeddings = embeddings.replace(durations=np.array(lookup_values(read_utt2dur(utt2dur), ids, utt2dur)))
    if utt2session is not None:
        embeddings = embeddings.replace(recordings=_lookup_labels(read_utt2session(utt2session), ids, utt2session))
    elif embeddings.recordings is None:
        embeddings = embeddings.replace(recordings=infer_recordings(ids, embeddings.speakers))
    if spk2gender is not None:
        if embeddings.speakers is None:
            raise InputError(
                f"{get_source_name(spk2gender)} gives speakers' genders, but the vectors have no speakers."
            )
        genders = _lookup_labels(read_spk2gender(spk2gender), embeddings.speakers.tolist(), spk2gender)
        embeddings = embeddings.replace(genders=genders)
    return embeddings


def _read_vectors(source: Source, ids: Source | None, default_ids: list[str] | None = None) -> Embeddings:
    """``default_ids`` apply if neither the file, ``ids`` nor an ``.ids`` file beside it names the rows."""
    content = parse_embedding_file(source)
    if isinstance(content, Embeddings):
        if ids is not None:
            raise InputError(
                f"{get_source_name(source)} has ids of its own, so {get_source_name(ids)} cannot name its rows."
            )
        return content
    if ids is None and "id" not in content and not isinstance(source, Upload):
        sidecar = Path(str(to_path(source)).removesuffix(".gz")).with_suffix(".ids")
        ids = sidecar if sidecar.is_file() else None
    if ids is not None:
        content["id"] = read_id_list(ids)
    elif default_ids is not None:
        content.setdefault("id", default_ids)
    return build_embeddings(source, content)


def _attach_variances(embeddings: Embeddings, source: Source) -> Embeddings:
    """Match the variances by id or, if ``source`` has no ids, by row."""
    ids = embeddings.ids.tolist()
    variances = _read_vectors(source, None, default_ids=ids)
    with prefix_errors_with_filename(source):
        precisions = compute_precisions(embeddings, "variances", variances.means[variances.rows_of(ids, "variances'")])
        validated = Embeddings(embeddings.means, ids=ids, precisions=precisions)
    return embeddings.replace(uncertainty=validated.uncertainty)


def _lookup_labels(labels: dict[str, str], keys: list[str], source: Source) -> np.ndarray:
    values = lookup_values(labels, keys, source)
    check_ids(get_source_name(source), values)
    return np.array(values, dtype=str)


def _invert_spk2utt(spk2utt: Source) -> dict[str, str]:
    speakers: dict[str, str] = {}
    for speaker, ids in read_spk2utt(spk2utt).items():
        for id_ in ids:
            if speakers.setdefault(id_, speaker) != speaker:
                raise InputError(f"{get_source_name(spk2utt)} gives {id_!r} to both {speakers[id_]!r} and {speaker!r}.")
    return speakers
