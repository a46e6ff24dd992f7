"""A bundle's zip file. The same files always pack to the same bytes, and nothing that is sent is trusted."""

import hashlib
import io
import re
import shutil
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, NoReturn
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from reinforced.resources import Bundle, BundledFile
from reinforced.spec.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES, MAX_UNPACKED_BYTES
from reinforced.spec.validation import SpecError

TOO_LARGE = f"the bundle is over the limit of {MAX_BUNDLE_BYTES >> 20} MiB"
TOO_MANY = f"the bundle has more files than the limit of {MAX_BUNDLE_FILES:,}"

ADMIN_TOKEN = "admin-token"

_MAX_DEPTH = 32
_MAX_PATH_BYTES = 255
_PIECE_BYTES = 2**20
_ENTRY_SIGNATURE = b"PK\x01\x02"
_FINDERS = "__MACOSX/"  # a folder that it adds
_UNIX, _ENCRYPTED = 3, 1


class Member(NamedTuple):
    path: str
    open: Callable[[], IO[bytes]]
    executable: bool = False


def pack(members: Iterable[Member]) -> bytes:
    data = io.BytesIO()
    with ZipFile(data, "w") as archive:
        for member in sorted(members, key=lambda member: member.path):
            if member.path in archive.NameToInfo or len(member.path) > _MAX_PATH_BYTES:
                refuse(f"the name {member.path[:_MAX_PATH_BYTES]!r} is too long, or is given twice")
            entry = ZipInfo(member.path)  # dated 1980
            entry.compress_type, entry.create_system = ZIP_DEFLATED, _UNIX
            kind = stat.S_IFDIR if entry.is_dir() else stat.S_IFREG
            entry.external_attr = (kind | _mode(member.executable)) << 16
            with member.open() as source, archive.open(entry, "w") as target:
                while piece := source.read(_PIECE_BYTES):
                    target.write(piece)
                    if data.tell() > MAX_BUNDLE_BYTES:
                        refuse(f"{TOO_LARGE}, from {member.path} on; leave out what is not needed")
    return data.getvalue()


def check(data: bytes) -> Bundle:
    """Raises SpecError unless all of it can be unpacked."""
    with _opened(data) as (archive, files):
        if damaged := archive.testzip():
            refuse(f"{damaged!r} is damaged in the zip file")
    listed = [BundledFile(path=path, size=entry.file_size) for path, entry in sorted(files.items())]
    return Bundle(sha256=hashlib.sha256(data).hexdigest(), size=len(data), files=listed)


def read(data: bytes, path: str, most_bytes: int) -> bytes:
    """The beginning of one file. Raises KeyError."""
    with _opened(data) as (archive, files), archive.open(files[path]) as file:
        return file.read(most_bytes)


def unpacked_size(data: bytes) -> int:
    with _opened(data) as (_, files):
        return sum(entry.file_size for entry in files.values())


def unpack(data: bytes, folder: Path) -> None:
    with _opened(data) as (archive, files):
        for entry in filter(_is_folder, archive.infolist()):
            if not f"{_path(entry)}/".startswith(_FINDERS):
                (folder / _path(entry)).mkdir(parents=True, exist_ok=True)
        for path, entry in files.items():
            (target := folder / path).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file, _PIECE_BYTES)
            target.chmod(_mode(bool(entry.external_attr >> 16 & stat.S_IXUSR)))


def check_totals(files: Iterable[tuple[str, int]]) -> None:
    """Of paths and sizes. It stops at the first one too many."""
    total = 0
    for count, (path, size) in enumerate(files, 1):
        if count > MAX_BUNDLE_FILES:
            refuse(TOO_MANY)
        if (total := total + size) > MAX_UNPACKED_BYTES:
            refuse(
                f"the files are over the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked, from {path!r} on"
            )


def refuse(message: str) -> NoReturn:
    raise SpecError.at("code", None, message)


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[ZipFile, dict[str, ZipInfo]]]:
    if len(data) > MAX_BUNDLE_BYTES:
        refuse(TOO_LARGE)
    # zipfile lists every entry before it can be asked how many there are. Some may be a nested zip file's.
    if data.count(_ENTRY_SIGNATURE) > 10 * MAX_BUNDLE_FILES:
        refuse(TOO_MANY)
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            yield archive, _files(archive)
    except (BadZipFile, EOFError, NotImplementedError, UnicodeError, OverflowError, zlib.error) as error:
        refuse(f"should be a whole zip file ({error})")


def _files(archive: ZipFile) -> dict[str, ZipInfo]:
    check_totals((entry.filename, entry.file_size) for entry in archive.infolist())
    files: dict[str, ZipInfo] = {}
    folders = {"."}
    for entry in archive.infolist():
        path = _path(entry)
        folders.update(map(str, PurePosixPath(path).parents))
        if _is_folder(entry):
            folders.add(path)
        elif PurePosixPath(path).name == ADMIN_TOKEN:
            refuse(f"{path!r} looks like a service's token, which all could then read; leave it out")
        elif not path.startswith(_FINDERS) and files.setdefault(path, entry) is not entry:
            refuse(f"{path!r} is in the zip file twice")
    if both := files.keys() & folders:
        refuse(f"{min(both)!r} is both a file and a folder")
    return files or refuse("there are no files to send")


def _is_folder(entry: ZipInfo) -> bool:
    return entry.filename.endswith(("/", "\\"))


def _path(entry: ZipInfo) -> str:
    path = PurePosixPath(entry.orig_filename.replace("\\", "/"))  # as Windows PowerShell writes them
    shown = repr(entry.orig_filename[:_MAX_PATH_BYTES])
    if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", str(path)):
        refuse(f"{shown} would land outside the bundle's folder")
    if (
        len(path.parts) > _MAX_DEPTH
        or len(str(path).encode()) > _MAX_PATH_BYTES
        or re.search("[\0-\x1f]", str(path))
    ):
        refuse(f"{shown} should be printable, within {_MAX_PATH_BYTES} bytes and {_MAX_DEPTH} folders deep")
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        refuse(f"{shown} is a link or a device; send the file itself")
    if (
        entry.flag_bits & _ENCRYPTED
        or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED)
        or entry.header_offset < 0
    ):
        refuse(f"{shown} is encrypted or oddly packed; use plain zip")
    return str(path)


def _mode(executable: bool) -> int:
    return 0o755 if executable else 0o644
