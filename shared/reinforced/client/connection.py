"""HTTP to one service: the token, retries, and answers turned into errors."""

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from reinforced.client.errors import Corrupted, Refused, Unreachable
from reinforced.resources import STILL_BUILDING, Problem
from reinforced.settings import Settings, read_token
from reinforced.spec.validation import SpecError

T = TypeVar("T")

LONGEST_WAIT = 60  # the most that the service holds a request for
FIRST_CONTACT_SECONDS = 1.5
LONGEST_BUILD_SECONDS = 1800  # installing its requirements included
PASSING_TROUBLE = (502, 503, 504)
THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


class Connection:
    def __init__(self, settings: Settings, retry_seconds: float) -> None:
        url = _address(settings.url)
        local = url.host in THIS_MACHINE
        # The data folder's token is this machine's secret: it goes to no other host, and through no proxy.
        token = (
            settings.token
            or (local and (read_token(settings.admin_token_file) or settings.find_token()))
            or ""
        ).strip()
        if not (token.isascii() and token.isprintable()):
            raise SpecError.at("token", None, "should be printable ASCII; copy it again")
        self.url = str(url).rstrip("/")
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(LONGEST_WAIT + 15, connect=5),
            trust_env=not local,
            verify=url.scheme == "https",  # plain HTTP need not spend time loading certificates
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, read: Callable[[httpx.Response], T], **options: Any) -> T:
        """Send a request and `read` the answer, again from the start if the service or the network fails.

        That is safe for every route: a submission carries an idempotency key, and the rest repeat harmlessly.
        """
        began, failing_since, pause = time.monotonic(), None, 0.05
        while True:
            try:
                with self._http.stream(method, path, **options) as response:
                    self._has_answered = True
                    # A repeated DELETE finds nothing if only the answer to the first one was lost.
                    deleted = method == "DELETE" and response.status_code == 404 and failing_since
                    if response.is_success or deleted:
                        return read(response)
                    problem = _problem(response)
                if problem.status == 410:
                    raise Corrupted(problem.detail)
                if problem.status not in PASSING_TROUBLE:
                    raise SpecError(problem.errors) if problem.errors else Refused(problem)
                if problem.type == STILL_BUILDING and time.monotonic() < began + LONGEST_BUILD_SECONDS:
                    continue
                trouble = problem.detail
            except httpx.TransportError as error:
                trouble = str(error) or type(error).__name__
            failing_since = failing_since or time.monotonic()
            # A restart is worth sitting out. A wrong address should be reported at once.
            patience = min(self._retry_seconds, float("inf") if self._has_answered else FIRST_CONTACT_SECONDS)
            if time.monotonic() + pause > failing_since + patience:
                raise Unreachable(f"cannot reach the service at {self.url}: {trouble}")
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 2)


def _address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL as error:
        raise SpecError.at("url", text, str(error)) from None
    if url.scheme not in ("http", "https") or not url.host:
        raise SpecError.at("url", text, f"should look like http://127.0.0.1:8000, not {text!r}")
    # The sign-in link is what people have to hand, and its fragment must stay out of messages.
    return url.copy_with(fragment=None)


def _problem(response: httpx.Response) -> Problem:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        return Problem.model_validate_json(response.read())
    status, title = response.status_code, response.reason_phrase
    return Problem(status=status, title=title, detail=f"{response.url} answered {status} {title}")
