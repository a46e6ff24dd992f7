"""The fault run at full size, with the default lease and checkpoints."""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.faults.checks import RECOVERY_SECONDS
from tests.faults.run import Plan, run

LONG = Plan(
    specs=12,
    workers=4,
    major={
        "kill_worker": 8,
        "freeze_worker": 4,
        "stop_worker": 6,
        "kill_trainer": 28,
        "empty_checkpoint": 2,
        "alter_checkpoint": 2,
        "delete_checkpoint": 2,
        "kill_object_store": 2,
    },
    at_once=3,
    minor_seconds=3,
    store_outage_seconds=20,
    settings={},
    least_resumed=30,
)


@click.command(help=__doc__)
@click.option("--seed", default=1, show_default=True)
def main(seed: int) -> None:
    folder, started = Path(tempfile.mkdtemp(prefix="reinforced-faults-")), time.monotonic()

    def announce(event: str) -> None:
        click.echo(f"{time.monotonic() - started:4.0f} s  {event}", err=True)

    announce(f"logs are in {folder}, and stay there if the run fails")
    report = run(LONG, seed, folder, announce)
    announce("done")
    click.echo(f"{report.jobs} jobs; {report.faults} faults, {report.overlapping} of them beside another")
    click.echo(f"{report.resumed.total()} jobs resumed from a checkpoint: {dict(report.resumed)}")
    click.echo(f"{report.started_over} jobs started over, as their checkpoint was damaged or missing")
    click.echo(
        f"{len(report.recoveries)} killed jobs ran again after {statistics.median(report.recoveries):.1f} s "
        f"(median) and {max(report.recoveries):.1f} s (most); the limit is {RECOVERY_SECONDS} s"
    )
    click.echo("\n".join([f"{len(report.problems)} problems", *report.problems]))
    if report.problems:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
