"""The API's process, as `reinforced api` and `reinforced serve` start it."""

import socket
import sys

import click

from reinforced import logs
from reinforced.chores import stop_with_supervisor
from reinforced.settings import Settings
from reinforced_api.app import NO_TOKEN
from reinforced_api.server import Server


@click.command()
@click.option("--listener", type=int, required=True, help="Descriptor of a listening socket.")
@click.option("--processes", default=1)
@click.option("--await-worker", "awaited_workers", multiple=True)
@click.option("--supervised", is_flag=True)
def main(listener: int, processes: int, awaited_workers: tuple[str, ...], supervised: bool) -> None:
    settings = Settings()
    if not settings.find_token():
        sys.exit(f"Error: {NO_TOKEN}")
    logs.configure()
    if supervised:
        stop_with_supervisor()
    Server(settings, socket.socket(fileno=listener), processes, awaited_workers).run()


if __name__ == "__main__":
    main()
