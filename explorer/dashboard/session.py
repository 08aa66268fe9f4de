"""One browser tab's page: its view, its uploaded data, and the job that keeps the open tab up to date."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import panel as pn
import param
from bokeh.document import Document
from panel.custom import JSComponent
from panel.io import unlocked
from panel.io.state import set_curdoc

from explorer.dashboard.components.card import read_assets
from explorer.dashboard.components.sidebar import OWN_DATA, Sidebar, find_disabled_settings
from explorer.dashboard.lessons import LESSONS, get_step_view, render_lesson
from explorer.dashboard.runner import Draw, Job, Runner, Steps
from explorer.dashboard.tabs import TABS
from explorer.dashboard.tabs.base import Tab
from explorer.dashboard.view import UploadedDataset, View, encode_query
from explorer.errors import InputError
from explorer.experiments import Experiment

_MIN_LARGE_DIMENSION = 200
_GRID_STYLE = """
:host { display: grid !important; grid-template-columns: repeat(12, minmax(0, 1fr)); gap: 12px; }
.scroll-button { display: none; }
"""
_OWN_DATA_MISSING = (
    "Your embeddings are not kept in a link or across a reload, so this is the bundled speech. "
    "Drop them again under Your data."
)
_OWN_DATA_LEFT = "This view is not on your embeddings. To return to them, choose Yours under Data."


class Bridge(JSComponent):
    """Carries the page's links, buttons and history to the server, and `state` and `lesson` back."""

    state = param.Dict(default={})
    lesson = param.String()

    _esm = read_assets("page.js")


