"""Files in an S3 bucket. An object appears whole, and the lock is an object that only one run can create."""

import io
import posixpath
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import IO, Any

from boto3.exceptions import RetriesExceededError
from boto3.s3.transfer import TransferConfig
from botocore import exceptions

from tieout.config.address import Address
from tieout.engines import aws
from tieout.engines.files.names import inside
from tieout.engines.files.store import MissingError
from tieout.engines.spill import scratch_file
from tieout.errors import ConfigError, ErrorKind, TieoutError, TransientError, error_of_kind

LEASE_SECONDS = 600
_DELETES = 1000  # the most that one request takes
_TRANSFER = TransferConfig(max_concurrency=4, preferred_transfer_client="classic")
_COPY = TransferConfig(2**30, 4, 2**28, preferred_transfer_client="classic")  # in parts only from 1 GiB
_MEDIA_TYPES = {".csv": "text/csv", ".json": "application/json", ".gz": "application/gzip"}
_TRANSIENT = {"RequestTimeout", "SlowDown", "ExpiredToken", "OperationAborted"}
_NETWORK = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    RetriesExceededError,
)


class Bucket:
    def __init__(self, address: Address) -> None:
        self.label, self._address = address.label, address
        # An `aws` connection holds only keys, and leaves the bucket to the table.
        self._root = f"{address.host}/{address.database}".strip("/") if address.scheme == "s3" and address.host else ""
        self._client = aws.client(address, "s3")

    def name_of(self, table: str) -> str:
        if self._root and table.startswith("s3://"):
            if not table.startswith(f"s3://{self._root}/"):
                raise ConfigError(f"{self.label}: '{table}' is not inside it.")
            return inside(table.removeprefix(f"s3://{self._root}/"), self.label)
        return inside(table.removeprefix("s3://"), self.label)

    def identity(self, name: str) -> str:
        at = self._at(name)
        return f"s3:{self._client.meta.endpoint_url}/{at['Bucket']}/{at['Key']}"

    def names(self, folder: str, deep: bool = False, start: str = "") -> list[str]:
        inner = posixpath.join(folder, "")
        at = self._at(inner)
        request = {"Bucket": at["Bucket"], "Prefix": at["Key"] + start} | ({} if deep else {"Delimiter": "/"})
        with _errors(self._address, folder):
            pages = self._client.get_paginator("list_objects_v2").paginate(**request)
            keys = [found["Key"] for page in pages for found in page.get("Contents", ())]
        return sorted(inner + key.removeprefix(at["Key"]) for key in keys if not key.endswith("/"))

    def exists(self, name: str) -> bool:
        return self.fingerprint(name) is not None

    def fingerprint(self, name: str) -> str | None:
        with suppress(MissingError):
            return self._tag(name)
        return None

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Fetched whole, so that a slow reader does not outlast the connection."""
        with scratch_file() as file:
            with _errors(self._address, name):
                for block in self._client.get_object(**self._at(name))["Body"].iter_chunks(2**20):
                    file.write(block)
            file.seek(0)
            yield file

    def put(self, name: str, content: IO[bytes]) -> str:
        with _errors(self._address, name):
            self._client.upload_fileobj(content, **self._at(name), ExtraArgs=_media_type(name), Config=_TRANSFER)
        return self._tag(name)

    def write(self, name: str, content: bytes, media_type: str) -> None:
        with _errors(self._address, name):
            self._client.put_object(**self._at(name), Body=content, ContentType=media_type)

    def place(self, staged: str, name: str) -> str:
        extra = {"MetadataDirective": "REPLACE", **_media_type(name)}
        with _errors(self._address, name):
            self._client.copy(self._at(staged), **self._at(name), ExtraArgs=extra, Config=_COPY)
        return self._tag(name)

    def delete(self, names: list[str]) -> None:
        for start in range(0, len(names), _DELETES):
            places = [self._at(name) for name in names[start : start + _DELETES]]
            keys = {"Objects": [{"Key": at["Key"]} for at in places], "Quiet": True}
            with _errors(self._address, names[start]):
                answer = self._client.delete_objects(Bucket=places[0]["Bucket"], Delete=keys)
            for fault in answer.get("Errors", ()):
                kind = ErrorKind.PERMISSION if fault["Code"] == "AccessDenied" else ErrorKind.TRANSIENT
                message = f"{self.label}: cannot delete {fault['Key']}: {fault['Code']}."
                raise error_of_kind(kind, message, self.label, ConfigError)

    @contextmanager
    def lock(self, name: str, holder: str) -> Iterator[Callable[[], None]]:
        """A lease. It passes to a retry of the same run at once, and to any other run when it has run out."""
        tag, renewed = self._acquire(name, holder), time.monotonic()

        def keep() -> None:
            nonlocal tag, renewed
            if time.monotonic() - renewed > LEASE_SECONDS / 10:
                tag, renewed = self._claim(name, holder, IfMatch=tag), time.monotonic()

        try:
            yield keep
        finally:
            with suppress(TieoutError):  # it runs out by itself
                if self.fingerprint(name) == tag.strip('"'):
                    self.delete([name])

    def close(self) -> None:
        self._client.close()

    def _acquire(self, name: str, holder: str) -> str:
        with suppress(LostRaceError):
            return self._claim(name, holder, IfNoneMatch="*")
        with suppress(LostRaceError, MissingError):
            with _errors(self._address, name):
                held = self._client.get_object(**self._at(name))
                is_ours = held["Body"].read().startswith(f"{holder}\n".encode())
            # Both times are the server's, so the workers' clocks do not matter.
            age = parsedate_to_datetime(held["ResponseMetadata"]["HTTPHeaders"]["date"]) - held["LastModified"]
            if is_ours or age.total_seconds() >= LEASE_SECONDS:
                return self._claim(name, holder, IfMatch=held["ETag"])
        raise TransientError(
            f"{self.label}: another run is publishing these files. "
            f"If it was killed, its lock {name} runs out within {LEASE_SECONDS // 60} minutes.",
            ErrorKind.LOCKED,
            place=self.label,
        )

    def _claim(self, name: str, holder: str, **condition: str) -> str:
        body = io.BytesIO(f"{holder}\n{secrets.token_hex(8)}\n".encode())  # each claim has an ETag of its own
        with _errors(self._address, name):
            return str(self._client.put_object(**self._at(name), Body=body, **condition)["ETag"])

    def _tag(self, name: str) -> str:
        with _errors(self._address, name):
            return str(self._client.head_object(**self._at(name))["ETag"]).strip('"')

    def _at(self, name: str) -> dict[str, Any]:
        bucket, slash, key = posixpath.join(self._root, name).partition("/")
        if not slash:
            raise ConfigError(f"{self.label}: name the bucket too, as s3://bucket/orders.csv.")
        return {"Bucket": bucket, "Key": key}


def _media_type(name: str) -> dict[str, str]:
    return {"ContentType": _MEDIA_TYPES.get(posixpath.splitext(name)[1], "application/octet-stream")}


class LostRaceError(TransientError):
    """A conditional request failed, because someone else changed the object."""


@contextmanager
def _errors(address: Address, name: str) -> Iterator[None]:
    where = f"{address.label}: {name or 'the bucket'}"
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if code in ("404", "NoSuchKey"):
            raise MissingError(f"{address.label}: there is no file '{name}'.", place=address.label) from None
        if status in (409, 412):
            raise LostRaceError(f"{where} was changed by someone else just now.", place=address.label) from None
        kind = ErrorKind.PERMISSION if status in (401, 403) else ErrorKind.SETUP
        if status >= 500 or status == 429 or code in _TRANSIENT:
            kind = ErrorKind.DISK_FULL if status == 507 else ErrorKind.TRANSIENT
        hint = " Check the keys, and that they may list the bucket." if status == 403 else ""
        message = f"{where}: {aws.scrubbed(address, error)}{hint}"
        raise error_of_kind(kind, message, address.label, ConfigError) from None
    except (exceptions.BotoCoreError, RetriesExceededError) as error:
        is_network = isinstance(error, _NETWORK) and not isinstance(error, exceptions.SSLError)
        kind = ErrorKind.NETWORK if is_network else ErrorKind.SETUP
        raise error_of_kind(kind, f"{where}: {aws.scrubbed(address, error)}", address.label, ConfigError) from None
