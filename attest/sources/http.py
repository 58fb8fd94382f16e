"""The one way in which Sealrun speaks HTTP: bounded in time, in size and in attempts."""

import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin, urlsplit

import requests
from requests.utils import get_environ_proxies

from attest.sources.endpoints import CA_VARIABLE, TOKEN_VARIABLE, Endpoints, without_secrets
from attest.times import show_span
from bootstrap.errors import BadInput, CannotTell, TooEarly

SILENCE_SECONDS = 20.0
OVERALL_SECONDS = 90.0
RETRY_PAUSES = (0.5, 2.0)
LONGEST_PAUSE_SECONDS = 10.0
MAX_REDIRECTS = 3
SMALL_REPLY_BYTES = 2**20

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REDIRECTS = (301, 302, 303, 307, 308)
_TRY_LATER = "Nothing is spent. Check the network and the address, and try again."


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_page: str | None

    @property
    def date(self) -> datetime | None:
        return _http_date(self.headers.get("date", ""))

    def content(self) -> bytes:
        """The body of a successful reply."""
        if self.status != 200:
            raise _refusal(self)
        return self.body


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Keep requests from reading a redirect's body without a limit; `fetch` follows redirects."""


def same_origin(one: str, other: str) -> bool:
    first, second = (urlsplit(without_secrets(url).lower()) for url in (one, other))
    return (first.scheme, first.netloc) == (second.scheme, second.netloc)


@contextmanager
def garbled_is_unknown(url: str) -> Iterator[None]:
    """A reply that cannot be read may be a proxy's or an outage's. It is evidence of nothing."""
    try:
        yield
    except BadInput as error:
        raise CannotTell(
            f"the reply from {without_secrets(url)} is garbled", found=error.problem, advice=_TRY_LATER
        ) from error


def fetch(
    endpoints: Endpoints,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    token: str | None = None,
    max_bytes: int = SMALL_REPLY_BYTES,
) -> Response:
    """GET, or POST `body`. Passing faults are retried, and a status below 500 is the caller's to judge."""
    if endpoints.ca_bundle and not endpoints.ca_bundle.exists():
        raise BadInput(f"{CA_VARIABLE} names no file", found=endpoints.ca_bundle, advice="Correct it.")
    deadline = time.monotonic() + OVERALL_SECONDS
    place = url
    for _ in range(MAX_REDIRECTS + 1):
        sent = {"User-Agent": "sealrun", **(headers or {})}
        parts = urlsplit(place)
        if token and same_origin(place, url) and (parts.scheme == "https" or parts.hostname in _LOOPBACK):
            sent["Authorization"] = f"Bearer {token}"
        response = _Call(endpoints, place, sent, body, max_bytes, deadline).with_retries()
        if response.status not in _REDIRECTS:
            return response
        with garbled_is_unknown(place):
            place = _resolve(place, response.headers.get("location", ""))
        if urlsplit(place).scheme not in ("https", parts.scheme):
            raise CannotTell(f"{without_secrets(url)} redirects to an insecure address", advice=_TRY_LATER)
    raise CannotTell(f"{without_secrets(url)} redirects too often", advice=_TRY_LATER)


@dataclass(frozen=True, repr=False)
class _Call:
    endpoints: Endpoints
    url: str
    headers: Mapping[str, str]
    body: bytes | None
    max_bytes: int
    deadline: float

    def with_retries(self) -> Response:
        pauses = iter(RETRY_PAUSES)
        while True:
            pause = next(pauses, None)
            try:
                response = self._within_deadline()
            except requests.exceptions.SSLError as error:
                raise CannotTell(
                    f"no trusted TLS connection to {without_secrets(self.url)}",
                    found=_root_cause(error),
                    advice=f"If your network has its own certificate authority, name it in {CA_VARIABLE}.",
                ) from None
            except (requests.RequestException, ValueError) as error:
                problem = f"cannot reach {without_secrets(self.url)}"
                failure = CannotTell(problem, found=_root_cause(error), advice=_TRY_LATER)
            else:
                wait = _rate_limit_wait(response)
                if wait is None and response.status < 500:
                    return response
                failure = _refusal(response) if wait is None else _rate_limited(response, wait)
                if wait is not None and pause is not None:
                    pause = wait
            if pause is None or pause > min(LONGEST_PAUSE_SECONDS, self.deadline - time.monotonic()):
                raise failure
            time.sleep(pause)

    def _within_deadline(self) -> Response:
        """Socket time-outs bound neither a name look-up nor a reply that trickles, so wait from outside."""
        outcome: Future[Response] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._once())
            except Exception as error:
                outcome.set_exception(error)

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        worker.join(self.deadline - time.monotonic())
        if not outcome.done():
            raise CannotTell(
                f"{without_secrets(self.url)} did not answer within {OVERALL_SECONDS:g} s", advice=_TRY_LATER
            )
        return outcome.result()

    def _once(self) -> Response:
        with _Session() as session:
            # Otherwise requests would send passwords from ~/.netrc, and loopback traffic to a proxy.
            session.trust_env = False
            with session.request(
                "GET" if self.body is None else "POST",
                self.url,
                headers=self.headers,
                data=self.body,
                proxies={} if urlsplit(self.url).hostname in _LOOPBACK else get_environ_proxies(self.url),
                verify=str(self.endpoints.ca_bundle) if self.endpoints.ca_bundle else True,
                timeout=SILENCE_SECONDS,
                stream=True,
            ) as reply:
                body = bytearray()
                for chunk in reply.iter_content(2**16):
                    body += chunk
                    if len(body) > self.max_bytes:
                        raise CannotTell(
                            f"the reply from {without_secrets(self.url)} is over {self.max_bytes} bytes",
                            advice=_TRY_LATER,
                        )
                link = reply.links.get("next", {}).get("url")
                next_page = _resolve(self.url, link) if link else None
                return Response(self.url, reply.status_code, reply.headers, bytes(body), next_page)


def _resolve(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError as error:
        raise BadInput("it links to a malformed address") from error


def _root_cause(error: BaseException) -> str:
    """The outer messages of requests repeat the address, which may hold a password."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    plain = isinstance(error, OSError) and not isinstance(error, requests.RequestException)
    return str(error) if plain else type(error).__name__


def _refusal(response: Response) -> CannotTell:
    return CannotTell(f"{without_secrets(response.url)} answered HTTP {response.status}", advice=_TRY_LATER)


def _rate_limited(response: Response, wait: float) -> TooEarly:
    advice = f"Nothing is spent. Try again in {show_span(timedelta(seconds=wait))}."
    if "x-ratelimit-limit" in response.headers:
        advice += f" GitHub allows more requests if {TOKEN_VARIABLE} is set."
    return TooEarly(f"the rate limit of {without_secrets(response.url)} is used up", wait, advice=advice)


def _rate_limit_wait(response: Response) -> float | None:
    """How many seconds the server asks us to wait, by its own clock, if it limits our rate."""
    if response.status not in (403, 429):
        return None
    now = response.date or datetime.now(UTC)
    after, reset = response.headers.get("retry-after", ""), response.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        wait = float(after)
    elif moment := _http_date(after):
        wait = (moment - now).total_seconds()
    elif response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        wait = float(reset) - now.timestamp() + 1
    elif response.status == 429 or b"rate limit" in response.body.lower():
        wait = 60.0
    else:
        return None
    return min(max(wait, 0.0), 86400.0)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
