import pytest

from explorer.dashboard.components.markup import format_signed
from explorer.datasets.clips import list_clips
from explorer.experiments.playground import Trial

# The view of the plot that has a renderer of this name.
FIND_PLOT = """(name) => [...Bokeh.index.all_views()].find(
  (view) => view.frame && view.model.renderers.some((renderer) => renderer.name === name))"""
GET_COLUMN = f"""([name, column]) => [...({FIND_PLOT})(name).model.renderers.find(
  (renderer) => renderer.name === name).data_source.get(column)].map((row) => row.length ? row[0] : row)"""
GET_PIXEL = f"""([x, y]) => {{
  const view = ({FIND_PLOT})("utterances"), box = view.el.getBoundingClientRect()
  return [box.left + view.frame.x_scale.compute(x), box.top + view.frame.y_scale.compute(y)]
}}"""


def test_contours_redraw_during_a_drag_and_other_plots_pan_and_zoom(open_page):
    driver = open_page("tab=playground")
    page = driver.page
    initial_contours = page.evaluate(GET_COLUMN, ["zero_contours", "xs"])
    page.mouse.move(*page.evaluate(GET_PIXEL, Trial().enrol))
    page.mouse.down()
    page.mouse.move(*page.evaluate(GET_PIXEL, (1.5, -0.8)), steps=5)
    page.wait_for_function(f"""({GET_COLUMN})(["utterances", "x"])[0] > 1.45""")
    contours = page.evaluate(GET_COLUMN, ["zero_contours", "xs"])
    assert all(now != before for now, before in zip(contours, initial_contours, strict=True))
    page.mouse.up()
    enrol, test = zip(*(page.evaluate(GET_COLUMN, ["utterances", axis]) for axis in "xy"), strict=True)
    assert enrol == pytest.approx((1.5, -0.8), abs=0.05) and test == Trial().test
    score = format_signed(Trial(enrol=enrol).compute_contours("fp").score)
    driver.get_card("Its scores").get_by_role("cell", name=score).first.wait_for()

    limits = f"""() => {{ const {{start, end}} = ({FIND_PLOT})("outlines").frame.x_range; return [start, end] }}"""
    driver.get_card("Q_Λ, paper's basis").locator(".content").hover()
    start, end = page.evaluate(limits)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    page.wait_for_function(f"({limits})()[1] - ({limits})()[0] < {0.95 * (end - start)}")
    start, _ = page.evaluate(limits)
    box = driver.get_card("Q_Λ, paper's basis").locator(".content").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    page.wait_for_function(f"({limits})()[0] < {start - 0.1}")


def test_the_players_decode_the_chosen_audio_and_the_verdict_changes(open_page):
    driver = open_page("tab=listen")
    page, verdict = driver.page, driver.get_card("Same speaker?")
    verdict.get_by_text("one speaker, +").first.wait_for()
    picker = driver.get_card("Pick two recordings")
    picker.get_by_label("Test", exact=True).select_option(index=len(list_clips()) - 2)
    verdict.get_by_text("two speakers, −").first.wait_for()
    picker.get_by_role("slider", name="Duration of each").press("ArrowLeft")
    picker.get_by_text("Duration of each: 3 s").wait_for()
    player = driver.get_card("Test").locator("audio").element_handle()
    page.wait_for_function("(audio) => Math.abs(audio.duration - 3) < 0.01", arg=player)
    player.evaluate("(audio) => audio.play()")
    page.wait_for_function("(audio) => audio.currentTime > 0", arg=player)
