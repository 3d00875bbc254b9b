"""A boto3 client from a connection, whose extras are read as the Amazon provider's hooks read them."""

import os
import re
from dataclasses import replace
from typing import Any

import boto3
import botocore.session
from botocore import UNSIGNED, credentials, exceptions
from botocore.config import Config
from botocore.utils import FileWebIdentityTokenLoader

from tieout.config.address import Address
from tieout.errors import ConfigError, ErrorKind, error_of_kind

_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_FEDERATION, _TOKEN_FILE = "assume_role_with_web_identity_federation", "assume_role_with_web_identity_token_file"
_OPTIONS = {*_KEYS, "endpoint_url", "region_name", "profile_name", "verify", "config_kwargs", "service_config"}
_OPTIONS |= {"session_kwargs", "role_arn", "assume_role_method", "assume_role_kwargs", _FEDERATION, _TOKEN_FILE}
# For each engine: its port, and how it is told to insist on TLS.
_RDS = {"postgres": (5432, "sslmode", "require"), "mysql": (3306, "ssl_mode", "required")}


def client(address: Address, service: str) -> Any:
    """With no keys in the address, boto3 looks where it always does: the environment, a profile, the machine's role."""
    options = address.known_options(_OPTIONS)
    try:
        session = _session(address)
        if options.get("role_arn"):
            session = _in_role(address, session)
        return _client(address, session, service)
    except (exceptions.BotoCoreError, ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"{address.label}: {scrubbed(address, error)}") from None


def with_iam_token(address: Address) -> Address:
    """The address of an RDS database, with a token as its password. MySQL sends that as it is, so TLS is required."""
    assert address.iam
    port, option, required = _RDS[address.engine]
    try:
        token = client(address.iam, "rds").generate_db_auth_token(address.host, address.port or port, address.user)
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        kind = ErrorKind.NETWORK if isinstance(error, exceptions.ConnectionError) else ErrorKind.PERMISSION
        message = f"{address.label}: no IAM token from {address.iam.label}: {scrubbed(address.iam, error)}"
        raise error_of_kind(kind, message, address.label, ConfigError) from None
    has_tls = any(name.startswith("ssl") for name in address.options)
    return replace(address, password=token, options={**address.options, **({} if has_tls else {option: required})})


def scrubbed(address: Address, error: Exception) -> str:
    text = address.scrub(str(error))
    for secret in filter(None, map(address.options.get, _KEYS[1:])):
        text = text.replace(str(secret), "***")
    return text


def _session(address: Address) -> Any:
    options = address.section("session_kwargs") | {name: value for name, value in address.options.items() if value}
    given = {name: options.get(name) for name in (*_KEYS, "region_name", "profile_name")}
    if address.user:
        given |= {"aws_access_key_id": address.user, "aws_secret_access_key": address.password}
    return boto3.Session(**given)


def _client(address: Address, session: Any, service: str, **more: Any) -> Any:
    """A service's own endpoint comes first. The general one is never that of STS."""
    general = None if service == "sts" else address.options.get("endpoint_url") or None
    endpoint = (address.section("service_config").get(service) or {}).get("endpoint_url", general)
    config = {"connect_timeout": 10, "retries": {"mode": "standard"}, **address.section("config_kwargs")}
    if config.get("signature_version") == "unsigned":
        config["signature_version"] = UNSIGNED
    verify = address.options.get("verify")
    verify = {"true": True, "false": False, "": None}.get(str(verify).lower(), verify)
    merged = Config(**config).merge(more.pop("config", Config()))
    return session.client(service, endpoint_url=endpoint, verify=verify, config=merged, **more)


class _RoleKeys(credentials.CredentialProvider):  # type: ignore[misc]
    """Fetched on first use, and again before they expire."""

    def __init__(self, fetcher: Any) -> None:
        self._fetcher = fetcher

    def load(self) -> Any:
        return credentials.DeferredRefreshableCredentials(self._fetcher.fetch_credentials, "assume-role")


def _in_role(address: Address, session: Any) -> Any:
    options = address.options
    name = re.sub(r"[^\w+=,.@-]", "", f"Airflow_{address.label}", flags=re.ASCII)[:64]
    role = {
        "client_creator": lambda service, **more: _client(address, session, service, **more),
        "role_arn": options["role_arn"],
        "extra_args": {"RoleSessionName": name, **address.section("assume_role_kwargs")},
    }
    method = options.get("assume_role_method") or "assume_role"
    if method == "assume_role":
        if not (own := session.get_credentials()):
            raise ConfigError(f"{address.label}: there are no keys with which to assume 'role_arn'. Add them.")
        fetcher = credentials.AssumeRoleCredentialFetcher(source_credentials=own, **role)
    elif method == "assume_role_with_web_identity" and options.get(_FEDERATION) == "file":
        if not (path := options.get(_TOKEN_FILE) or os.environ.get("AWS_WEB_IDENTITY_TOKEN_FILE")):
            raise ConfigError(f"{address.label}: give the extra '{_TOKEN_FILE}'.")
        loader = FileWebIdentityTokenLoader(path)
        fetcher = credentials.AssumeRoleWithWebIdentityCredentialFetcher(web_identity_token_loader=loader, **role)
    else:
        raise ConfigError(
            f"{address.label}: Tieout cannot apply the extra 'assume_role_method' as given. It takes assume_role, "
            "or assume_role_with_web_identity from a file. For any other, use a profile: 'profile_name'."
        )
    inner = botocore.session.get_session()
    inner.register_component("credential_provider", credentials.CredentialResolver([_RoleKeys(fetcher)]))
    return boto3.Session(botocore_session=inner, region_name=session.region_name)
