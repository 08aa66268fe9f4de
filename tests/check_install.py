"""Installs the project outside the checkout and runs its main commands.

    uv run python -m tests.check_install [--latest] [--git] [--python PYTHON]

By default each direct dependency is installed at its lower bound; the test suite covers the locked versions.
It needs a package index, so pytest does not run it; ``.ci/run`` does.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile

from tests.browser.driver import PageDriver, launch_chromium, run_server
from tests.signals import make_syllables

ROOT = Path(__file__).resolve().parents[1]

FILE_COMMANDS = (
    "--help",
    "convert vectors.npy --out vectors.scp",
    "train vectors.scp --utt2spk utt2spk --system plda --out model.npz",
    "score model.npz --enrol eval.npy --test eval.npy --trials key --out scores",
    "calibrate scores --key key --out calibrated",
    "eval calibrated --key key --det det.png --report report.html",
    "extract speech.flac speech.mp3 --out speech.npz",
)


def run_command(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def install_package(source, python, directory, use_latest):
    if use_latest:
        run_command(python, "-m", "venv", directory)
        run_command(directory / "bin/python", "-m", "pip", "install", "-q", source)
        return
    run_command("uv", "venv", "--quiet", "--no-project", "--python", python, directory)
    # The dependencies count as direct only if pyproject.toml is listed too. Compiling all bytecode would take minutes.
    options = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", "--no-compile-bytecode"]
    run_command("uv", "pip", "install", "--quiet", "--python", directory / "bin/python", *options, source)


def write_inputs():
    rng = np.random.default_rng(0)
    ids = [f"u{index}" for index in range(200)]
    for name in ("vectors", "eval"):
        np.save(f"{name}.npy", rng.normal(size=(50, 8)).repeat(4, axis=0) + rng.normal(size=(200, 8)) / 2)
        Path(f"{name}.ids").write_text("\n".join(ids))
    Path("utt2spk").write_text("".join(f"u{index} s{index // 4}\n" for index in range(200)))
    trials = [(first, second) for first in range(0, 200, 4) for second in range(1, 200, 4)]
    Path("key").write_text("".join(f"u{a} u{b} {'target' if b == a + 1 else 'nontarget'}\n" for a, b in trials))
    for name in ("speech.flac", "speech.mp3"):
        soundfile.write(name, make_syllables(3), 16000)


def check_file_commands(program):
    write_inputs()
    for line in FILE_COMMANDS:
        run_command(program, *shlex.split(line))
    assert 0 < json.loads(run_command(program, "eval", "calibrated", "--key", "key", "--json"))["eer"] < 0.2
    assert all(Path(name).stat().st_size for name in ("det.png", "report.html", "speech.npz"))


def check_course(program):
    with run_server(program, "lab", "course", "--no-browser", python=program.with_name("python")):
        copied = sorted(path.name for path in Path("course").glob("*.ipynb"))
        assert copied
        assert copied == sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))


def check_dashboard(program):
    eer = json.loads(run_command(program, "compare", "--json"))["systems"]["fp-gly"]["eer"]
    assert 0 < eer < 0.3
    with (
        run_server(program, "--no-browser", python=program.with_name("python")) as server,
        launch_chromium() as browser,
    ):
        driver = PageDriver(browser, server.url).open()
        driver.page.get_by_text(f"{100 * eer:.2f}").first.wait_for()
        assert driver.errors == []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latest", action="store_true", help="install the latest dependencies, with plain pip")
    parser.add_argument("--git", action="store_true", help="install the last commit from a git URL, not a wheel")
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)  # it could shadow the installed package
    with tempfile.TemporaryDirectory(prefix="répertoire à espaces ") as name, chdir(name):
        directory, source = Path(name), f"git+{ROOT.as_uri()}"
        if not arguments.git:
            run_command("uv", "build", "--quiet", "--wheel", "--out-dir", directory, ROOT)
            (source,) = directory.glob("*.whl")
        install_package(source, arguments.python, directory / "venv", arguments.latest)
        assert list(directory.glob("venv/lib/*/site-packages/explorer/py.typed"))
        program = directory / "venv/bin/plda-explorer"
        with ThreadPoolExecutor(1) as pool:
            futures = [pool.submit(check, program) for check in (check_file_commands, check_course)]
            check_dashboard(program)
        for future in futures:
            future.result()
    print("The installed commands, dashboard and course all work.")


if __name__ == "__main__":
    main()
