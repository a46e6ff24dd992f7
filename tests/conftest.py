"""Real servers, each started when a test first needs it."""

import pytest

from tests.processes import Service
from tests.servers import PostgreSQL, Redis, SeaweedFS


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
