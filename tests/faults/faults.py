"""The faults. Each returns once what it broke is running again, and several may strike at once."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import httpx
import obstore

from tests.processes import eventually

_COMMIT_SECONDS = 0.2  # for what a worker sent just before it froze


@dataclass(frozen=True)
class Span:
    begin: float
    end: float

    @property
    def seconds(self):
        return self.end - self.begin

    def shared_seconds(self, other):
        return max(0, min(self.end, other.end) - max(self.begin, other.begin))


class Faults:
    def __init__(self, stack, store_outage_seconds, bystander_id):
        """The bystander is a finished job, whose policy is there to be damaged."""
        self._stack = stack
        self._store_outage_seconds = store_outage_seconds
        self._bystander_id = bystander_id
        self._objects = stack.seaweedfs.store(stack.artifacts_url)
        self._store_up, self._choosing = threading.Lock(), threading.Lock()
        self._spared = {worker.id: worker for worker in stack.workers}  # by every fault that is under way
        self._store_outages, self._takeovers = [], []
        self.spans = []  # one for each fault
        self.damaged = set()  # the jobs whose checkpoint was
        self.downloads = []  # the status of each download of a damaged policy

    @property
    def recoveries(self):
        """Seconds from each kill of a worker until its job ran again. No job can without the object store."""
        return [span.seconds - sum(map(span.shared_seconds, self._store_outages)) for span in self._takeovers]

    def kill_worker(self):
        with self._victim() as (worker, job):
            self._kill(worker, job)

    def freeze_worker(self):
        """Thawed only when another has its job, so that the two run it at once."""
        with self._victim() as (worker, job):
            worker.freeze()
            self._await_takeover(job)
            worker.thaw()

    def stop_worker(self):
        with self._victim(first_attempt=True) as (worker, _):
            worker.stop()
            worker.start()

    def kill_trainer(self):
        with self._victim(first_attempt=True) as (worker, job):
            worker.trainer().kill()
            self._await_takeover(job)

    def empty_checkpoint(self):
        self._damage_checkpoint(self._empty)

    def alter_checkpoint(self):
        self._damage_checkpoint(self._alter)

    def delete_checkpoint(self):
        self._damage_checkpoint(self._delete)

    def kill_object_store(self):
        seaweedfs = self._stack.seaweedfs
        with self._store_up:
            eventually(self._stack.ledger.running, seconds=120, pause=0.2)
            self._store_outages.append(
                self._interrupt(seaweedfs.kill, self._store_outage_seconds, seaweedfs.start)
            )

    def alter_policy(self, _):
        self._damage_policy(self._alter)

    def delete_policy(self, _):
        self._damage_policy(self._delete)

    def kill_api(self, seconds):
        self._interrupt(self._stack.api.kill, seconds, self._stack.api.start)

    def flush_redis(self, _):
        with self._timed():
            self._stack.redis.flush()

    def freeze_redis(self, seconds):
        self._interrupt(self._stack.redis.freeze, seconds, self._stack.redis.thaw)

    def restart_redis(self, seconds):
        self._interrupt(self._stack.redis.kill, seconds, self._stack.redis.start)

    def restart_postgresql(self, seconds):
        self._interrupt(self._stack.postgresql.stop, seconds, self._stack.postgresql.start)

    @contextmanager
    def _victim(self, first_attempt=False):
        """A worker whose job has a checkpoint behind it and much of its training ahead, and that job.

        Most faults take a first attempt, so that each adds a job to those that resume or start over.
        """

        def choose():
            for job in self._stack.ledger.running():
                is_ripe = job.checkpoint and job.done < 0.6 and not (first_attempt and job.attempts > 1)
                if is_ripe and job.worker_id in self._spared:
                    return self._spared.pop(job.worker_id), job
            return None

        with self._choosing:
            worker, job = eventually(choose, seconds=200, pause=0.15)
        with self._timed():
            yield worker, job
        self._spared[worker.id] = worker

    def _kill(self, worker, job):
        killed_at = time.time()
        worker.kill()
        worker.start(wait=False)  # as a restart policy would
        entry = self._await_takeover(job)
        if entry.attempt > job.attempts and entry.at > killed_at:
            self._takeovers.append(Span(killed_at, entry.at))
        worker.wait_until_ready()

    def _await_takeover(self, job):
        return eventually(lambda: self._stack.ledger.sequel(job), seconds=200, pause=0.5)

    def _damage_checkpoint(self, damage):
        """The worker is frozen meanwhile and then killed, so that it cannot save a sound one."""
        held = None
        while not held:  # the job may have gone to another while the database was down
            with ExitStack() as striking:
                with self._store_up:
                    worker, job = striking.enter_context(self._victim(first_attempt=True))
                    worker.freeze()
                    time.sleep(_COMMIT_SECONDS)
                    running = {(each.id, each.attempts): each for each in self._stack.ledger.running()}
                    if held := running.get((job.id, job.attempts)):
                        self.damaged.add(job.id)
                        damage(json.loads(held.checkpoint)["key"])
                self._kill(worker, job)

    def _damage_policy(self, damage):
        """Ask for it, and then put it back."""
        [job] = self._stack.ledger.query("SELECT artifacts FROM jobs WHERE id = %s", self._bystander_id)
        [key] = (each["key"] for each in json.loads(job.artifacts) if each["name"] == "policy.onnx")

        def answer():
            with suppress(httpx.TransportError):
                response = self._stack.api.http.get(f"/v1/jobs/{self._bystander_id}/artifacts/policy.onnx")
                return response.status_code != 503 and response.status_code
            return None

        with self._store_up, self._timed():
            sound = self._read(key)
            damage(key)
            self.downloads.append(eventually(answer, pause=0.5))
            obstore.put(self._objects, key, sound)

    def _read(self, key):
        return bytes(obstore.get(self._objects, key).bytes())

    def _empty(self, key):
        obstore.put(self._objects, key, b"")

    def _alter(self, key):
        """One bit, so that it keeps its size and most likely still parses."""
        data = bytearray(self._read(key))
        data[len(data) // 2] ^= 0x40
        obstore.put(self._objects, key, bytes(data))

    def _delete(self, key):
        obstore.delete(self._objects, key)

    def _interrupt(self, begin, seconds, end):
        began = time.time()
        begin()
        time.sleep(seconds)
        end()
        self.spans.append(span := Span(began, time.time()))
        return span

    @contextmanager
    def _timed(self):
        began = time.time()
        yield
        self.spans.append(Span(began, time.time()))
