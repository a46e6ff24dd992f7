import csv
import uuid
from pathlib import Path

import pytest

from reinforced.client import Refused
from reinforced_cli.terminal import printable
from tests.cli.specs import TINY, TINY_FLAGS
from tests.processes import free_port


def test_train_leaves_a_policy_that_solves_cartpole(run_json):
    job = run_json("train CartPole-v1 --seed 1")
    score = run_json(f"evaluate runs/{job['id']} --episodes 10")
    assert score["episodes"] == 10
    assert score["mean"] >= 475


def test_train_objects_to_a_used_folder_before_it_submits(run, client):
    run(f"train {TINY_FLAGS} --output out")
    first, newest = Path("out/policy.onnx").read_bytes(), next(client.jobs()).id
    assert "--force" in run(f"train {TINY_FLAGS} --output out", code=2).stderr
    assert (Path("out/policy.onnx").read_bytes(), next(client.jobs()).id) == (first, newest)
    run(f"train {TINY_FLAGS} --output out --force")
    assert Path("out/policy.onnx").read_bytes() != first


def test_a_script_can_be_run_again_under_the_same_key(run_json):
    line = f"train {TINY_FLAGS} --output out --idempotency-key {uuid.uuid4()}"
    assert run_json(line)["id"] == run_json(line)["id"]


def test_a_failed_job_exits_with_1_and_its_cause(run):
    result = run("train Pendulum-v1 --seed 1 --optimizer sgd --learning-rate 1e6", code=1)
    assert "diverged" in result.stdout
    assert not Path("runs").exists()


def test_a_cancelled_job_exits_with_3(run, endless):
    assert endless.id in run(f"cancel {endless.id}").stdout
    assert "cancelled" in run(f"watch {endless.id}", code=3).stdout


def test_an_unreachable_service_exits_with_4(run):
    assert "reinforced serve" in run(f"list --url http://127.0.0.1:{free_port()}", code=4).stderr


def test_a_wrong_token_says_where_to_put_the_right_one(run, monkeypatch):
    monkeypatch.setenv("REINFORCED_TOKEN", "wrong")
    assert "REINFORCED_TOKEN" in run("list", code=2).stderr


def test_a_bad_setting_is_named(run, monkeypatch):
    assert "http://" in run("list --url localhost:8000", code=2).stderr
    monkeypatch.setenv("REINFORCED_CORES", "many")
    assert "REINFORCED_CORES" in run("list", code=2).stderr


def test_list_filters_and_puts_the_newest_first(run, run_json, client):
    tag = uuid.uuid4().hex
    ids = [client.submit(TINY | {"tags": [tag]}).id for _ in range(3)]
    assert [job["id"] for job in run_json(f"list --tag {tag}")] == ids[::-1]
    cut = run(f"list --tag {tag} --limit 2")
    assert [line.split()[0] for line in cut.stdout.splitlines()] == ["ID", ids[2], ids[1]]
    assert "--limit" in cut.stderr


def test_a_name_is_printed_as_text(run, client):
    name = "[bold]x[/] :smile: {0}"
    job = client.submit(TINY | {"name": name})
    assert name in run(f"show {job.id}").stdout
    assert name in run("list --limit 1").stdout
    assert printable("\x1b[2J\x9b\u202e é") == r"\x1b[2J\x9b\u202e é"


def test_a_shown_spec_repeats_the_run(run, trained):
    Path("spec.json").write_text(run(f"show {trained.id} --spec").stdout)
    run("train --file spec.json --output again")
    run(f"download {trained.id} --output first")
    assert Path("again/policy.safetensors").read_bytes() == Path("first/policy.safetensors").read_bytes()


def test_download_adds_the_history_and_the_replay_on_request(run_json, trained):
    saved = {Path(path).name: Path(path) for path in run_json(f"download {trained.id} --history --replay")}
    assert saved["replay.gif"].read_bytes().startswith(b"GIF8")
    assert len(saved["episodes.csv"].read_text().splitlines()) == 1 + trained.progress.episodes


