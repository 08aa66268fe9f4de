"""The interface of a tab, and what the tabs share."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Protocol
from weakref import WeakKeyDictionary

from explorer.dashboard.components.card import Card, Code
from explorer.dashboard.runner import Steps
from explorer.dashboard.view import UploadedDataset, View
from explorer.datasets.dataset import Dataset
from explorer.experiments import Experiment, Settings

NO_USABLE_SYSTEM = "None of the picked systems can run on this data. Pick another under Systems."


@dataclass(frozen=True)
class DatasetCode:
    """How code opens an uploaded data set: a command's ``flags``, and a Python ``expression`` with its import."""

    flags: list[str]
    import_line: str
    expression: str


#: Filled by the tab that opens the data set.
DATASET_CODE: WeakKeyDictionary[Dataset, DatasetCode] = WeakKeyDictionary()
_PLACEHOLDER_CODE = DatasetCode(
    ["--data", "YOUR_EMBEDDINGS"], "from explorer.datasets.own import open_own", 'open_own("YOUR_EMBEDDINGS")'
)


class Page(Protocol):
    """What a tab may ask of its session. Call the methods on the event loop: in a callback or a draw.

    Attributes:
        previous: the experiment before the latest gesture, if that changed only settings on the same data.
    """

    previous: Experiment | None

    def change(self, **changes: object) -> None:
        """Change the view, as a control would. With no ``changes``, run the open tab's steps again."""

    def use_dataset(self, dataset: UploadedDataset | None) -> None:
        """Put every tab on the session's own ``dataset``, or with None release it."""


class Tab(ABC):
    """Built when it is first opened, and released with its session.

    Attributes:
        uses_settings: whether it shows results of the sidebar's data and settings.
        shows_systems: whether it shows the systems that the sidebar picks.
        cards: in reading order.
    """

    title: ClassVar[str]
    uses_settings: ClassVar[bool] = True
    shows_systems: ClassVar[bool] = False
    cards: list[Card]

    def __init__(self, page: Page) -> None:
        self.page = page

    @abstractmethod
    def steps(self, view: View, experiment: Experiment) -> Steps:
        """Compute what to show, off the event loop, yielding a function that draws each result when it is ready.

        It runs again on every change while the tab is open; a newer change cancels it. An `InputError` becomes a
        message on the page and on each unfinished card. Every card should get a `Card.show` or `Card.show_unavailable`.
        """

    def find_unused_settings(self, settings: Settings) -> set[str]:
        """Return the names of the systems' settings that do not affect this tab."""
        return settings.find_unused() if self.uses_settings else set()


def build_code(experiment: Experiment, python: str, command: str | None = None) -> Code:
    """Return the code that reproduces a card.

    Args:
        experiment: the card's.
        python: lines that print the card's numbers, and may use the name ``experiment``.
        command: the ``plda-explorer`` command that prints them, if there is one.
    """
    line, setup = command and experiment.settings.command_line(command), experiment.settings.python_lines()
    if isinstance(experiment.dataset, UploadedDataset):
        source = DATASET_CODE.get(experiment.dataset, _PLACEHOLDER_CODE)
        line = line and f"{line} {shlex.join(source.flags)}"
        head, _, arguments = setup.partition("Experiment(")
        separator = ", " * (arguments != ")")
        setup = f"{source.import_line}\n{head}Experiment(dataset={source.expression}{separator}{arguments}"
    imports = [row for row in python.splitlines() if row.startswith("from ")]
    return line, "\n".join([*imports, setup, *(row for row in python.splitlines() if row not in imports)])


def show_unavailable(cards: Iterable[Card], reason: str) -> None:
    """Show ``reason`` in place of the figures of ``cards``."""
    for card in cards:
        card.show_unavailable(reason)
