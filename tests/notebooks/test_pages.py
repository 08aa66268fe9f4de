"""The course as static pages."""

import copy
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from explorer.cli.commands.course_pages import write_pages
from tests.browser.driver import TIMEOUT_SECONDS, launch_chromium
from tests.notebooks.course import CHAPTERS, NAMES, find_cells, read_notebook

PLOT = "application/vnd.holoviews_exec.v0+json"
READ_CANVASES = "widget => widget.map((canvas) => canvas.toDataURL()).join()"
# Each of its states takes a training run, and there are too many to store.
LIVE_ONLY = "06-cosine-and-wpcml"


@pytest.fixture(scope="module")
def site(run_notebook, tmp_path_factory):
    notebooks = {name: copy.deepcopy(run_notebook(name) if name in CHAPTERS else read_notebook(name)) for name in NAMES}
    for notebook in notebooks.values():
        notebook.cells = [cell for cell in notebook.cells if cell not in find_cells(notebook, "test")]
    index = write_pages(notebooks, tmp_path_factory.mktemp("site"))
    with launch_chromium() as browser:
        yield browser, index


def check_controls_respond(page):
    """Each control changes the caption and the plots, and moving it back restores the caption."""
    widget = page.locator(".celltag_widget")
    widget.scroll_into_view_if_needed()
    caption, canvases = widget.locator(".readout div").last, widget.locator(".bk-Figure canvas")
    controls = [(each, "ArrowRight", "ArrowLeft") for each in widget.get_by_role("slider").all()]
    controls += [(each, "Space", "Space") for each in widget.get_by_role("checkbox").all()]
    assert controls
    text = caption.inner_text()
    for control, forward_key, back_key in controls:
        images = canvases.evaluate_all(READ_CANVASES)
        control.press(forward_key)
        expect(caption).not_to_have_text(text)
        page.wait_for_function(
            f"([all, old]) => ({READ_CANVASES})(all) != old", arg=[canvases.element_handles(), images]
        )
        control.press(back_key)
        expect(caption).to_have_text(text)


@pytest.mark.parametrize("name", NAMES)
def test_page_renders_and_responds_without_a_server(run_notebook, site, name):
    (browser, index), errors = site, []
    with browser.new_page(offline=True) as page:
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        local = ("file:", "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(local) or errors.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(index.as_uri())
        page.locator(f"a[href='{name}.html']").click()
        page.wait_for_url(f"**/{name}.html")
        assert page.locator("mjx-container svg").count() > 10
        assert page.locator("[data-mjx-error], mjx-container [fill=red]").count() == 0
        prose = "".join(page.locator(".jp-RenderedMarkdown").all_text_contents())
        assert not re.findall(r".{0,30}[$\\].{0,30}", prose)
        if name in CHAPTERS:
            outputs = [output for cell in run_notebook(name).cells for output in cell.get("outputs", [])]
            figure_count = sum(PLOT in output.get("data", {}) for output in outputs)
            figures = page.locator(".jp-OutputArea-output").filter(has=page.locator(".bk-Figure canvas"))
            figures.nth(figure_count - 2).wait_for()  # the first output of that type only loads the scripts
            assert page.locator("details").count() == 5 and not page.locator("details[open]").count()
            assert page.locator("audio").count() == 3 * name.startswith("02")
            if name != LIVE_ONLY:
                check_controls_respond(page)
    assert errors == []


def test_the_command_runs_notebooks_and_a_failure_leaves_the_old_pages(cli, tmp_path):
    source, site = tmp_path / "mine", tmp_path / "site é"
    source.mkdir()
    cells = [new_markdown_cell("# Sums\n\n[Back](a.ipynb)"), new_code_cell("print(6 * 7 * 1001)")]
    nbformat.write(new_notebook(cells=cells), source / "a.ipynb")
    process = cli("course-html", site, "--from", source)
    assert process.stderr.splitlines()[-1] == f"Wrote the course to {site / 'index.html'}."
    before = (site / "a.html").read_text("utf-8")
    assert "42042" in before and 'href="a.html"' in before and "Sums" in (site / "index.html").read_text("utf-8")

    nbformat.write(new_notebook(cells=[new_code_cell("1 / 0")]), source / "a.ipynb")
    assert "a.ipynb stopped with ZeroDivisionError" in cli("course-html", site, "--from", source, status=1).stderr
    assert (site / "a.html").read_text("utf-8") == before


@pytest.mark.parametrize(("content", "cause"), [(None, "no notebooks"), ("{", "not a notebook")])
def test_unusable_notebooks_are_rejected(cli, tmp_path, content, cause):
    if content:
        (tmp_path / "a.ipynb").write_text(content)
    assert cause in cli("course-html", tmp_path / "site", "--from", tmp_path, status=1).stderr


def test_a_page_that_the_command_did_not_write_is_never_replaced(cli, tmp_path):
    (page := tmp_path / "index.html").write_text("my home page")
    assert "is not a page of the course" in cli("course-html", tmp_path, status=1).stderr
    assert page.read_text() == "my home page"
