"""notifiers/alerts.yaml: the channels, and the routes that lead to them."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from tieout.config import yaml_file
from tieout.config.fields import Duration, FileName, Names, Settings, Text, listed
from tieout.config.project import Project
from tieout.errors import ConfigError, suggestion
from tieout.notify.message import Event

SETTINGS_FILE = "notifiers/alerts.yaml"
SECRETS = ("webhook_url", "token", "password")

ChannelType: TypeAlias = Literal["slack", "telegram", "email", "teams", "webhook", "console", "python"]
KEYS: dict[ChannelType, tuple[str, ...]] = {
    "slack": ("to", "api_url"),
    "telegram": ("to", "topic", "api_url"),
    "email": ("to", "sender", "host", "port", "user", "security", "ca_file"),
    "teams": (),
    "webhook": ("ca_file",),
    "console": (),
    "python": ("class_name", "options"),
}
_SHARED_KEYS = ("type", "connection", "optional", "row_values")


class ChannelSettings(Settings):
    type: ChannelType
    connection: Text | None = None
    optional: bool = False  # left out, without complaint, until it is set up
    row_values: bool = False
    to: Names = ()
    api_url: Text | None = None
    topic: int | None = None
    sender: Text | None = None
    host: Text | None = None
    port: int | None = Field(default=None, gt=0, lt=65536)
    user: Text | None = None
    security: Literal["starttls", "tls", "none"] | None = None
    ca_file: Text | None = None
    class_name: Text | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: Any) -> Any:
        if isinstance(given, dict) and (secret := next((key for key in SECRETS if key in given), None)):
            raise ValueError(
                f"'{secret}' is a secret and must not be in a file. "
                f"Set TIEOUT_<CHANNEL>_{secret.upper()}, or name an Airflow 'connection'"
            )
        return given

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        if strays := sorted(self.model_fields_set - {*_SHARED_KEYS, *KEYS[self.type]}):
            raise ValueError(f"a {self.type} channel has no '{strays[0]}'")
        if self.type == "python" and "." not in (self.class_name or ""):
            raise ValueError("give 'class_name', such as pager.Pager for the class Pager in notifiers/pager.py")
        if self.type in ("slack", "telegram") and len(self.to) > 1:
            raise ValueError("'to' takes one place here. Add a channel for each")
        return self


class Route(Settings):
    events: Annotated[tuple[Event, ...], BeforeValidator(listed), Field(min_length=1)]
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
    def _routes_lead_somewhere(self) -> Self:
        for number, route in enumerate(self.routes, 1):
            if unknown := [name for name in route.to if name not in self.channels]:
                raise ValueError(
                    f"route {number}: there is no channel '{unknown[0]}'.{suggestion(unknown[0], self.channels)}"
                )
        if not self.timeout:
            raise ValueError("'timeout' must be above zero")
        return self

    def routes_to(self, channel: str, event: Event) -> list[Route]:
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
    """Checked by itself, because its name is the user's and so is no key to explain a mistake by."""
    marks = {place[2:]: mark for place, mark in document.marks.items() if place[:2] == ("channels", name)}
    return yaml_file.validate(ChannelSettings, given, yaml_file.Document(document.path, marks))
