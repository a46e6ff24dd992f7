"""The fault run: train some specs in peace, train them again while things break, and compare.

It goes in rounds: one major fault, and beside it a share of the submissions and of the minor faults.
The seed fixes the jobs, the order of the faults and their lengths, but not which instruction they hit.
"""

import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from reinforced.client import Client
from tests.faults import checks
from tests.faults.faults import Faults
from tests.faults.stack import running_stack
from tests.processes import eventually

# About two seconds of a core each. Compiled environments and Gymnasium's take turns.
WORKLOAD = [
    {"env": "CartPole-v1", "stop": {"max_steps": 3_000_000}},
    {"env": "LunarLander-v3", "stop": {"max_steps": 50_000}},
    {"env": "Pendulum-v1", "stop": {"max_steps": 1_100_000}},
    {"env": "Hopper-v5", "stop": {"max_steps": 20_000}},
    {"env": "CartPole-v1", "preset": "classic", "stop": {"max_steps": 4_000_000}},
    {"env": "Blackjack-v1", "stop": {"max_steps": 40_000}},
]


@dataclass(frozen=True)
class Plan:
    jobs: int
    specs: int  # how many different ones the jobs share
    workers: int
    major: dict[str, int]  # methods of `Faults`, and how often each strikes
    minor: dict[str, int]
    minor_seconds: float  # the most that a minor fault lasts, or is waited for
    store_outage_seconds: float
    settings: dict[str, float]


@dataclass(frozen=True)
class Report:
    problems: list[str]
    resumed: Counter[str]  # jobs that went on from a checkpoint, by engine
    struck_running: int  # faults that began while a job ran
    recoveries: list[float]


def run(plan, seed, folder, announce=print):
    generator = random.Random(seed)
    specs = [
        spec | {"seed": generator.randrange(2**32), "evaluation": {"episodes": 3}}
        for spec in itertools.islice(itertools.cycle(WORKLOAD), plan.specs)
    ]
    with running_stack(folder, plan.workers, **plan.settings) as stack:
        announce(f"{plan.specs} undisturbed jobs")
        references = [stack.api.submit(spec) for spec in specs]
        for job in map(stack.api.wait, references):
            assert (job["status"], job["attempts"]) == ("succeeded", 1), job
        expected = [checks.fingerprint(stack.api, job_id) for job_id in references]

        storm = _Storm(stack, plan, announce)
        job_ids = storm.blow(generator, [specs[number % plan.specs] for number in range(plan.jobs)])

        announce("checking")
        problems = [
            *checks.one_job_for_each_submission(stack, references + job_ids),
            *checks.killed_jobs_ran_again_in_time(storm.faults.recoveries),
            *checks.no_object_is_missing_or_left_over(stack),
        ]
        resumed = Counter()
        for job_id, undisturbed in zip(job_ids, itertools.cycle(expected)):
            problems += checks.job_matches(stack, job_id, undisturbed)
            if any(entry.status == "running" and entry.saved_steps for entry in stack.ledger.entries(job_id)):
                resumed[undisturbed["result"]["engine"]] += 1
        return Report(problems, resumed, sum(storm.struck_running), storm.faults.recoveries)


class _Storm:
    def __init__(self, stack, plan, announce):
        self._stack, self._plan, self._announce = stack, plan, announce
        self.faults = Faults(stack, plan.store_outage_seconds)
        self.struck_running = []

    def blow(self, generator, specs):
        """The ids of the specs' jobs, once all have ended."""
        plan, ledger = self._plan, self._stack.ledger
        majors, minors = (_shuffled(generator, counts) for counts in (plan.major, plan.minor))
        minors = [(name, *(generator.uniform(0, plan.minor_seconds) for _ in range(2))) for name in minors]
        job_ids, rounds = [], len(majors)
        with ThreadPoolExecutor(2) as pool:
            for major, some_minors, some_specs in zip(
                majors, _split(minors, rounds), _split(specs, rounds), strict=True
            ):
                submitting = pool.submit(self._submit, some_specs)
                striking = pool.submit(self._strike_minors, some_minors)
                self._announce(major)
                getattr(self.faults, major)()
                self.struck_running.append(True)
                striking.result()
                job_ids += submitting.result()
                # Or the faults would be over long before the jobs.
                eventually(lambda: ledger.unfinished() <= plan.workers, seconds=300, pause=0.25)
        eventually(lambda: not ledger.unfinished(), seconds=300, pause=0.25)
        return job_ids

    def _submit(self, specs):
        """Through the client, which repeats a request under its idempotency key until it is answered."""
        job_ids = []
        with Client(self._stack.api.url, self._stack.api.token, retry_seconds=120) as client:
            for spec in specs:
                job_ids.append(client.submit(spec).id)
                time.sleep(self._plan.minor_seconds / 4)  # so that faults fall among the submissions
        return job_ids

    def _strike_minors(self, minors):
        for name, delay, seconds in minors:
            time.sleep(delay)
            self._announce(f"  {name}")
            self.struck_running.append(bool(self._stack.ledger.running()))
            getattr(self.faults, name)(seconds)


def _shuffled(generator, counts):
    return generator.sample(list(counts), sum(counts.values()), counts=counts.values())


def _split(items, parts):
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
