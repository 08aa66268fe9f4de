import os
import re
import shutil
import stat

import psutil
import pytest
from playwright.sync_api import expect

from explorer.cli.commands import course_files
from tests.browser.driver import TIMEOUT_SECONDS, PageDriver, launch_chromium, run_server
from tests.notebooks.course import NAMES


def test_a_readers_work_is_never_overwritten(tmp_path, capsys):
    edited, deleted, linked, *untouched = course_files.copy_course(tmp_path / "mon cours é")
    edited.write_text("my notes")
    deleted.unlink()
    linked.unlink()
    linked.symlink_to(tmp_path / "missing")
    assert capsys.readouterr().err == ""

    course_files.copy_course(edited.parent)
    assert edited.read_text() == "my notes" and linked.is_symlink() and not linked.exists()
    assert all(
        copy.read_bytes() == (course_files.get_course_directory() / copy.name).read_bytes()
        for copy in (deleted, untouched[0])
    )
    assert f"Kept your own {edited.name}, {linked.name}." in capsys.readouterr().err


def test_copies_from_a_read_only_wheel_are_writable(tmp_path, monkeypatch):
    installed = shutil.copytree(course_files.get_course_directory(), tmp_path / "site/explorer/notebooks")
    for path in installed.glob("*.ipynb"):
        path.chmod(0o444)
    monkeypatch.setattr(course_files, "__file__", str(tmp_path / "site/explorer/cli/commands/course_files.py"))
    assert course_files.get_course_directory() == installed
    copies = course_files.copy_course(tmp_path / "mine")
    assert [copy.stem for copy in copies[:-3]] == NAMES and not (tmp_path / "mine/source").exists()
    assert all(copy.stat().st_mode & stat.S_IWUSR for copy in copies)


@pytest.mark.parametrize("command", ["lab", "course-html"])
def test_a_file_is_rejected_as_the_directory(cli, tmp_path, command):
    (file := tmp_path / "notes").write_text("kept")
    assert "is a file" in cli(command, file, status=1).stderr
    assert file.read_text() == "kept"


def test_in_jupyterlab_equations_render_plots_draw_and_a_widget_responds(tmp_path, monkeypatch):
    for variable in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.setenv("JUPYTER_TOKEN", token := os.urandom(16).hex())
    timeout = {"timeout": 1000 * TIMEOUT_SECONDS}
    with (
        run_server("-m", "explorer", "lab", tmp_path / "mon cours é", "--no-browser") as server,
        launch_chromium() as browser,
    ):
        try:
            sockets = psutil.Process(server.process.pid).net_connections()
            assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
            # Tall, since JupyterLab draws only the cells in view.
            driver = PageDriver(browser, server.url, size=(1280, 3600))
            page = driver.page
            assert page.request.get(f"{server.url}api/contents").status == 403

            page.goto(f"{server.url}?token={token}")
            page.get_by_text("| Idle").wait_for()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
            expect(page.get_by_text("Not answered yet")).to_have_count(2, **timeout)
            assert page.locator("mjx-container").count() > 5 and not page.locator("mjx-merror").count()

            widget = page.locator(".jp-OutputArea").filter(has=page.locator(".readout"))
            widget.scroll_into_view_if_needed()
            caption, plot = widget.locator(".readout div").last, widget.locator(".bk-Figure canvas").first
            expect(caption).to_have_text(re.compile(r"misses \d"), **timeout)
            is_drawn = "canvas => new Set(canvas.getContext('2d').getImageData(0, 0, 400, 300).data).size > 50"
            page.wait_for_function(is_drawn, arg=plot.element_handle())

            text, image = caption.inner_text(), plot.evaluate("canvas => canvas.toDataURL()")
            widget.get_by_role("slider").press("ArrowRight")
            expect(caption).not_to_have_text(text, **timeout)
            page.wait_for_function("([canvas, old]) => canvas.toDataURL() != old", arg=[plot.element_handle(), image])
            assert driver.errors == [] and not page.get_by_text("Jupyter news").count()
        finally:
            server.process.terminate()  # so that it stops its kernel
            server.process.wait()
