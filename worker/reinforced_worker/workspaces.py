"""Gets code ready for a process: an operator's module, or a bundle with its requirements."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.bundles import archive
from reinforced.bundles.importing import BundledCode, tops
from reinforced.environments.code import CACHE_VARIABLE, Code
from reinforced.store import bundles, disk
from reinforced_worker import requirements
from reinforced_worker.cache import Cache
from reinforced_worker.confinement import Confinement, reach, shortcoming
from reinforced_worker.context import Context
from reinforced_worker.workspace import Workspace

CODE_LOST = "the job's code is missing or damaged in the artifact store; send it again"

_KEPT = 16  # bundles, and as many sets of requirements
_COPIED_BYTES = 2**20


class Workspaces:
    def __init__(self, context: Context) -> None:
        self._context, self._cache = context, Cache(context.settings.data_dir / "cache")

    @contextmanager
    def open(
        self,
        env_id: str,
        entry: str | None,
        sha256: str | None,
        heartbeat: Heartbeat | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> Iterator[Workspace]:
        """Raises Lost without the bundle, and EnvError if its requirements cannot be installed."""
        if sha256:
            yield from self._of_bundle(env_id, sha256, heartbeat or self._context.heartbeat, say)
        elif entry:
            with TemporaryDirectory(prefix="reinforced-code-") as folder:
                yield Workspace(Code(entry, Path(folder)))
        else:
            yield Workspace()

    def _of_bundle(
        self, env_id: str, sha256: str, heartbeat: Heartbeat, say: Callable[[str], None]
    ) -> Iterator[Workspace]:
        settings, cache = self._context.settings, self._cache
        with ExitStack() as held:
            shared = [
                held.enter_context(cache.entry("code", sha256, partial(self._fetch, sha256), heartbeat))
            ]
            if wanted := requirements.missing(tops(shared[0])):
                shared.append(held.enter_context(requirements.installed(wanted, cache, heartbeat, say)))
            if gap := shortcoming():
                say(gap)
            scratch = held.enter_context(cache.scratch())
            shutil.copytree(shared[0], scratch / "bundle", copy_function=_copy_or_link)
            (home := scratch / "home").mkdir()
            # Only this bundle's processes write there, and only they load from it.
            (compiled := shared[0].with_name("compiled")).mkdir(exist_ok=True)
            folders = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(home)) | {
                CACHE_VARIABLE: str(compiled)
            }
            libraries = [library for prefix in shared[1:] for library in requirements.libraries(prefix)]
            yield Workspace(
                BundledCode(env_id, scratch / "bundle", libraries),
                reach.variables(settings) | folders,
                Confinement(
                    [*reach.readable(settings), *shared],
                    [scratch, compiled, *reach.devices()],
                    settings.code_network,
                ),
            )

    def _fetch(self, sha256: str, folder: Path) -> None:
        data = bundles.read(self._context.db, self._context.objects, sha256)
        disk.require_room_to_grow("a worker's cache", folder, archive.unpacked_size(data))
        archive.unpack(data, folder)

    def tidy(self) -> None:
        """Code that the service has freed does not stay here either."""
        cache, cached = self._cache, self._cache.keys("code")
        kept = bundles.among(self._context.db, cached[:_KEPT]) if cached else set()
        cache.evict("code", [sha256 for sha256 in cached if sha256 not in kept])
        cache.evict("requirements", cache.keys("requirements")[_KEPT:])
        cache.evict("scratch", cache.keys("scratch"))  # a killed worker's


def _copy_or_link(source: str, target: str) -> None:
    """A job may rewrite its small files, such as a log. Large ones are shared, and can only be read."""
    if Path(source).stat().st_size > _COPIED_BYTES:
        Path(target).symlink_to(source)
    else:
        shutil.copy(source, target)
