"""Back ends that delegate to other back ends."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

from explorer.arrays import Floats, Integers
from explorer.embeddings import Embeddings, EmbeddingsLike, as_embeddings, check_embeddings
from explorer.models.backend import Backend, Parts, Role
from explorer.models.provenance import Provenance
from explorer.models.transforms import Transform


class DelegatingBackend(Backend):
    """Forwards every step, limit and check to `delegate`. A subclass overrides the ones that it changes."""

    @property
    @abstractmethod
    def delegate(self) -> Backend:
        """The back end that implements the steps."""

    @property
    def dimension(self) -> int | None:
        return self.delegate.dimension

    @property
    def provenance(self) -> Provenance | None:
        return super().provenance or self.delegate.provenance

    @property
    def trials_per_block(self) -> int:
        return self.delegate.trials_per_block

    @property
    def reads_precisions(self) -> bool:
        return self.delegate.reads_precisions

    def numbers_per_utterance(self, dimension: int) -> int:
        return self.delegate.numbers_per_utterance(dimension)

    def preparing_bytes(self, dimension: int) -> int:
        return self.delegate.preparing_bytes(dimension)

    @property
    def combining_bytes(self) -> int:
        return self.delegate.combining_bytes

    def check(self, embeddings: Embeddings, role: Role) -> None:
        self.delegate.check(embeddings, role)

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return self.delegate.utterance_terms(embeddings, role)

    def set_terms(self, totals: Floats, counts: Integers, role: Role) -> Parts:
        return self.delegate.set_terms(totals, counts, role)

    def combine_block(self, enrol: Parts, test: Parts, out: Floats) -> None:
        self.delegate.combine_block(enrol, test, out)

    def combine_listed(self, enrol: Parts, test: Parts, rows: Integers, columns: Integers, out: Floats) -> None:
        self.delegate.combine_listed(enrol, test, rows, columns, out)


@dataclass(frozen=True, eq=False)
class Wrapper(DelegatingBackend):
    """A back end that adds preprocessing, normalisation or calibration to ``backend``."""

    backend: Backend

    @property
    def delegate(self) -> Backend:
        return self.backend


@dataclass(frozen=True, eq=False)
class Pipeline(Wrapper):
    """``backend`` behind the transforms ``steps``, which are applied a block at a time."""

    steps: tuple[Transform, ...]

    @property
    def dimension(self) -> int | None:
        return next((step.dimension for step in self.steps if step.dimension), self.backend.dimension)

    @property
    def reads_precisions(self) -> bool:
        first = next((step for step in self.steps if step.reads_precisions or step.replaces_uncertainty), None)
        return self.backend.reads_precisions if first is None else first.reads_precisions

    def check(self, embeddings: Embeddings, role: Role) -> None:
        Backend.check(self, embeddings, role)
        self.backend.check(self.transform(embeddings[:1]), role)

    def transform(self, embeddings: EmbeddingsLike) -> Embeddings:
        """Apply ``steps`` to ``embeddings``, and return the input of ``backend``."""
        return apply_steps(self.steps, as_embeddings("input", embeddings))

    def utterance_terms(self, embeddings: Embeddings, role: Role) -> Floats:
        return self.backend.utterance_terms(self.transform(embeddings), role)


def apply_steps(steps: Sequence[Transform], embeddings: Embeddings) -> Embeddings:
    """Apply ``steps`` to ``embeddings`` in order."""
    for step in steps:
        embeddings = step(embeddings)
    return embeddings


def fit_steps(
    train: Embeddings, recipe: Sequence[Transform | Callable[[Embeddings], Transform]]
) -> tuple[tuple[Transform, ...], Embeddings]:
    """Fit preprocessing steps, each on the output of those before it.

    Args:
        train: the training embeddings.
        recipe: transforms, or functions that fit one to embeddings.

    Returns:
        The fitted steps, and ``train`` after them.
    """
    check_embeddings("training set", train)
    steps = []
    for entry in recipe:
        steps.append(entry if isinstance(entry, Transform) else entry(train))
        train = steps[-1](train)
    return tuple(steps), train


def iterate_layers(backend: Backend) -> Iterator[Backend]:
    """Yield ``backend`` and each back end inside its wrappers, outermost first."""
    yield backend
    if isinstance(backend, Wrapper):
        yield from iterate_layers(backend.backend)


def get_innermost_backend(backend: Backend) -> Backend:
    """Return the back end inside all wrappers."""
    return list(iterate_layers(backend))[-1]


def map_layers(backend: Backend, function: Callable[[Backend], Backend]) -> Backend:
    """Rebuild ``backend`` with ``function`` applied to each layer, innermost first, and with the same provenance."""
    layer = backend
    if isinstance(backend, Wrapper) and (inner := map_layers(backend.backend, function)) is not backend.backend:
        layer = replace(backend, backend=inner)
    layer = function(layer)
    # A layer may be shared with other models, so the provenance is set on a copy.
    return layer if layer.provenance is backend.provenance else copy(layer).record_provenance(backend.provenance)
