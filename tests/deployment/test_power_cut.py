"""A power cut keeps only what has reached the disk. The disk here is a file, so a copy of it is just that."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import ROOT
from tests.servers import find_program

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/loop-control").exists(),
    reason="mounting a disk takes root, on Linux and outside an ordinary container",
)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def mounted(folder, *source):
    folder.mkdir()
    run("mount", *source, folder)
    try:
        yield folder
    finally:
        run("umount", folder)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_power_cut_loses_no_write_to_the_volume(tmp_path):
    """It writes as SeaweedFS does: appends, new folders and renames, and never a sync."""
    disk, after_the_cut = tmp_path / "disk", tmp_path / "after-the-cut"
    run(find_program("mkfs.ext4"), "-q", disk, "16M")

    with mounted(tmp_path / "before", "-o", "loop", disk) as volume:
        (volume / "index").mkdir()
        (volume / "index/log").write_text("from an older release")
        (volume / "1.dat").write_text("from a backup")
        assert run(ROOT / "deploy/sync-writes", volume) == ""
        (volume / "new").mkdir()
        (volume / "new/2.part").write_text("a policy")
        (volume / "new/2.part").rename(volume / "new/2.dat")
        with (volume / "index/log").open("a") as log:
            log.write(", and a new entry")
        run("cp", disk, after_the_cut)
        written = contents(volume)

    with mounted(tmp_path / "after", "-o", "loop", after_the_cut) as volume:
        assert contents(volume) == written


def test_a_file_system_that_cannot_be_made_to_sync_gets_a_warning(tmp_path):
    with mounted(tmp_path / "volume", "-t", "tmpfs", "none") as volume:
        assert "a power cut can lose" in run(ROOT / "deploy/sync-writes", volume)
