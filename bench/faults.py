"""The fault run at full size: 200 jobs and 50 faults, with the default lease and checkpoints."""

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
    jobs=200,
    specs=12,
    workers=3,
    major={"kill_worker": 12, "freeze_worker": 6, "kill_object_store": 2},
    minor={"kill_api": 8, "flush_redis": 5, "freeze_redis": 5, "restart_redis": 5, "restart_postgresql": 7},
    minor_seconds=4,
    store_outage_seconds=60,
    settings={},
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
    faults = sum((LONG.major | LONG.minor).values())
    click.echo(f"{LONG.jobs} jobs; {faults} faults, {report.struck_running} of them while a job ran")
    click.echo(f"resumed from a checkpoint: {dict(report.resumed)}")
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
