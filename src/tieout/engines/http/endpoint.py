"""Where an API is and how to log in, read from a connection as Airflow's HTTP hook reads it."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import httpx

from tieout.config.address import Address
from tieout.errors import ConfigError

# Extras that are settings, ours or the hook's. Every other one is a header.
_NOT_HEADERS = {"headers", "params", "verify", "verify_ssl", "cert", "proxy", "proxies", "timeout", "stream"}
_NOT_HEADERS |= {"allow_redirects", "max_redirects", "check_response", "trust_env"}


@dataclass(frozen=True)
class Endpoint:
    base: httpx.URL = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    params: Mapping[str, str] = field(repr=False)
    authorities: str | None  # a file of certificates to trust

    @classmethod
    def of(cls, address: Address) -> Self:
        extra = address.options if address.named else {"params": address.options}
        sections = [extra.get(name) or {} for name in ("headers", "params")]
        if not all(isinstance(section, Mapping) for section in sections):
            raise ConfigError(f"{address.label}: the extras 'headers' and 'params' must be JSON objects.")
        headers = {name: value for name, value in extra.items() if name not in _NOT_HEADERS} | dict(sections[0])
        if address.user or address.password:
            login = base64.b64encode(f"{address.user}:{address.password}".encode()).decode()
            headers = {"Authorization": f"Basic {login}" if address.user else f"Bearer {address.password}"} | headers
        verify = str(extra.get("verify", "true"))
        if verify.lower() == "false":
            raise ConfigError(f"{address.label}: certificates are always checked. Set 'verify' to the CA's file.")
        params = {name: str(value) for name, value in sections[1].items()}
        return cls(
            _base(address), valid_headers(headers, address.label), params, None if verify.lower() == "true" else verify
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
