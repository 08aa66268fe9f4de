"""``python -m tests.benchmarks.page``: the dashboard against a Panel page of one slider and one Bokeh line.

Both pages are operated by real key presses, in turn, and timed by the same script: from the press to the end of the
first paint of the new curve. Every timed change goes to settings that the server has not seen. ``--class`` instead
puts 30 browsers on one server, three times over.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.browser.classroom import run_counting_server, simulate_concurrent_sessions
from tests.browser.driver import PageDriver, launch_chromium, run_server

PLAIN_PAGE = """
import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

x = np.linspace(0, 10, 300)
source = ColumnDataSource({"x": x, "y": np.sin(x)})
plot = figure(width=600, height=400)
plot.line("x", "y", source=source, name="curves")
slider = pn.widgets.FloatSlider(start=1, end=100, step=0.1)
slider.param.watch(lambda event: source.update(data={"x": x, "y": np.sin(event.new * x)}), "value")
pn.Column(slider, pn.pane.Bokeh(plot)).servable()
"""

# Notes when a key went down, and when each new set of curves had been painted.
TIMER_SCRIPT = """
window.watch = {pressed: 0, paints: []}
addEventListener("keydown", (event) => (window.watch = {pressed: event.timeStamp, paints: []}), true)
const poll = setInterval(() => {
  for (const view of window.Bokeh?.index?.all_views() ?? []) {
    if (!view.repainted) continue
    const source = view.model.renderers.find((renderer) => renderer.name === "curves")?.data_source
    if (!source) continue
    clearInterval(poll)
    let painted = null
    const note = () => {
      if (painted === source.data || !source.get_length()) return
      painted = source.data
      watch.paints.push({time: performance.now() - watch.pressed, curves: source.get_length()})
    }
    view.repainted.connect(note)
    if (view.has_finished()) note()
    return
  }
}, 5)
"""
PROGRESS = """() => new Promise((resolve) => {
  const look = () => getComputedStyle(document.querySelector("#progress")).visibility === "visible"
    ? resolve(performance.now() - watch.pressed) : requestAnimationFrame(look)
  look()
})"""

# What is timed: the control, the key, and the target ratio to the plain page.
CHANGES = {
    "Q_Γ off": ("q_gamma", "Space", 2.5),
    "Q_Λ off": ("q_lambda", "Space", 2.5),
    "Enrolment duration": ("enrol_duration", "ArrowRight", 2.5),
    "Test duration": ("test_duration", "ArrowRight", 2.5),
    "β, provisional": ("beta", "ArrowRight", 5),
    "γ, provisional": ("gamma", "ArrowLeft", 5),
    "Training duration, provisional": ("train_duration", "ArrowLeft", 5),
    "γ to its smallest, provisional": ("gamma", "Home", 5),
    "Q_Y off, provisional": ("q_y", "Space", 5),
}
TARGETS = {label: change[2] for label, change in CHANGES.items()} | {
    "Exact FP-PLDA, provisional": 5,
    "Simulator at M = 400, progress": 5,
    "Simulator at M = 400, result": 100,
    "First paint": 2,
}
SYSTEM_COUNT = 3


def wait_for_paint(page):
    """Milliseconds from the last key press, or from the start of loading, to the paint that has every curve."""
    found = f"watch.paints.find((paint) => paint.curves >= {SYSTEM_COUNT})?.time"
    return page.wait_for_function(found, polling=100).json_value()


def open_timed_page(browser, url):
    driver = PageDriver(browser, url)
    driver.page.add_init_script(TIMER_SCRIPT)
    driver.page.goto(url)
    return driver, wait_for_paint(driver.page)


def measure_repaints(browser, rounds):
    ours, plain = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        (script := Path(directory, "plain.py")).write_text(PLAIN_PAGE)
        with run_server() as server, run_server("-m", "panel", "serve", script, "--address", "127.0.0.1") as other:
            plain_url = f"http://localhost:{other.port}/plain"
            (driver, _), (simple, _) = open_timed_page(browser, server.url), open_timed_page(browser, plain_url)

            def time_change(label, control, key):
                simple.page.locator(".noUi-handle").press("ArrowRight")
                plain[label].append(wait_for_paint(simple.page))
                driver.get_input(control).press(key)
                if control == "dimension":
                    ours[progress := label.replace("result", "progress")].append(driver.page.evaluate(PROGRESS))
                    plain[progress].append(plain[label][-1])
                ours[label].append(wait_for_paint(driver.page))
                driver.wait_until_idle()

            for seed in range(1, rounds + 1):
                driver.open(f"seed={seed}")
                for label, (control, key, _) in CHANGES.items():
                    time_change(label, control, key)
                    if key == "Space":
                        driver.press(control, key)
                driver.open(f"seed={seed}&duration=3:20&q_gamma=false&q_lambda=false")
                time_change("Exact FP-PLDA, provisional", "q_y", "Space")
                if seed <= 3:
                    driver.open(f"seed={seed}&data=simulated&dimension=200&speaker_rank=120")
                    time_change("Simulator at M = 400, result", "dimension", "ArrowRight")
            for _ in range(rounds):
                for times, url in ((ours, server.url), (plain, plain_url)):
                    new_driver, milliseconds = open_timed_page(browser, url)
                    times["First paint"].append(milliseconds)
                    time.sleep(1)
                    new_driver.page.close()
            assert not driver.errors, driver.errors

    print("| Change | Ours, ms | Plain page, ms | Ratio | At most | Met |\n| --- | --: | --: | --: | --: | --- |")
    for label, target in TARGETS.items():
        mine, theirs = median(ours[label]), median(plain[label])
        met = "yes" if mine <= target * theirs else "no"
        print(f"| {label} | {mine:.0f} | {theirs:.0f} | {mine / theirs:.2f} | {target} | {met} |")


def measure_classes(browser):
    print("| Class of 30 | Results computed twice | Peak MB | MB after they left |\n| --- | --: | --: | --: |")
    with run_counting_server() as server:
        for number, test_seconds in enumerate((2, 5, 10), 1):
            load = simulate_concurrent_sessions(browser, server, 30, test_seconds)
            print(
                f"| {number} | {load.recomputed_count} | {load.peak_megabytes:.0f} | {load.megabytes_after:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--class", dest="whole_class", action="store_true")
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 21), metavar="1..20")
    arguments = parser.parse_args()
    with launch_chromium() as running:
        measure_classes(running) if arguments.whole_class else measure_repaints(running, arguments.rounds)
