"""The page's template, in which the session's widgets and tabs are embedded."""

import asyncio
from functools import cache

import jinja2
import panel as pn
from markupsafe import Markup

from explorer.dashboard.components.card import ASSETS, read_assets
from explorer.dashboard.components.controls import get_control_class, get_override_text
from explorer.dashboard.components.markup import render_text
from explorer.dashboard.components.sidebar import GROUPS
from explorer.dashboard.lessons import LESSONS
from explorer.dashboard.runner import Draw
from explorer.dashboard.session import Session
from explorer.dashboard.tabs import TABS
from explorer.dashboard.view import MAX_SYSTEM_COUNT
from explorer.dashboard.warm_up import warm_up


def open_page() -> Session:
    """Fill the current session's document from the query of its URL, and return the session."""
    document = pn.state.curdoc
    assert document is not None
    query = {name: values[-1].decode(errors="replace") for name, values in pn.state.session_args.items()}
    loop = asyncio.get_running_loop()
    # Panel can discard an update that is made while the page loads, so draws wait for that.
    loaded = loop.create_future()
    pn.state.onload(lambda: loaded.set_result(None))

    def call_soon(callback: Draw) -> None:
        # Added from another thread while a batch ends, a callback can be lost among the events that the batch holds.
        loop.call_soon_threadsafe(loaded.add_done_callback, lambda _: document.add_next_tick_callback(callback))

    session = Session(document, query, call_soon)
    pn.config.browser_info = False
    with document.models.freeze():
        for name, root in session.get_roots().items():
            root.server_doc(document, location=False)
            document.roots[-1].name = name
    document.title = "PLDA Explorer"
    document.template = _load_template()
    document.template_variables["state"] = session.bridge.state
    document.on_session_destroyed(session.close)
    warm_up()
    return session


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, trim_blocks=True)
    environment.filters |= {"text": render_text, "control": get_control_class, "override": get_override_text}
    environment.globals |= {
        "groups": GROUPS,
        "max_system_count": MAX_SYSTEM_COUNT,
        "tabs": TABS,
        "lessons": LESSONS,
        "style": Markup(read_assets("shared.css", "page.css")),
    }
    return environment.get_template("page.html")
