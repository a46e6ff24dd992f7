"""The service's own speed and memory, each figure beside its target.

    python -m bench.service [--scale 0.1] [SECTION ...]

Run it on a quiet machine with two cores. The targets are for the full scale.
"""

import argparse
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import flask
import gymnasium
import numpy as np
import psutil
import sqlalchemy as sa

from reinforced.outcome import Progress
from reinforced.settings import Settings
from reinforced.spec.resolve import resolve
from reinforced.store import lifecycle, tables
from reinforced.store.database import Database
from reinforced.store.series import EPISODES
from tests.processes import ROOT, Process, Service, free_port
from tests.servers import PostgreSQL
from tests.service.samples import BRIEF, ENDLESS, claim, episodes, queue_job, result_of, unruly_job

DEFAULT = {"env": "CartPole-v1", "seed": 1}


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        line = f"{self.name:<62}{self.value:>9,.2f} {self.unit:<8}"
        if self.at_least is not None:
            return f"{line}at least {self.at_least:<6g}{'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            return f"{line}at most  {self.at_most:<6g}{'met' if self.value <= self.at_most else 'MISSED'}"
        return line


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


@contextmanager
def serving(workers: int) -> Iterator[Service]:
    with TemporaryDirectory() as folder, Service(folder, workers=workers, cores=1) as service:
        yield service


def run_all(service: Service, specs: list[dict[str, Any]]) -> None:
    for job_id in [service.submit(spec) for spec in specs]:
        job = service.wait(job_id)
        assert job["status"] == "succeeded", job["error"]


def part(service: Service, module: str) -> list[psutil.Process]:
    [root] = (child for child in service.family()[0].children() if module in child.cmdline())
    return [root, *root.children(recursive=True)]


def megabytes(processes: list[psutil.Process]) -> float:
    """Resident memory, with a page that processes share divided between them."""
    return sum(process.memory_full_info().pss for process in processes) / 2**20


def latency(scale: float) -> Iterator[Figure]:
    with serving(1) as service:

        def fetch(spec: dict[str, Any]) -> None:
            service.download(service.run(spec)["id"], "artifacts/policy.onnx")

        first, later = seconds(lambda: fetch(DEFAULT)), seconds(lambda: fetch(DEFAULT), 15)
        yield Figure("default CartPole, POST to downloaded policy", later * 1000, "ms", at_most=200)
        yield Figure("  the first job after a start", first * 1000, "ms", at_most=200)
        yield Figure("minimal job, POST to downloaded policy", seconds(lambda: fetch(BRIEF), 15) * 1000, "ms")
        count = max(int(200 * scale), 20)
        rate = count / seconds(lambda: run_all(service, [BRIEF] * count))
        yield Figure("minimal jobs on one slot", rate, "jobs/s", at_least=10)


def fresh_process(scale: float) -> Iterator[Figure]:
    """One class under Gymnasium's id, which the warm trainer runs, and under an operator's."""
    entry = gymnasium.spec("Blackjack-v1").entry_point
    with TemporaryDirectory() as folder:
        Path(folder, "twin.py").write_text(f"import gymnasium\ngymnasium.register('Twin-v0', {entry!r})")
        for cores in 1, 2:
            with Service(folder, {"PYTHONPATH": folder}, env_modules="twin", cores=cores) as service:
                spec = service.run({"env": "Blackjack-v1", "stop": {"max_steps": 1}})["spec"]
                warm, fresh = (
                    seconds(partial(run_all, service, [spec | {"env": env, "env_kwargs": {}}]), 15)
                    for env in ("Blackjack-v1", "Twin-v0")
                )
                yield Figure(
                    f"what a fresh process adds to a job, on {cores} cores", fresh - warm, "s", at_most=0.3
                )


