"""The Your data tab in a browser: transfers, downloads and the release of uploads."""

import io
import json
import signal
import zipfile
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from explorer.experiments.example_files import make_example_embeddings
from tests.browser.driver import TIMEOUT_SECONDS, run_server, wait_until

HTML = "<img src=x onerror=alert(1)>"

# It runs no garbage collection, so it also lists the objects that are unreachable but still in memory.
REPORTING_SERVER = """
import gc, json, signal
from explorer.cli import main
from explorer.compute.cache import SHARED

def print_objects(*_):
    attributes = {"Upload": "name", "TrialList": "name", "OwnDataset": "label"}
    objects = ((type(item).__name__, item) for item in gc.get_objects())
    listed = [[kind, getattr(item, attributes[kind], "")] for kind, item in objects if kind in attributes]
    is_shared = "OwnDataset" in repr(list(SHARED._entries))
    print("OBJECTS", json.dumps({"objects": listed, "is_shared": is_shared}), flush=True)

signal.signal(signal.SIGUSR1, print_objects)
main()
"""
DROP_SCRIPT = """(target, files) => {
  const dataTransfer = new DataTransfer()
  for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name, {type: "text/plain"}))
  target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, composed: true, cancelable: true}))
}"""


@pytest.fixture(scope="module")
def server():
    with run_server("-c", REPORTING_SERVER, "--no-browser") as running:
        yield running


def select_section(driver, section):
    driver.page.locator(f"[name=section][value={section}]").click()
    driver.page.locator(f"[name=section][value={section}][checked]").wait_for()
    return driver.wait_until_idle()


def wait_for_text(driver, heading, text):
    driver.get_card(heading).get_by_text(text).first.wait_for()
    driver.wait_until_idle()


def drop_files(driver, files, selector="main"):
    driver.page.locator(selector).evaluate(DROP_SCRIPT, files)
    for name in files:
        wait_for_text(driver, "Files", name)


def download_file(driver, label):
    with driver.page.expect_download() as download:
        driver.page.get_by_role("button", name=label).click()
    return Path(download.value.path()).read_bytes()


