"""The compose stack's PostgreSQL has room for the workers that the manual promises."""

from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from ruamel.yaml import YAML

from reinforced.settings import Settings
from reinforced.store.database import Database
from tests.processes import ROOT, eventually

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

    def fits():
        # A worker has too few threads to open more than a process keeps. Its health check adds one.
        kept = db.value(sa.text(CONNECTIONS))
        return 2 * most + 50 * (kept + 1) <= max_connections()

    try:
        with ThreadPoolExecutor(30) as threads:
            most = max(threads.map(stall, range(30)))  # what each of the API's two processes can open
        eventually(fits, seconds=5)
    finally:
        db.engine.dispose()
