"""One colour and one dash pattern for each system, the same in every plot and table."""

import zlib
from collections.abc import Iterable, Mapping

from explorer.errors import InputError
from explorer.systems import get_system

# From the colour-blind-safe sets of Okabe and Ito and of Paul Tol: those that show on white and on near-black.
BLUE, VERMILLION, GREEN, PINK, ORANGE, SKY = "#0077BB", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
PURPLE, OLIVE, GREY = "#AA4499", "#999933", "#888888"
PALETTE = (BLUE, VERMILLION, GREEN, PINK, ORANGE, SKY, PURPLE, OLIVE, GREY)
#: Trials or pairs of one speaker, and of two.
SAME, DIFFERENT = SKY, ORANGE
KINDS = {"same speaker": SAME, "different speakers": DIFFERENT}

#: Pixels on and off. Bokeh's own patterns are too fine to tell apart.
DASHES: dict[str, tuple[int, ...]] = {
    "solid": (),
    "dashed": (9, 5),
    "dotted": (2, 5),
    "dashdot": (10, 5, 2, 5),
    "dotdash": (2, 5, 2, 5, 10, 5),
}

# There are more systems than distinguishable colours, so each colour is combined with several dash patterns.
_SYSTEMS = {
    "solid": {
        "plda": BLUE,
        "fp-gly": VERMILLION,
        "wpcml-n": GREEN,
        "fp": PURPLE,
        "fp-y": ORANGE,
        "fp-gly-joint": SKY,
        "fp-gy": PINK,
        "fp-ly": OLIVE,
        "cosine": GREY,
    },
    "dashed": {
        "plda-channel": BLUE,
        "fp-gl": VERMILLION,
        "wpcml": GREEN,
        "fp-trained": PURPLE,
        "afp": ORANGE,
        "fp-gl-joint": SKY,
        "fp-g": PINK,
        "fp-l": OLIVE,
        "oracle": GREY,
    },
    "dotted": {
        "plda-naive": BLUE,
        "fp-gly-plain": VERMILLION,
        "sub-ml-n": GREEN,
        "fp-gly-hlda": PURPLE,
        "fp-gly-approx": ORANGE,
        "fp-ly-joint": SKY,
        "fp-l-joint": PINK,
        "cosine-zt": OLIVE,
        "cosine-lda": GREY,
    },
    "dashdot": {
        "sub-ml": GREEN,
        "fp-gly-joint-duration": SKY,
        "cosine-z": OLIVE,
        "cosine-t": GREY,
        "plda-shrinkage": BLUE,
        "fp-gly-duration": VERMILLION,
        "fp-shrinkage": PURPLE,
        "fp-gly-joint-shrinkage": ORANGE,
    },
}
_STROKES = {name: (colour, dash) for dash, colours in _SYSTEMS.items() for name, colour in colours.items()}


def get_stroke(system: str) -> tuple[str, str]:
    """Return the colour and the dash pattern (a key of `DASHES`) of the system named ``system``."""
    return _STROKES.get(system) or (PALETTE[zlib.crc32(system.encode()) % len(PALETTE)], "dotdash")


def get_colour(system: str) -> str:
    """Return the colour, as ``#rrggbb``, of the system named ``system``."""
    return get_stroke(system)[0]


def assign_strokes(labels: Iterable[str], colours: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    """Return a (colour, dash pattern) per label: from ``colours``, else its system's, else the next unused."""
    given = {label: (colour, "solid") for label, colour in (colours or {}).items()}
    known = [given.get(label) or (get_stroke(label) if _is_system(label) else None) for label in labels]
    unused = [(colour, dash) for dash in _SYSTEMS for colour in PALETTE if (colour, dash) not in known]
    return [stroke or (unused.pop(0) if unused else (GREY, "dotdash")) for stroke in known]


def _is_system(label: str) -> bool:
    try:
        return get_system(label).name == label
    except InputError:
        return False
