"""The fault run: train some specs in peace, train them again while things break, and compare.

The seed fixes the specs, the order of the faults and their lengths, but not which instruction they hit.
"""

import itertools
import random
from collections import Counter
from dataclasses import dataclass

from tests.faults import checks
from tests.faults.faults import Faults
from tests.faults.stack import running_stack
from tests.faults.storm import Storm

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
    specs: int  # how many different ones the jobs share
    workers: int
    major: dict[str, int]  # methods of `Faults`, and how often each strikes
    at_once: int  # how many major faults are under way together
    minor_seconds: float  # the most that a minor fault lasts
    store_outage_seconds: float
    settings: dict[str, float]
    least_resumed: int


@dataclass(frozen=True)
class Report:
    problems: list[str]
    jobs: int
    faults: int
    overlapping: int  # faults that were under way together with another
    resumed: Counter[str]  # jobs whose last attempt went on from a checkpoint, by engine
    started_over: int  # jobs that found their checkpoint damaged or missing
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

        faults = Faults(stack, plan.store_outage_seconds, bystander_id=references[0])
        job_ids = Storm(stack, plan, faults, announce).blow(generator, specs)

        announce("checking")
        started_over, went_on = stack.ledger.started_over(), stack.ledger.resumed()
        problems = [
            *checks.one_job_for_each_submission(stack, references + job_ids),
            *checks.killed_jobs_ran_again_in_time(faults.recoveries),
            *checks.no_object_is_missing_or_left_over(stack),
            *checks.no_damaged_policy_was_served(faults.downloads),
            *checks.only_damaged_jobs_started_over(started_over, faults.damaged),
            *checks.enough_jobs_resumed(len(went_on), plan.least_resumed),
        ]
        resumed = Counter()
        for job_id, undisturbed in zip(job_ids, itertools.cycle(expected)):
            problems += checks.job_matches(stack, job_id, undisturbed)
            resumed[undisturbed["result"]["engine"]] += job_id in went_on
        spans = faults.spans
        overlapping = sum(
            any(span.shared_seconds(each) for each in spans if each is not span) for span in spans
        )
        return Report(
            problems, len(job_ids), len(spans), overlapping, resumed, len(started_over), faults.recoveries
        )
