"""Seeded, simulated inputs."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.csv

from explorer import PLDA, Embeddings
from explorer.speech import UBM
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics


@cache
def true_plda(dimension, rank):
    """A model whose EER is a few per cent at any size."""
    random = np.random.default_rng(0)
    loading = random.normal(size=(dimension, rank)) * np.sqrt(np.linspace(9, 1, rank) / (dimension * rank**0.5))
    channels = random.normal(size=(dimension, dimension // 4)) / np.sqrt(dimension)
    return PLDA(np.zeros(dimension), loading, channels @ channels.T * 2 + np.eye(dimension) / 2)


@cache
def total_variability(dimension, components=256, features=60):
    loading = np.random.default_rng(0).standard_normal((components, features, dimension), np.float32)
    return PrecisionModel(loading * np.float32(0.15 / np.sqrt(features)), np.eye(dimension))


def ubm_and_frames(frames, components=256, features=60):
    random = np.random.default_rng(0)
    means, variances = random.normal(0, 0.5, (components, features)), random.uniform(0.5, 1, (components, features))
    chosen = random.integers(components, size=frames)
    drawn = means[chosen] + np.sqrt(variances[chosen]) * random.normal(size=(frames, features))
    return UBM(np.full(components, 1 / components), means, variances), drawn.astype(np.float32)


def frame_counts(random, seconds, components):
    return random.dirichlet(np.ones(components), len(seconds)) * 100 * seconds[:, None]


def vectors(plda, count, speakers, prefix, uncertainty=None, components=256):
    """``count`` vectors of ``plda``, taking ``speakers`` in turn. Sets of as many speakers have the same ones.

    ``uncertainty`` is None, "diagonal", or "full", which is held as frame counts as an extractor leaves it.
    """
    random = np.random.default_rng([count, *prefix.encode()])
    labels, seconds = np.arange(count) % speakers, random.uniform(1, 10, count)
    means = random.normal(size=(count, plda.dimension)) @ plda.residual_factor.T
    means += (np.random.default_rng(speakers).normal(size=(speakers, plda.rank)) @ plda.loading.T)[labels]
    precisions = None
    if uncertainty:
        model = total_variability(plda.dimension, components)
        full = ZeroOrderStatistics(frame_counts(random, seconds, components), model)
        precisions = full if uncertainty == "full" else full.diagonal()
        means += random.normal(size=means.shape) / np.sqrt(full.diagonal())
    return Embeddings(means, ids=names(prefix, count), speakers=labels, durations=seconds, precisions=precisions)


def sets_of(embeddings, size):
    """Name → ids, for vectors that take ``len(embeddings) / size`` speakers in turn."""
    members = embeddings.ids.reshape(size, -1).T.tolist()
    return dict(zip(names("model", len(members)), members, strict=True))


def names(prefix, count):
    return [f"{prefix}-{number:06}" for number in range(count)]


def from_codes(codes, words):
    return pa.DictionaryArray.from_arrays(np.asarray(codes, np.int32), list(words))


def write_columns(path, *columns):
    """Write lines of fields separated by spaces, to a path or an open file."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(list(columns), names=names("column", len(columns))), path, options)


def read_last_column(path):
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True), pyarrow.csv.ParseOptions(delimiter=" ")
    return pyarrow.csv.read_csv(path, *options).columns[-1].to_numpy()
