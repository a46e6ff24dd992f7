"""When the faults strike. Major ones go side by side; minor ones and submissions go on until those end."""

import itertools
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from reinforced.client import Client
from tests.processes import eventually

_MINOR = [
    "kill_api",
    "restart_postgresql",
    "flush_redis",
    "freeze_redis",
    "restart_redis",
    "alter_policy",
    "delete_policy",
]


class Storm:
    def __init__(self, stack, plan, faults, announce):
        self._stack, self._plan, self._faults, self._announce = stack, plan, faults, announce
        self._calm = threading.Event()

    def blow(self, generator, specs):
        """The ids of the jobs, which take the specs in turn, once all have ended."""
        plan = self._plan
        majors = generator.sample(list(plan.major), sum(plan.major.values()), counts=plan.major.values())
        with ThreadPoolExecutor(2) as background, ThreadPoolExecutor(plan.at_once) as strikers:
            submitting = background.submit(self._submit, specs)
            striking = background.submit(self._strike_minors, generator)
            try:
                strikes = [strikers.submit(self._strike_major, name) for name in majors]
                for strike in wait(strikes, return_when=FIRST_EXCEPTION).done:
                    strike.result()
            finally:
                self._calm.set()
                strikers.shutdown(cancel_futures=True)
        striking.result()
        eventually(lambda: not self._stack.ledger.count("queued", "running"), seconds=300, pause=0.25)
        return submitting.result()

    def _submit(self, specs):
        """Through the client, which repeats a request under its idempotency key until it is answered."""
        job_ids, turns = [], itertools.cycle(specs)
        with Client(self._stack.api.url, self._stack.api.token, retry_seconds=120) as client:
            while not self._calm.wait(0.5):
                for _ in range(self._stack.ledger.count("queued"), self._plan.workers):
                    job_ids.append(client.submit(next(turns)).id)
        return job_ids

    def _strike_major(self, name):
        self._announce(name)
        getattr(self._faults, name)()

    def _strike_minors(self, generator):
        """Each at least once."""
        longest = self._plan.minor_seconds
        for number, name in enumerate(itertools.cycle(generator.sample(_MINOR, len(_MINOR)))):
            if self._calm.wait(generator.uniform(0, 4 * longest)) and number >= len(_MINOR):
                return
            self._announce(f"  {name}")
            getattr(self._faults, name)(generator.uniform(0, longest))