def slots(scale: float) -> Iterator[Figure]:
    queues = {
        f"{count} jobs of {steps:,} steps": [DEFAULT | {"stop": {"max_steps": int(steps * scale)}}] * count
        for count, steps in [(16, 1_000_000), (4, 5_000_000)]
    }
    with serving(1) as service:
        alone = {name: seconds(partial(run_all, service, queue), 3) for name, queue in queues.items()}
    with serving(2) as service:
        for name, queue in queues.items():
            ratio = alone[name] / seconds(partial(run_all, service, queue), 3)
            yield Figure(f"two slots against one, {name}", ratio, "x", at_least=1.8)
        request = {
            "base": {"env": "CartPole-v1", "stop": {"max_steps": 100_000}},
            "grid": {"hyperparameters.learning_rate": [0.0003, 0.001, 0.003, 0.01]},
            "seeds": list(range(10)),
        }

        def sweep() -> None:
            path = service.http.post("/v1/sweeps", json=request).headers["Location"]
            assert service.get(path, wait=60)["counts"]["succeeded"] == 40

        yield Figure("sweep of 4 x 10 jobs of 100,000 steps, ranked", seconds(sweep), "s", at_most=20)


def stopping(scale: float) -> Iterator[Figure]:
    with TemporaryDirectory() as folder, Service(folder, env_modules="tests.service.unruly_envs") as service:

        def running(spec: dict[str, Any]) -> str:
            job_id = service.submit(spec)
            assert service.get(f"/v1/jobs/{job_id}", wait=4)["status"] == "running"
            return job_id

        def cancel(job_id: str) -> None:
            service.http.post(f"/v1/jobs/{job_id}/cancel")
            assert service.wait(job_id)["status"] == "cancelled"

        one_episode = {"episodes_per_update": 1, "max_episode_steps": 10**7}
        for name, spec in {
            "an ordinary job": ENDLESS,
            "inside an endless episode": unruly_job(one_episode, pause=0.01),
            "a hung environment": unruly_job(fault="hang", after=60),
        }.items():
            yield Figure(f"cancel: {name}", seconds(partial(cancel, running(spec))), "s", at_most=2)
        running(ENDLESS)
        yield Figure("SIGTERM to exit, with a job handed back", seconds(service.stop), "s", at_most=10)


def memory(scale: float) -> Iterator[Figure]:
    with serving(1) as service:
        steps, count = 10 * service.run(DEFAULT)["progress"]["steps"], int(500 * scale)
        for name, specs in {
            "a default job": [],
            "a job ten times as long": [DEFAULT | {"stop": {"max_steps": steps}}],
            f"{count} more default jobs": [{"env": "CartPole-v1"}] * count,
        }.items():
            run_all(service, specs)
            used = megabytes(part(service, "reinforced_worker"))
            yield Figure(f"worker slot, all its processes, after {name}", used, "MB", at_most=700)
        yield Figure("API process", megabytes(part(service, "reinforced_api")[-1:]), "MB", at_most=200)


def store_jobs(db: Database, count: int) -> None:
    """Finished jobs, with common and rare values in every column that a list can filter by."""
    common = resolve({"env": "CartPole-v1", "tags": ["common"]})
    rare = resolve({"env": "Acrobot-v1", "tags": ["rare"]})
    with db.write() as connection:
        for start in range(0, count, 5000):
            specs = [common if number > 100 else rare for number in range(start, min(start + 5000, count))]
            lifecycle.submit(connection, [{"spec": spec} for spec in specs], count)
        connection.execute(tables.jobs.update().values(status="succeeded", result=result_of(), finished_at=1))
        connection.execute(
            tables.jobs.update().where(tables.jobs.c.number % 1000 == 0).values(status="failed")
        )


def store_history(db: Database, count: int) -> str:
    job_id = queue_job(db)
    chunks = list(EPISODES.pack(1, episodes(count).tobytes()))
    lifecycle.finish(
        db, claim(db), lifecycle.Save(Progress(episodes=count), chunks, None, []), result_of(), None
    )
    return job_id


