"""The API's routes as methods."""

import hashlib
import logging
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from reinforced.bundles import selection
from reinforced.client.connection import LONGEST_WAIT, Connection
from reinforced.client.errors import Corrupted, Refused, ServiceError
from reinforced.client.files import save, staged
from reinforced.resources import (
    FINISHED,
    Artifact,
    Bundle,
    Caller,
    Env,
    Episode,
    Job,
    JobChanges,
    LogLine,
    NewToken,
    Page,
    Preset,
    Status,
    Sweep,
    SweepPlan,
    SweepRequest,
    SweepSummary,
    Token,
    TokenRequest,
    Update,
    Workers,
)
from reinforced.settings import Settings
from reinforced.spec import Spec
from reinforced.spec.validation import SpecError, parse

M = TypeVar("M", bound=BaseModel)
Work = TypeVar("Work", Job, Sweep)
Place = str | PathLike[str]
Code = Place | bytes  # a file, a folder, or the content of a zip file


class Client:
    """Talks to one service. What is left out comes from the `REINFORCED_*` settings.

    Once the service has answered, a request that fails for a passing reason is repeated for `retry_seconds`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data_dir: Place | None = None,
        retry_seconds: float = 60,
    ) -> None:
        given: dict[str, Any] = _given(url=url, token=token, data_dir=data_dir)
        self._connection = Connection(Settings(**given), retry_seconds)
        self.url = self._connection.url

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Jobs

    def submit(
        self, spec: Spec | dict[str, Any], *, code: Code | None = None, idempotency_key: str | None = None
    ) -> Job:
        """Queue a job, on the file or folder `code` if one is given.

        With your own key, even a rerun of your program gets the same job back.
        """
        return self._post(Job, "/v1/jobs", parse(Spec, spec), code, _keyed(idempotency_key))

    def plan(self, spec: Spec | dict[str, Any], *, code: Code | None = None) -> Spec:
        """The spec that `submit` would run, with every default filled in. No job is made."""
        return self._post(Spec, "/v1/jobs/dry-run", parse(Spec, spec), code)

    def job(self, job_id: str, *, wait: float | None = None) -> Job:
        """The job as it is now or, with `wait`, when it ends or that many seconds (60 at most) are up."""
        return self._poll(Job, _path("jobs", job_id), wait)

    def wait(self, job_id: str, *, timeout: float = math.inf) -> Job:
        """The job once it has ended, in whichever way. Raises TimeoutError, and leaves the job running."""
        return _until_finished(partial(self.job, job_id), timeout)

    def jobs(
        self,
        *,
        status: Status | None = None,
        env: str | None = None,
        tag: str | None = None,
        sweep: str | None = None,
        from_job: str | None = None,
        search: str | None = None,
        owner: str | None = None,
    ) -> Iterator[Job]:
        """Newest first, fetched a page at a time. `search` is a part of a name, or the start of an id."""
        return self._pages(
            Page[Job],
            "/v1/jobs",
            status=status,
            env=env,
            tag=tag,
            sweep=sweep,
            from_job=from_job,
            search=search,
            owner=owner,
        )

    def edit(
        self,
        job_id: str,
        *,
        name: str | None = None,
        tags: Sequence[str] | None = None,
        pinned: bool | None = None,
    ) -> Job:
        """Change what is given. `tags` replace the job's, and a pinned job cannot be deleted."""
        changes = parse(JobChanges, _given(name=name, tags=tags, pinned=pinned))
        return self._ask(Job, "PATCH", _path("jobs", job_id), json=_body(changes))

    def cancel(self, job_id: str) -> Job:
        return self._ask(Job, "POST", _path("jobs", job_id, "cancel"))

    def delete(self, job_id: str) -> None:
        self._connection.call("DELETE", _path("jobs", job_id), httpx.Response.read)

    def episodes(self, job_id: str, *, points: int | None = None) -> Iterator[Episode]:
        """The reward history so far: all of it, or averaged down to `points` rows."""
        return self._pages(Page[Episode], _path("jobs", job_id, "episodes"), points=points)

    def updates(self, job_id: str, *, points: int | None = None) -> Iterator[Update]:
        return self._pages(Page[Update], _path("jobs", job_id, "updates"), points=points)

    def logs(self, job_id: str, *, after: int = 0, follow: bool = False) -> Iterator[LogLine]:
        """What the environment printed, and the job's own events. `follow` goes on until the job ends."""
        while True:
            goes_on = follow and self.job(job_id).status not in FINISHED
            for line in self._pages(Page[LogLine], _path("jobs", job_id, "logs"), str(after)):
                after = line.number
                yield line
            if not goes_on:
                return
            self.job(job_id, wait=0.5)

    def replay(self, job_id: str) -> Job:
        """Ask for `replay.gif`. It is among the artifacts once the job's `replay` is `succeeded`."""
        return self._ask(Job, "POST", _path("jobs", job_id, "replay"))

    def artifacts(self, job_id: str) -> list[Artifact]:
        return list(self._pages(Page[Artifact], _path("jobs", job_id, "artifacts")))

    def download(self, job_id: str, folder: Place, *, overwrite: bool = False) -> list[Path]:
        """Save all of a job's artifacts, or none. Raises FileExistsError rather than replace other files."""
        listed = self.artifacts(job_id)
        while True:
            try:
                return self._download(job_id, listed, Path(folder), overwrite)
            except Corrupted:
                # A running job may have saved a newer policy meanwhile.
                if listed == (listed := self.artifacts(job_id)):
                    raise

    def _download(self, job_id: str, listed: list[Artifact], folder: Path, overwrite: bool) -> list[Path]:
        if not (artifacts := {Path(artifact.name).name: artifact for artifact in listed}):
            raise FileNotFoundError(f"job {job_id} has no policy: its status is {self.job(job_id).status}")
        with staged(folder, overwrite) as scratch:
            for name, artifact in artifacts.items():
                self._fetch(
                    _path("jobs", job_id, "artifacts", artifact.name), scratch / name, artifact.sha256
                )
        return [folder / name for name in artifacts]

    def download_episodes(self, job_id: str, folder: Place, *, overwrite: bool = False) -> Path:
        """Save the reward history as `episodes.csv`."""
        return self._download_file(_path("jobs", job_id, "episodes.csv"), Path(folder), overwrite)

    # Sweeps

    def submit_sweep(
        self,
        request: SweepRequest | dict[str, Any],
        *,
        code: Code | None = None,
        idempotency_key: str | None = None,
    ) -> Sweep:
        return self._post(Sweep, "/v1/sweeps", parse(SweepRequest, request), code, _keyed(idempotency_key))

    def plan_sweep(self, request: SweepRequest | dict[str, Any], *, code: Code | None = None) -> SweepPlan:
        return self._post(SweepPlan, "/v1/sweeps/dry-run", parse(SweepRequest, request), code)

    def sweep(self, sweep_id: str, *, wait: float | None = None) -> Sweep:
        return self._poll(Sweep, _path("sweeps", sweep_id), wait)

    def wait_sweep(self, sweep_id: str, *, timeout: float = math.inf) -> Sweep:
        return _until_finished(partial(self.sweep, sweep_id), timeout)

    def sweeps(self, *, owner: str | None = None) -> Iterator[SweepSummary]:
        return self._pages(Page[SweepSummary], "/v1/sweeps", owner=owner)

    def cancel_sweep(self, sweep_id: str) -> Sweep:
        return self._ask(Sweep, "POST", _path("sweeps", sweep_id, "cancel"))

    def delete_sweep(self, sweep_id: str) -> None:
        self._connection.call("DELETE", _path("sweeps", sweep_id), httpx.Response.read)

    def download_curves(self, sweep_id: str, folder: Place, *, overwrite: bool = False) -> Path:
        """Save the curves, averaged over seeds, as `curves.csv`."""
        return self._download_file(_path("sweeps", sweep_id, "curves.csv"), Path(folder), overwrite)

    # Code

    def send_code(self, code: Code) -> Bundle:
        """Pack a file or a folder, and upload it unless the service has it."""
        data = _packed(code)
        try:
            return self.code(hashlib.sha256(data).hexdigest())
        except Refused as refusal:
            if refusal.status != 404:
                raise
        return self._ask(
            Bundle, "POST", "/v1/code", content=data, headers={"Content-Type": "application/zip"}
        )

    def code(self, sha256: str) -> Bundle:
        return self._ask(Bundle, "GET", _path("code", sha256))

    def download_code(self, sha256: str, folder: Place, *, overwrite: bool = False) -> Path:
        """Save a bundle as `code.zip`, which can be sent again as it is."""
        return self._download_file(_path("code", sha256, "code.zip"), Path(folder), overwrite, sha256.lower())

    # Tokens

    def me(self) -> Caller:
        return self._ask(Caller, "GET", "/v1/me")

    def create_token(self, name: str, rights: Sequence[str]) -> NewToken:
        request = parse(TokenRequest, {"name": name, "rights": rights})
        return self._ask(NewToken, "POST", "/v1/tokens", json=_body(request))

    def tokens(self) -> list[Token]:
        return list(self._pages(Page[Token], "/v1/tokens"))

    def revoke_token(self, name: str) -> None:
        self._connection.call("DELETE", _path("tokens", name), httpx.Response.read)

    # The service

    def envs(self) -> list[Env]:
        return list(self._pages(Page[Env], "/v1/envs"))

    def env(self, env_id: str) -> Env:
        """Has a worker inspect it, if it is one of your own. Raises SpecError if it cannot be trained on."""
        return self._ask(Env, "GET", "/v1/envs/inspection", params={"env": env_id})

    def presets(self) -> list[Preset]:
        return list(self._pages(Page[Preset], "/v1/presets"))

    def workers(self) -> Workers:
        return self._ask(Workers, "GET", "/v1/workers")

    def check_health(self, *, ready: bool = True) -> None:
        """Raise Unreachable unless the service is ready for jobs or, with `ready=False`, at least alive."""
        self._connection.call("GET", "/readyz" if ready else "/healthz", httpx.Response.read)

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._connection.call("GET", "/metrics", httpx.Response.read).decode()

    def _ask(self, model: type[M], method: str, path: str, **options: Any) -> M:
        body = self._connection.call(method, path, httpx.Response.read, **options)
        try:
            return model.model_validate_json(body, extra="ignore")  # a newer service may say more
        except ValueError as error:
            message = f"the answer to {path} is no {model.__name__}; is {self.url} a reinforced service?"
            raise ServiceError(message) from error

    def _poll(self, model: type[Work], path: str, wait: float | None) -> Work:
        earliest = time.monotonic() + min(wait or 0, 0.5)
        work = self._ask(model, "GET", path, params=_given(wait=wait))
        if work.status not in FINISHED:
            # A service with too many waiters answers at once, which must not set a loop spinning.
            time.sleep(max(earliest - time.monotonic(), 0))
        return work

    def _post(
        self,
        model: type[M],
        path: str,
        request: Spec | SweepRequest,
        code: Code | None,
        headers: dict[str, str] | None = None,
    ) -> M:
        body = _body(request)
        ask = partial(self._ask, model, "POST", path, json=body, headers=headers)
        if code is None:
            return ask()
        body.get("base", body)["code"] = self.send_code(data := _packed(code)).sha256
        try:
            return ask()
        except SpecError as error:
            if error.faults[0].field not in ("code", "base.code"):
                raise
        self.send_code(data)  # the service had it a moment ago, but has freed or lost it since
        return ask()

    def _pages(
        self, model: type[Page[M]], path: str, cursor: str | None = None, **params: Any
    ) -> Iterator[M]:
        while True:
            page = self._ask(model, "GET", path, params=_given(**params, cursor=cursor))
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return

    def _download_file(self, route: str, folder: Path, overwrite: bool, sha256: str | None = None) -> Path:
        name = route.rpartition("/")[2]
        with staged(folder, overwrite) as scratch:
            self._fetch(route, scratch / name, sha256)
        return folder / name

    def _fetch(self, route: str, file: Path, sha256: str | None) -> None:
        digest = self._connection.call("GET", route, partial(save, file))
        if sha256 not in (None, digest):
            raise Corrupted(f"{file.name} has SHA-256 {digest}, not {sha256}; nothing was saved")


