"""The compose stack's PostgreSQL has room for the workers that the manual promises."""

from concurrent.futures import ThreadPoolExecutor

from ruamel.yaml import YAML

from reinforced.settings import Settings
from reinforced.store.database import Database
from tests.processes import ROOT

WORKER_THREADS = 10  # at most, of those that use the database
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"


def max_connections():
    postgres = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"]["postgres"]
    options = dict(word.split("=") for word in postgres.get("command", []) if "=" in word)
    return int(options.get("max_connections", 100))


def test_compose_has_connections_for_the_api_and_50_workers_after_a_stall(postgresql):
    db = Database(Settings(database_url=postgresql.create_database()))

    def stall(_):
        with db.read() as connection:
            connection.exec_driver_sql("SELECT pg_sleep(0.5)")
            return connection.exec_driver_sql(CONNECTIONS).scalar()

    try:
        with ThreadPoolExecutor(30) as threads:
            most = max(threads.map(stall, range(30)))  # what one process can open
    finally:
        db.engine.dispose()

    api = 2 * most
    worker = min(most, WORKER_THREADS) + 1  # its health check is another process
    assert api + 50 * worker <= max_connections()