def bare_app() -> flask.Flask:
    """The yardstick for status polls: Flask and SQLAlchemy reading one job's row by its id."""
    app, engine = flask.Flask(__name__), sa.create_engine(os.environ["BARE_DATABASE_URL"])
    jobs = sa.Table("jobs", sa.MetaData(), autoload_with=engine)

    @app.get("/v1/jobs/<job_id>")
    def read(job_id: str) -> dict[str, Any]:
        with engine.connect() as connection:
            return connection.execute(jobs.select().where(jobs.c.id == job_id)).one()._asdict()

    return app


class Bare(Process):
    def __init__(self, service: Service, db: Database) -> None:
        self.port = free_port()
        options = ["--bind", f"127.0.0.1:{self.port}", "--threads", 8, "--no-control-socket"]
        command = [sys.executable, "-m", "gunicorn", *options, "bench.service:bare_app()"]
        super().__init__(
            command, service.data_dir / "bare.log", {"BARE_DATABASE_URL": db.engine.url}, cwd=ROOT
        )

    def is_ready(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def polls_per_second(port: int, path: str, token: str) -> float:
    """With the standard library's client, which is light enough not to hide the server's time."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

        def poll() -> None:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            assert response.read()
            assert response.status == 200

        return 1 / seconds(poll, 500)


def api(scale: float) -> Iterator[Figure]:
    stored, length = int(100_000 * scale), int(5_000_000 * scale)
    with serving(0) as service:
        db = Database(Settings(data_dir=service.data_dir))
        store_jobs(db, stored)
        path = f"/v1/jobs/{store_history(db, length)}"

        with Bare(service, db) as bare:
            ports = service.http.base_url.port, bare.port
            rounds = [[polls_per_second(port, path, service.token) for port in ports] for _ in range(5)]
        ours, theirs = np.median(rounds, axis=0)
        yield Figure(
            f"status polls: {ours:,.0f}/s against bare {theirs:,.0f}/s", 100 * ours / theirs, "%", 70
        )

        def milliseconds(url: str) -> float:
            return 1000 * seconds(lambda: service.http.get(url).raise_for_status(), 5)

        queries = [
            f"limit={limit}&{status}&{env}&{tag}"
            for limit in (50, 200)
            for status in (
                "",
                "status=succeeded",
                "status=failed",
                "status=queued",
                "cursor=200",
                "sweep=none",
            )
            for env in ("", "env=CartPole-v1", "env=Acrobot-v1")
            for tag in ("", "tag=common", "tag=rare")
        ]
        times = {query: milliseconds(f"/v1/jobs?{query}") for query in queries}
        slowest = max(times, key=times.__getitem__)
        yield Figure(
            f"list page of {stored:,} jobs, median of {len(times)} filters",
            np.median([*times.values()]),
            "ms",
        )
        yield Figure(f"  slowest: {slowest.strip('&')}", times[slowest], "ms", at_most=50)
        yield Figure("  claim on an empty queue", 1000 * seconds(lambda: claim(db), 5), "ms")
        for points in 100, 1000, 10_000:
            curve = milliseconds(f"{path}/episodes?points={points}")
            yield Figure(f"curve of {length:,} episodes, {points:,} points", curve, "ms", at_most=200)

        process = part(service, "reinforced_api")[-1:]
        before = peak = megabytes(process)
        lines, began = 0, time.perf_counter()
        with service.http.stream("GET", f"{path}/episodes.csv") as response:
            for piece in response.iter_bytes(2**20):
                lines, peak = lines + piece.count(b"\n"), max(peak, megabytes(process))
        assert lines == length + 1
        yield Figure("  their CSV", time.perf_counter() - began, "s")
        yield Figure(f"  API process meanwhile, from {before:.0f} MB", peak, "MB", at_most=200)

        command = [Path(sys.executable).with_name("reinforced"), "list", "--url", service.url]
        command += ["--data-dir", service.data_dir]
        listing = seconds(
            lambda: subprocess.run(command, env=service.environment, check=True, capture_output=True), 5
        )
        yield Figure("`reinforced list`, start to end", listing, "s", at_most=0.4)


def crowd(service: Service, requests: list[tuple[str, str, Any]], clients: int) -> list[tuple[int, float]]:
    """The status and the seconds of every answer, when all clients start on the same requests at once."""
    start, headers = threading.Barrier(clients), {"Authorization": f"Bearer {service.token}"}

    def client(_: int) -> list[tuple[int, float]]:
        answers = []
        with closing(http.client.HTTPConnection("127.0.0.1", service.http.base_url.port)) as connection:
            start.wait()
            for method, path, body in requests:
                began = time.perf_counter()
                connection.request(method, path, body and json.dumps(body), headers)
                response = connection.getresponse()
                response.read()
                answers.append((response.status, time.perf_counter() - began))
        return answers

    with ThreadPoolExecutor(clients) as pool:
        return [answer for answers in pool.map(client, range(clients)) for answer in answers]


def finished_sweep(service: Service, db: Database, groups: int) -> str:
    """Five seeds in each group. The scores all differ, so that every interval has to be computed."""
    grid = {"hyperparameters.learning_rate": np.linspace(0.001, 0.01, groups).tolist()}
    response = service.http.post("/v1/sweeps", json={"base": BRIEF, "grid": grid, "seeds": [1, 2, 3, 4, 5]})
    for score in np.random.default_rng(0).uniform(0, 500, 5 * groups):
        lifecycle.finish(db, claim(db), None, result_of(score), None)
    return response.headers["Location"]


def load(scale: float) -> Iterator[Figure]:
    clients, groups = int(500 * scale), int(1000 * scale)
    with ExitStack() as stack:
        url = stack.enter_context(PostgreSQL()).create_database()
        service = stack.enter_context(
            Service(stack.enter_context(TemporaryDirectory()), workers=0, database_url=url)
        )
        db = Database(Settings(database_url=url))
        stack.callback(db.engine.dispose)
        sweep = finished_sweep(service, db, groups)

        def poll() -> None:
            service.http.get(sweep).raise_for_status()

        first, later = seconds(poll), seconds(poll, 25)
        assert service.get(sweep)["counts"]["succeeded"] == 5 * groups
        yield Figure(
            f"PostgreSQL: poll of a finished sweep of {5 * groups:,} jobs", later * 1000, "ms", at_most=100
        )
        yield Figure("  the first poll after a change, which ranks it", first * 1000, "ms")
        process = part(service, "reinforced_api")[-1:]
        yield Figure("  API process", megabytes(process), "MB")

        job = f"/v1/jobs/{service.submit(BRIEF)}"
        mixed = [("POST", "/v1/jobs", BRIEF), ("GET", job, None), ("GET", "/v1/jobs?limit=10", None)]
        for name, requests in {
            "poll it": [("GET", sweep, None)] * 4,
            "submit, read and list": mixed * 4,
        }.items():
            began, peak = time.perf_counter(), 0.0
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(crowd, service, requests, clients)
                while wait([running], 0.05).not_done:
                    peak = max(peak, megabytes(process))
            statuses, times = np.array(running.result()).T
            rate = len(times) / (time.perf_counter() - began)
            name = f"{clients} clients {name}: errors in {len(times):,} answers"
            yield Figure(name, np.sum(statuses >= 400), "", at_most=0)
            yield Figure("  answers", rate, "a second")
            yield Figure("  the slowest", times.max(), "s")
            yield Figure("  API process at its largest", peak, "MB", at_most=200)


SECTIONS = {
    section.__name__: section for section in (latency, fresh_process, slots, stopping, api, load, memory)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full sizes")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    for name in arguments.sections or SECTIONS:
        for figure in SECTIONS[name](arguments.scale):
            print(figure, flush=True)


if __name__ == "__main__":
    main()
