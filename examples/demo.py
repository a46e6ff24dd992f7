"""`make demo`: starts a service of its own, trains CartPole through HTTP, and saves the policy in demo/."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

COMMAND = str(Path(sys.executable).with_name("reinforced"))


def wait_until_ready(url: str, service: subprocess.Popen[bytes]) -> None:
    while service.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/readyz", trust_env=False).is_success:
                return
        time.sleep(0.2)
    sys.exit("the service stopped before it was ready")


with socket.create_server(("127.0.0.1", 0)) as listener:
    port = listener.getsockname()[1]
url = f"http://127.0.0.1:{port}"

with (
    TemporaryDirectory() as data,
    subprocess.Popen(
        [COMMAND, "serve", "--port", str(port), "--data-dir", data, "--workers", "1"]
    ) as service,
):
    try:
        wait_until_ready(url, service)
        train = [
            COMMAND,
            "train",
            "CartPole-v1",
            "--url",
            url,
            "--data-dir",
            data,
            "--output",
            "demo",
            "--force",
        ]
        status = subprocess.call(train) or subprocess.call([COMMAND, "evaluate", "demo"])
    finally:
        service.terminate()
sys.exit(status)
