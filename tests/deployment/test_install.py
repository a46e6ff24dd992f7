"""What `make install` and the extras choose, on machines unlike this one."""

import os
import shutil
import subprocess
import sys
import tomllib
from itertools import chain
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.processes import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import pathlib, shutil

def build_editable(wheel_directory, *_, **__):
    (wheel,) = pathlib.Path().glob("*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name
"""


def empty_wheel(folder, name, version, metadata=""):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def index_with_torch(folder, version):
    (folder / "torch").mkdir(parents=True)
    wheel = empty_wheel(folder / "torch", "torch", version)
    (folder / "torch/index.html").write_text(f'<!DOCTYPE html><a href="{wheel.as_uri()}">{wheel.name}</a>')
    return folder.as_uri()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere PyPI's torch is the CPU build")
def test_make_installs_the_cpu_build_of_torch_until_a_gpu_is_asked_for(tmp_path):
    """The real Makefile and pip, with empty packages in two indexes on disk."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "constraints.txt").write_text("torch==2.0\n")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    empty_wheel(tmp_path, "reinforced", "1", "Requires-Dist: torch\n")
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHON": sys.executable,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": index_with_torch(tmp_path / "pypi", "2.0"),
        "TORCH_INDEX": index_with_torch(tmp_path / "pytorch", "2.0+cpu"),
    }

    def make(target):
        return subprocess.check_output(["make", "--silent", target], cwd=tmp_path, env=environment, text=True)

    def installed():
        return [info.stem for info in tmp_path.glob(".venv/lib/*/site-packages/torch-*")]

    assert "without Box2D" in make("install")
    assert installed() == ["torch-2.0+cpu"]
    make("gpu")
    assert installed() == ["torch-2.0"]


@pytest.mark.parametrize(
    ("python", "platform", "machine", "has_wheel"),
    [
        ("3.13", "linux", "x86_64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.11", "linux", "aarch64", False),
        ("3.14", "linux", "x86_64", False),
    ],
)
def test_box2d_is_asked_for_only_where_it_has_a_wheel(python, platform, machine, has_wheel):
    (box2d,) = map(Requirement, PYPROJECT["optional-dependencies"]["box2d"])
    there = {"python_version": python, "sys_platform": platform, "platform_machine": machine}
    assert (not box2d.marker or box2d.marker.evaluate(there)) == has_wheel


def test_the_bounds_admit_the_tested_versions_and_no_gunicorn_with_other_internals():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    tested = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    listed = chain(PYPROJECT["dependencies"], *PYPROJECT["optional-dependencies"].values())
    bounded = [needed for needed in map(Requirement, listed) if needed.specifier]
    for needed in bounded:
        assert tested[canonicalize_name(needed.name)] in needed.specifier, needed

    (gunicorn,) = (needed for needed in bounded if needed.name == "gunicorn")
    version = Version(tested["gunicorn"])
    assert f"{version.major}.{version.minor + 1}" not in gunicorn.specifier
