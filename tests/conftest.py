"""Real servers, each started when a test first needs it."""

import signal

import pytest

from tests.processes import Service
from tests.servers import PostgreSQL, Redis, SeaweedFS


def pytest_configure():
    # A shell's `&` ignores SIGINT, and children would inherit that. They do not inherit a handler.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`reinforced serve` with one worker. Has `url`, `token`, `data_dir` and a signed-in `http` client."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def seaweedfs():
    with SeaweedFS() as server:
        yield server
