"""`--code`: packing a file or a folder, and loading it here exactly as a worker would get it."""

import hashlib
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from reinforced.agent.errors import EnvError
from reinforced.bundles import archive, selection
from reinforced_cli.errors import Exit, Failure
from reinforced_cli.terminal import note


def pack(path: str) -> bytes:
    if (packed := selection.pack(path)).remark:
        note(packed.remark)
    return packed.data


@contextmanager
def loaded(path: str | None, env_id: str, trained_on: str | None = None) -> Iterator[None]:
    """Without a path, this does nothing."""
    if path is None:
        yield
        return
    from reinforced.bundles.importing import BundledCode  # which needs Gymnasium

    data = pack(path)
    if trained_on not in (None, hashlib.sha256(data).hexdigest()):
        note(f"{path} differs from the code that the policy was trained on.")
    with TemporaryDirectory(prefix="reinforced-") as scratch, chdir(scratch):
        archive.unpack(data, folder := Path(scratch, "bundle").resolve())
        try:
            BundledCode(env_id, folder).load()
        except EnvError as error:
            raise Failure(f"{error}\n{error.traceback or ''}".rstrip(), Exit.FAILED) from None
        yield
