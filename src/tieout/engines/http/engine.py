"""Fetching the records of every page. A list that may be incomplete is an error, never a shorter table."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import httpx
import msgspec
import xxhash

from tieout.config.address import Address
from tieout.config.ends import HttpRequest, Paging
from tieout.engines.files.readers.json_reader import records_in, source_of
from tieout.engines.http.client import Client, Reply
from tieout.engines.http.completeness import Repeats, refuse_if_more
from tieout.engines.http.endpoint import Endpoint
from tieout.engines.protocols import Engine, Source, Target
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError, errors_at
from tieout.model.selection import Selection
from tieout.model.staging import Destination


class HttpEngine(Engine):
    def __init__(self, address: Address) -> None:
        self._label, self._endpoint = address.label, Endpoint.of(address)
        self._fetched: list[tuple[Selection, Source]] = []

    def tables(self, schema: str | None = None) -> list[str]:
        raise ConfigError(f"{self._label}: an API has no list of tables. Name one path.")

    def source(self, selection: Selection) -> Source:
        """Fetched once and kept on disk, as an API may answer differently a second time."""
        if known := next((source for asked, source in self._fetched if asked == selection), None):
            return known
        if selection.table is None or selection.where:
            raise ConfigError(f"{self._label}: an API runs no SQL. Give a path as 'table', and filter in a transform.")
        settings = selection.http or HttpRequest()
        where = f"{self._label} {selection.table.partition('?')[0]}"  # a query can hold a key
        with errors_at(self._label), closing(Client(self._endpoint, settings)) as client:
            records = _all_records(client, self._endpoint.url(selection.table, where), settings, where)
            source = source_of(records, where, settings.types, selection.other)
        self._fetched.append((selection, source))
        return source

    def target(self, destination: Destination) -> Target:
        raise ConfigError(f"{self._label}: an API can be a source, but not a target.")

    def close(self) -> None:
        self._fetched.clear()


def _all_records(client: Client, first: httpx.URL, settings: HttpRequest, where: str) -> Iterator[msgspec.Raw]:
    paging, count, total = settings.paging, 0, None
    url = _numbered_page(first, paging, 0, 0) if paging.by in ("page", "offset") else first
    seen, repeats, opening = set[int](), Repeats(settings.key), None
    for page in range(1, settings.max_pages + 1):
        place = where if page == 1 else f"{where}, page {page}"
        reply = client.get(url, place)
        records = records_in(reply.body, settings.records, place)
        content = xxhash.xxh3_128_intdigest(b",".join(records) if records else str(url).encode())
        if content in seen:
            raise ConfigError(f"{place} repeats an earlier page. Check http.paging.")
        seen.add(content)
        if settings.total and page == 1 and not (total := _scalar(reply, settings.total, place) or "").isdecimal():
            raise ConfigError(f"{place}: there is no count at '{settings.total}'. Check http.total.")
        if total and (now := _scalar(reply, settings.total or "", place)) not in (None, total) and records:
            raise TransientError(f"{place}: the list changed while it was read, from {total} records to {now}.")
        opening = opening or reply
        repeats.add(records, place)
        count += len(records)
        yield from records
        if paging.by in ("page", "offset"):
            is_last = not records or str(count) == total
            following = None if is_last else _numbered_page(first, paging, page, count)
        else:
            following = _linked_page(first, paging, reply, place)
        if following is None:
            break
        url = following
    else:
        raise ConfigError(f"{where} has over {settings.max_pages:,} pages. Raise http.max_pages, or ask for less.")
    if total and str(count) != total:
        raise TransientError(f"{where}: the API announced {total} records, and its pages hold {count}.")
    repeats.refuse(where)
    refuse_if_more(opening or reply, reply, count, page, not records and page > 1, settings, where)


def _numbered_page(first: httpx.URL, paging: Paging, pages: int, records: int) -> httpx.URL:
    position = paging.first_page + pages if paging.by == "page" else records
    return first.copy_set_param(paging.parameter or paging.by, position)


def _linked_page(first: httpx.URL, paging: Paging, reply: Reply, place: str) -> httpx.URL | None:
    if not (named := _scalar(reply, paging.next, place) if paging.next else reply.next_link):
        return None
    try:
        return (
            reply.url.join(named) if paging.by == "link" else first.copy_set_param(paging.parameter or "cursor", named)
        )
    except httpx.InvalidURL:
        raise TieoutError(f"{place}: its next {paging.by} does not make a URL.", ErrorKind.SETUP) from None


def _scalar(reply: Reply, path: str, place: str) -> str | None:
    """The text or number at a place such as `meta.next`. A last page may leave it out."""
    found: Any = reply.body.removeprefix(b"\xef\xbb\xbf")
    try:
        for step in path.split("."):
            found = (msgspec.json.decode(found, type=dict[str, msgspec.Raw] | None) or {}).get(step, b"null")
        value = msgspec.json.Decoder(float_hook=str).decode(found)
    except (msgspec.DecodeError, ValueError, RecursionError):
        value = []
    if isinstance(value, dict | list) or value is True:
        raise ConfigError(f"{place}: '{path}' does not lead to text or a number.")
    return None if value is None or value is False else str(value)
