import pytest

from explorer.dashboard.view import PAGE_SETTINGS
from explorer.evaluation import normal_deviate
from explorer.experiments import Experiment

TABLE = "Errors and costs"

# A plot, by the start of its x axis's label; the DET plot's lines, by their renderer's name; and a point's pixel.
PLOT = """(label) => [...Bokeh.index.all_views()].find(
  (view) => view.frame && view.el.checkVisibility() && view.model.below[0]?.axis_label.startsWith(label))"""
LINES = f"""(name) => ({PLOT})("False accepts").model.renderers.find((renderer) => renderer.name === name)
  .data_source.get("ys").map((ys) => [...ys].join())"""
PIXEL = f"""([label, x, y]) => {{
  const view = ({PLOT})(label), box = view.el.getBoundingClientRect()
  return [box.left + view.frame.x_scale.compute(x), box.top + view.frame.y_scale.compute(y)]
}}"""


def read_lines(driver, name="curves"):
    return set(driver.page.evaluate(LINES, name))


def read_errors(driver):
    return [row[:3] for row in driver.read_cells(TABLE)]


def compute_errors(**settings):
    experiment = Experiment(**settings)
    results = {name: experiment.evaluation(name) for name in experiment.settings.system_names}
    cost = experiment.settings.cost
    return [[name, f"{100 * result.eer:.2f} %", f"{result.min_dcf(cost):.3f}"] for name, result in results.items()]


def test_the_code_dialog_and_the_csv_belong_to_the_cards_settings(open_page):
    driver = open_page("test_duration=2&cost=voxsrc&systems=plda")
    driver.get_card(TABLE).locator("[data-tool=Code]").click()
    command = driver.page.locator("#code[open] #command").inner_text()
    assert command == "plda-explorer compare --systems plda --test-duration 2 --cost voxsrc"
    driver.page.keyboard.press("Escape")
    (record,) = driver.download_records(TABLE)
    assert driver.last_file_name == "errors-and-costs.csv" and "test_duration=2 " in record["Settings"]
    assert read_errors(driver) == [["plda", f"{float(record['EER %']):.2f} %", f"{float(record['minDCF']):.3f}"]]
    driver.get_card("Scores").locator("[data-tool=Code]").click()
    assert "at_threshold" in driver.page.locator("#code[open] #python").inner_text()
    assert driver.page.locator("#command").is_hidden()


def test_every_control_changes_the_curves_and_the_numbers_by_keyboard(open_page):
    switches = ("q_gamma", "q_gamma", "q_lambda", "q_lambda", "q_y", "q_y", "same_gender")
    presses_by_query = {
        "": [
            *((name, "ArrowRight") for name in ("enrol_duration", "test_duration", "basis", "pairs", "seed")),
            *((name, "ArrowRight") for name in ("enrol_condition", "test_condition", "train_condition")),
            *((name, "Space") for name in switches),
            *(("train_duration", "Home"), ("kappa", "End"), ("beta", "Home"), ("gamma", "End")),
        ],
        "data=simulated&dimension=50&speaker_rank=20&systems=plda-shrinkage&within_shrinkage=0&between_shrinkage=0": [
            *(("speaker_rank", "ArrowLeft"), ("dimension", "ArrowLeft"), ("heavy_tails", "End"), ("mismatch", "End")),
            *(("within_shrinkage", "End"), ("between_shrinkage", "End")),
        ],
    }
    pressed = {name for presses in presses_by_query.values() for name, _ in presses}
    assert pressed | {"cost", "systems", "data"} == set(PAGE_SETTINGS)
    for query, presses in presses_by_query.items():
        driver = open_page(query)
        for name, key in presses:
            curves, numbers = read_lines(driver), read_errors(driver)
            new_curves = read_lines(driver.press(name, key))
            assert new_curves != curves and read_errors(driver) != numbers, name
            assert read_lines(driver, "ghosts") == curves - new_curves, name
        assert read_errors(driver) == compute_errors(**driver.query)

    numbers = read_errors(driver)
    assert read_errors(driver.press("cost", "ArrowDown")) != numbers
    driver.click("[popovertarget=picker]").click("#picker label:has-text('oracle')").page.keyboard.press("Escape")
    assert read_errors(driver) == compute_errors(**driver.query) and read_errors(driver)[-1][0] == "oracle"
    assert "LibriSpeech" in driver.press("data", "ArrowRight").get_card(TABLE).inner_text()
    assert read_lines(driver, "ghosts") == set()


def test_rapid_changes_end_on_the_last(open_page):
    driver = open_page("test_duration=0.5:60&gamma=0.01")
    for _ in range(6):
        for name, key in (("test_duration", "ArrowRight"), ("seed", "ArrowRight"), ("gamma", "ArrowRight")):
            driver.get_input(name).press(key)
        driver.get_input("q_gamma").click()
    expected = {"test_duration": "8:60", "seed": "6", "gamma": "0.04"}
    assert driver.wait_until_idle().query == expected
    assert read_errors(driver) == compute_errors(**expected)


def test_a_drag_leaves_the_curves_before_it_as_ghosts(open_page):
    driver = open_page("systems=plda&duration=10")
    curves, mouse = read_lines(driver), driver.page.mouse
    for name, selector in (("test_duration", ".noUi-base"), ("seed", ".noUi-handle")):
        driver.get_input(name).scroll_into_view_if_needed()
        box = driver.page.locator(f"[data-widget={name}] {selector}").bounding_box()
        mouse.move(box["x"] + 2, box["y"] + box["height"] / 2)
        mouse.down()
        for offset in (20, 35, 50):
            mouse.move(box["x"] + offset, box["y"] + box["height"] / 2)
            driver.wait_until_idle()
        mouse.up()
        assert read_lines(driver.wait_until_idle(), "ghosts") == curves != read_lines(driver), name
        assert ":" not in driver.query[name]
        curves = read_lines(driver)
    assert read_lines(driver.click("#reset"), "ghosts") == set()