def test_a_job_without_a_policy_has_only_its_history_to_give(run, run_json, endless):
    assert "has no policy" in run(f"download {endless.id}", code=2).stderr
    assert run_json(f"download {endless.id} --history --output .") == ["episodes.csv"]


def test_delete_with_one_mistyped_id_deletes_nothing(run, client, trained):
    assert "'nope'" in run(f"delete {trained.id} nope", code=2).stderr
    run(f"delete {trained.id}")
    with pytest.raises(Refused):
        client.job(trained.id)


def test_sweep_ranks_the_grid_and_saves_the_best_policy(run, run_json, client):
    grid = "--grid learning-rate=1e-6,0.01 --grid hidden_sizes=[16,16]"
    sweep = run_json(f"sweep CartPole-v1 {grid} --seeds 4-5 --max-steps 30000 --output out")
    best = sweep["groups"][0]
    assert best["settings"] == {
        "hyperparameters.learning_rate": 0.01,
        "hyperparameters.hidden_sizes": [16, 16],
    }
    assert sorted(run["seed"] for run in best["runs"]) == [4, 5]
    client.download(sweep["best_job_id"], "out")  # raises if those files are another job's
    assert {row["group"] for row in csv.DictReader(Path("out/curves.csv").read_text().splitlines())} == {
        "0",
        "1",
    }
    assert "learning_rate=0.01" in run(f"show {sweep['id']}").stdout.splitlines()[-2]


def test_a_sweep_from_a_file_can_be_listed_cancelled_and_deleted(run, run_json, client):
    Path("sweep.yaml").write_text("base: {env: CartPole-v1, stop: {max_steps: 1e11}}\nseeds: [3, 8]")
    sweep_id = run("sweep --file sweep.yaml --detach").stdout.strip()
    run(f"cancel {sweep_id}")
    assert run_json(f"watch {sweep_id}", code=3)["counts"]["cancelled"] == 2
    assert sweep_id in run("list --sweeps").stdout
    run(f"delete {sweep_id}")
    assert list(client.jobs(sweep=sweep_id)) == []


def test_envs_and_workers_say_what_there_is(run, client):
    assert "CartPole-v1" in run("envs").stdout
    assert "is_slippery=true" in run("envs frozenlake-v1").stdout
    assert client.workers().items[0].id in run("workers").stdout


def test_token_prints_the_one_that_serve_made(run, service):
    assert run("token").stdout == f"{service.token}\n"
    assert "reinforced serve" in run("token --data-dir .", code=2).stderr


def test_evaluate_explains_a_file_that_is_no_policy(run):
    Path("policy.onnx").write_text("{}")
    assert "not a policy" in run("evaluate .", code=2).stderr


def test_a_dry_run_shows_what_would_run_and_makes_no_job(run, run_json, client, trained):
    spec = run_json("train CartPole-v1 --max-seconds 5 --baseline none --dry-run")
    assert (spec["stop"]["target_return"], spec["hyperparameters"]["normalize_advantages"]) == (None, False)
    assert run_json("sweep CartPole-v1 --grid gamma=0.9,0.99 --dry-run")["jobs"] == 10
    assert next(client.jobs()).id == trained.id
    assert "until 4,096 steps" in run(f"train {TINY_FLAGS}").stderr


def test_training_on_needs_only_the_job_and_is_found_from_it(run_json, trained):
    child = run_json(f"train --from-job {trained.id} --name 'Second Wind {trained.id}'")
    assert child["spec"]["env"] == "CartPole-v1"
    for option in f"--from-job {trained.id}", f"--search 'wind {trained.id}'":
        assert [job["id"] for job in run_json(f"list {option}")] == [child["id"]]


def test_a_collapsed_run_is_not_reported_as_a_plain_success(run):
    printed = run("train CartPole-v1 --seed 1 --learning-rate 10").stdout
    assert "collapsed" in printed
    assert "short of the target" in printed
