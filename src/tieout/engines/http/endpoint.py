"""Where an API is and how to log in, read from a connection as Airflow's HTTP hook reads it."""

import base64
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import httpx

from tieout.config.address import Address, is_true
from tieout.errors import ConfigError

# Extras that are settings, ours or the hook's. Every other one is a header.
_NOT_HEADERS = {"headers", "params", "verify", "verify_ssl", "cert", "proxy", "proxies", "timeout", "stream"}
_NOT_HEADERS |= {"allow_redirects", "max_redirects", "check_response", "trust_env", "srv_lookup"}
# Settings of the hook that Tieout follows only at one value.
_FIXED = {
    "check_response": (True, "An error page is never read as data"),
    "srv_lookup": (False, "Give the API's own host"),
}
MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Endpoint:
    base: httpx.URL = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    params: Mapping[str, str] = field(repr=False)
    tls: ssl.SSLContext
    proxies: Mapping[str, str] = field(repr=False)  # by httpx's patterns, such as https://
    trusts_environment: bool
    timeout: float | None
    max_redirects: int

    @classmethod
    def of(cls, address: Address) -> Self:
        if not address.named:
            address = replace(address, options={"params": address.options})
        extra = {name: value for name, value in address.options.items() if value is not None}
        for name, (only, advice) in _FIXED.items():
            if is_true(extra.get(name, only)) != only:
                raise ConfigError(f"{address.label}: Tieout cannot apply the extra '{name}'. {advice}.")
        headers = {name: value for name, value in extra.items() if name not in _NOT_HEADERS}
        if address.user or address.password:
            login = base64.b64encode(f"{address.user}:{address.password}".encode()).decode()
            headers = {"Authorization": f"Basic {login}" if address.user else f"Bearer {address.password}"} | headers
        try:
            timeout = float(extra["timeout"]) if extra.get("timeout") else None
            redirects = int(extra.get("max_redirects", MAX_REDIRECTS)) * is_true(extra.get("allow_redirects", True))
        except (TypeError, ValueError):
            raise ConfigError(f"{address.label}: the extras 'timeout' and 'max_redirects' must be numbers.") from None
        return cls(
            _base(address),
            valid_headers(headers | address.section("headers"), address.label),
            {name: str(value) for name, value in address.section("params").items()},
            _tls(extra, address.label),
            _proxies(address),
            is_true(extra.get("trust_env", True)),
            timeout,
            redirects,
        )

    def url(self, path: str, where: str) -> httpx.URL:
        if re.match(r"\w+://", path):
            raise ConfigError(f"{where}: 'table' is a path, such as /v1/orders. The host goes in the connection.")
        joint = "" if path.startswith("?") else "/"
        try:
            return httpx.URL(str(self.base).rstrip("/") + joint + path.lstrip("/"))
        except httpx.InvalidURL:
            raise ConfigError(f"{where}: this is not a path that a URL can hold.") from None

    def is_own_host(self, url: httpx.URL) -> bool:
        """The connection's own scheme, host and port, or their plain upgrade to HTTPS."""
        is_upgrade = url.scheme == "https" and url.port is None
        return (url.host, url.port) == (self.base.host, self.base.port) and (
            url.scheme == self.base.scheme or is_upgrade
        )


def valid_headers(headers: Mapping[str, object], where: str) -> dict[str, str]:
    """Refuse invalid headers here, as the HTTP library's own error would quote their values."""
    found = {name.lower(): str(value).strip() for name, value in headers.items()}
    if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]*", found[name]) for name in found):
        raise ConfigError(f"{where}: a header holds a line break, or a character that HTTP does not allow there.")
    return found


def _tls(extra: Mapping[str, Any], where: str) -> ssl.SSLContext:
    name = "verify" if "verify" in extra else "verify_ssl"
    if (verify := str(extra.get(name, True))).lower() in ("false", "0"):
        raise ConfigError(f"{where}: certificates are always checked. Set '{name}' to the CA's file.")
    try:
        context = httpx.create_ssl_context() if is_true(verify) else ssl.create_default_context(cafile=verify)
    except OSError as error:
        raise ConfigError(f"{where}: cannot read the certificates in {verify}: {error.strerror}.") from None
    if cert := extra.get("cert"):
        try:
            context.load_cert_chain(*([cert] if isinstance(cert, str) else cert), password="")  # type: ignore[misc]
        except (OSError, TypeError):
            raise ConfigError(
                f"{where}: cannot read the extra 'cert'. Give a PEM file with the certificate and its key, "
                "or a list of the two files. The key must have no password."
            ) from None
    return context


def _proxies(address: Address) -> dict[str, str]:
    """One URL, or as requests takes them: by scheme, or by scheme and host."""
    name = "proxies" if address.options.get("proxies") else "proxy"
    given = address.options.get(name)
    by_place = {"all": given} if isinstance(given, str) and re.match(r"\w+://", given) else address.section(name)
    if not all(re.fullmatch(r"(https?|all)(://[\w.-]+)?", place) for place in by_place) or not all(
        re.match(r"https?://", str(url)) for url in by_place.values()
    ):
        raise ConfigError(f'{address.label}: write the extra \'{name}\' as {{"https": "http://proxy:3128"}}.')
    return {place if "://" in place else f"{place}://": url for place, url in by_place.items()}


def _base(address: Address) -> httpx.URL:
    """Airflow keeps the scheme in the connection's schema, or in front of its host."""
    is_scheme = address.named and address.database in ("http", "https")
    scheme, path = (address.database, "") if is_scheme else (address.scheme, address.database)
    host = f"[{address.host}]" if re.fullmatch(r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", address.host) else address.host
    try:
        url = httpx.URL(host if "://" in host else f"{scheme}://{host}")
        url = url.copy_with(port=address.port or url.port, path=f"{url.path.rstrip('/')}/{path}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.userinfo:
        raise ConfigError(f"{address.label}: give the API's host, as https://api.example.com, with no login or query.")
    return url
