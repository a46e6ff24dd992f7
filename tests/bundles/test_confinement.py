"""What sent code can reach, and what the worker makes of its messages."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

from reinforced.client import SpecError
from reinforced.settings import Settings
from reinforced_worker.confinement import landlock, reach
from tests.bundles.samples import JOB, pay, shop, write
from tests.processes import eventually
from tests.servers import missing

PROWLER = Path(__file__).with_name("prowler.py").read_text()
REPORTS = """
import json, prowler
name = open("/proc/self/comm").read().strip()
found = json.dumps([name, prowler.prowl(deeply=DEEPLY)])
"""
# The lines after these have `pipe` and `tell`, which write to the worker as the trainer would.
MEDDLER = """
import json, os, pickle, struct, sys, time
pipe, frame = None, sys._getframe()
while frame:
    pipe, frame = frame.f_locals.get("pipe", pipe), frame.f_back
def tell(data):
    os.write(pipe.fileno(), data)
def framed(kind, fields):
    text = f"{kind}\\n{json.dumps(fields)}".encode()
    return struct.pack("<II", len(text), 0) + text
class Planted:
    def __reduce__(self):
        return open, (PLANTED, "w")
training = pipe and open("/proc/self/comm").read().strip() == "trainer"
"""


@pytest.fixture(autouse=True)
def _needs_landlock():
    if not landlock.version():
        missing("Landlock")


def test_code_reaches_no_secret_no_other_code_and_no_server(team, client, train, tmp_path):
    other = train(JOB, shop("# another's")).spec.code
    [worker] = [part for part in team.family() if "reinforced_worker" in part.cmdline()]
    artifacts = Path(team.settings["artifacts_url"])
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "s"))
        server.listen()
        files = {
            "token": team.data_dir / "admin-token",
            "other code": team.data_dir / "cache/code" / other / "content/shop.py",
            "an artifact": next(artifacts.glob("*/*.onnx")),
        }
        assert all(file.is_file() for file in files.values())
        targets = {
            "files": files,
            "folders": {"data": team.data_dir, "artifacts": artifacts, "elsewhere": tmp_path},
            "granted": team.settings["code_paths"],
            "worker": worker.pid,
            "port": sa.make_url(team.settings["database_url"]).port,
            "socket": tmp_path / "s",
        }
        extras = {
            "prowler.py": PROWLER,
            "targets.json": json.dumps(targets, default=str),
            "large.bin": bytes(2**21),
        }
        with pytest.raises(SpecError) as refused:
            client.submit(JOB, code=shop(f"DEEPLY = True{REPORTS}raise Exception(found)", **extras))
        lines = f"DEEPLY = False{REPORTS}print(found)\nif name == 'renderer': raise Exception(found)"
        job = train(JOB, shop(lines, **extras))
        client.replay(job.id)
        drawn = eventually(lambda: client.job(job.id).replay_error)

    printed = [line.text for line in client.logs(job.id) if line.source == "environment"]
    texts = [
        *printed,
        *(text.partition("Exception: ")[2] for text in (refused.value.faults[0].message, drawn)),
    ]
    reports = [json.loads(text) for text in texts]
    assert {name for name, _ in reports} == {"inspector", "trainer", "renderer"}
    allowed = {"read granted", "write scratch", "run a program"}
    allowed |= {
        name for name, since in [("signal the worker", 6), ("a Unix socket", 9)] if landlock.version() < since
    }
    for _, found in reports:
        assert (found.pop("variables"), found.pop("in memory")) == (["granted"], 0)
        assert found == {name: "allowed" if name in allowed else "PermissionError" for name in found}


SNAPSHOT = {
    "progress": {},
    "episodes": {"first": 1, "data": [0, 0]},
    "updates": {"first": 1, "data": [0, 0]},
    "checkpoint": None,
}
TRICKS = {
    "a pickle": "pipe.send(Planted())",
    "a pickle in a frame": "data = pickle.dumps(Planted()); tell(struct.pack('<II', len(data), 0) + data)",
    "a file elsewhere": f"tell(framed('Snapshot', {SNAPSHOT | {'artifacts': {'/../../planted': [0, 0]}}}))",
    "a stop that nobody ordered": "tell(framed('Ending', {}))",
    "an edit": "tell(framed('Edited', {}))",
}


@pytest.mark.parametrize("trick", TRICKS)
def test_the_worker_takes_what_comes_back_as_data(team, train, trick):
    planted = team.data_dir.parent / "planted"
    job = train(JOB, shop(f"PLANTED = '{planted}'{MEDDLER}if training: {TRICKS[trick]}; time.sleep(60)"))
    assert (job.status, job.error.code, job.attempts) == ("failed", "crashed", 1)
    assert not planted.exists()


def test_an_inspection_is_data_too(team, client):
    planted = team.data_dir.parent / "planted"
    with pytest.raises(SpecError, match="no answer"):
        client.submit(JOB, code=shop(f"PLANTED = '{planted}'{MEDDLER}pipe.send(Planted())"))
    assert not planted.exists()
    lie = "tell(framed('Finding', {'env': {'id': 'CartPole-v1', 'action_space': 'Lie'}})); time.sleep(60)"
    assert client.plan(JOB, code=shop(MEDDLER + lie)).env == "shop:Shop"
    assert client.env("CartPole-v1").action_space == "Discrete(2)"


STALLS = {
    "half a message": "tell(b'\\x09')\n    time.sleep(600)",
    "a flood": "while True: tell(framed('Progress', {}))",
    "a shortened signal": "[os.ftruncate(n, 0) for n in range(3, 20) if os.path.isfile(n)]; time.sleep(600)",
}


@pytest.mark.parametrize("stall", STALLS)
def test_code_that_will_not_stop_is_cancelled_and_the_worker_goes_on(team, client, train, stall):
    job = client.submit(JOB, code=shop(f"{MEDDLER}if training:\n    print('begun')\n    {STALLS[stall]}"))
    eventually(lambda: any(line.text == "begun" for line in client.logs(job.id)))
    client.cancel(job.id)
    assert client.wait(job.id, timeout=20).status == "cancelled"
    assert pay(train(JOB, shop())) == 2
    assert "starting it again" not in team.log()


def test_a_granted_folder_leaves_out_the_data_folder_and_the_env_file(tmp_path):
    write(tmp_path, {"a.csv": "", ".env": "", "service/data/token": "", "service/b.csv": ""})
    (tmp_path / "link").symlink_to("service")
    readable = reach.readable(Settings(data_dir=tmp_path / "service/data", code_paths=str(tmp_path)))
    assert [path for path in readable if path.is_relative_to(tmp_path)] == [
        tmp_path / "a.csv",
        tmp_path / "service/b.csv",
    ]
    assert not any(tmp_path.is_relative_to(path) for path in readable)


@pytest.mark.parametrize("network", [False, True])
def test_the_operator_can_allow_the_network(network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = (
            "import socket; from reinforced_worker.confinement import Confinement\n"
            f"Confinement([], [], {network}).apply()\n"
            f"socket.socket().connect((b'127.0.0.1', {server.getsockname()[1]}))"
        )
        ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode == 0, "PermissionError" in ran.stderr) == (network, not network)