def assert_accessible(driver):
    # A transferred file fades out, at a low contrast.
    expect(driver.page.locator(".filepond--item")).to_have_count(0, timeout=1000 * TIMEOUT_SECONDS)
    violations = Axe().run(driver.page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert not serious, [
        (each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]
    ]


def test_the_other_tabs_work_on_dropped_embeddings(open_page):
    driver, files = open_page().open_tab("your-data"), make_example_embeddings()
    archive = zipfile.ZipFile(io.BytesIO(download_file(driver, "Save the simulated files")))
    assert {name: archive.read(name) for name in archive.namelist()} == {f.name: f.data for f in files.values()}

    drop_files(driver, {f"{HTML}.txt": files["vectors"].data.decode()})
    wait_for_text(driver, "Your embeddings", f"No speakers are known for {HTML}.txt")
    drop_files(driver, {"labels": files["speakers"].data.decode()}, "[data-role=utt2spk]")
    wait_for_text(driver, "Your embeddings", f"now work on {HTML}.txt")
    assert_accessible(driver)

    driver.click("text=Compare back ends on them")
    systems = [record["System"] for record in driver.download_records("Errors and costs")]
    assert systems == ["cosine", "cosine-lda", "plda", "wpcml-n"]
    assert driver.page.locator("img").count() == 0

    driver.open_tab("your-data").click("text=Forget all")
    wait_for_text(driver, "Your embeddings", "Drop labelled embeddings")
    assert "data" not in driver.query


def test_a_dragged_file_is_sent_once_wherever_it_is_dropped(open_page, tmp_path):
    driver = open_page("tab=your-data")
    driver.page.evaluate(
        "window.added = []; addEventListener('FilePond:addfile', (e) => added.push(e.detail.file.filename))"
    )
    devtools = driver.page.context.new_cdp_session(driver.page)
    targets = {"a.ark": ".filepond--root", "b.ark": '[data-card="Your embeddings"]'}
    for name, selector in targets.items():
        (path := tmp_path / name).write_text("1")
        driver.page.locator(selector).hover()
        box = driver.page.locator(selector).bounding_box()
        position = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for event_type in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": event_type, "data": data, **position})
        wait_for_text(driver, "Files", name)
        # This replaces the FileDropper.
        dropper = driver.page.locator(".filepond--root").element_handle()
        driver.click("text=Forget all")
        driver.page.wait_for_function("(element) => !element.isConnected", arg=dropper)
        driver.page.get_by_text("Drop files anywhere").wait_for()
    assert driver.page.evaluate("added") == list(targets)


def test_score_files_are_compared_by_condition_and_saved_as_a_report(open_page):
    driver = select_section(open_page("tab=your-data", dark=True), "scores")
    rows = [(f"e{n}", f"t{n}", n % 4 == 0, n % 7) for n in range(80)]
    files = {
        "a.txt": "".join(f"{enrol} {test} {noise + 2.5 * label}\n" for enrol, test, label, noise in rows),
        "b.txt": "".join(f"{enrol} {test} {noise + 9.5 * label}\n" for enrol, test, label, noise in rows),
        "key.csv": "enrol,test,label,room\n" + "".join(f"{e},{t},{label},{HTML}{n % 2}\n" for e, t, label, n in rows),
    }
    drop_files(driver, files)
    driver.page.get_by_label("Conditions", exact=True).fill("room")
    driver.page.keyboard.press("Enter")
    wait_for_text(driver, "Conditions", f"room={HTML}1")
    assert driver.read_cells("Error rates")[1][:2] == ["b.txt", "0.000%"]
    assert driver.page.locator("img").count() == 0
    assert_accessible(driver)
    assert b"room=&lt;img" in download_file(driver, "Save the report as HTML")

    driver.page.get_by_role("button", name="Remove key.csv").click()
    driver.get_card("Error rates").get_by_role("alert").wait_for()
    assert driver.page.locator("[data-panel=your-data] [data-tool]:visible").count() == 0
    assert driver.page.get_by_role("button", name="Save the report").count() == 0


def test_a_file_larger_than_a_websocket_message_arrives_and_one_past_the_limit_does_not(open_page, tmp_path):
    driver = select_section(open_page("tab=your-data"), "scores")
    with (too_large := tmp_path / "too-large.txt").open("wb") as file:
        file.truncate(201_000_000)
    driver.page.locator("[data-role=scores] input").set_input_files(too_large)
    wait_for_text(driver, "What do you have?", "The limit is 200 MB")

    lines = b"".join(b"%.30f %s\n" % (n % 4 + n % 2 + 0.5, [b"nontarget", b"target"][n % 2]) for n in range(4))
    (large := tmp_path / "large.txt").write_bytes(lines * 140_000)
    assert large.stat().st_size > 21 * 2**20
    driver.page.locator("input.filepond--browser").set_input_files(large)
    wait_for_text(driver, "Error rates", "280,000 targets, 280,000 non-targets")
    assert "too-large" not in driver.get_card("Files").inner_text()


def test_an_upload_belongs_to_one_session_and_is_released_with_it(open_page, server):
    def list_private_objects():
        count = server.output.count("OBJECTS")
        server.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: server.output.count("OBJECTS") > count and server.output.endswith("\n"))
        state = json.loads(server.output.rpartition("OBJECTS")[2].splitlines()[0])
        assert not state["is_shared"]
        return {kind for kind, name in state["objects"] if "private" in name}

    owner = select_section(open_page("tab=your-data"), "scores")
    drop_files(owner, {"private-scores": "".join(f"e{n} t{n} {n}.5 {n % 3 == 0}\n" for n in range(9))})
    wait_for_text(owner, "Error rates", "3 targets")
    select_section(owner, "embeddings")
    drop_files(owner, {f"private-{file.name}": file.data.decode() for file in make_example_embeddings().values()})
    wait_for_text(owner, "Your embeddings", "now work on private")
    assert list_private_objects() == {"Upload", "TrialList", "OwnDataset"}
    assert "private" not in owner.page.url

    other = open_page("tab=your-data&data=own")
    assert "private" not in other.get_card("Files").inner_text()
    owner.page.close()
    wait_until(lambda: not list_private_objects(), interval_seconds=1)
    assert "private" not in "".join(line for line in server.output.splitlines() if not line.startswith("OBJECTS"))
