import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe

from explorer.dashboard.lessons import LESSONS
from explorer.dashboard.server import APP_FILE
from tests.browser.classroom import run_counting_server, simulate_concurrent_sessions
from tests.browser.driver import TIMEOUT_SECONDS, run_server

TABLE = "Errors and costs"
RESULT_TABS = ("compare", "duration", "cost", "inside", "wpcml")
# Cards that are unfinished, uncaptioned, too wide for their column or on top of another.
FIND_BROKEN_CARDS = """(cards) => cards.flatMap((card) => {
  const box = card.getBoundingClientRect(), plot = card.querySelector(".content[role=img]")?.getBoundingClientRect()
  const overlaps = (other) => other !== card && ((b) =>
    b.left < box.right && box.left < b.right && b.top < box.bottom && box.top < b.bottom)(other.getBoundingClientRect())
  const isBroken = card.matches(".waiting, .stale, .empty") || card.querySelector(".pending")
    || !card.querySelector(".caption").textContent || !card.querySelector("[data-tool=CSV]")
    || [card, ...card.querySelectorAll(".scroll")].some((part) => part.scrollWidth > part.clientWidth + 1)
    || box.right > innerWidth || plot?.height < 150 || cards.some(overlaps)
  return isBroken ? [card.dataset.card] : []
})"""


def find_serious_violations(page):
    found = Axe().run(page).response["violations"]
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


@pytest.mark.parametrize(("size", "dark"), [((1280, 720), False), ((1920, 1080), True)])
def test_every_tab_is_complete_and_accessible(open_page, size, dark):
    driver = open_page("data=simulated&dimension=20&speaker_rank=10", size=size, dark=dark)
    for tab in RESULT_TABS:
        cards = driver.open_tab(tab).page.locator("[data-panel]:not([hidden]) .card")
        assert cards.count() >= 3 and cards.evaluate_all(FIND_BROKEN_CARDS) == [], tab
        assert find_serious_violations(driver.page) == [], tab
    driver.open("lesson=det&step=2")
    for opener in ("[popovertarget=picker]", "[popovertarget=lessons]", "[data-tool=Code] >> nth=0"):
        driver.click(opener).page.locator(":popover-open, dialog[open]").wait_for()
        assert find_serious_violations(driver.page) == [], opener
        driver.page.keyboard.press("Escape")


def test_the_url_restores_the_view_and_back_and_reset_work(open_page):
    first = open_page()
    opening = first.read_cells(TABLE)
    first.press("q_gamma", "Space").press("test_duration", "ArrowLeft", index=1).press("kappa", "End")
    first.get_card("Scores").get_by_role("button", name="wpcml-n").click()
    first.wait_until_idle().get_card("Scores").get_by_label("Threshold", exact=True).press("PageDown")
    first.wait_until_idle()
    second = open_page(first.page.url.partition("?")[2])
    for part in ("aside", "[data-card=Scores]"):
        assert second.page.locator(part).inner_text() == first.page.locator(part).inner_text()
    assert second.read_cells(TABLE) == first.read_cells(TABLE) != opening
    assert not second.get_input("q_gamma").is_checked()

    query = first.query
    assert first.open_tab("inside").query == query | {"tab": "inside"}
    assert first.click("#reset").query == {} and first.read_cells(TABLE) == opening
    first.page.go_back()
    first.get_card("Precision Γ").wait_for()
    assert first.wait_until_idle().query == query | {"tab": "inside"}


def test_an_invalid_url_parameter_gets_a_message_as_text_and_the_rest_is_kept(open_page):
    driver = open_page("dimension=100000&gamma=1e-9&tab=nowhere&seed=2&theme=x&systems=<img src=x onerror=alert(1)>")
    assert len(driver.messages) == 5 and any("<img src=x" in problem for problem in driver.messages)
    assert driver.query == {"seed": "2"} and len(driver.read_cells(TABLE)) == 3
    assert driver.press("seed", "ArrowLeft").messages == []


def test_plots_download_as_png_and_as_vectors_on_white(open_page):
    driver = open_page(dark=True)
    picture = driver.download("DET curves", "PNG")
    assert picture.startswith(b"\x89PNG") and len(picture) > 20_000
    drawing = driver.download("DET curves", "SVG")
    texts = {node.text for node in ElementTree.fromstring(drawing).iter() if node.tag.endswith("text")}
    assert {"False accepts (%)", "plda", "wpcml-n"} <= texts
    assert re.search(rb"stroke: #0077bb", drawing) and b"<image" not in drawing
    assert driver.press("q_gamma", "Space").read_cells(TABLE)[1][0] == "fp-ly"


