"""What only a real process shows: signals, terminals, imports, and the manual's examples."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

UNREPEATABLE = """
import time
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Moody(CartPoleEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, time.time(), *rest

gymnasium.register("Moody-v0", Moody, max_episode_steps=50)
"""


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_a_terminal_gets_a_bar_and_ctrl_c_says_what_became_of_the_job(client, endless):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "140"}
    with subprocess.Popen(["reinforced", "watch", endless.id], stderr=terminal, env=environment) as process:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as output, ExitStack() as at_the_end:
            at_the_end.callback(process.kill)  # or after a failure, leaving Popen would wait for ever
            read_until(output, "━", "s left")
            process.send_signal(signal.SIGINT)
            farewell = read_until(output, f"reinforced cancel {endless.id}")
            assert process.wait() == 130
    assert "not cancelled" in farewell
    assert client.job(endless.id).status == "running"


def read_until(stream, *texts):
    seen = b""
    while not all(text.encode() in seen for text in texts):
        seen += stream.read(4096) or pytest.fail(f"the output ended: {seen}")
    return seen.decode(errors="replace")


def test_commands_that_call_the_api_load_nothing_heavy():
    result = python(
        "import sys; from reinforced_cli.main import main\n"
        "for line in 'list', 'train CartPole-v1 --detach': main(line.split(), standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    loaded = set(result.stdout.split())
    assert "reinforced_cli.submit" in loaded, result.stderr
    assert not loaded & {"numpy", "torch", "numba", "gymnasium", "sqlalchemy", "flask", "ruamel.yaml"}


@pytest.mark.parametrize("line", ["evaluate .", "check CartPole-v1"])
def test_a_client_only_install_names_the_missing_extra(line):
    without_numpy = "import sys; sys.modules['numpy'] = None; from reinforced_cli.main import main; main()"
    result = python(without_numpy, *line.split())
    assert result.returncode == 2
    assert "pip install 'reinforced[agent]'" in result.stderr


def test_check_warns_of_an_environment_that_does_not_repeat_itself():
    Path("moody.py").write_text(UNREPEATABLE)
    command = ["reinforced", "check", "Moody-v0", "--module", "moody", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    warned = {finding["name"]: finding["warning"] for finding in json.loads(result.stdout)}
    assert (warned["builds"], warned["repeatable"]) == (False, True)
