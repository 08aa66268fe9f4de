"""Starting the dashboard and operating it in Chromium, for the tests and the benchmark."""

import csv
import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import sync_playwright

#: Long, since a fresh install compiles its kernels and the machine may be loaded. No passing test reaches it.
TIMEOUT_SECONDS = 180
DISABLED_FEATURES = ("gpu", "quic", "background-networking", "component-update", "sync")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, interval_seconds=0.05):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(interval_seconds)


class Server:
    def __init__(self, process, port, log):
        self.process, self.port, self._log = process, port, log
        self.url = f"http://127.0.0.1:{port}/"

    @property
    def output(self):
        return self._log.read_text()

    def is_listening(self):
        assert self.process.poll() is None, self.output
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def run_server(*arguments, python=sys.executable):
    """Run ``python *arguments --port N``, by default the dashboard, and yield once it accepts connections."""
    port, arguments = find_free_port(), arguments or ("-m", "explorer", "--no-browser")
    with tempfile.TemporaryDirectory() as directory, (log := Path(directory, "log")).open("w") as output:
        command = [python, *map(str, arguments), "--port", str(port)]
        server = Server(subprocess.Popen(command, stdout=output, stderr=output), port, log)
        try:
            wait_until(server.is_listening)
            yield server
        finally:
            server.process.kill()
            server.process.wait()


@contextmanager
def launch_chromium():
    """The browser named by ``CHROMIUM``, else the one on the PATH, else Playwright's own. CI must have one."""
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    path = os.environ.get("CHROMIUM") or next(filter(None, found), None)
    with sync_playwright() as playwright:
        if not (path or Path(playwright.chromium.executable_path).exists() or os.environ.get("CI")):
            pytest.skip("needs Chromium: put it on the PATH, name it in CHROMIUM, or run 'playwright install chromium'")
        flags = ["--no-first-run", *(f"--disable-{name}" for name in DISABLED_FEATURES)]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


class PageDriver:
    """One browser window on the dashboard. ``errors`` collects console errors and requests to any other host."""

    def __init__(self, browser, url, size=(1280, 720), dark=False):
        self.url, self.errors = url, []
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.page = browser.new_page(viewport=viewport, color_scheme="dark" if dark else "light")
        self.page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        local = (f"http://{urlsplit(url).netloc}/", "blob:", "data:")
        self.page.on("request", lambda request: request.url.startswith(local) or self.errors.append(request.url))

    def open(self, query=""):
        self.page.goto(f"{self.url}?{query}" if query else self.url)
        return self.wait_until_idle()

    def wait_until_idle(self):
        """Wait until the server has acknowledged every change and all its results are on the page."""
        self.page.wait_for_function(
            """document.body.dataset.state === "idle"
            && [...document.querySelectorAll("[data-panel]:not([hidden])")].every((panel) => panel.offsetHeight > 50)"""
        )
        self.page.locator("[data-panel]:not([hidden]) .card:visible").first.wait_for()
        return self

    def click(self, selector):
        self.page.locator(selector).click()
        return self.wait_until_idle()

    def open_tab(self, name):
        return self.click(f"[data-tab={name}]")

    def get_input(self, widget, index=0):
        """A sidebar widget's thumb, checkbox, menu or selected radio button."""
        inputs = ".noUi-handle, select, input[type=checkbox], input:checked"
        return self.page.locator(f"[data-widget={widget}]").locator(inputs).nth(index)

    def press(self, widget, key, index=0):
        """Operate a sidebar widget from the keyboard."""
        self.get_input(widget, index).press(key)
        return self.wait_until_idle()

    def get_card(self, heading):
        return self.page.locator(f'[data-panel]:not([hidden]) [data-card="{heading}"]')

    def read_cells(self, heading):
        """The text of a card's table, row by row, without the small print."""
        return self.get_card(heading).evaluate(
            """(card) => [...card.querySelectorAll("tbody tr")].map((row) =>
            [...row.cells].map((cell) => cell.innerText.split("\\n")[0].replaceAll("\\u00a0", " ")))"""
        )

    def download(self, heading, tool):
        with self.page.expect_download() as download:
            self.get_card(heading).locator(f"[data-tool={tool}]").click()
        self.last_file_name = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()

    def download_records(self, heading):
        """A card's CSV, as heading → text."""
        return list(csv.DictReader(io.StringIO(self.download(heading, "CSV").decode("utf-8-sig"))))

    @property
    def query(self):
        return dict(parse_qsl(self.page.evaluate("location.search.slice(1)")))

    @property
    def messages(self):
        return self.page.locator("#problems p").all_inner_texts()