def test_the_theme_button_repaints_the_plots_and_is_remembered(open_page):
    page = open_page().page
    brightness = """() => [...Bokeh.index.all_views()].find((view) => view.frame)
        .canvas_view.primary.ctx.getImageData(2, 2, 1, 1).data[0]"""
    assert page.evaluate(brightness) > 200
    page.locator("#theme").click()
    page.wait_for_function(f"({brightness})() < 60")
    page.reload()
    assert page.locator("html").get_attribute("data-theme") == "dark"


def test_next_leads_through_a_lesson_and_into_the_following_one(open_page):
    driver = open_page().click("[popovertarget=lessons]").click("#lessons a >> nth=0")
    first, second, *_ = LESSONS.values()
    for lesson, number in [*((first, number) for number in range(1, len(first.steps) + 1)), (second, 1)]:
        heading = driver.page.locator("#lesson h2", has_text=f"Step {number} of").inner_text()
        assert lesson.title in heading and driver.messages == []
        if lesson is first:
            driver.page.keyboard.press("Enter")  # Next keeps the focus
            driver.page.locator("#lesson h2", has_not_text=heading).wait_for()
    assert driver.wait_until_idle().page.get_by_text("Restore this step").is_hidden()
    driver.click("#lesson summary").press("seed", "End")
    assert driver.page.locator("#lesson details[open]").is_visible()
    assert "seed" not in driver.click("text=Restore this step").query
    assert driver.click("#lesson button:text('Close')").page.locator("#lesson").is_hidden()


def test_a_hint_adds_the_system_that_a_control_needs(open_page):
    driver = open_page("systems=plda")
    assert "No picked system uses these" in driver.page.locator("#hint-WPCML").inner_text()
    assert [row[0] for row in driver.click("#hint-WPCML button").read_cells(TABLE)] == ["plda", "wpcml-n"]
    assert driver.page.locator("#hint-WPCML").is_hidden()


def test_own_embeddings_survive_back_and_a_reload_says_that_they_are_gone(open_page):
    driver = open_page("tab=your-data")
    driver.page.get_by_role("button", name="Try simulated files").click()
    driver.page.get_by_role("button", name="Compare back ends").click()
    rows = driver.wait_until_idle().read_cells(TABLE)
    driver.open_tab("your-data").page.go_back()
    driver.get_card(TABLE).wait_for()
    assert driver.wait_until_idle().read_cells(TABLE) == rows and driver.query["data"] == "own"
    driver.page.reload()
    assert "Drop them again" in driver.wait_until_idle().messages[0]


def test_the_page_recovers_when_a_jobs_last_status_does_not_arrive(open_page):
    driver, replaced = open_page("systems=plda"), []

    def forward_messages(socket):
        def forward(message):
            if not replaced and isinstance(message, str) and '["progress",null]' in message:
                replaced.append(message := message.replace('["progress",null]', '["progress",["Lost",null]]'))
            socket.send(message)

        socket.connect_to_server().on_message(forward)

    driver.page.route_web_socket("**/ws*", forward_messages)
    driver.open("systems=plda")
    assert replaced and driver.page.locator("#progress").is_hidden()


def test_it_also_runs_under_panel_serve(open_page):
    with run_server("-m", "panel", "serve", APP_FILE, "--address", "127.0.0.1") as server:
        driver = open_page("test_duration=2", url=f"http://localhost:{server.port}/{Path(APP_FILE).stem}")
        before = driver.read_cells(TABLE)
        assert driver.press("q_lambda", "Space").read_cells(TABLE)[1][:2] != before[1][:2]
        driver.page.close()
        assert "Traceback" not in server.output


def test_ctrl_c_stops_the_server_during_a_job_and_the_page_says_so(open_page):
    with run_server() as server:
        page = open_page("data=simulated&systems=plda", url=server.url).page
        page.locator("[data-widget=dimension] .noUi-handle").press("End")
        page.locator("#progress", has_text="Simulating").wait_for()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(TIMEOUT_SECONDS) == 0 and "Traceback" not in server.output
        page.locator("#lost").wait_for()


def test_a_small_class_shares_results_stays_isolated_and_is_released(browser):
    with run_counting_server() as server:
        load = simulate_concurrent_sessions(browser, server, 3)
        assert "Traceback" not in server.output
    assert load.recomputed_count == 0 and load.peak_megabytes < 1024
