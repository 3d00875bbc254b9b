"""Trying each channel with a sample message."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import Project
from tieout.errors import ConfigError, TieoutError, suggestion
from tieout.notify import delivery
from tieout.notify.channels.setup import Setup, gather, variable
from tieout.notify.message import Message
from tieout.notify.settings import SETTINGS_FILE, AlertSettings, read_settings

_SWITCH = {"telegram": "token", "email": "host", "python": "token"}


@dataclass(frozen=True)
class Trial:
    channel: str
    result: Literal["sent", "failed", "off"]
    detail: str


def send_samples(project: Project, only: Collection[str] = (), lookup: Lookup = outside_a_task) -> list[Trial]:
    """Routes, mutes and the history store play no part."""
    settings = read_settings(project)
    if unknown := [name for name in only if name not in settings.channels]:
        raise ConfigError(f"{SETTINGS_FILE} has no channel '{unknown[0]}'.{suggestion(unknown[0], settings.channels)}")
    setups = [
        gather(name, channel, project.root, settings.timeout.total_seconds(), lookup)
        for name, channel in settings.channels.items()
        if not only or name in only
    ]
    trials = {one.name: Trial(one.name, "failed", "no answer") if one.is_on else _off(one) for one in setups}

    def attempt(setup: Setup) -> None:
        routed = _routed(settings, setup.name)
        body = f"Nothing is wrong. This tests the channel '{setup.name}'.", f"Events routed here: {routed}."
        try:
            delivery.send(setup, Message(secrets.token_hex(16), "success", "pass", "A test from Tieout", body))
            trials[setup.name] = Trial(setup.name, "sent", f"events: {routed}")
        except TieoutError as error:
            trials[setup.name] = Trial(setup.name, "failed", str(error))

    delivery.side_by_side([setup for setup in setups if setup.is_on], attempt)
    return list(trials.values())


def _routed(settings: AlertSettings, channel: str) -> str:
    events = (event for route in settings.routes if channel in route.to for event in route.events)
    return ", ".join(dict.fromkeys(events)) or "none"


def _off(setup: Setup) -> Trial:
    if setup.settings.connection:
        return Trial(setup.name, "off", f"add the Airflow connection '{setup.settings.connection}'")
    return Trial(setup.name, "off", f"set {variable(setup.name, _SWITCH.get(setup.settings.type, 'webhook_url'))}")
