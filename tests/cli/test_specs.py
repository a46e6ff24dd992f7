"""From flags and files to a job's spec."""

import json
from pathlib import Path

import pytest

from reinforced.spec import Spec
from reinforced.spec.resolve import resolve
from reinforced.spec.validation import field_paths
from reinforced_cli.flags import OPTIONS
from tests.cli.specs import TINY_FLAGS

SPEC = {
    "env": "CartPole-v1",
    "seed": 1,
    "name": "café 🙂",
    "hyperparameters": {"learning_rate": 0.001, "activation": "relu"},
    "stop": {"max_steps": 2000},
}
YAML = """\
env: CartPole-v1
seed: 1
name: café 🙂
hyperparameters:
  learning_rate: 0.001
  activation: relu
stop:
  max_steps: 2000
"""
SAME = {
    "plain.yaml": YAML.encode(),
    "bom.yaml": YAML.encode("utf-8-sig"),
    "utf16.yaml": YAML.encode("utf-16"),
    "crlf.yml": YAML.replace("\n", "\r\n").encode(),
    "exponents.yaml": YAML.replace("0.001", "1e-3").replace("2000", "2e3").encode(),
    "underscores.yaml": YAML.replace("2000", "2_000").encode(),
    "quoted.yaml": YAML.replace("2000", '"2000"').replace("0.001", "'1e-3'").encode(),
    "empty-fields.yaml": f"{YAML}tags:\nevaluation:\nkeep:\n".encode(),
    "case.yaml": YAML.replace("CartPole", "cartpole").replace("relu", "ReLU").encode(),
    "escaped-json.yaml": json.dumps(SPEC).encode(),
    "tabs.json": json.dumps(SPEC, indent="\t").encode(),
    "BOM.JSON": json.dumps(SPEC, ensure_ascii=False).encode("utf-8-sig"),
    "utf16.json": json.dumps(SPEC).encode("utf-16"),
}
BROKEN = {
    "twice.yaml": (f"{YAML}seed: 2".encode(), 'duplicate key "seed"'),
    "twice.json": (b'{"env": "CartPole-v1", "seed": 1, "seed": 2}', 'duplicate key "seed"'),
    "comma.json": (b'{"env": "CartPole-v1",\n}', "line"),
    "tab.yaml": (b"env: CartPole-v1\nstop:\n\tmax_steps: 1", "line 3"),
    "latin.yaml": ("name: café\nenv: CartPole-v1".encode("latin-1"), "UTF-8"),
    "latin.json": ('{"name": "café"}'.encode("latin-1"), "UTF-8"),
    "pasted.yaml": (YAML.replace(": ", ":\u00a0", 1).encode(), "no-break space"),
    "comment.json": (b'// mine\n{"env": "CartPole-v1"}', "// mine"),
    "grouped.yaml": (YAML.replace("2000", "2,000").encode(), "valid integer, not '2,000'"),
    "empty.yaml": (b"", "should hold an object"),
    "decimal-comma.yaml": (YAML.replace("0.001", "0,001").encode(), "learning_rate"),
    "misplaced.yaml": (b"env: CartPole-v1\nlr: 0.1", "did you mean hyperparameters.learning_rate?"),
}


def test_every_field_of_the_spec_has_a_flag_of_its_own():
    fields = set(field_paths(Spec)) - {"env", "hyperparameters", "stop", "evaluation"}
    assert {option.path for option in OPTIONS} == fields
    assert len({option.opts[0] for option in OPTIONS}) == len(fields)


def test_flags_of_each_kind_reach_the_spec_and_change_nothing_else(run_json):
    job = run_json(
        "train frozenlake-v1 --detach --seed 7 --name 123 --tag a,b --tag c --max-steps 1e3 --activation ReLU"
        " --env-kwarg is_slippery=False --env-kwarg map_name=8x8 --hidden-sizes 8,4 --baseline none"
        " --learning-rate 1e-3 --no-normalize-advantages --max-grad-norm none --evaluation-seed 2"
    )
    hyperparameters = {
        "activation": "relu",
        "hidden_sizes": [8, 4],
        "baseline": "none",
        "learning_rate": 0.001,
        "normalize_advantages": False,
        "max_grad_norm": None,
    }
    assert Spec(**job["spec"]) == resolve(
        {
            "env": "FrozenLake-v1",
            "env_kwargs": {"is_slippery": False, "map_name": "8x8"},
            "seed": 7,
            "name": "123",
            "tags": ["a,b", "c"],
            "hyperparameters": hyperparameters,
            "stop": {"max_steps": 1000},
            "evaluation": {"seed": 2},
        }
    )


@pytest.mark.parametrize(("text", "widths"), [("[]", []), ("[8, 4]", [8, 4]), ("8", [8])])
def test_a_list_can_be_typed_with_or_without_brackets(run_json, text, widths):
    job = run_json(f"train {TINY_FLAGS} --detach --hidden-sizes '{text}'")
    assert job["spec"]["hyperparameters"]["hidden_sizes"] == widths


@pytest.mark.parametrize("name", SAME)
def test_a_file_gives_the_same_job_however_it_was_saved(run_json, name):
    Path(name).write_bytes(SAME[name])
    assert Spec(**run_json(f"train --detach --file {name}")["spec"]) == resolve(SPEC)


@pytest.mark.parametrize("name", BROKEN)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(run, name):
    content, cause = BROKEN[name]
    Path(name).write_bytes(content)
    assert cause in run(f"train --file {name}", code=2).stderr


def test_a_flag_wins_over_the_file_and_leaves_the_rest_of_it(run_json):
    Path("spec.yaml").write_bytes(YAML.encode())
    spec = run_json("train Acrobot-v1 --detach --file spec.yaml --learning-rate 0.5")["spec"]
    settings = spec["hyperparameters"]
    assert (spec["env"], settings["learning_rate"], settings["activation"]) == ("Acrobot-v1", 0.5, "relu")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train", "name an environment"),
        ("train spec.yaml", "--file"),
        ("train LunarLander-v2", "LunarLander-v3"),
        ("train CartPole-v1 --gamma 2", "hyperparameters.gamma"),
        ("train CartPole-v1 --max-steps 500,000", "stop.max_steps"),
        ("train CartPole-v1 --hidden-sizes 1,024", "thousands separators"),
        ("sweep CartPole-v1 --grid steps-per-update=1,024,2,048", "thousands separators"),
        ("train CartPole-v1 --gae-lambda ''", "--gae-lambda"),
        ("train CartPole-v1 --env-kwarg gravity", "NAME=VALUE"),
        ("train CartPole-v1 --detach --output here", "--detach"),
        ("sweep CartPole-v1 --grid gamma", "NAME=VALUE"),
        ("sweep CartPole-v1 --grid gama=0.9", "gamma"),
        ("sweep CartPole-v1 --seeds 5-1", "range"),
    ],
)
def test_a_bad_command_line_names_the_cause_and_makes_no_job(run, client, line, cause):
    newest = next((job.id for job in client.jobs()), None)
    assert cause in run(line, code=2).stderr
    assert next((job.id for job in client.jobs()), None) == newest
