"""The operator's modules: which ids each registers. None is imported here."""

import threading
from concurrent.futures import Future, wait
from functools import partial

import structlog

from reinforced.environments.catalogue import EnvInfo, shipped
from reinforced.settings import Settings, entries
from reinforced.spec.validation import Fault
from reinforced_worker.findings import Findings, Known, holds, in_background

log = structlog.get_logger(__name__)

_LISTING_SECONDS = 15  # how long a module that hangs can hold up the others


class Modules:
    def __init__(self, settings: Settings, findings: Findings) -> None:
        self._findings, self._lock = findings, threading.RLock()
        self.entries = entries(settings.env_modules)
        self._listings: dict[str, Future[Known]] = {}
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

    def refresh(self, everything: bool = False) -> list[Future[Known]]:
        """List anew the modules that have been edited."""
        with self._lock:
            for entry in self.entries:
                earlier = self._listings.get(entry)
                if earlier is None or (earlier.done() and (everything or not holds(earlier))):
                    self._listings[entry] = in_background(partial(self._list, entry))
            return list(self._listings.values())

    def settle(self) -> None:
        wait(self.refresh(everything=True), _LISTING_SECONDS)

    def _list(self, entry: str) -> Known:
        known = self._findings.list_ids(entry)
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
