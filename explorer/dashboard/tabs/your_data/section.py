"""The interface of the tab's sections, one for each kind of input."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import panel as pn
from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page
from explorer.dashboard.tabs.your_data.state import Outcome, Slot, UploadState
from explorer.errors import InputError
from explorer.experiments import Experiment
from explorer.files.source import Upload
from explorer.plots import Plot

#: Matches the names of keys and trial lists, such as VoxCeleb's ``veri_test2.txt`` and ``list_test_hard2.txt``.
KEY_PATTERN = "^(?!.*score).*(key|trial|veri_test|list_test)"
#: The label and the placeholder of the field ``by``.
CONDITIONS_FIELD = ("Conditions", "columns of the key: a, b")


class Section(ABC):
    """The files that a section takes, and the cards that show their results.

    Args:
        page: the session.
        main_card: beside the Files card. It shows instructions, an error or the main result.
        result_cards: hidden whenever the files change, until a step shows them again.
        plots, download_rows: the contents of those cards, which are emptied at the same time.

    Attributes:
        title, question: the texts of its radio button.
        limits: the limit on a file's content, as the end of a sentence.
        slots: the rows of the Files card.
        fields: parameter name → the label and the placeholder of a text field.
        has_example: whether `make_example` returns files.
        example_texts: the texts of the fields for those files.
        state: the current files.
    """

    title: ClassVar[str]
    question: ClassVar[str]
    limits: ClassVar[str]
    slots: ClassVar[tuple[Slot, ...]]
    fields: ClassVar[Mapping[str, tuple[str, str]]] = {}
    has_example: ClassVar[bool] = True
    example_texts: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        page: Page,
        main_card: Card,
        result_cards: Iterable[Card] = (),
        plots: Iterable[Plot] = (),
        download_rows: Iterable[pn.Row] = (),
    ) -> None:
        self._initial_definitions = {plot: plot.get_definition() for plot in plots}
        self._download_rows = list(download_rows)
        self.page, self.main_card, self.result_cards = page, main_card, list(result_cards)
        labels = {slot.role: slot.label for slot in self.slots}
        self.state = UploadState(labels | {name: label for name, (label, _) in self.fields.items()})

    @abstractmethod
    def generate_steps(self, state: UploadState, experiment: Experiment) -> Steps:
        """As `Tab.steps`, for the files of ``state``."""

    def make_example(self) -> Mapping[str, tuple[Upload, ...]]:
        """Return role → simulated files."""
        return {}

    def set_state(self, state: UploadState) -> None:
        """Replace `state`, and release what was computed from the old one."""
        self.state = state

    def clear_results(self) -> None:
        """Remove every figure and download, and hide `result_cards`."""
        self.main_card.show(body=markup.PENDING, empty=True)
        for card in self.result_cards:
            card.visible = False
            card.show(empty=True)
        for plot, definition in self._initial_definitions.items():
            plot.show(definition)
        for row in self._download_rows:
            row.clear()

    def guess_role(self, file: Upload) -> str | None:
        """Return the role of the last slot whose pattern matches the name of ``file``."""
        roles = [slot.role for slot in self.slots if slot.pattern and re.search(slot.pattern, file.name.lower())]
        return roles[-1] if roles else None

    def select_slot(self, state: UploadState, file: Upload, role: str) -> Slot:
        """Return the slot for ``file``: that of ``role``, or else one in which it replaces no file of another name.

        Raises:
            InputError: there is no such slot.
        """
        slots = {slot.role: slot for slot in self.slots}
        if role in slots:
            return slots[role]
        guessed = self.guess_role(file)
        candidates = [slots[guessed]] if guessed else [slot for slot in self.slots if slot.is_default]
        for slot in candidates:
            if slot.capacity > 1 or slot.role not in state.files:
                return slot
        for slot in candidates:
            if state.files[slot.role][0].name == file.name:
                return slot
        occupied = [f"“{slot.label}” already has {state.files[slot.role][0].name}" for slot in candidates]
        reason = ", and ".join(occupied) or "its name does not identify its content"
        raise InputError(f"{file.name} was not added: {reason}. Drop it on the row that it belongs in.")

    def show_instructions(self, body: Markup) -> None:
        """Show ``body`` in place of the results."""
        self.clear_results()
        self.main_card.show(body=body, empty=True)

    def show_error(self, outcome: Outcome[Any]) -> None:
        """Show the error and the warnings of ``outcome`` in place of the results."""
        self.show_instructions(render_errors([outcome.error_message]) + markup.render_notes(outcome.warnings))


def render_errors(messages: Iterable[str]) -> Markup:
    """Render ``messages`` as alerts."""
    return Markup("").join(Markup('<p class="note rejected" role="alert">{}</p>').format(each) for each in messages)


def render_layouts(headings: Iterable[str], rows: Iterable[tuple[str, str]]) -> Markup:
    """Render a table of file layouts, whose ``rows`` have a name and an example."""
    cells = [(name, Markup("<code>{}</code>").format(layout)) for name, layout in rows]
    return markup.render_grid(headings, cells, "Layouts that are read", text_columns=2)
