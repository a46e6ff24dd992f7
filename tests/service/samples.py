"""Requests and records that several test files use."""

import numpy as np

from reinforced.environments.catalogue import shipped
from reinforced.outcome import Progress, Result
from reinforced.spec.resolve import resolve
from reinforced.store import lifecycle
from reinforced.store.database import Now
from reinforced.store.series import EPISODES
from reinforced.store.tables import StoredObject, jobs
from reinforced.store.workers import Abilities
from tests.processes import eventually

BRIEF = {"env": "CartPole-v1", "stop": {"max_steps": 1}, "evaluation": {"episodes": 1}}
ENDLESS = {"env": "CartPole-v1", "stop": {"max_steps": 10**12}}
# Each takes a few seconds: long enough to disturb. The first is compiled and the second is not.
LONG = {"env": "CartPole-v1", "seed": 7, "stop": {"max_steps": 4_000_000}}
LONG_IN_GYMNASIUM = {"env": "Blackjack-v1", "seed": 7, "stop": {"max_steps": 100_000}}

LONG_TAGS = [f"{index:02}" + "\N{GRINNING FACE}" * 198 for index in range(32)]

CHECKPOINT = StoredObject(key="checkpoint")
CPU_WORKER = Abilities(["cpu"], [shipped()["CartPole-v1"]], cores=1)


def unruly_job(settings=None, **kwargs):
    return ENDLESS | {
        "env": "Unruly-v0",
        "env_kwargs": kwargs,
        "hyperparameters": settings or {"num_envs": 1, "steps_per_update": 20},
    }


def queue_job(db, **request):
    with db.write() as connection:
        [job_id] = lifecycle.submit(connection, [{"spec": resolve({"env": "CartPole-v1"} | request)}], 1000)
    return job_id


def ended_job(db, **request):
    """A job that has a checkpoint to train on from. It overtakes whatever else is queued."""
    job_id = queue_job(db, **request)
    with db.write() as connection:
        ended = {"status": "cancelled", "checkpoint": CHECKPOINT, "finished_at": Now()}
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(ended))
    return job_id


def claim(db, lease_seconds=60, abilities=CPU_WORKER):
    return lifecycle.claim(db, "worker", abilities, lease_seconds)


def episodes(count, seed=0):
    generator = np.random.default_rng(seed)
    rows = np.empty(count, EPISODES.dtype)
    rows["length"] = generator.integers(1, 500, count)
    rows["step"] = rows["length"].cumsum(dtype=np.int64)
    rows["return"] = generator.normal(size=count)
    return rows


def save_of(count=3, checkpoint=CHECKPOINT, artifacts=()):
    chunks = list(EPISODES.pack(1, episodes(count).tobytes()))
    return lifecycle.Save(Progress(episodes=count), chunks, checkpoint, list(artifacts))


def result_of(mean=1.0, steps_to_target=None):
    score = {"mean": mean, "std": 0, "episodes": 1}
    return Result(
        stop_reason="max_steps",
        evaluation={"greedy": score, "sampled": score | {"mean": -mean}},
        kept="last",
        steps_to_target=steps_to_target,
        engine="compiled",
        versions={},
    )


def saved_updates(api, job_id):
    """The number of the last update in the job's history, which grows only with a checkpoint."""
    return sum(row["update"] for row in api.get(f"/v1/jobs/{job_id}/updates", points=1)["items"])


def next_checkpoint(api, job_id):
    before = saved_updates(api, job_id)
    eventually(lambda: saved_updates(api, job_id) > before)
