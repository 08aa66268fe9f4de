import pytest

from tests.browser.driver import PageDriver, launch_chromium, run_server


@pytest.fixture(scope="package")
def server():
    with run_server() as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    with launch_chromium() as running:
        yield running


@pytest.fixture
def open_page(server, browser):
    """``open_page(query)`` opens a window and waits for its results.

    The test fails on any console error, request that leaves the server, or traceback in the server's output.
    """
    drivers, already = [], len(server.output)

    def open_window(query="", url=None, **options):
        drivers.append(PageDriver(browser, url or server.url, **options))
        return drivers[-1].open(query)

    yield open_window
    for driver in drivers:
        driver.page.close()
    assert [error for driver in drivers for error in driver.errors] == []
    assert "Traceback" not in server.output[already:], server.output[already:]
