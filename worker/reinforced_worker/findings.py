"""What is known of modules and environments. Like questions share one process, and good answers are kept."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from reinforced.agent.errors import EnvError
from reinforced.environments.code import Code
from reinforced.spec.validation import Fault
from reinforced.store.inspections import WAIT_SECONDS
from reinforced_worker import stamps
from reinforced_worker.context import Context
from reinforced_worker.errands import Errands
from reinforced_worker.messages import Finding
from reinforced_worker.stamps import Stamps
from reinforced_worker.workspace import Workspace
from reinforced_worker.workspaces import Workspaces

_AT_ONCE = 4
_TURN_SECONDS = 2  # after which a build no longer counts, so that one that hangs holds nobody up
_KEPT = 512
_KEPT_SECONDS = 300  # for changes that no stamp shows, as in an installed package


@dataclass(frozen=True)
class Known:
    finding: Finding
    read: Stamps
    until: float


class Findings:
    def __init__(self, context: Context, errands: Errands, workspaces: Workspaces) -> None:
        self._context, self._errands, self._workspaces = context, errands, workspaces
        self._lock, self._permits = threading.Lock(), threading.Semaphore(_AT_ONCE)
        self._inspections: dict[str, Future[Known]] = {}

    def list_ids(self, entry: str) -> Known:
        with self._workspaces.open(entry, entry, None) as workspace:
            return self._run("list_ids", f"importing {entry}", workspace)

    def inspect(self, env_id: str, kwargs: dict[str, Any], entry: str | None, code: str | None) -> Finding:
        """In an operator's module, or in a bundle. A good answer holds until a file that it read changes."""
        key = json.dumps([env_id, kwargs, entry, code], sort_keys=True)

        def run() -> Known:
            began = time.monotonic()
            try:
                with self._workspaces.open(env_id, entry, code) as workspace, self._turn():
                    known = self._run("inspect", f"building {env_id}", workspace, env_id, kwargs)
            except EnvError as error:
                fault = Fault(field="env", value=env_id, message=str(error), traceback=error.traceback)
                known = Known(Finding(faults=[fault]), {}, 0)
            # Whoever asked about a slow failure may be with another worker just now, and come back.
            was_slow = time.monotonic() - began > WAIT_SECONDS
            kept = _KEPT_SECONDS if known.finding.env else 2 * WAIT_SECONDS * was_slow
            return replace(known, until=time.monotonic() + kept)

        with self._lock:
            future = self._inspections.pop(key, None)
            if future is None or (future.done() and not _is_good(future)):
                future = in_background(run)
            self._inspections[key] = future
            if len(self._inspections) > _KEPT:
                del self._inspections[next(iter(self._inspections))]
        return future.result().finding

    @contextmanager
    def _turn(self) -> Iterator[None]:
        ended = threading.Event()

        def give_back() -> None:
            ended.wait(_TURN_SECONDS)
            self._permits.release()

        self._permits.acquire()
        threading.Thread(target=give_back, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _run(self, function: str, what: str, workspace: Workspace, *arguments: Any) -> Known:
        seconds = self._context.settings.hang_seconds
        outcome = self._errands.run(f"inspecting:{function}", Finding, seconds, workspace, *arguments)
        if isinstance(finding := outcome.answer, str):
            advice = "; if it is only slow, raise REINFORCED_HANG_SECONDS" * finding.startswith("took over")
            finding = Finding(faults=[Fault(field="env", message=f"{what} {finding}{advice}")])
        read = stamps.recorded(workspace.code.folder) if isinstance(workspace.code, Code) else {}
        return Known(_with_output(finding, outcome.printed), read, 0)


def _with_output(finding: Finding, printed: str) -> Finding:
    """A refusal leaves no job, and so no log in which to read what was printed."""
    if not (printed and finding.faults and finding.faults[0].field == "env"):
        return finding
    text = f"{finding.faults[0].traceback or ''}It printed:\n{printed}"
    return Finding(faults=[finding.faults[0].model_copy(update={"traceback": text})])


def holds(done: Future[Known]) -> bool:
    return not done.exception() and stamps.hold(done.result().read)


def _is_good(done: Future[Known]) -> bool:
    return holds(done) and time.monotonic() < done.result().until


def in_background(work: Callable[[], Known]) -> Future[Known]:
    """Not in a pool, whose threads would hold up the worker's exit."""
    future = Future[Known]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="inspection", daemon=True).start()
    return future
