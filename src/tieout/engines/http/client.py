"""One GET, with its redirects, retries and limits. No message quotes a header, a query or a reply."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

import httpx
import tenacity

from tieout.config.ends import HttpRequest
from tieout.engines.http.endpoint import Endpoint, valid_headers
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError, error_of_kind

_TRANSIENT = {408, 425, 429, 500, 502, 503, 504}
# Other compressions can expand to gigabytes in one step, before the size is looked at.
_HEADERS = {"accept": "application/json", "accept-encoding": "gzip", "user-agent": "tieout"}
_ADVICE = {401: "Check the connection's login.", 403: "Check the connection's login.", 404: "Check the path."}


class Reply(NamedTuple):
    url: httpx.URL  # after redirects
    body: bytes
    next_link: str | None
    headers: httpx.Headers


class _BusyError(TransientError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Client:
    def __init__(self, endpoint: Endpoint, settings: HttpRequest) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._own_headers = _HEADERS | valid_headers(settings.headers, "http.headers") | dict(endpoint.headers)
        is_given = "timeout" in settings.model_fields_set
        self._seconds = (not is_given and endpoint.timeout) or settings.timeout.total_seconds()
        proxies = {place: httpx.HTTPTransport(endpoint.tls, proxy=url) for place, url in endpoint.proxies.items()}
        self._client = httpx.Client(
            timeout=self._seconds, verify=endpoint.tls, mounts=proxies, trust_env=endpoint.trusts_environment
        )

    def close(self) -> None:
        self._client.close()

    def get(self, url: httpx.URL, where: str) -> Reply:
        longest = self._settings.max_wait.total_seconds()
        backing_off = tenacity.wait_exponential(multiplier=0.5, max=longest)

        def asked(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            return error.seconds if isinstance(error, _BusyError) else 0

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            wait=lambda state: max(asked(state), backing_off(state)),
            stop=lambda state: state.attempt_number > self._settings.retries or asked(state) > longest,
            reraise=True,
        )(self._follow, url, where)

    def _follow(self, url: httpx.URL, where: str) -> Reply:
        deadline = time.monotonic() + self._seconds
        for _ in range(self._endpoint.max_redirects + 1):
            request = self._request(url, where)
            with _explained(where), _unlogged(), closing(self._client.send(request, stream=True)) as response:
                if not response.has_redirect_location:
                    _refuse_failure(response, where)
                    link = response.links.get("next", {}).get("url")
                    return Reply(url, self._body(response, deadline, where), link, response.headers)
                url = url.join(response.headers["location"])
        raise TieoutError(f"{where}: the API redirected over {self._endpoint.max_redirects} times.", ErrorKind.SETUP)

    def _request(self, url: httpx.URL, where: str) -> httpx.Request:
        """Only the connection's own host gets its login, headers and parameters."""
        if self._endpoint.is_own_host(url):
            absent = {name: value for name, value in self._endpoint.params.items() if name not in url.params}
            return httpx.Request("GET", url.copy_merge_params(absent) if absent else url, headers=self._own_headers)
        if url.scheme not in ("https", self._endpoint.base.scheme):
            raise TieoutError(
                f"{where}: the API leads from {self._endpoint.base.scheme} to {url.scheme}: not followed.",
                ErrorKind.SETUP,
            )
        if (host := url.netloc.decode()) not in self._settings.other_hosts:
            raise ConfigError(f"{where}: the API leads to another host. To follow, add '{host}' to http.other_hosts.")
        # A link can repeat the query that it answers, key and all.
        for name in self._endpoint.params.keys() & url.params.keys():
            url = url.copy_remove_param(name)
        return httpx.Request("GET", url, headers=_HEADERS)

    def _body(self, response: httpx.Response, deadline: float, where: str) -> bytes:
        if response.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
            raise TieoutError(f"{where}: the reply is packed in a way that was not asked for.", ErrorKind.SETUP)
        body, limit = bytearray(), self._settings.max_reply
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > limit:
                raise ConfigError(f"{where}: the reply is over {limit:,} bytes. Use paging, or raise http.max_reply.")
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("")
        return bytes(body)


def _refuse_failure(response: httpx.Response, where: str) -> None:
    status = response.status_code
    said = f"{where}: the API answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if status in _TRANSIENT:
        seconds = _retry_after(response.headers.get("retry-after", ""))
        raise _BusyError(f"{said}, and asks for a wait of {seconds:,.0f} s." if seconds else f"{said}.", seconds)
    if not response.is_success:
        kind = ErrorKind.PERMISSION if status in (401, 403) else ErrorKind.SETUP
        raise TieoutError(f"{said}. {_ADVICE.get(status, '')}".rstrip(), kind)


def _retry_after(header: str) -> float:
    """The seconds to wait. The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        moment = parsedate_tz(header)
        return max(0, mktime_tz(moment) - time.time() if moment else float(int(header)))
    return 0


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except httpx.TimeoutException:
        raise TransientError(
            f"{where}: the API did not answer in time. The setting is http.timeout.", ErrorKind.TIMEOUT
        ) from None
    except httpx.ConnectError as error:
        kind = ErrorKind.SETUP if "CERTIFICATE_VERIFY_FAILED" in str(error) else ErrorKind.NETWORK
        raise error_of_kind(kind, f"{where}: cannot connect: {error}") from None
    except httpx.RequestError as error:
        raise TransientError(
            f"{where}: the reply broke off or was garbled ({type(error).__name__}).", ErrorKind.NETWORK
        ) from None
    except httpx.InvalidURL:
        raise TieoutError(f"{where}: the API redirects to something that is not a URL.", ErrorKind.SETUP) from None


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs each URL with its query, where keys travel."""
    thread = threading.get_ident()

    def is_another(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logging.getLogger("httpx").addFilter(is_another)
    try:
        yield
    finally:
        logging.getLogger("httpx").removeFilter(is_another)
