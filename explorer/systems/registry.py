"""Every system by name."""

from explorer.errors import InputError
from explorer.systems import cosine, full_posterior, plda, wpcml
from explorer.systems.specification import System

#: Name → specification.
SYSTEMS: dict[str, System] = {
    system.name: system
    for system in (
        *cosine.SYSTEMS,
        *plda.SYSTEMS,
        full_posterior.ASYMMETRIC,
        *full_posterior.SYSTEMS,
        *wpcml.SYSTEMS,
        plda.ORACLE,
    )
}

_LISTED_FP_NAMES = {
    *full_posterior.SWITCHES,
    *("fp-trained", "fp-gly-joint", "fp-gly-plain", "fp-gly-hlda", "fp-gly-approx"),
    *("fp-gly-joint-duration", "fp-gly-joint-duration-shrinkage"),
}
#: The names that menus list: all but the rarely used combinations of FP-PLDA's options.
SYSTEM_NAMES = tuple(name for name, system in SYSTEMS.items() if system.family != "fp" or name in _LISTED_FP_NAMES)


def get_system(name: str) -> System:
    """Look up a system.

    Args:
        name: in any letter case, and with FP-PLDA's options in any order.

    Returns:
        Its specification.

    Raises:
        InputError: if there is no such system.
    """
    words, positions = name.strip().lower().split("-"), {word: i for i, word in enumerate(full_posterior.OPTIONS)}
    if words[0] == "fp":
        words.sort(key=lambda word: positions.get(word, -1))
    if (system := SYSTEMS.get("-".join(words))) is None:
        raise InputError(
            f"There is no system {name[:60]!r}. Choose from "
            f"{', '.join(name for name, system in SYSTEMS.items() if system.family != 'fp')}, or fp followed by any "
            f"of the switches g, l, y and the options {', '.join(positions)}, as in fp-gly-joint. "
            "plain and hlda need the switch g, and exclude approx and duration."
        )
    return system
