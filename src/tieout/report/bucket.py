"""A report store under an S3 prefix. Its address reads as that of any S3 connection."""

import posixpath
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tieout.config.address import from_url
from tieout.engines.files.store import MissingError
from tieout.engines.s3.client import errors, new_client
from tieout.report.store import MEDIA_TYPES, encoded


class Bucket:
    def __init__(self, url: str) -> None:
        place = from_url(url, Path())
        self.address = f"s3://{place.host}/{place.database}".rstrip("/")
        self._place = replace(place, label=f"The report store {self.address}")
        self._prefix = posixpath.join(place.database.strip("/"), "")

    def write(self, path: str, text: str) -> None:
        media_type = MEDIA_TYPES.get(posixpath.splitext(path)[1], "application/octet-stream")
        with errors(self._place, path):
            self._client.put_object(**self._at(path), Body=encoded(text), ContentType=media_type)

    def read(self, path: str) -> bytes | None:
        with suppress(MissingError), errors(self._place, path):
            return bytes(self._client.get_object(**self._at(path))["Body"].read())
        return None

    def exists(self, path: str) -> bool:
        with suppress(MissingError), errors(self._place, path):
            return bool(self._client.head_object(**self._at(path)))
        return False

    def paths(self) -> list[str]:
        with errors(self._place, ""):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._place.host, Prefix=self._prefix)
            keys = [found["Key"] for page in pages for found in page.get("Contents", ())]
        return [key.removeprefix(self._prefix) for key in keys if not key.endswith("/")]

    def delete(self, path: str) -> None:
        with errors(self._place, path):
            self._client.delete_object(**self._at(path))

    @cached_property
    def _client(self) -> Any:
        return new_client(self._place)

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._place.host, "Key": self._prefix + path}


@cache
def open_bucket(url: str) -> Bucket:
    """One for the process, as a client takes longer to make than a page to write."""
    return Bucket(url)
