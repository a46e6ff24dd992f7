"""Which of the files at a path are sent."""

import io
import os
import re
import stat
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from reinforced.bundles import archive
from reinforced.bundles.archive import Member
from reinforced.spec.limits import MAX_BUNDLE_BYTES

Rules = list[tuple[Path, GitIgnoreSpec]]  # each with its folder, from the outermost

_NAMED = 5
_RUNS = "runs"  # where the CLI saves policies
_POLICY = "policy.onnx", "policy.json", "policy.safetensors"
_OF_A_SERVICE = re.compile(r"(admin-)?token|reinforced\.db.*|artifacts|cache|queues")


class Packed(NamedTuple):
    data: bytes
    left_out: list[str]
    """Those that someone might miss: ignored files, downloaded policies, and links to what is not sent."""

    @property
    def remark(self) -> str | None:
        names = ", ".join(self.left_out[:_NAMED]) + ", ..." * (len(self.left_out) > _NAMED)
        return f"Not sent, since they are in .gitignore, policies or links: {names}" if names else None


def pack(source: str | PathLike[str]) -> Packed:
    """A file or a folder. A zip file is taken as it is. Raises SpecError."""
    given = Path(source).expanduser()
    if not (source and (given.is_file() or given.is_dir())):
        archive.refuse(f"there is no file or folder {str(source)!r}")
    if not given.is_dir():
        archive.check_totals([(given.name, given.stat().st_size)])
        if given.suffix.lower() != ".zip":
            return Packed(archive.pack([_member(given, given.parent)]), [])
        if given.stat().st_size > MAX_BUNDLE_BYTES:
            archive.refuse(archive.TOO_LARGE)
        return Packed(given.read_bytes(), [])

    folder, files, left_out = given.resolve(), list[Path](), list[Path]()
    # A package goes with its name, by which its modules may import each other.
    base = folder.parent if (folder / "__init__.py").exists() else folder

    def sizes() -> Iterator[tuple[str, int]]:
        for file in _walk(folder, _rules_above(folder), left_out):
            files.append(file)
            yield str(file.relative_to(base)), file.stat().st_size if file.is_file() else 0

    archive.check_totals(sizes())
    plain = {file for file in files if not file.is_symlink()}
    left_out += [file for file in files if file.resolve() not in plain]
    data = archive.pack(_member(file, base) for file in files if file.resolve() in plain)
    return Packed(data, sorted(str(path.relative_to(folder)) for path in left_out))


def _member(file: Path, base: Path) -> Member:
    path = file.relative_to(base).as_posix()
    if not path.isprintable():
        archive.refuse(f"the name {path!r} is not printable UTF-8; rename that file")
    if file.is_dir():
        return Member(f"{path}/", io.BytesIO, executable=True)
    return Member(path, lambda: file.open("rb"), os.name != "nt" and bool(file.stat().st_mode & stat.S_IXUSR))


def _walk(folder: Path, rules: Rules, left_out: list[Path]) -> Iterator[Path]:
    """Files, and the folders that have none: code may mean to write there."""
    rules = rules + _rules_in(folder)
    is_data_folder = any((folder / sign).exists() for sign in (archive.ADMIN_TOKEN, "reinforced.db"))
    for path in sorted(folder.iterdir()):
        if _is_clutter(path) or (is_data_folder and _OF_A_SERVICE.fullmatch(path.name)):
            continue
        if path.is_dir() and all((path / name).exists() for name in _POLICY):
            left_out += [path] * (folder.name != _RUNS)
        elif _is_ignored(path, rules) or (not path.is_file() and (path.is_symlink() or not path.is_dir())):
            left_out.append(path)
        elif path.is_dir():
            inside = _walk(path, rules, left_out)
            if (first := next(inside, path)) != path or path.name != _RUNS:
                yield first
            yield from inside
        else:
            yield path


def _is_clutter(path: Path) -> bool:
    if path.name.startswith(".") or path.name.endswith(".env") or path.name == "__pycache__":
        return True
    return path.is_dir() and any((path / sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))


def _is_ignored(path: Path, rules: Rules) -> bool:
    """The nearest file with a matching pattern decides."""
    for folder, patterns in reversed(rules):
        relative = path.relative_to(folder).as_posix() + "/" * path.is_dir()
        if (verdict := patterns.check_file(relative).include) is not None:
            return verdict
    return False


def _rules_in(folder: Path) -> Rules:
    if not (file := folder / ".gitignore").is_file():
        return []
    try:
        return [(folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]
    except ValueError as error:
        archive.refuse(f"{file} has a pattern that cannot be read: {error}")


def _rules_above(folder: Path) -> Rules:
    """Those of its repository, but for the patterns that would leave out the very folder that was named."""
    chain = [folder, *folder.parents]
    top = next((index for index, each in enumerate(chain) if (each / ".git").exists()), 0)
    found = []
    for above, patterns in (rule for each in reversed(chain[1 : top + 1]) for rule in _rules_in(each)):
        ours = f"{folder.relative_to(above).as_posix()}/"
        found.append(
            (above, GitIgnoreSpec([each for each in patterns.patterns if not each.match_file(ours)]))
        )
    return found
