"""What must hold after a fault run. Each check yields a sentence for whatever does not."""

import json

import obstore

from reinforced.resources import FINISHED
from tests.processes import eventually

RECOVERY_SECONDS = 30


def fingerprint(api, job_id):
    artifacts = api.get(f"/v1/jobs/{job_id}/artifacts")["items"]
    return api.fingerprint(job_id) | {"artifacts": artifacts}


def job_matches(stack, job_id, undisturbed):
    job = stack.api.job(job_id)
    name = f"job {job_id} ({job['spec']['env']}, attempt {job['attempts']})"
    if job["status"] != "succeeded":
        yield f"{name} is {job['status']}: {job['error']}"
        return
    statuses = [entry.status for entry in stack.ledger.entries(job_id)]
    if any(status in FINISHED for status in statuses[:-1]):
        yield f"{name} changed after it had ended: {statuses}"
    found, progress = fingerprint(stack.api, job_id), job["progress"]
    if [update["update"] for update in found["updates"]] != [*range(1, progress["updates"] + 1)]:
        yield f"{name} has a gap or a repeat in its updates"
    episodes = [int(row.partition(b",")[0]) for row in found["episodes"].splitlines()[1:]]
    if episodes != [*range(1, progress["episodes"] + 1)]:
        yield f"{name} has a gap or a repeat in its episodes"
    if parts := [part for part in found if found[part] != undisturbed[part]]:
        yield f"{name} differs from an undisturbed run in its {', '.join(parts)}"


def one_job_for_each_submission(stack, job_ids):
    stored = [job.id for job in stack.ledger.query("SELECT id FROM jobs")]
    if sorted(stored) != sorted(job_ids):
        yield f"{len(job_ids)} submissions left {len(stored)} jobs"


def killed_jobs_ran_again_in_time(recoveries):
    for seconds in recoveries:
        if seconds > RECOVERY_SECONDS:
            yield f"a killed job waited {seconds:.1f} s to run again"


def no_damaged_policy_was_served(statuses):
    yield from (f"a damaged policy was answered with {status}" for status in statuses if status != 410)


def only_damaged_jobs_started_over(started_over, damaged):
    yield from (f"job {job_id} gave up a sound checkpoint" for job_id in started_over - damaged)


def enough_jobs_resumed(count, least):
    if count < least:
        yield f"only {count} jobs resumed from a checkpoint, and {least} should"


def no_object_is_missing_or_left_over(stack):
    def is_tidy():
        # A cleanup that met a fault would otherwise wait half a minute for its next try.
        return not stack.ledger.query("UPDATE litter SET due_at = 0 RETURNING folder")

    eventually(is_tidy, pause=0.5)
    needed = {row.marker for row in stack.ledger.query("SELECT marker FROM artifact_store")}
    for job in stack.ledger.query("SELECT checkpoint, artifacts FROM jobs"):
        needed |= {stored["key"] for stored in [json.loads(job.checkpoint), *json.loads(job.artifacts)]}
    stored = {meta["path"] for meta in obstore.list(stack.seaweedfs.store(stack.artifacts_url)).collect()}
    markers = {key for key in stored if key.startswith("marker/")}  # a start in an outage may leave a spare
    yield from (f"the object {key} is missing" for key in needed - stored)
    yield from (f"the object {key} was left behind" for key in stored - needed - markers)
