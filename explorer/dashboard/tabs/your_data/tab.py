"""The choice of a section, and the changes to its files."""

from dataclasses import replace

from markupsafe import Markup
from panel.io import unlocked

from explorer.dashboard.components.card import Card, read_assets
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page, Tab
from explorer.dashboard.tabs.your_data.dataset_section import DatasetSelection
from explorer.dashboard.tabs.your_data.drop_area import DropArea
from explorer.dashboard.tabs.your_data.embeddings import EmbeddingsSection
from explorer.dashboard.tabs.your_data.files_card import FilesCard
from explorer.dashboard.tabs.your_data.protocol import ProtocolSection
from explorer.dashboard.tabs.your_data.recordings import RecordingsSection
from explorer.dashboard.tabs.your_data.report_cards import ReportCards
from explorer.dashboard.tabs.your_data.scores import ScoresSection
from explorer.dashboard.tabs.your_data.section import Section
from explorer.dashboard.tabs.your_data.state import UploadState
from explorer.dashboard.view import View
from explorer.experiments import Experiment
from explorer.files.source import Upload

_CHOICE = Markup(
    '<label><input type="radio" name="section" value="{}"{}><span><b>{}</b><small>{}</small></span></label>'
)


class YourDataTab(Tab):
    """One drop area and one Files card, which serve the section that is open."""

    title = "Your data"
    uses_settings = False

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        selection, report_cards = DatasetSelection(), ReportCards()
        self._sections: dict[str, Section] = {
            "embeddings": EmbeddingsSection(page, selection),
            "protocol": ProtocolSection(page, selection, report_cards),
            "scores": ScoresSection(page, report_cards),
            "recordings": RecordingsSection(page),
        }
        self._section = self._sections["embeddings"]
        self._errors: list[str] = []
        self._is_example_requested = False
        self.drop_area = DropArea(self._add_file, self._show_errors, self._count_bytes)
        self._chooser, self.files_card = Card("What do you have?", self.drop_area, span=12), FilesCard(self._set_text)
        self._chooser.on_input = self.files_card.card.on_input = self._handle_input
        sections = self._sections.values()
        main_cards = [section.main_card for section in sections]
        result_cards = [card for section in sections for card in section.result_cards]
        self.cards = list(dict.fromkeys([self._chooser, self.files_card.card, *main_cards, *result_cards]))
        for card in self.cards:
            card.stylesheets = [read_assets("your_data.css")]
        for section in sections:
            section.clear_results()
        self._draw()

    def steps(self, view: View, experiment: Experiment) -> Steps:
        section = self._section
        yield self._draw
        if self._is_example_requested:
            state = replace(section.state, files=section.make_example(), texts=section.example_texts, is_example=True)
            yield lambda: self._set_state(state)
        else:
            yield from section.generate_steps(section.state, experiment)

    def _handle_input(self, name: str, value: str) -> None:
        state, self._errors = self._section.state, []
        if name == "section" and value in self._sections:
            with unlocked():
                self._section.clear_results()
            self._section, self._is_example_requested = self._sections[value], False
            self.page.change()
        elif name == "example":
            self._is_example_requested = True
            self.page.change()
        elif name == "remove":
            role, _, file_name = value.partition("/")
            self._set_state(state.remove_file(role, file_name))
        elif name == "forget":
            self.drop_area.reset()
            self._set_state(UploadState(state.labels))

    def _add_file(self, file: Upload, role: str) -> None:
        # The user's files are never mixed with simulated ones.
        state = UploadState(self._section.state.labels) if self._section.state.is_example else self._section.state
        self._set_state(state.add_file(self._section.select_slot(state, file, role), file))

    def _set_text(self, name: str, text: str) -> None:
        if name in self._section.fields and text != self._section.state.texts.get(name, ""):
            self._set_state(self._section.state.set_text(name, text))

    def _set_state(self, state: UploadState) -> None:
        self._is_example_requested = False
        # Panel calls a widget's watcher without the document's lock, which a direct change to a plot requires.
        with unlocked():
            self._section.clear_results()
            self._section.set_state(state)
            self.page.change()

    def _show_errors(self, errors: list[str]) -> None:
        self._errors = errors
        self._draw()

    def _count_bytes(self) -> int:
        return sum(section.state.count_bytes() for section in self._sections.values())

    def _draw(self) -> None:
        choices = Markup("")
        for name, section in self._sections.items():
            section.main_card.visible = section.main_card is self._section.main_card
            is_open = section is self._section
            choices += _CHOICE.format(name, " checked" * is_open, section.title, section.question)
        self.files_card.show(self._section, self._errors)
        self._chooser.show(
            "Your files stay in the server's memory, for this browser tab alone. They are in no link, and are "
            "released when you close or reload it.",
            Markup('<div class="choices" role="radiogroup" aria-label="What you have">{}</div>').format(choices),
        )
