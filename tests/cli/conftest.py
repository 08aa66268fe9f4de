import shlex

import pytest
from typer.testing import CliRunner

from explorer.cli.app import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in this process, in an empty directory: faster than `cli`. `InputError` propagates."""
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke
