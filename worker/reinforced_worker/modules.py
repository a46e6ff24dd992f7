"""The operator's modules: which ids each registers, and what those are like. None is imported here."""

import json
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import structlog

from reinforced.environments.catalogue import EnvInfo, shipped
from reinforced.environments.code import Code, entries
from reinforced.forks import Child, ending
from reinforced.settings import Settings
from reinforced.spec.validation import Fault
from reinforced_worker import capacity, memory, stamps
from reinforced_worker.messages import INSPECTOR_OUTPUT, Finding
from reinforced_worker.parent import WarmParent
from reinforced_worker.stamps import Stamps

log = structlog.get_logger(__name__)

_AT_ONCE = 4  # inspections
_KEPT = 512
_KEPT_SECONDS = {"inspect": 300, "list_ids": math.inf}
_SHOWN_BYTES = 2000
_LISTING_SECONDS = 15  # how long a module that hangs can hold up the others


@dataclass(frozen=True)
class _Known:
    finding: Finding
    read: Stamps
    until: float  # for changes that no stamp shows, as in an installed package

    @property
    def is_current(self) -> bool:
        return time.monotonic() < self.until and stamps.hold(self.read)


class Modules:
    def __init__(self, settings: Settings, parent: WarmParent) -> None:
        self._settings, self._parent, self._lock = settings, parent, threading.RLock()
        self.entries = entries(settings.env_modules)
        self._listings: dict[str, Future[_Known]] = {}
        self._inspections: dict[str, Future[_Known]] = {}
        self._permits = threading.Semaphore(_AT_ONCE)
        # A module that breaks keeps its ids, so that whoever asks for one is told why.
        self._ids: dict[str, list[str]] = {entry: [] for entry in self.entries}
        self.broken: dict[str, Fault] = {}

    @property
    def homes(self) -> dict[str, str]:
        """The entry that registers each id. One that imports another lists that one's ids too, and more."""
        widest_first = sorted(self._ids.items(), key=lambda pair: -len(pair[1]))
        return {env_id: entry for entry, ids in widest_first for env_id in ids}

    def envs(self) -> list[EnvInfo]:
        homes = self.homes.items()
        return [shipped().get(key) or EnvInfo(id=key, inspected=False, module=entry) for key, entry in homes]

    def refresh(self, everything: bool = False) -> list[Future[_Known]]:
        """List anew the modules that have been edited."""
        with self._lock:
            for entry in self.entries:
                earlier = self._listings.get(entry)
                if earlier is None or (earlier.done() and (everything or not _holds(earlier))):
                    self._listings[entry] = _in_background(partial(self._list, entry))
            return list(self._listings.values())

    def settle(self) -> None:
        wait(self.refresh(everything=True), _LISTING_SECONDS)

    def _list(self, entry: str) -> _Known:
        known = self._run("list_ids", entry, f"importing {entry}")
        with self._lock:
            if faults := known.finding.faults:
                if self.broken.get(entry) != faults[0]:
                    log.warning("module broken", module=entry, cause=faults[0].message)
                self.broken = self.broken | {entry: faults[0]}
            else:
                self._ids[entry] = known.finding.ids
                self.broken = {other: fault for other, fault in self.broken.items() if other != entry}
                if not known.finding.ids:
                    message = (
                        f"the module {entry} registers no environment; "
                        f"if it has a function that does, name that as {entry}:function"
                    )
                    self.broken |= {entry: Fault(field="env", message=message)}
        return known

    def inspect(self, env_id: str, kwargs: dict[str, Any]) -> Finding:
        """Like questions share one inspection. A good answer holds until a file that it read changes."""
        entry = self.homes[env_id]
        key = json.dumps([entry, env_id, kwargs], sort_keys=True)

        def run() -> _Known:
            with self._permits:
                return self._run("inspect", entry, f"building {env_id}", env_id, kwargs)

        with self._lock:
            future = self._inspections.pop(key, None)
            if future is None or (future.done() and not (_holds(future) and future.result().finding.env)):
                future = _in_background(run)
            self._inspections[key] = future
            if len(self._inspections) > _KEPT:
                del self._inspections[next(iter(self._inspections))]
        return future.result().finding

    def _run(self, function: str, entry: str, what: str, *arguments: Any) -> _Known:
        with TemporaryDirectory(prefix="reinforced-code-") as folder:
            code = Code(entry, Path(folder))
            child = self._parent.fork(f"reinforced_worker.inspecting:{function}", code, *arguments)
            try:
                outcome = self._outcome(child)
            finally:
                child.kill()
            if isinstance(outcome, str):
                outcome = Finding(faults=[Fault(field="env", message=f"{what} {outcome}")])
            outcome = _with_output(outcome, code.folder / INSPECTOR_OUTPUT)
            return _Known(outcome, stamps.recorded(code.folder), time.monotonic() + _KEPT_SECONDS[function])

    def _outcome(self, child: Child) -> Finding | str:
        """Or else how it went wrong."""
        limit, seconds = capacity.job_memory(self._settings), self._settings.hang_seconds
        deadline = time.monotonic() + seconds
        try:
            while not child.connection.poll(0.25):
                if child.exit_code() is not None:
                    raise EOFError
                if time.monotonic() > deadline:
                    return f"took over {seconds:g} seconds; if it is only slow, raise REINFORCED_HANG_SECONDS"
                if memory.of_family(psutil.Process(child.pid), exact_above=limit) > limit:
                    return f"took more memory than the limit of {limit >> 20:,} MB"
            return Finding.model_validate_json(child.connection.recv_bytes())
        except (EOFError, OSError, psutil.NoSuchProcess):
            return f"ended its process ({ending(child.exit_code(patience=1) or 0)})"


def _with_output(finding: Finding, output: Path) -> Finding:
    """A refusal leaves no job, and so no log in which to read what was printed."""
    if not (
        finding.faults and finding.faults[0].field == "env" and output.exists() and output.stat().st_size
    ):
        return finding
    with output.open("rb") as file:
        file.seek(max(output.stat().st_size - _SHOWN_BYTES, 0))
        text = f"{finding.faults[0].traceback or ''}It printed:\n{file.read().decode(errors='replace')}"
    return Finding(faults=[finding.faults[0].model_copy(update={"traceback": text})])


def _holds(done: Future[_Known]) -> bool:
    return not done.exception() and done.result().is_current


def _in_background(work: Callable[[], _Known]) -> Future[_Known]:
    """Not in a pool, whose threads would hold up the worker's exit."""
    future = Future[_Known]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="inspection", daemon=True).start()
    return future
