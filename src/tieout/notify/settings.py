"""notifiers/alerts.yaml: the channels, and the routes that lead to them."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tieout.config import yaml_file
from tieout.config.fields import Duration, FileName, Names, Settings, listed
from tieout.config.project import Project
from tieout.errors import ConfigError, suggestion
from tieout.notify.channels.config import ChannelSettings
from tieout.notify.channels.message import EventType

SETTINGS_FILE = "notifiers/alerts.yaml"


class Route(Settings):
    events: Annotated[tuple[EventType, ...], BeforeValidator(listed), Field(min_length=1)]
    to: Annotated[Names, Field(min_length=1)]
    pipelines: Names = ()
    tags: Names = ()
    owners: Names = ()

    def covers(self, pipeline: str, tags: tuple[str, ...], owners: tuple[str, ...]) -> bool:
        return (
            (not self.pipelines or any(fnmatchcase(pipeline, pattern) for pattern in self.pipelines))
            and (not self.tags or not set(self.tags).isdisjoint(tags))
            and (not self.owners or not set(self.owners).isdisjoint(owners))
        )


class AlertSettings(Settings):
    channels: dict[FileName, ChannelSettings] = Field(default_factory=dict)
    routes: tuple[Route, ...] = ()
    remind_every: Duration = timedelta(days=1)
    group_within: Duration = timedelta(hours=1)
    late_after: Duration = timedelta(hours=1)
    slow_factor: float = Field(default=3, gt=1)
    timeout: Duration = timedelta(seconds=8)

    @model_validator(mode="after")
    def _routes_name_known_channels(self) -> Self:
        for number, route in enumerate(self.routes, 1):
            if unknown := [name for name in route.to if name not in self.channels]:
                raise ValueError(
                    f"route {number}: there is no channel '{unknown[0]}'.{suggestion(unknown[0], self.channels)}"
                )
        if not self.timeout:
            raise ValueError("'timeout' must be above zero")
        return self

    def routes_to(self, channel: str, event: EventType) -> list[Route]:
        return [route for route in self.routes if channel in route.to and event in route.events]


def read_settings(project: Project) -> AlertSettings:
    other_spelling = project.root / SETTINGS_FILE.replace(".yaml", ".yml")
    path = other_spelling if other_spelling.is_file() else project.file(SETTINGS_FILE, built_in=True)
    document = yaml_file.Document(path)
    given = document.read()
    if not isinstance(given, dict):
        raise ConfigError(f"{path}: expected 'channels:' and 'routes:'.")
    if isinstance(given.get("channels"), dict):
        given["channels"] = {name: _channel(document, name, one) for name, one in given["channels"].items()}
    return yaml_file.validate(AlertSettings, given, document)


def _channel(document: yaml_file.Document, name: str, given: Any) -> ChannelSettings:
    """Validate one channel alone: its name is the user's, so an error must not treat it as a known key."""
    marks = {place[2:]: mark for place, mark in document.marks.items() if place[:2] == ("channels", name)}
    return yaml_file.validate(ChannelSettings, given, yaml_file.Document(document.path, marks))
