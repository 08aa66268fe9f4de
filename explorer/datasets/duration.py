"""How long the cuts of speech are: a value, a range, or whole recordings."""

import math
import re
from dataclasses import dataclass
from typing import Self

from explorer.errors import InputError

MIN_SECONDS = 0.1
MAX_SECONDS = 3600.0


@dataclass(frozen=True)
class Duration:
    """Seconds of audio, uniform between ``low`` and ``high``. Both are infinite for whole recordings."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (self.low == self.high == math.inf or MIN_SECONDS <= self.low <= self.high <= MAX_SECONDS):
            raise InputError(
                f"A duration must lie between {MIN_SECONDS:g} and {MAX_SECONDS:g} seconds, the shorter end first; "
                f"got {self.low:g}:{self.high:g}."
            )

    @classmethod
    def parse(cls, value: "str | float | tuple[float, float] | Duration") -> Self:
        """Read ``2``, ``"2"``, ``"1:10"``, ``(1, 10)`` or ``"whole"``."""
        if isinstance(value, Duration):
            return cls(value.low, value.high)
        text = ":".join(map(str, value)) if isinstance(value, tuple) else str(value).strip().lower()
        if text in ("whole", "full"):
            return cls(math.inf, math.inf)
        try:
            low, high = map(float, (re.split("[:–-]", text, maxsplit=1) * 2)[:2])
        except ValueError:
            raise InputError(f"A duration must be seconds (2), a range (1:10) or 'whole'; got {text[:60]!r}.") from None
        return cls(low, high)

    @property
    def is_whole(self) -> bool:
        """Whether recordings are left uncut."""
        return self.low == math.inf

    @property
    def label(self) -> str:
        """The duration for display: ``1–10 s``."""
        return "whole recordings" if self.is_whole else f"{str(self).replace(':', '–')} s"

    def __str__(self) -> str:
        if self.is_whole:
            return "whole"
        return f"{self.low:g}" if self.low == self.high else f"{self.low:g}:{self.high:g}"


WHOLE = Duration(math.inf, math.inf)
