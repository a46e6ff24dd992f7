import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from reinforced import Client
from reinforced_cli.main import main
from tests.cli.specs import ENDLESS, TINY


@pytest.fixture(autouse=True)
def user(service, monkeypatch, tmp_path):
    """Someone in an empty folder on the service's machine, who has set no token."""
    for name in [name for name in os.environ if name.startswith("REINFORCED_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REINFORCED_URL", service.url)
    monkeypatch.setenv("REINFORCED_DATA_DIR", str(service.data_dir))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def client(user):
    with Client() as connected:
        yield connected


@pytest.fixture
def run():
    """Run a command line, and check its exit code."""

    def run(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def run_json(run):
    return lambda line, code=0: json.loads(run(f"{line} --json", code).stdout)


@pytest.fixture
def trained(client):
    return client.wait(client.submit(TINY).id)


@pytest.fixture
def endless(client):
    job = client.submit(ENDLESS)
    yield job
    client.cancel(job.id)
