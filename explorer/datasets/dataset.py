"""What an experiment may ask of any source of embeddings."""

from abc import ABC, abstractmethod
from typing import Literal

from explorer.datasets.duration import Duration
from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_parameter

Part = Literal["train", "enrol", "test"]


class Dataset(ABC):
    """Training, enrolment and test embeddings. No training speaker is ever enrolled or tested.

    A data set is immutable and hashable, so results can be cached by it.
    """

    #: What a caption calls this data; simulated data says that it is.
    label: str
    #: Whether `cuts` can cut to a duration.
    has_durations: bool = True
    #: Whether the embeddings have posterior covariances.
    has_uncertainty: bool = True
    #: The recording conditions in which the speech exists.
    conditions: tuple[str, ...] = ("clean",)
    #: The true speaker rank S, if it is known.
    rank: int | None = None
    #: The size of the vectors, where it is not bounded by the cutting.
    nbytes: int = 0
    #: The part whose cuts of one recording are pooled when an enrolment has several.
    pooled_part: Part = "enrol"

    @abstractmethod
    def cuts(self, part: Part, duration: Duration, seed: int, condition: str | None = None) -> Embeddings:
        """Return one part, labelled with speakers and recordings. The same arguments always give the same rows.

        Args:
            part: ``train``, ``enrol`` or ``test``.
            duration: of the cuts. Training cuts of one copy of a recording never overlap.
            seed: of the choice of cuts.
            condition: one of `conditions`, by default ``clean``; for training also ``all``, its default.
        """

    def served(self, duration: Duration) -> Duration:
        """Return the duration that `cuts` gives when ``duration`` is requested."""
        return duration

    def resolve_condition(self, part: Part, condition: str | None) -> str:
        """Return ``condition``, or the default of ``part``, raising `InputError` if this data does not have it."""
        allowed = ("all", *self.conditions) if part == "train" else self.conditions
        if condition is not None and condition not in allowed:
            name = format_parameter(f"{part}_condition")
            raise InputError(f"{name} must be {' or '.join(allowed)} for {self.label}; got {condition!r}.")
        return condition or allowed[0]
