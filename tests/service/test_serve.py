"""The embedded service: starting, stopping, and being killed."""

import os
import pty
import shutil
import signal
import socket
import stat
import subprocess
import sys

import pytest

from reinforced.settings import Settings
from reinforced.store.database import Database
from reinforced_worker import capacity
from tests.processes import ROOT, Reinforced, Service, Worker, eventually, is_running
from tests.service.samples import BRIEF, LONG, LONG_IN_GYMNASIUM, next_checkpoint, queue_job

QUICK = {"lease_seconds": 3, "checkpoint_seconds": 0.1, "cores": 1}


def refusal(tmp_path, *arguments, **settings):
    with Reinforced(arguments, tmp_path, **settings) as command:
        assert command.popen.wait(120) != 0
        assert "Traceback" not in command.log()
        return command.log()


def test_jobs_come_through_kill_9_and_ctrl_c_as_if_undisturbed(service, tmp_path):
    specs = LONG, LONG_IN_GYMNASIUM
    expected = [service.submit(spec) for spec in specs]
    with Service(tmp_path, workers=2, **QUICK) as victim:
        disturbed = [victim.submit(spec) for spec in specs]
        for job_id in disturbed:
            next_checkpoint(victim, job_id)
        victim.kill()
        victim.start()
        for job_id in disturbed:
            next_checkpoint(victim, job_id)
        family = victim.family()
        victim.popen.send_signal(signal.SIGINT)
        assert victim.popen.wait(30) == 0
        eventually(lambda: not any(map(is_running, family)), seconds=10)
        assert sum(event["event"] == "job handed back" for event in victim.events()) == 2
        victim.start()
        for ours, theirs in zip(disturbed, expected, strict=True):
            assert (victim.wait(ours)["attempts"], service.wait(theirs)["attempts"]) == (3, 1)
            assert victim.fingerprint(ours) == service.fingerprint(theirs)
    assert [service.job(job_id)["result"]["engine"] for job_id in expected] == ["compiled", "gymnasium"]


def test_a_part_that_dies_is_started_again_and_none_outlives_the_supervisor(tmp_path):
    with Service(tmp_path, **QUICK) as service:
        job_id = service.submit(LONG)
        next_checkpoint(service, job_id)
        [worker] = [part for part in service.family()[0].children() if "reinforced_worker" in part.cmdline()]
        orphans = worker.children(recursive=True)
        worker.kill()
        eventually(lambda: not any(map(is_running, orphans)))
        assert service.wait(job_id)["status"] == "succeeded"
        family = service.family()
        service.popen.kill()
        eventually(lambda: not any(map(is_running, family)))


_WORKER_WITHOUT_POLL = """
from reinforced_worker import __main__, slot
slot.Slot.poll = lambda self: None
__main__.main()
"""


def test_a_ring_alone_wakes_a_worker(tmp_path):
    worker = Worker(tmp_path, cores=1)
    worker.command = [sys.executable, "-c", _WORKER_WITHOUT_POLL]
    worker.environment["REINFORCED_DATA_DIR"] = str(worker.data_dir)
    with Service(tmp_path, workers=0) as service, worker:
        service.run(BRIEF)
        db = Database(Settings(data_dir=service.data_dir))

        def is_passed_over():  # once the worker has used up the rings so far
            return service.get(f"/v1/jobs/{queue_job(db, **BRIEF)}", wait=2)["status"] == "queued"

        eventually(is_passed_over, seconds=20)
        db.engine.dispose()
        assert service.get(f"/v1/jobs/{service.submit(BRIEF)}", wait=30)["status"] == "succeeded"


def test_what_lies_in_a_data_folder_that_anyone_may_enter_is_private(tmp_path):
    folder = tmp_path / "data"
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.tar.gz", folder, filter="data")
    (folder / "token").touch()
    for path in folder, *folder.iterdir():
        path.chmod(0o755)
    with Service(tmp_path, workers=0) as service:
        service.submit(BRIEF)
        readable = {path.name for path in folder.iterdir() if path.stat().st_mode & 0o077}
    assert readable <= {"queues"}  # whose pipes are private


@pytest.mark.parametrize(
    ("command", "blocked", "reason"),
    [
        ("serve", "data", "cannot keep data in"),
        ("serve", "data/artifacts", "cannot keep artifacts in"),
        ("api", "data/artifacts", "cannot keep artifacts in"),
    ],
)
def test_an_unusable_folder_stops_the_start(tmp_path, command, blocked, reason):
    (tmp_path / blocked).parent.mkdir(exist_ok=True)
    (tmp_path / blocked).write_text("a file, where a folder should be")
    assert f"{reason} {tmp_path / blocked}" in refusal(tmp_path, command, "--port", 0)


def test_the_token_is_private_and_stays_out_of_a_log(idle):
    assert stat.S_IMODE((idle.data_dir / "token").stat().st_mode) == 0o600
    eventually(lambda: f"Sign in: {idle.url}/ with" in idle.log())
    assert idle.token not in idle.log()


def test_a_terminal_gets_a_link_that_signs_in(tmp_path):
    screen, terminal = pty.openpty()
    serve = Service(tmp_path, workers=0)
    with serve.http, subprocess.Popen(serve.command, env=serve.environment, stdout=terminal) as process:
        os.close(terminal)
        with os.fdopen(screen) as output:
            link = next(line for line in output if line.startswith("Sign in"))
            process.terminate()
    assert link == f"Sign in: {serve.url}/#token={serve.admin_token}\n"


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in refusal(tmp_path, "serve", "--port", port)


def test_the_api_does_not_start_without_a_token(tmp_path):
    assert "set REINFORCED_TOKEN" in refusal(tmp_path, "api", "--port", 0)


def test_a_bad_url_is_named_without_its_password(tmp_path):
    log = refusal(tmp_path, "migrate", database_url="mysql://user:hunter2@127.0.0.1/name")
    assert "REINFORCED_DATABASE_URL" in log
    assert "hunter2" not in log


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "150000 100000", "memory.max": "1000000"},
        {
            "cpu/cpu.cfs_quota_us": "50000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_worker_keeps_to_its_containers_share(tmp_path, files):
    unlimited = capacity.cores(tmp_path), capacity.memory(tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (capacity.cores(tmp_path), capacity.memory(tmp_path)) == (1, 1_000_000)
    for name, text in {"cpu.max": "max 100000", "cpu/cpu.cfs_quota_us": "-1"}.items():
        if name in files:
            (tmp_path / name).write_text(text)
    assert capacity.cores(tmp_path) == unlimited[0]