class Session:
    """Runs on the event loop, except for the steps that it passes to its runner.

    Args:
        document: the session's.
        query: the URL's parameters.
        call_soon: schedules a function on the event loop with the document locked; safe from any thread.

    Attributes:
        bridge, sidebar, panels: hold the document's roots; one panel per tab, empty until it is first opened.
        view: what is shown.
        previous: the experiment before the latest gesture, if that changed only settings on the same data.
    """

    def __init__(self, document: Document, query: Mapping[str, str], call_soon: Callable[[Draw], None]) -> None:
        self._document, self._call_soon = document, call_soon
        self.bridge = Bridge(margin=0)
        self.bridge.on_msg(lambda event: self.handle_request(event.data))
        self.sidebar = Sidebar(self._handle_control)
        self.panels = {
            name: pn.Column(stylesheets=[_GRID_STYLE], sizing_mode="stretch_width", margin=0) for name in TABS
        }
        self.view = View()
        self.previous: Experiment | None = None
        self._experiment = Experiment()
        self._tabs: dict[str, Tab] = {}
        self._runner = Runner(self._schedule_draw, self._handle_status)
        self._own_experiment: Experiment | None = None
        self._source = self.view.settings.data
        # Source → its disabled settings, and the uncertainty that it has.
        self._traits_by_source: dict[str, tuple[dict[str, str], str]] = {}
        self._gesture: str | None = None
        self._requested_rank = self.view.settings.speaker_rank
        self._state: dict[str, Any] = {"request": 0}
        self._open(query)
        self._publish_state()

    def get_roots(self) -> dict[str, Any]:
        """Return the Panel objects that the template embeds, by name."""
        widgets = {name: each for control in self.sidebar.controls.values() for name, each in control.widgets.items()}
        return {**{f"tab_{name}": panel for name, panel in self.panels.items()}, **widgets, "bridge": self.bridge}

    def change(self, **changes: object) -> None:
        """Change the view, as a control would. With no ``changes``, run the open tab's steps again."""
        with self._batch_updates():
            self._apply_changes({name: str(value) for name, value in changes.items()})
            self._publish_state()

    def use_dataset(self, dataset: UploadedDataset | None) -> None:
        """Put every tab on the session's own ``dataset``, which gets a private cache; or with None, release it."""
        with self._batch_updates():
            if self._own_experiment is not None:
                # Their plots and exports may hold the earlier data.
                for name in [name for name, tab in self._tabs.items() if tab.uses_settings]:
                    del self._tabs[name]
                    self.panels[name].objects = []
            self._own_experiment = None if dataset is None else Experiment(dataset=dataset)
            self._traits_by_source.pop(OWN_DATA, None)
            self.sidebar.offer_own_data(dataset is not None)
            self.previous = None
            if dataset is not None:
                self.change(data=OWN_DATA, lesson="", step="", threshold="")
            else:
                self.change(**({"data": ""} if self._source == OWN_DATA else {}))

    def handle_request(self, request: Any) -> None:
        """Apply a message from the browser. One without changes follows a widget's change, and is only acknowledged."""
        match request:
            case {"request": int(number), "open": bool(is_link), "changes": dict(changes), "gesture": gesture}:
                texts = {str(name): str(value) for name, value in changes.items()}
                with self._batch_updates():
                    if is_link:
                        self._open(texts)
                    elif texts:
                        self._apply_changes(texts, gesture and str(gesture))
                    self._state["request"] = number
                    self._publish_state()

    def close(self, session_context: object) -> None:
        """Cancel the job and release the uploaded data."""
        self._runner.close()
        self._own_experiment, self.previous, self._experiment = None, None, Experiment()
        self._tabs.clear()
        self.panels.clear()

    def _handle_control(self, name: str, text: str, is_released: bool) -> None:
        # Releasing a slider repeats its last value.
        if self._gesture != name or self.view.apply_changes({name: text})[0] != self.view:
            with self._batch_updates():
                self._apply_changes({name: text}, gesture=name)
        if is_released:
            self._gesture = None

    def _open(self, query: Mapping[str, str]) -> None:
        """Show the view of a link: the opening view or a lesson's step, changed by the rest of ``query``."""
        was_on_own_data = self._source == OWN_DATA
        self._source = ""
        self._update(get_step_view(query), query)
        self._requested_rank = self.view.settings.speaker_rank
        if was_on_own_data and self._source != OWN_DATA:
            self._state["messages"].append(_OWN_DATA_LEFT)

    def _apply_changes(self, changes: Mapping[str, str], gesture: str | None = None) -> None:
        """Change the current view. Consecutive changes with the same ``gesture`` share one `previous`."""
        if changes.keys() == {"dimension"} and changes["dimension"].isdecimal():
            changes = {**changes, "speaker_rank": str(min(self._requested_rank, int(changes["dimension"])))}
        self._update(self.view, changes, gesture)
        if changes.keys() == {"speaker_rank"}:
            self._requested_rank = self.view.settings.speaker_rank

    def _update(self, start: View, changes: Mapping[str, str], gesture: str | None = None) -> None:
        view, source, messages = self._resolve_view(start, changes)
        own = self._own_experiment if source == OWN_DATA else None
        if source not in self._traits_by_source:
            default = own or Experiment(data=source)
            self._traits_by_source[source] = find_disabled_settings(default), default.settings.uncertainty
        disabled, uncertainty = self._traits_by_source[source]
        settings = view.settings.replace(**{name: view.settings.get_default(name) for name in disabled})
        view = replace(view, settings=settings)

        if source != self._source:
            self.previous, gesture = None, None
        elif settings != self.view.settings and (gesture is None or gesture != self._gesture):
            self.previous = self._experiment
        if settings != self.view.settings or gesture != self._gesture:
            self._gesture = gesture if settings != self.view.settings else None
        if (view.lesson, view.step) != (self.view.lesson, self.view.step):
            self.bridge.lesson = ""
        self.view, self._source = view, source
        self._experiment = own.replace(**vars(settings)) if own else Experiment(settings)

        tab = self._get_tab(view.tab)
        is_large = source == "simulated" and settings.dimension >= _MIN_LARGE_DIMENSION
        self._runner.start(self._generate_steps(tab, view, self._experiment), is_large)

        lesson_query = {"lesson": view.lesson, "step": str(view.step)} if view.lesson else {}
        base = get_step_view(lesson_query)
        query = lesson_query | view.format_query(base) | ({"data": OWN_DATA} if own else {})
        unused = tab.find_unused_settings(settings)
        self._state |= self.sidebar.update(
            settings.replace(uncertainty=uncertainty), source, disabled, unused, tab.shows_systems
        ) | {
            "query": encode_query(query),
            "tab": view.tab,
            "source": source,
            "in_lesson": view.lesson is not None,
            "differs_from_step": (view.settings, view.tab) != (base.settings, base.tab),
            "messages": messages,
        }

    def _resolve_view(self, start: View, changes: Mapping[str, str]) -> tuple[View, str, list[str]]:
        """The changed view, its source of data, and a message for each change that was ignored."""
        wants_own_data = changes.get("data", self._source) == OWN_DATA
        view, messages = start.apply_changes({**changes, "data": ""} if wants_own_data else changes)
        if view.tab not in TABS:
            messages.append(f"Ignored tab={view.tab[:60]}. tab must be one of {', '.join(TABS)}.")
            view = replace(view, tab=start.tab)
        if view.lesson and not (view.lesson in LESSONS and view.step <= len(LESSONS[view.lesson].steps)):
            messages.append(f"There is no step {view.step} of a lesson {view.lesson[:60]!r}. Pick one under Lessons.")
            view = replace(view, lesson=None, step=1)
        if wants_own_data and self._own_experiment is None:
            messages.append(_OWN_DATA_MISSING)
        source = OWN_DATA if wants_own_data and self._own_experiment else view.settings.data
        if start is self.view and (source == OWN_DATA) != (self._source == OWN_DATA):
            # The bundled data's γ and a threshold on its scores do not suit other embeddings, and the reverse.
            resets = {"gamma": "auto" if source == OWN_DATA else "", "threshold": ""}
            view = view.apply_changes({name: text for name, text in resets.items() if name not in changes})[0]
        return view, source, messages

    def _get_tab(self, name: str) -> Tab:
        if name not in self._tabs:
            self._tabs[name] = tab = TABS[name](self)
            for card in tab.cards:
                card.get_job_number = lambda: self._runner.job.number
            self.panels[name].objects = list(tab.cards)
        return self._tabs[name]

    def _generate_steps(self, tab: Tab, view: View, experiment: Experiment) -> Steps:
        steps = tab.steps(view, experiment)
        try:
            yield from islice(steps, 1)
        except InputError:
            yield from self._generate_lesson_step(view)
            raise
        yield from self._generate_lesson_step(view)
        yield from steps

    def _generate_lesson_step(self, view: View) -> Steps:
        if view.lesson and not self.bridge.lesson:
            text = str(render_lesson(view.lesson, view.step))
            yield lambda: setattr(self.bridge, "lesson", text)

    def _handle_status(self, job: Job) -> None:
        if job.error and self._tabs:
            for card in self._tabs[self.view.tab].cards:
                if not card.is_complete:
                    card.show_unavailable(job.error)
        self._publish_state(job)

    def _publish_state(self, reported: Job | None = None) -> None:
        """Send the browser the whole state. The version lets it discard a message that a newer one has overtaken."""
        job = self._runner.job
        if reported or self._state.get("job") != job.number:
            progress = job.progress if reported else ("Working", None)
            self._state |= {"job": job.number, "progress": progress, "error": job.error}
        self.bridge.state = self._state | {"version": self.bridge.state.get("version", 0) + 1}

    def _schedule_draw(self, draw: Draw) -> None:
        def run() -> None:
            with self._batch_updates():
                draw()

        self._call_soon(run)

    @contextmanager
    def _batch_updates(self) -> Iterator[None]:
        """Send all the changes made in this context as one message, which the browser paints once."""
        with set_curdoc(self._document), unlocked():
            yield
