"""`tieout notify test`: sends a sample message to each channel."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError, suggestion
from tieout.notify.channels.config import ChannelConfig, resolve_channel, variable_name
from tieout.notify.channels.message import Message
from tieout.notify.delivery import in_parallel, send
from tieout.notify.settings import SETTINGS_FILE, AlertSettings, read_settings

_ENABLING_KEY = {"telegram": "token", "email": "host", "python": "token"}


@dataclass(frozen=True)
class SendResult:
    channel: str
    result: Literal["sent", "failed", "off"]
    detail: str


def send_samples(project: Project, only: Collection[str] = (), lookup: Lookup = outside_a_task) -> list[SendResult]:
    """Send directly, ignoring routes, mutes and the history store."""
    settings = read_settings(project)
    if unknown := [name for name in only if name not in settings.channels]:
        raise ConfigError(f"{SETTINGS_FILE} has no channel '{unknown[0]}'.{suggestion(unknown[0], settings.channels)}")
    configs = [
        resolve_channel(name, channel, project.root, settings.timeout.total_seconds(), lookup)
        for name, channel in settings.channels.items()
        if not only or name in only
    ]
    results = {one.name: SendResult(one.name, "failed", "no answer") if one.is_on else _off(one) for one in configs}

    def attempt(config: ChannelConfig) -> None:
        routed = _routed(settings, config.name)
        body = f"Nothing is wrong. This tests the channel '{config.name}'.", f"Events routed here: {routed}."
        try:
            send(config, Message(secrets.token_hex(16), "success", "pass", "A test from Tieout", body))
            results[config.name] = SendResult(config.name, "sent", f"events: {routed}")
        except TieoutError as error:
            results[config.name] = SendResult(config.name, "failed", str(error))

    in_parallel([config for config in configs if config.is_on], attempt)
    return list(results.values())


def _routed(settings: AlertSettings, channel: str) -> str:
    events = (event for route in settings.routes if channel in route.to for event in route.events)
    return ", ".join(dict.fromkeys(events)) or "none"


def _off(config: ChannelConfig) -> SendResult:
    if config.settings.connection:
        return SendResult(config.name, "off", f"add the Airflow connection '{config.settings.connection}'")
    return SendResult(
        config.name, "off", f"set {variable_name(config.name, _ENABLING_KEY.get(config.settings.type, 'webhook_url'))}"
    )
