"""An operator's modules under `serve`: edited, broken and talkative, and what their jobs show."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from reinforced import Client, load_policy
from reinforced.spec.validation import SpecError
from reinforced.store.logs import FIRST_LINES, LATEST_LINES, LINE_BYTES
from tests.own.kinds import request
from tests.processes import ROOT, Service, eventually
from tests.service.samples import BRIEF, next_checkpoint

SOURCE = (ROOT / "tests/own/operators.py").read_text()
REGISTERS = "import gymnasium\ngymnasium.register({!r}, 'tests.own.kinds:Doors')\n"
MODULES = {
    "wages": SOURCE,
    "typo": "def broken(:\n",
    "crash": "import ctypes\nctypes.string_at(0)\n",
    "on_request": "def register():\n    " + REGISTERS.format("Requested-v0").replace("\n", "; "),
    "scenarios": (ROOT / "tests/own/scenarios.py").read_text(),
    "variant": "import wages\n" + REGISTERS.format("Variant-v0") + REGISTERS.format("Variant-v1"),
    "never_built": "import gymnasium\ngymnasium.register('Dear-v0', lambda: open(__file__ + '!', 'w'))",
}
SLOW = {"steps": 10**6, "env_kwargs": {"pause": 0.001}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, source in MODULES.items():
        (folder / f"{name}.py").write_text(source)
    (folder / "limit.json").write_text("3")
    for name, wage in ("train", 1), ("test", 100):
        (folder / name).mkdir()
        (folder / name / "config.py").write_text(f"WAGE = {wage}")
    return folder


@pytest.fixture(scope="module")
def own(folder):
    modules = "typo, crash, missing, wages, on_request:register, never_built, scenarios, variant"
    with Service(folder, {"PYTHONPATH": f"{ROOT}:{folder}"}, env_modules=modules, cores=2) as running:
        yield running


@pytest.fixture
def client(own):
    with Client(own.url, own.token) as connected:
        yield connected


@pytest.fixture
def edit(folder):
    """As quickly as an editor can: the size stays, and so does the time to the second."""
    path = folder / "wages.py"

    def write(old, new):
        before = path.stat()
        path.write_text(SOURCE.replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    yield write
    write("", "")


def returns(own, job_id):
    return {
        row["return"] for row in csv.DictReader(io.StringIO(own.download(job_id, "episodes.csv").decode()))
    }


def cli(own, *words):
    command = [
        Path(sys.executable).with_name("reinforced"),
        *words,
        "--url",
        own.url,
        "--data-dir",
        own.data_dir,
    ]
    return subprocess.run(command, capture_output=True, text=True)


def test_nothing_is_built_until_it_is_asked_for(own, client, folder):
    listed = {env.id: env for env in client.envs()}
    assert (listed["Dear-v0"].available, listed["Dear-v0"].inspected) == (True, False)
    assert not (folder / "never_built.py!").exists()
    assert client.env("requested-V0").action_space == "Discrete(4)"
    assert {env.id: env.inspected for env in client.envs()}["Requested-v0"]


def test_a_broken_module_is_named_and_harms_no_other(own, client, folder):
    with pytest.raises(SpecError) as refusal:
        client.submit({"env": "Mended-v0"})
    for words in (
        "typo could not be imported: SyntaxError",
        "crash ended its process",
        "named 'missing'",
    ):
        assert words in str(refusal.value)
    assert "def broken(:" in cli(own, "train", "Mended-v0").stderr
    (folder / "typo.py").write_text(REGISTERS.format("Mended-v0"))
    assert own.run(request("Mended-v0"))["result"]["evaluation"]["greedy"]["mean"] == 6


def test_a_module_that_breaks_does_not_take_one_that_it_imports_with_it(client, folder):
    (folder / "variant.py").write_text("print('FATAL: no licence')\nraise SystemExit(1)")
    with pytest.raises(SpecError) as refusal:
        client.env("Variant-v0")
    assert "FATAL: no licence" in refusal.value.faults[0].traceback
    assert client.env("Wages-v0").module == "wages"


def test_an_edited_data_file_is_noticed_and_like_named_sources_stay_apart(own, folder):
    def score():
        spec = request("Scenario-v0", steps=1, evaluation={"env_kwargs": {"scenario": "test"}})
        return own.run(spec)["result"]["evaluation"]["greedy"]["mean"]

    assert score() == 300
    (folder / "limit.json").write_text("4")
    assert score() == 400


def test_a_job_that_changes_its_process_harms_no_later_one(own):
    for spec in request("Spoiler-v0"), request("Shared-v0"), BRIEF:
        assert own.run(spec)["status"] == "succeeded"


def test_the_next_job_uses_an_edit_and_a_running_one_never_does(own, client, edit):
    assert returns(own, own.run(request("Wages-v0", steps=256))["id"]) == {"6.0"}
    job_id = own.submit(request("Wages-v0", steps=1024, env_kwargs={"pause": 0.001}))
    eventually(lambda: own.job(job_id)["progress"]["steps"])
    edit("WAGE = 1.0", "WAGE = 2.0")  # before the evaluation's helpers are started
    assert own.wait(job_id)["result"]["evaluation"]["greedy"]["mean"] == 6
    assert returns(own, own.run(request("Wages-v0", steps=256))["id"]) == {"12.0"}
    edit("WAGE = 1.0", "WAGE = 1/0")
    with pytest.raises(SpecError, match="ZeroDivisionError"):
        client.submit({"env": "Wages-v0"})


@pytest.mark.parametrize("wage", ["1.0", "3.0"])
def test_a_second_attempt_resumes_on_the_same_code_and_starts_over_on_other(own, client, edit, wage):
    job_id = own.submit(request("Wages-v0", steps=3072, env_kwargs={"pause": 0.001}))
    next_checkpoint(own, job_id)
    edit("WAGE = 1.0", f"WAGE = {wage}")
    own.trainer().kill()
    job, log = own.wait(job_id), "\n".join(line.text for line in client.logs(job_id))
    assert (job["attempts"], job["progress"]["steps"], returns(own, job_id)) == (
        2,
        3072,
        {str(6 * float(wage))},
    )
    assert ("starts over" in log, "attempt 2 runs" in log) == (wage != "1.0", True)


def test_an_environment_is_inspected_while_the_worker_is_busy(own, client):
    job_id = own.submit(request("Wages-v0", **SLOW))
    eventually(lambda: own.job(job_id)["status"] == "running")
    assert client.plan({"env": "Wages-v0", "env_kwargs": {"bonus": 8}}).env_kwargs == {"bonus": 8}
    assert own.job(job_id)["status"] == "running"
    client.delete(job_id)


def test_a_running_jobs_policy_can_be_downloaded_and_a_cancelled_one_scored(own, client, tmp_path):
    job_id = own.submit(request("Wages-v0", **SLOW))
    next_checkpoint(own, job_id)
    client.download(job_id, tmp_path)
    assert load_policy(tmp_path).act([1, 0, 0, 0]) in range(4)
    assert own.http.post(f"/v1/jobs/{job_id}/replay").status_code == 409
    client.cancel(job_id)
    assert own.wait(job_id)["status"] == "cancelled"
    scored = own.run({"from_job": job_id, "evaluate_only": True, "evaluation": {"env_kwargs": {"bonus": 1}}})
    assert (scored["progress"]["steps"], scored["result"]["evaluation"]["greedy"]["mean"]) == (0, 12)
    assert own.download(scored["id"], "artifacts/policy.onnx") == own.download(
        job_id, "artifacts/policy.onnx"
    )


def test_what_an_environment_says_is_in_its_jobs_log_alone(own, client):
    job_id = own.submit(request("Talker-v0", steps=256, hyperparameters={"num_envs": 1}))
    lines = list(client.logs(job_id, follow=True))
    said = {line.text for line in lines if line.source == "environment"}
    assert {"printed \x1b[31m\ufffd \\udc80", "100%", "INFO:talker:logged", "from C"} < said
    assert any("UserWarning: warned" in text for text in said)
    assert lines[-2].text.endswith("unfinished")
    assert (lines[0].text[:9], lines[-1].text) == ("attempt 1", "succeeded, stopped by max_steps")
    assert [line.number for line in lines] == list(range(1, len(lines) + 1))
    assert "printed \\x1b[31m" in cli(own, "logs", job_id).stdout
    assert "from C" not in own.log()
    assert {line.source for line in client.logs(own.run(BRIEF)["id"])} == {"service"}


def test_a_flood_leaves_the_first_lines_and_the_latest(own, client):
    job_id = own.run(request("Wages-v0", steps=1024, env_kwargs={"chatter": 10}))["id"]
    lines = list(client.logs(job_id))
    assert (len(lines), lines[FIRST_LINES - 1].number) == (FIRST_LINES + LATEST_LINES, FIRST_LINES)
    assert (lines[-1].number > 10_240, lines[-1].source) == (True, "service")
    assert max(len(line.text) for line in lines) == LINE_BYTES + len("...")
    assert "lines were dropped]" in cli(own, "logs", job_id).stdout


def test_metrics_are_in_the_history_the_csv_and_the_report(own, client):
    job_id = own.run(request("Wages-v0", env_kwargs={"bonus": 4}))["id"]
    rows = list(csv.DictReader(io.StringIO(own.download(job_id, "episodes.csv").decode())))
    assert list(rows[0])[4:] == ["metrics.=cost", "metrics.cost_count", "metrics.rare"]
    assert ({row["metrics.=cost"] for row in rows}, {row["metrics.rare"] for row in rows}) == (
        {"4.0"},
        {"", "1.0"},
    )
    assert {episode.metrics["rare"] for episode in client.episodes(job_id)} == {None, 1}
    [point] = client.episodes(job_id, points=1)
    assert point.metrics == {"=cost": 4, "cost_count": 2, "rare": 1}
    report = [line.split() for line in cli(own, "show", job_id).stdout.splitlines()]
    assert ["=cost", "4", "4", "4"] in report


@pytest.mark.parametrize(("direction", "order"), [("minimize", [1, 2, 3]), ("maximize", [3, 2, 1])])
def test_a_sweep_is_ranked_by_a_metric(client, direction, order):
    base = request("Wages-v0", steps=1, evaluation={"metric": "=cost", "direction": direction})
    del base["seed"]
    sweep = client.submit_sweep({"base": base, "grid": {"env_kwargs.bonus": [2, 3, 1]}, "seeds": [1]})
    sweep = client.wait_sweep(sweep.id)
    assert (
        [group.iqm for group in sweep.groups] == [group.metrics["=cost"] for group in sweep.groups] == order
    )
    assert [group.random for group in sweep.groups] == order
    assert client.job(sweep.best_job_id).spec.env_kwargs == {"bonus": order[0]}


def test_no_process_outlives_its_job(own):
    def names():
        return sorted(
            each.name() for each in own.family() if each.name() in ("trainer", "helper", "inspector")
        )

    job_id = own.submit(request("Shared-v0", steps=10**9))
    eventually(lambda: names().count("helper") == 4 and own.job(job_id)["progress"]["steps"])
    own.http.post(f"/v1/jobs/{job_id}/cancel")
    eventually(lambda: names() == ["trainer"], seconds=10)


def test_a_worker_outlasts_the_death_of_its_warm_parent(own):
    own.trainer().parent().kill()
    assert [own.run(spec)["status"] for spec in (request("Wages-v0", steps=1), BRIEF)] == ["succeeded"] * 2
