import pytest

from reinforced import Client
from tests.bundles.samples import zipped
from tests.processes import Service

SECRETS = {
    "AWS_SECRET_ACCESS_KEY": "secret-of-aws",
    "NVIDIA_API_KEY": "secret-of-nvidia",
    "OTHER": "secret-of-other",
}


def wheel(folder, name, source, requires=""):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    (folder / f"{name}-1.0-py3-none-any.whl").write_bytes(zipped(files))


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    wheel(folder, "tariff", "from levy import RATE", "Requires-Dist: levy\nRequires-Dist: numpy\n")
    wheel(folder, "levy", "RATE = 7")
    wheel(folder, "relic", "", "Requires-Dist: numpy==1.0\n")
    wheel(folder, "numpy", "raise SystemExit('replaced')")
    (folder / "unbuilt-1.0.zip").write_bytes(zipped({"unbuilt-1.0/setup.py": f"open('{folder}/built', 'w')"}))
    return folder


@pytest.fixture(scope="session")
def team(tmp_path_factory, postgresql, wheels):
    """`serve` on PostgreSQL, with secrets in its variables, and an index of its own for pip."""
    folder = tmp_path_factory.mktemp("team")
    pip = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels, "PIP_CONFIG_FILE": "/dev/null"}
    (folder / "granted.txt").write_text("granted")
    settings = {
        "database_url": postgresql.create_database(),
        "artifacts_url": folder / "artifacts",
        "token": "secret-of-the-service",
        "cores": 2,
        "checkpoint_seconds": 0.2,
        "code_paths": folder / "granted.txt",
        "code_variables": "LICENCE",
    }
    with Service(folder, SECRETS | pip | {"LICENCE": "granted"}, **settings) as running:
        running.settings = settings
        yield running


@pytest.fixture
def client(team):
    with Client(team.url, team.admin_token) as connected:
        yield connected


@pytest.fixture
def train(client):
    return lambda request, code=None: client.wait(client.submit(request, code=code).id, timeout=120)
