"""Signs that the pages which were read are not the whole list."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import numpy as np
import xxhash

from tieout.config.ends import HttpRequest
from tieout.engines.files.readers.json_reader import members_of
from tieout.engines.http.client import Reply
from tieout.errors import ConfigError, TransientError

_DEPTH = 4
# Names, in lower case and with letters only, so that these hold for has_more, hasMore and X-Has-More alike.
_THINGS = "(records?|results?|items?|elements|entries|rows?|hits)"
_NEXT = re.compile(
    r"(odata)?next(page|records)?(ur[il]|link|href|cursor|token|offset|number|key|params)?"
    r"|continuationtoken|lastevaluatedkey"
)
_MORE = re.compile(rf"(has|is)?(more{_THINGS}?|morepages|next(page)?)")
_CUT = re.compile(rf"(is)?(truncated|incomplete{_THINGS}?)")
_LAST = re.compile(r"(is)?last(page)?|done")
_COUNT = re.compile(rf"(odata|wp)?(total{_THINGS}?(count|size)?|{_THINGS}?count)|(num|nb){_THINGS}|numfound")
_PAGES = re.compile(r"(wp)?(total|num|nb)?pages|(total)?pagecount|lastpage")
_FLAGS = {"true": True, "false": False}


def refuse_if_more(
    first: Reply, last: Reply, records: int, pages: int, ran_out: bool, settings: HttpRequest, where: str
) -> None:
    """`ran_out` says that paging went on to an empty page, after which some APIs still offer a next one."""
    final = list(_envelope(last, settings))
    is_over = ran_out or any(_MORE.fullmatch(name) and value is False for _, name, value in final)
    stopped_at_total = bool(settings.total) and settings.paging.by in ("page", "offset")  # before that empty page
    for place, name, value in () if is_over else final:
        if _says_more(name, value) or (not stopped_at_total and _leads_on(name, value)):
            raise _incomplete(where, f"'{place}' shows that there is more than the {records:,} record(s) read")
    if settings.total:
        return
    for place, name, value in (*final, *(() if first is last else _envelope(first, settings))):
        stated = int(whole[1]) if (whole := re.fullmatch(r"(\d{1,18})(\.0)?", str(value))) else 0
        if _COUNT.fullmatch(name) and stated > records:
            raise _incomplete(where, f"'{place}' counts more than the {records:,} record(s) read")
        if _PAGES.fullmatch(name) and stated > pages:
            raise _incomplete(where, f"'{place}' counts more than the {pages:,} page(s) read")


def _says_more(name: str, value: object) -> bool:
    if _MORE.fullmatch(name) or _CUT.fullmatch(name):
        return value is True or (value in (1, "1") and not _NEXT.fullmatch(name))
    return bool(_LAST.fullmatch(name)) and value is False


def _leads_on(name: str, value: object) -> bool:
    is_token = name == "offset" and isinstance(value, str) and not value.isdecimal()  # a number is this page's own
    return bool(is_token or _NEXT.fullmatch(name)) and value not in (None, False, "", "0", -1)


def _incomplete(where: str, sign: str) -> ConfigError:
    return ConfigError(f"{where}: {sign}. Set http.paging. If it means something else, list it in http.ignore.")


def _envelope(reply: Reply, settings: HttpRequest) -> Iterator[tuple[str, str, object]]:
    """What a reply says around its records: the place, plain name and value of each header and single value."""
    found: list[tuple[str, str, object]] = [("link", "next", reply.next_link)]
    for header, text in reply.headers.items():
        found.append((header, re.sub("^x-(pagination-)?", "", header), text))
    level = [("", "", msgspec.Raw(reply.body.removeprefix(b"\xef\xbb\xbf")))]
    for _ in range(_DEPTH):
        level = [
            (f"{path}.{key}".lstrip("."), name if _only_holds(name, key) else key, value)
            for path, name, parent in level
            for key, value in (members_of(parent) or _links_by_relation(name, parent)).items()
        ]
        for path, name, value in level:
            with suppress(msgspec.DecodeError, ValueError):  # a list or an object
                found.append((path, name, msgspec.json.decode(value, type=bool | int | float | str | None)))
    ignored = {place.casefold() for place in settings.ignore}
    return (
        (at, _plain(name), _FLAGS.get(str(value).lower(), value))
        for at, name, value in found
        if at.casefold() not in ignored
    )


def _plain(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def _only_holds(name: str, key: str) -> bool:
    """In {"next": {"offset": …}} and {"total": {"value": …}}, the name that counts is the outer one."""
    describes = key in ("rel", "relation", "method", "type", "title", "limit")
    return key in ("href", "link", "url", "after", "value") or (bool(_NEXT.fullmatch(_plain(name))) and not describes)


def _links_by_relation(name: str, links: msgspec.Raw) -> dict[str, msgspec.Raw]:
    """[{"rel": "next", "href": …}] says what {"next": {"href": …}} does."""
    with suppress(msgspec.DecodeError, ValueError):
        listed = msgspec.json.decode(links, type=list[msgspec.Raw]) if _plain(name) in ("link", "links") else []
        relations = ((members.get("rel") or members.get("relation")) for members in map(members_of, listed))
        return {msgspec.json.decode(rel, type=str): link for rel, link in zip(relations, listed, strict=True) if rel}
    return {}


class Repeats:
    """Finds a record on two pages. When a list shifts between requests, one comes twice and another not at all."""

    def __init__(self, key: Sequence[str] | None) -> None:
        self._key, self._is_named = key, key is not None
        self._pages: list[np.ndarray] = []

    def add(self, records: Sequence[msgspec.Raw], where: str) -> None:
        if not records or (self._is_named and not self._key):
            return
        if self._key is None:
            ids = {bytes(members_of(record).get("id", b"null")) for record in records} - {b"null"}
            self._key = ("id",) if len(ids) == len(records) else ()
        marks = (xxhash.xxh3_64_intdigest(self._identity(record, where)) for record in records)
        self._pages.append(np.unique(np.fromiter(marks, np.uint64)))

    def refuse(self, where: str) -> None:
        if len(self._pages) > 1 and (twice := sum(map(len, self._pages)) - len(np.unique(np.concatenate(self._pages)))):
            raise TransientError(
                f"{where}: {twice:,} record(s) came on more than one page, so the list shifted and others may be lost. "
                "Ask for a fixed order, or page by cursor. If they are different records, name what tells them apart "
                "in http.key, or set it to []."
            )

    def _identity(self, record: msgspec.Raw, where: str) -> bytes:
        members = members_of(record) if self._key else {}
        if absent := [name for name in self._key or () if name not in members]:
            if self._is_named:
                raise ConfigError(f"{where}: a record has no '{absent[0]}'. Check http.key.")
            return bytes(record)
        return b",".join(members[name] for name in self._key) if self._key else bytes(record)