def _path(*parts: str) -> str:
    """An id stays one segment, whatever it holds: an empty one or `..` would name another route."""
    if bad := [part for part in parts if not part.strip("./ ")]:
        raise SpecError.at("id", bad[0], f"{bad[0]!r} is not an id")
    return "/v1/" + "/".join(quote(part.strip(), safe="") for part in parts)


def _packed(code: Code) -> bytes:
    if isinstance(code, bytes):
        return code
    if (packed := selection.pack(code)).remark:
        logging.getLogger("reinforced").warning(packed.remark)
    return packed.data


def _keyed(key: str | None) -> dict[str, str]:
    if key is not None and not (key.strip() and key.isascii() and key.isprintable()):
        raise SpecError.at("idempotency_key", key, "should be printable ASCII, and not blank")
    return {"Idempotency-Key": (key or uuid.uuid4().hex).strip()}


def _body(request: BaseModel) -> dict[str, Any]:
    """What the caller left out must stay out, or it would override the environment's tuned defaults."""
    return request.model_dump(mode="json", exclude_unset=True)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _until_finished(fetch: Callable[..., Work], timeout: float) -> Work:
    deadline = time.monotonic() + timeout
    while True:
        work = fetch(wait=round(min(max(deadline - time.monotonic(), 0), LONGEST_WAIT), 3))
        if work.status in FINISHED:
            return work
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{work.id} is still {work.status} after {timeout:g} s")
