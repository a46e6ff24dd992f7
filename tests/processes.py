"""Real processes for tests and benchmarks: each can be stopped, killed, frozen and started again."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parent.parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60, pause=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Process:
    """A command and all that it starts. As a context manager it starts, waits until ready, and is killed."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log_file, environment=None, **popen_options):
        self.command = [str(word) for word in command]
        self.log_file = Path(log_file)
        # The developer's own settings and cloud keys must not reach a test.
        ambient = {k: v for k, v in os.environ.items() if not k.startswith(("REINFORCED_", "AWS_"))}
        self.environment = ambient | {name: str(value) for name, value in (environment or {}).items()}
        self.popen = None
        self._popen_options = popen_options
        self._log_start = 0

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def is_ready(self):
        return True

    def start(self, wait=True):
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self.popen = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._popen_options,
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        def ready():
            assert self.popen.poll() is None, f"{self.command[0]} exited:\n{self.log()[-4000:]}"
            return self.is_ready()

        eventually(ready, seconds=240)
        return self

    def log(self):
        """What it has written since it last started."""
        return self.log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def family(self):
        """The process and its descendants, parents first."""
        if self.popen is None or self.popen.poll() is not None:
            return []
        root = psutil.Process(self.popen.pid)
        return [root, *root.children(recursive=True)]

    def stop(self):
        """Ask it to stop, and return its exit code."""
        self.popen.send_signal(self.stop_signal)
        return self.popen.wait(60)

    def kill(self):
        family = self._signal_all(signal.SIGKILL)
        if self.popen:
            self.popen.wait()
        eventually(lambda: not any(map(is_running, family)))

    def freeze(self):
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        family = self.family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family


class Reinforced(Process):
    """A `reinforced` command. Settings go by their names: `lease_seconds=2`."""

    def __init__(self, arguments, folder, environment=None, **settings):
        self.data_dir = Path(folder) / "data"
        variables = {f"REINFORCED_{name.upper()}": value for name, value in settings.items()}
        super().__init__(
            [Path(sys.executable).with_name("reinforced"), *arguments, "--data-dir", self.data_dir],
            Path(folder) / f"{arguments[0]}-{os.urandom(3).hex()}.log",
            {"PYTHONPATH": ROOT} | (environment or {}) | variables,
        )

    def trainer(self):
        """The newest, which is a job's own if it has one."""
        return max(
            (each for each in self.family() if each.name() == "trainer"), key=psutil.Process.create_time
        )

    def events(self):
        return [json.loads(line) for line in self.log().splitlines() if line[:1] + line[-1:] == "{}"]


class Worker(Reinforced):
    def __init__(self, folder, environment=None, **settings):
        super().__init__(["worker"], folder, environment, **settings)

    def is_ready(self):
        return any(event["event"] == "worker ready" for event in self.events())

    @property
    def id(self):
        return self.events()[0]["worker"]


class Api(Reinforced):
    """`reinforced api`, with a client for it in `http`. Needs a token, and a migrated database."""

    def __init__(self, folder, environment=None, arguments=("api", "--processes", 1), **settings):
        port = free_port()
        super().__init__([*arguments, "--port", port], folder, environment, **settings)
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=90, trust_env=False)

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    @property
    def token(self):
        return self.environment.get("REINFORCED_TOKEN") or (self.data_dir / "token").read_text().strip()

    @property
    def admin_token(self):
        return (self.data_dir / "admin-token").read_text().strip()

    def is_ready(self):
        with suppress(httpx.TransportError):
            if self.http.get("/readyz", timeout=5).is_success:
                self.http.headers["Authorization"] = f"Bearer {self.token}"
                return True
        return False

    def get(self, path, **query):
        return self.http.get(path, params=query or None).raise_for_status().json()

    def submit(self, spec):
        """The new job's id."""
        response = self.http.post("/v1/jobs", json=spec)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def wait(self, job_id):
        """The job, once it has ended."""

        def ended():
            job = self.get(f"/v1/jobs/{job_id}", wait=30)
            return job if job["finished_at"] else None

        return eventually(ended, seconds=200)

    def run(self, spec):
        return self.wait(self.submit(spec))

    def download(self, job_id, name):
        return self.http.get(f"/v1/jobs/{job_id}/{name}").raise_for_status().content

    def fingerprint(self, job_id):
        """What a disturbance must leave as it is: the histories, times aside, the scores and the weights."""
        updates, cursor = [], 0
        while cursor is not None:
            page = self.get(f"/v1/jobs/{job_id}/updates", cursor=cursor, limit=10_000)
            updates += [update | {"seconds": None} for update in page["items"]]
            cursor = page["next_cursor"]
        return {
            "episodes": self.download(job_id, "episodes.csv"),
            "updates": updates,
            "result": self.job(job_id)["result"],
            "policy": self.download(job_id, "artifacts/policy.onnx"),
        }


class Service(Api):
    """`reinforced serve`."""

    def __init__(self, folder, environment=None, workers=1, **settings):
        super().__init__(folder, environment, ("serve", "--workers", workers), **settings)


def migrate(folder, environment=None, **settings):
    with Reinforced(["migrate"], folder, environment, **settings) as migration:
        assert migration.popen.wait(120) == 0, migration.log()
