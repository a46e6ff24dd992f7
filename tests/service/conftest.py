import httpx
import pytest

from reinforced.settings import Settings
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_api.app import create_app
from reinforced_migrations import upgrade
from tests.processes import Service


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """An empty, migrated database of each kind."""
    url = request.getfixturevalue("postgresql").create_database() if request.param == "postgresql" else None
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    upgrade(database)
    yield database
    database.engine.dispose()


@pytest.fixture
def http(db, tmp_path):
    """A signed-in client of an API on `db`, which runs in the test's own process."""
    url = db.engine.url.render_as_string(hide_password=False)
    app = create_app(Settings(data_dir=tmp_path, database_url=url, token="token"))
    options = {"base_url": "http://localhost", "headers": {"Authorization": "Bearer token"}}
    with httpx.Client(transport=httpx.WSGITransport(app), trust_env=False, **options) as client:
        yield client
    app.extensions["reinforced"].db.engine.dispose()


@pytest.fixture(params=["folder", "s3"])
def objects(request, db, tmp_path, monkeypatch):
    """An empty object store of each kind."""
    url = None
    if request.param == "s3":
        server = request.getfixturevalue("seaweedfs")
        url = server.create_prefix()
        for name, value in server.aws.items():
            monkeypatch.setenv(name, value)
    return Objects(Settings(data_dir=tmp_path, artifacts_url=url), db)


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """The service with no worker, so that jobs stay queued."""
    with Service(tmp_path_factory.mktemp("idle"), workers=0) as running:
        yield running


@pytest.fixture(scope="module")
def idle_db(idle):
    """The database of `idle`, for a test that plays the worker."""
    database = Database(Settings(data_dir=idle.data_dir))
    yield database
    database.engine.dispose()


@pytest.fixture(scope="session")
def unruly(tmp_path_factory):
    """The service with environments that misbehave, and little patience for them."""
    settings = {
        "env_modules": "tests.service.unruly_envs",
        "hang_seconds": 4,
        "max_memory_mb": 1500,
        "cores": 1,
    }
    with Service(tmp_path_factory.mktemp("unruly"), **settings) as running:
        yield running