def test_duration_thumbs_do_not_cross_and_whole_keeps_the_range(open_page):
    driver = open_page("systems=plda&test_duration=2:3")
    assert (
        driver.press("test_duration", "ArrowRight").press("test_duration", "ArrowRight").query["test_duration"] == "3"
    )
    assert driver.press("test_duration", "ArrowRight", index=1).query["test_duration"] == "3:5"
    assert driver.click("[data-control=test_duration] .check > span").query["test_duration"] == "whole"
    assert driver.press("test_duration_override", "Space").query["test_duration"] == "3:5"
    assert driver.get_input("test_duration").get_attribute("aria-valuetext") == "3–5 s"


def test_a_slow_change_dims_the_old_figures_and_hides_their_downloads_until_it_is_cancelled(open_page):
    driver = open_page("data=simulated&dimension=20&speaker_rank=10&systems=plda")
    driver.page.evaluate("history.pushState(null, '', '?data=simulated&dimension=600&speaker_rank=200&systems=fp')")
    driver.page.evaluate("dispatchEvent(new PopStateEvent('popstate'))")
    driver.page.locator(".card.stale [data-tool=CSV]").first.wait_for(state="attached")
    assert driver.page.locator("[data-tool]:visible").count() == 0 and driver.page.locator("#progress").is_visible()
    assert read_errors(driver.click("#reset")) == compute_errors()


def test_dragging_the_threshold_moves_the_rates(open_page):
    driver, result = open_page(), Experiment().evaluation("plda")
    bins, mouse = result.histograms(), driver.page.mouse
    start, end, height = bins.edges[45], bins.edges[30], 0.5
    mouse.move(*driver.page.evaluate(PIXEL, ["Score of", start, height]))
    mouse.down()
    mouse.move(*driver.page.evaluate(PIXEL, ["Score of", end, height]), steps=8)
    mouse.up()
    distance = f"Math.abs(parseFloat(new URLSearchParams(location.search).get('threshold')) - ({end}))"
    driver.page.wait_for_function(f"{distance} < {(bins.edges[1] - bins.edges[0]) / 2}")
    point = result.at_threshold(float(driver.wait_until_idle().query["threshold"]))
    figures = driver.get_card("Scores").locator("dd").all_inner_texts()
    assert [float(text.split()[0]) for text in figures[1:]] == pytest.approx(
        [100 * point.miss_rate, 100 * point.false_accept_rate, point.miss_rate + 9.9 * point.false_accept_rate],
        abs=0.01,
    )


def test_the_scores_follow_a_switch_and_their_threshold_still_responds(open_page):
    driver = open_page()
    scores = driver.get_card("Scores")
    scores.get_by_role("button", name="fp-gly").click()
    for name in ("fp-gy", "fp-gly"):
        driver.wait_until_idle().press("q_lambda", "Space")
        assert scores.locator("[aria-pressed=true]").all_inner_texts() == [name, "Least cost"]
        before = scores.locator("dd").all_inner_texts()
        scores.get_by_label("Threshold", exact=True).press("PageDown")
        assert "threshold" in driver.wait_until_idle().query and scores.locator("dd").all_inner_texts() != before


def test_hovering_a_curve_gives_its_threshold_and_both_rates(open_page):
    driver, result = open_page("systems=plda"), Experiment().evaluation("plda")
    point = result.at_false_accept_rate(0.02)
    position = normal_deviate([point.false_accept_rate, point.miss_rate]).tolist()
    driver.page.mouse.move(*driver.page.evaluate(PIXEL, ["False accepts", *position]), steps=3)
    values = driver.page.locator(".bk-tooltip-row-value")
    values.first.wait_for()
    name, *numbers = values.all_inner_texts()[:4]
    assert name == "plda"
    assert [float(text.replace("−", "-")) for text in numbers] == pytest.approx(
        [point.threshold, 100 * point.false_accept_rate, 100 * point.miss_rate], rel=0.15, abs=0.3
    )


def test_the_table_tells_a_significant_difference_from_noise(open_page):
    rows = open_page("systems=plda,plda-naive,cosine&test_condition=telephone").read_cells(TABLE)
    verdicts = [row[3] for row in rows]
    assert verdicts[0] == "–" and verdicts[1].startswith("not significant") and verdicts[2].startswith("worse +")
    assert rows[2][4] == "–"  # a cosine is no likelihood ratio


def test_clicking_the_map_sets_beta_and_gamma(open_page):
    driver = open_page("tab=wpcml&data=simulated&dimension=20&speaker_rank=10")
    cells = driver.download_records("Held-out minCllr")
    beta, gamma = (sorted({float(cell[name]) for cell in cells})[index] for name, index in (("β", 3), ("γ", 1)))
    spectrum = driver.download_records("The spectrum of M")
    driver.page.mouse.click(*driver.page.evaluate(PIXEL, ["γ", 1, 3]))
    driver.page.wait_for_url(f"**gamma={gamma:g}*")
    shown = driver.wait_until_idle().page.locator("#value-beta, #value-gamma").all_inner_texts()
    assert shown == [f"{beta:g}", f"{gamma:g}"] and driver.download_records("The spectrum of M") != spectrum
