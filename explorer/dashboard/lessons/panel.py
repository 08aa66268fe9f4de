"""The open step of a lesson, as the page shows it."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.lessons.figures import Figures
from explorer.dashboard.lessons.texts import LESSONS
from explorer.dashboard.view import View
from explorer.experiments import Experiment

_PANEL = Markup(
    '<div class="row"><h2>{title}<span>Step {step} of {step_count}</span></h2>{buttons}</div><p>{text}</p>'
    "<details><summary>{question} <span>Answer</span></summary>{answer}</details>"
)
_LINK = Markup('<a class="button {}" href="?{}">{}</a>')


def get_step_view(query: Mapping[str, str]) -> View:
    """Return the view of the step that ``query`` names by ``lesson`` and ``step``, or else the opening view."""
    view, _ = View().apply_changes({name: query[name] for name in query.keys() & {"lesson", "step"}})
    steps = LESSONS[view.lesson].steps if view.lesson in LESSONS else ()
    return view.apply_changes(dict(parse_qsl(steps[view.step - 1].query)))[0] if view.step <= len(steps) else View()


def render_lesson(name: str, number: int) -> Markup:
    """Render step ``number`` of the lesson ``name``. Its figures are those of its own settings, not the reader's."""
    lesson, names = LESSONS[name], list(LESSONS)

    def render_link(label: str, step: int, target: str = name, style: str = "") -> Markup:
        return _LINK.format(style, f"lesson={target}&step={step}", label)

    buttons = [render_link("Restore this step", number, style="restore")]
    buttons += [render_link("Back", number - 1)] * (number > 1)
    if number < len(lesson.steps):
        buttons.append(render_link("Next", number + 1, style="primary"))
    elif later := names[names.index(name) + 1 :]:
        buttons.append(render_link("Next lesson", 1, later[0], "primary"))
    buttons.append(markup.render_button("Close", lesson="", step=""))
    figures = Figures(Experiment(get_step_view({"lesson": name, "step": str(number)}).settings))
    text, question, answer = map(markup.render_text, lesson.steps[number - 1].format_texts(figures))
    return _PANEL.format(
        title=lesson.title,
        step=number,
        step_count=len(lesson.steps),
        buttons=Markup("").join(buttons),
        text=text,
        question=question,
        answer=answer,
    )
