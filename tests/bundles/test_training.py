"""Jobs that bring their code, from the upload to the last job's deletion."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from reinforced.client import Refused, SpecError
from tests.bundles.samples import JOB, SHOP, pay, shop, write, zipped
from tests.processes import ROOT, Process, Worker, eventually
from tests.service.samples import ENDLESS, next_checkpoint


def refusal(client, code, request=JOB):
    with pytest.raises(SpecError) as caught:
        client.submit(request, code=code)
    return caught.value.faults[0]


def stored(team, sha256):
    folders = Path(team.settings["artifacts_url"]), team.data_dir / "cache/code"
    return [path for folder in folders for path in folder.glob(f"*{sha256}*")]


def test_an_edit_reaches_the_next_job_and_an_old_spec_repeats_the_old_one(team, client, train, tmp_path):
    folder = write(tmp_path, {"shop.py": SHOP, "price.txt": "3"})
    first, uploads = train(JOB, folder), team.log().count("code received")
    assert train(JOB, folder).spec == first.spec
    assert team.log().count("code received") == uploads
    write(folder, {"shop.py": SHOP.replace("WAGE = 1", "WAGE = 2")})
    edited, repeated = train(JOB, folder), train(first.spec)
    assert (pay(first), pay(edited)) == (3, 6)
    assert team.fingerprint(repeated.id) == team.fingerprint(first.id)
    assert json.loads(team.download(first.id, "artifacts/policy.json"))["code"] == first.spec.code

    assert pay(train({"from_job": first.id})) == 3
    assert pay(train({"from_job": first.id}, folder)) == 6
    assert train(first.spec, client.download_code(first.spec.code, tmp_path / "saved")).spec == first.spec
    client.replay(first.id)
    eventually(lambda: client.job(first.id).replay not in ("queued", "running"))
    assert client.job(first.id).replay == "succeeded"


LAYOUTS = {
    "a registered id": ("shop:shop-v3", {"shop.py": SHOP + "gymnasium.register('Shop-v3', Shop)"}),
    "a function": ("shop.py:make", {"shop.py": SHOP + "def make(): return Shop()"}),
    "the name of Python's module": ("queue:Shop", {"queue.py": SHOP}),
    "a zipped folder": ("shop:Shop", {"shop/shop.py": SHOP}),
    "a package": (
        "shop:Shop",
        {"envs/shop.py": "from . import a\n" + SHOP, "envs/a.py": "import envs", "envs/__init__.py": ""},
    ),
    "a package by its name": (
        "envs.shop:Shop",
        {"envs/shop.py": SHOP + "open('price.txt')", "envs/__init__.py": ""},
    ),
    "a dotted folder": ("shop:Shop", {"shop-1.2/shop.py": SHOP, "shop-1.2/__init__.py": ""}),
    "src": ("envs/shop.py:Shop", {"src/envs/shop.py": SHOP, "README": ""}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_code_is_found_as_people_lay_it_out(train, layout):
    env, files = LAYOUTS[layout]
    prices = str(Path(next(iter(files))).with_name("price.txt"))
    assert pay(train(JOB | {"env": env}, zipped(files | {prices: "5"}))) == 5


def test_an_argument_may_name_a_file_inside_and_nothing_outside(client, train):
    code = shop(**{"data/dear.txt": "9" + " " * 2**21})
    assert pay(train(JOB | {"env_kwargs": {"prices": "data/dear.txt", "pair": "BTC/USDT"}}, code)) == 9
    assert (
        pay(train(JOB | {"evaluation": {"episodes": 1, "env_kwargs": {"prices": "data/dear.txt"}}}, code))
        == 9
    )
    for path in "/etc/passwd", "../price.txt", "data/../../a", "~/a", "C:\\a", "file:///a":
        assert "leads outside" in refusal(client, code, JOB | {"env_kwargs": {"prices": path}}).message


def test_a_mistake_comes_back_with_its_traceback_while_the_worker_is_busy(client):
    busy = client.submit(ENDLESS)
    eventually(lambda: client.job(busy.id).status == "running")
    assert refusal(client, shop("def broken(:")).traceback.startswith('  File "shop.py", line 1\n')
    missing = refusal(client, shop("import nowhere"))
    assert "requirements.txt" in missing.message
    assert 'File "shop.py", line 1, in <module>\n    import nowhere' in missing.traceback
    assert "did you mean Shop?" in refusal(client, shop(), JOB | {"env": "shop:Shopp"}).message
    assert "did you mean shop?" in refusal(client, shop(), JOB | {"env": "shops:Shop"}).message
    assert (
        "no class" in refusal(client, shop("from subprocess import run"), JOB | {"env": "shop:run"}).message
    )
    assert "module:Class" in refusal(client, shop(), JOB | {"env": "Shop"}).message
    assert "--code" in refusal(client, None).message
    assert "no such bundle" in refusal(client, None, JOB | {"code": "0" * 64}).message
    assert client.job(busy.id).status == "running"
    client.delete(busy.id)


def test_builds_that_hang_hold_up_no_other(team, client):
    with ThreadPoolExecutor() as pool:
        hangs = "import os, time\nopen('begun', 'w')\nwhile os.path.exists('begun'): time.sleep(0.1)\n{}/0"
        slow = [pool.submit(refusal, client, shop(hangs.format(number))) for number in range(4)]
        signs = eventually(
            lambda: (found := [*team.data_dir.glob("cache/scratch/*/bundle/begun")])[3:] and found
        )
        try:
            assert client.plan(JOB, code=shop("# prompt")).env == "shop:Shop"
            assert not any(each.done() for each in slow)
        finally:
            for sign in signs:
                sign.unlink()


def test_requirements_are_installed_once_and_show_in_the_log(team, client, train):
    typed = "# ours\r\nTariff>=1  # why\r\n\r\nnumpy\r\nother; python_version < '3'\r\n"
    jobs = [
        train(
            JOB,
            shop(
                "import tariff",
                **{"requirements.txt": text, "shop.py": SHOP + "from tariff import RATE as WAGE"},
            ),
        )
        for text in (typed.encode("utf-16"), typed.encode("utf-8-sig"))
    ]
    assert [pay(job) for job in jobs] == [14, 14]
    assert any("Successfully installed" in line.text for line in client.logs(jobs[1].id))
    assert len(list((team.data_dir / "cache/requirements").glob("*/content"))) == 1
    assert "No module named 'tariff'" in refusal(client, shop("import tariff")).message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("numpy==1.0", f"the worker has numpy {np.__version__}"),
        ("relic", "relic 1.0 depends on numpy==1.0"),
        ("unbuilt", "No matching distribution found for unbuilt"),
        ("--index-url http://127.0.0.1:1", "options, addresses and paths"),
        ("levy @ file:///levy.whl", "options, addresses and paths"),
        ("levy; python_version ~= '3'", "line 1 of requirements.txt"),
        ("-e .", "options, addresses and paths"),
    ],
)
def test_requirements_replace_nothing_and_build_nothing(client, wheels, line, cause):
    fault = refusal(client, shop(**{"requirements.txt": line}))
    assert cause in f"{fault.message}{fault.traceback}"
    assert not (wheels / "built").exists()


def test_a_job_resumes_exactly_on_another_worker_and_a_failed_install_is_in_its_log(
    team, client, train, tmp_path
):
    request, code = JOB | {"stop": {"max_steps": 1600}, "env_kwargs": {"pause": 0.003}}, shop("# moves")
    needy = client.plan(JOB, code=shop(**{"requirements.txt": "levy"}))
    twin, blocker = train(request, code), client.submit(ENDLESS)
    eventually(lambda: client.job(blocker.id).status == "running")
    with Worker(tmp_path, {"PIP_NO_INDEX": 1, "PIP_CONFIG_FILE": "/dev/null"}, **team.settings) as other:
        failed = train(needy)
        assert failed.error.code == "env_error"
        assert any("No matching distribution found for levy" in line.text for line in client.logs(failed.id))
        moved = client.submit(twin.spec)
        next_checkpoint(team, moved.id)
        other.stop()
    client.delete(blocker.id)
    assert client.wait(moved.id).attempts == 2
    assert team.fingerprint(moved.id) == team.fingerprint(twin.id)


def test_a_bundle_is_freed_with_its_last_job(team, client, train):
    code = shop("# freed")
    single = train(JOB, code)
    sweep = client.submit_sweep({"base": JOB | {"seed": None}, "seeds": [1, 2]}, code=code)
    client.delete(single.id)
    assert client.wait_sweep(sweep.id).counts["succeeded"] == 2
    assert len(stored(team, single.spec.code)) == 2
    client.delete_sweep(sweep.id)
    eventually(lambda: not stored(team, single.spec.code))
    with pytest.raises(Refused, match="no such bundle"):
        client.code(single.spec.code)
    assert not list((team.data_dir / "cache/scratch").iterdir())


def test_a_damaged_bundle_is_sent_again(team, client, train):
    sha256 = client.send_code(code := shop("# damaged")).sha256
    (stored(team, sha256)[0] / "code.zip").write_bytes(b"other")
    assert pay(train(JOB, code)) == 2


def test_a_form_gives_the_same_bundle_as_the_client(team, client, tmp_path):
    files, headers = {"shop.py": SHOP, "data/é.txt": "1"}, {"Authorization": f"Bearer {team.admin_token}"}
    sent = team.http.post("/v1/code", files=[("file", each) for each in files.items()], headers=headers)
    assert sent.json() == client.send_code(write(tmp_path, files)).model_dump()
    assert team.http.get(f"{sent.headers['Location']}/file", params={"path": "data/é.txt"}).text == "1"
    for name in "../a", "/a":
        assert team.http.post("/v1/code", files={"file": (name, "")}, headers=headers).status_code == 422
    assert team.http.post("/v1/code", content=bytes(101 * 2**20), headers=headers).status_code == 413


def test_the_command_line_checks_trains_and_evaluates_a_folder(team, tmp_path):
    write(tmp_path / "envs", {"shop.py": SHOP, "price.txt": "4", ".gitignore": "*.csv", "left.csv": ""})

    def run(line):
        command = [team.command[0], *shlex.split(line)]
        variables = {"REINFORCED_URL": team.url, "REINFORCED_DATA_DIR": team.data_dir}
        with Process(command, tmp_path / "log", variables, cwd=tmp_path) as process:
            assert process.popen.wait(120) == 0, process.log()
            return process.log()

    assert "left.csv" in run("train shop:Shop --code envs --max-steps 1 --output out")
    assert "metrics: pay" in run("check shop:Shop --code envs")
    write(tmp_path / "envs", {"price.txt": "8"})
    output = run("evaluate out --code envs --episodes 1")
    assert "differs from the code" in output
    assert output.split()[-3:] == ["pay", "8", "8"]


def test_a_compiled_environment_is_compiled_once_for_its_bundle_and_trains_confined(team, client, train):
    code = zipped({"counters.py": (ROOT / "examples/counters.py").read_text()})
    request = JOB | {"env": "counters:Counters", "hyperparameters": {}, "stop": {"max_steps": 40_000}}
    first = train(request, code)
    cached = {file: file.stat().st_mtime_ns for file in team.data_dir.glob("cache/code/*/compiled/*/*")}
    calm = train(request | {"env_kwargs": {"rate": 0.1}}, code)
    assert (first.result.engine, len(cached)) == ("compiled", 2)
    assert cached == {
        file: file.stat().st_mtime_ns for file in team.data_dir.glob("cache/code/*/compiled/*/*")
    }
    assert (
        calm.result.evaluation.greedy.mean
        > first.result.evaluation.greedy.mean
        > first.result.evaluation.random.mean / 2
    )

    broken = zipped(
        {"counters.py": (ROOT / "examples/counters.py").read_text().replace("cost = 0.0", "cost = {}[0]")}
    )
    assert "`cost = {}[0]`, cannot be compiled" in refusal(client, broken, request).message
