"""A worker's process, as `reinforced worker` and `reinforced serve` start it."""

import secrets
import socket
import sys

import click

from reinforced import logs
from reinforced.chores import stop_with_supervisor
from reinforced.settings import Settings
from reinforced.store import Unusable
from reinforced_worker import capacity, service
from reinforced_worker.parent import Died


@click.command()
@click.option("--id", "worker_id", default=lambda: f"{socket.gethostname()}-{secrets.token_hex(3)}")
@click.option("--slots", default=1, help="How many workers share this machine.")
@click.option("--slot", default=0, help="Which of them this is, from 0.")
@click.option("--supervised", is_flag=True)
def main(worker_id: str, slots: int, slot: int, supervised: bool) -> None:
    logs.configure(worker=worker_id)
    if supervised:
        stop_with_supervisor()
    try:
        service.run(capacity.shared(Settings(), slots, slot), worker_id)
    except Unusable as error:
        sys.exit(f"Error: {error}")
    except Died as death:
        sys.exit(f"Error: the trainer process could not start ({death})")


if __name__ == "__main__":
    main()
