"""Files and requests that several test files use."""

import io
import zipfile
from pathlib import Path

SHOP = Path(__file__).with_name("shop.py").read_text()
JOB = {
    "env": "shop:Shop",
    "seed": 1,
    "hyperparameters": {"num_envs": 2, "steps_per_update": 16, "hidden_sizes": [4]},
    "stop": {"max_steps": 32},
    "evaluation": {"episodes": 2},
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def shop(before="", **files):
    """A bundle of the shop, with some lines before it."""
    return zipped({"shop.py": f"{before}\n{SHOP}", "price.txt": "2"} | files)


def pay(job):
    assert job.status == "succeeded", job.error
    return job.result.evaluation.greedy.metrics["pay"].mean
