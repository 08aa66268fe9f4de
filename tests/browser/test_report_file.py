"""The HTML report, opened from disk with the network disabled."""

import numpy as np
import pytest

from explorer.experiments.report import Report
from explorer.files.ids import Ids
from explorer.files.source import Upload
from explorer.files.trials import TrialList
from explorer.plots.report import save_report

MARKUP = '</td></svg><img src="missing.png"><b id="user">{{ 7 * 7 }} $x^$ &amp;'
A4_PRINTABLE_PIXELS = 688


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    enrol, test = np.divmod(np.arange(20 * 100), 100)
    is_target = enrol == test // 5
    sides = (Ids.from_names(f"{MARKUP}{index}" for index in side) for side in (enrol, test))
    scores = np.random.default_rng(0).normal(2 * is_target, size=(2, len(test)))
    report = Report(
        TrialList(*sides, is_target=is_target),
        {MARKUP: scores[0], "a/" + "long" * 40 + "\x1b\udcff": scores[1]},
        (enrol, test // 5),
        {MARKUP: np.where(test % 2, MARKUP, "电话")},
        description=MARKUP,
        command=MARKUP,
        inputs=[Upload(MARKUP, b"")],
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    save_report(report, path)
    context, requests = browser.new_context(offline=True), []
    opened = context.new_page()
    opened.on("request", lambda request: requests.append(request.url))
    opened.goto(path.as_uri())
    yield opened
    context.close()
    assert requests == [path.as_uri()]


def test_user_text_stays_text(page):
    assert page.locator("img, script, #user").count() == 0
    for selector in ("main > p", ".legend li", "pre", "section:has-text('SHA-256') td", "tbody td"):
        assert page.locator(selector).first.text_content() == MARKUP
    assert page.get_by_role("cell", name=f"{MARKUP}=电话", exact=True).count() == 2
    assert page.locator("[aria-label='Worst trials'] td").nth(2).text_content().startswith(MARKUP)


def test_plots_are_visible_and_nothing_overflows_a_printed_page(page):
    page.set_viewport_size({"width": A4_PRINTABLE_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    boxes = [figure.bounding_box() for figure in page.locator("figure svg").all()]
    assert [box["height"] > 150 for box in boxes] == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == A4_PRINTABLE_PIXELS
