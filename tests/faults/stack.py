"""The production stack as local processes: PostgreSQL, Redis, SeaweedFS, the API and workers."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.faults.ledger import Ledger
from tests.processes import Api, Worker, migrate
from tests.servers import PostgreSQL, Redis, SeaweedFS


@dataclass(frozen=True)
class Stack:
    postgresql: PostgreSQL
    redis: Redis
    seaweedfs: SeaweedFS
    api: Api
    workers: list[Worker]
    ledger: Ledger
    artifacts_url: str


@contextmanager
def running_stack(folder, workers, **settings):
    with ExitStack() as running:

        def launch(process):
            """They start side by side, as SeaweedFS and the workers each take many seconds."""
            return running.push(process).start(wait=False)

        seaweedfs, redis, postgresql = launch(SeaweedFS()), launch(Redis()), launch(PostgreSQL())
        options = settings | {
            "folder": folder,
            "environment": seaweedfs.aws,
            "database_url": postgresql.wait_until_ready().create_database(),
            "broker_url": redis.url,
            "artifacts_url": seaweedfs.wait_until_ready().create_prefix(),
            "token": "a-token-for-the-fault-run",
            "cores": 1,
        }
        migrate(**options)
        ledger = Ledger(options["database_url"])
        api, fleet = launch(Api(**options)), [launch(Worker(**options)) for _ in range(workers)]
        for process in redis, api, *fleet:
            process.wait_until_ready()
        yield Stack(postgresql, redis, seaweedfs, api, fleet, ledger, options["artifacts_url"])
