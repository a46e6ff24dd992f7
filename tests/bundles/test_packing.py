"""Which files are sent, and which zip files are refused."""

import os
import stat
import zipfile

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from reinforced.bundles import archive, selection
from reinforced.spec.limits import MAX_BUNDLE_FILES, MAX_UNPACKED_BYTES
from reinforced.spec.validation import SpecError
from tests.bundles.samples import write, zipped


def paths(source):
    return [file.path for file in archive.check(selection.pack(source).data).files]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_ignored_hidden_and_made_files_stay_at_home(tmp_path, start):
    sent = ["data/kept.log", "data/prices.csv", "runs/notes.txt", "shop.py"]
    ignored = ["data/big.bin", "debug.log", "keys.json", "out/a.txt"]
    clutter = [
        ".env",
        "data/.secret",
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "conda/conda-meta/a",
        "__pycache__/a.pyc",
    ]
    files = dict.fromkeys(
        [*sent, *ignored, *clutter, "data/admin-token", "data/token", "data/artifacts/a"], ""
    )
    folder = write(tmp_path / "scratch/envs", files)
    write(tmp_path, {".git/HEAD": "", ".gitignore": f"{start}keys.json\r\nscratch/\r\n*.log\r\n"})
    write(folder, {".gitignore": f"{start}/out/\n", "data/.gitignore": "*.bin\n!kept.log\n"})
    assert paths(folder) == sent
    assert selection.pack(folder).left_out == [*ignored[:-1], "out"]


def test_a_download_into_the_folder_leaves_the_bundle_as_it_was_and_empty_folders_arrive(tmp_path):
    folder = write(tmp_path / "envs", {"shop.py": "", "logs/.gitkeep": ""})
    before = selection.pack(folder).data
    for place in "best", "runs/0123":
        write(folder / place, dict.fromkeys(["policy.onnx", "policy.json", "policy.safetensors"], ""))
    assert selection.pack(folder) == (before, ["best"])
    archive.unpack(before, tmp_path / "there")
    assert sorted(path.name for path in (tmp_path / "there").iterdir()) == ["logs", "shop.py"]


def test_a_link_is_followed_only_to_a_file_that_is_sent(tmp_path):
    folder = write(tmp_path, {"private.txt": "", "envs/.env": "", "envs/a.txt": "a"}) / "envs"
    for name, target in {"b.txt": "a.txt", "c": ".env", "d": "../private.txt", "e": "..", "f": "f"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "g")
    assert paths(folder) == ["a.txt", "b.txt"]
    assert selection.pack(folder).left_out == [*"cdefg"]


def test_the_same_files_pack_the_same_and_come_back_whole(tmp_path):
    files = {"Straße.py": "é\r\n", "bin/run": "#!/bin/sh"}
    first, second = write(tmp_path / "a", files), write(tmp_path / "b", dict(reversed(files.items())))
    os.utime(second / "Straße.py", (0, 0))
    for folder, mode in (first, 0o700), (second, 0o775):
        (folder / "bin/run").chmod(mode)
    assert selection.pack(first) == selection.pack(second)
    archive.unpack(selection.pack(first).data, tmp_path / "c")
    assert {name: (tmp_path / "c" / name).read_bytes().decode() for name in files} == files
    assert [os.access(tmp_path / "c" / name, os.X_OK) for name in files] == [False, True]


def test_what_cannot_be_sent_is_refused_unread(tmp_path):
    for source, cause in (tmp_path, "no files"), (tmp_path / "typo", "no file or folder"), ("", "no file or"):
        with pytest.raises(SpecError, match=cause):
            paths(source)
    with (tmp_path / "huge.bin").open("wb") as file:
        file.truncate(MAX_UNPACKED_BYTES + 1)
    with pytest.raises(SpecError, match=r"1 GiB unpacked, from 'huge\.bin'"):
        selection.pack(tmp_path)


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = stat.S_IFLNK << 16
    return entry


def claiming(size):
    data = zipped({"a": "a"})
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + size.to_bytes(4, "little") + data[at + 4 :]


REFUSED = {
    "parent": (lambda: zipped({"a/../../b": ""}), "outside"),
    "absolute": (lambda: zipped({"/etc/b": ""}), "outside"),
    "backslash": (lambda: zipped({"..\\b": ""}), "outside"),
    "drive": (lambda: zipped({"C:\\b": ""}), "outside"),
    "link": (lambda: zipped({link("a"): "/"}), "is a link"),
    "twice": (lambda: zipped({"a": "", "./a": ""}), "twice"),
    "file and folder": (lambda: zipped({"a": "", "a/b": ""}), "both a file and a folder"),
    "a token": (lambda: zipped({"data/admin-token": ""}), "service's token"),
    "deep": (lambda: zipped({"a/" * 40 + "b": ""}), "deep"),
    "long": (lambda: zipped({"é" * 200: ""}), "255 bytes"),
    "many": (lambda: zipped(dict.fromkeys(map(str, range(MAX_BUNDLE_FILES + 1)), "")), "more files"),
    "bomb": (lambda: claiming(MAX_UNPACKED_BYTES + 1), "unpacked"),
    "more than it claims": (lambda: claiming(0), "damaged"),
    "bzip2": (lambda: zipped({"a": ""}, zipfile.ZIP_BZIP2), "plain zip"),
    "source": (lambda: b"import gymnasium", "zip file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_zip_file_is_refused(name):
    make, cause = REFUSED[name]
    with pytest.raises(SpecError, match=cause):
        archive.check(make())


def test_zip_files_from_windows_and_the_finder_open():
    data = zipped({"envs\\": "", "envs\\shop.py": "", "__MACOSX/envs/._shop.py": ""})
    assert [file.path for file in archive.check(data).files] == ["envs/shop.py"]


WHOLE = zipped({"a/b.py": "print()" * 9, "é": "c"})


@seed(0)
@settings(max_examples=400, database=None, deadline=None)
@given(st.dictionaries(st.integers(0, len(WHOLE) - 1), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_zip_file_is_refused_or_can_be_read(changes):
    data = bytes(changes.get(index, byte) for index, byte in enumerate(WHOLE))
    try:
        files = archive.check(data).files
    except SpecError:
        return
    assert all(len(archive.read(data, file.path, 100)) <= file.size for file in files)
