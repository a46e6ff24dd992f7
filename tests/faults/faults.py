"""The faults. Each returns once what it broke is running again."""

import time

from tests.processes import eventually


class Faults:
    def __init__(self, stack, store_outage_seconds):
        self._stack = stack
        self._store_outage_seconds = store_outage_seconds
        self.recoveries = []  # seconds from each kill of a worker until its job ran again

    def kill_worker(self):
        worker = self._busy_worker()
        worker_id, killed_at = worker.id, time.time()
        worker.kill()
        worker.start(wait=False)  # as a restart policy would
        self.recoveries += [claim.at - killed_at for claim in self._await_takeover(worker_id)]
        worker.wait_until_ready()

    def freeze_worker(self):
        """Thawed only when another has its job, so that the two run it at once."""
        worker = self._busy_worker()
        worker.freeze()
        self._await_takeover(worker.id)
        worker.thaw()

    def kill_object_store(self):
        self._busy_worker()
        _interrupt(self._stack.seaweedfs.kill, self._store_outage_seconds, self._stack.seaweedfs.start)

    def kill_api(self, seconds):
        _interrupt(self._stack.api.kill, seconds, self._stack.api.start)

    def flush_redis(self, _):
        self._stack.redis.flush()

    def freeze_redis(self, seconds):
        _interrupt(self._stack.redis.freeze, seconds, self._stack.redis.thaw)

    def restart_redis(self, seconds):
        _interrupt(self._stack.redis.kill, seconds, self._stack.redis.start)

    def restart_postgresql(self, seconds):
        _interrupt(self._stack.postgresql.stop, seconds, self._stack.postgresql.start)

    def _busy_worker(self):
        """One whose job has a checkpoint behind it and much of its training ahead."""
        workers = {worker.id: worker for worker in self._stack.workers}

        def find():
            jobs = self._stack.ledger.running()
            return next((workers[job.worker_id] for job in jobs if 0 < job.saved < 0.7), None)

        return eventually(find, seconds=120, pause=0.1)

    def _await_takeover(self, worker_id):
        ledger = self._stack.ledger
        held = [job for job in ledger.running() if job.worker_id == worker_id]
        return [eventually(lambda job=job: ledger.claim_after(job), seconds=120, pause=0.25) for job in held]


def _interrupt(begin, seconds, end):
    begin()
    time.sleep(seconds)
    end()
