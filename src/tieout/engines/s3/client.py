"""An S3 client from an address, and its errors as ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from boto3.exceptions import RetriesExceededError
from botocore import exceptions
from botocore.config import Config

from tieout.config.address import Address
from tieout.engines.files.store import MissingError
from tieout.errors import ConfigError, ErrorKind, TransientError, error_of_kind

_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_OPTIONS = {*_KEYS, "endpoint_url", "region_name", "profile_name", "verify", "config_kwargs", "role_arn"}
_TRANSIENT = {"RequestTimeout", "SlowDown", "ExpiredToken", "OperationAborted"}
_NETWORK = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    RetriesExceededError,
)


class LostRaceError(TransientError):
    """A conditional request failed, because someone else changed the object."""


def new_client(address: Address) -> Any:
    """With no keys in the address, boto3 looks where it always does: the environment, a profile, the machine's role."""
    options = address.known_options(_OPTIONS)
    if options.get("role_arn"):
        raise ConfigError(f"{address.label}: 'role_arn' is not supported. Put the role in a profile: 'profile_name'.")
    given = {name: options.get(name) for name in (*_KEYS, "region_name", "profile_name")}
    if address.user:
        given |= {"aws_access_key_id": address.user, "aws_secret_access_key": address.password}
    verify = options.get("verify")
    config = {"connect_timeout": 10, "retries": {"mode": "standard"}, **dict(options.get("config_kwargs") or {})}
    try:
        return boto3.Session(**given).client(
            "s3",
            endpoint_url=options.get("endpoint_url"),
            verify={"true": True, "false": False}.get(str(verify).lower(), verify),
            config=Config(**config),
        )
    except (exceptions.BotoCoreError, ValueError, TypeError) as error:
        raise ConfigError(f"{address.label}: {_scrubbed(address, error)}") from None


@contextmanager
def errors(address: Address, name: str) -> Iterator[None]:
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
        raise error_of_kind(kind, f"{where}: {_scrubbed(address, error)}{hint}", address.label, ConfigError) from None
    except (exceptions.BotoCoreError, RetriesExceededError) as error:
        is_network = isinstance(error, _NETWORK) and not isinstance(error, exceptions.SSLError)
        kind = ErrorKind.NETWORK if is_network else ErrorKind.SETUP
        raise error_of_kind(kind, f"{where}: {_scrubbed(address, error)}", address.label, ConfigError) from None


def _scrubbed(address: Address, error: Exception) -> str:
    text = address.scrub(str(error))
    for secret in filter(None, map(address.options.get, _KEYS[1:])):
        text = text.replace(str(secret), "***")
    return text
