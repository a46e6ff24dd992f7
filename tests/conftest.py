"""Real servers, each started when a test first needs it."""

import re
import signal
from importlib.util import find_spec

import pytest

from tests.processes import ROOT, Service
from tests.servers import PostgreSQL, Redis, SeaweedFS, missing


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "box2d: needs Box2D, though no parameter names one of its environments"
    )
    # A shell's `&` ignores SIGINT, and children would inherit that. They do not inherit a handler.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def pytest_runtest_setup(item):
    """Box2D has no wheel for some machines, and `make test` must pass there too."""
    parameters = str(item.callspec.params) if hasattr(item, "callspec") else ""
    needs_box2d = item.get_closest_marker("box2d") or re.search("(LunarLander|BipedalWalker)-v3", parameters)
    if needs_box2d and not find_spec("Box2D"):
        missing("Box2D")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`reinforced serve` with one worker. Has `url`, `token`, `data_dir` and a signed-in `http` client."""
    manual = {"PYTHONPATH": f"{ROOT}:{ROOT / 'examples/inventory'}"}
    with Service(tmp_path_factory.mktemp("service"), manual, env_modules="inventory") as running:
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
