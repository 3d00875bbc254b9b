"""Field types that the settings share."""

import re
from datetime import timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints

from tieout.errors import suggestion
from tieout.types.tolerance import limit


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    def given(self) -> dict[str, Any]:
        """The settings that the user wrote, without the defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def listed(value: Any) -> Any:
    """`a`, `a, b` and `[a, b]` all give a list."""
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def zero_if_off(value: Any) -> Any:
    return 0 if str(value).lower() in ("false", "off", "no") else value


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    try:
        found = limit(str(value))
    except ValueError:
        found = None
    if not found or (found.amount and found.unit != "time") or found.amount > timedelta(days=36500).total_seconds():
        raise ValueError(f"'{value}' is not a time such as 90s, 5m, 2h or 1d")
    return timedelta(seconds=float(found.amount))


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone '{name}'.{suggestion(name, sorted(available_timezones()))}") from None
    return name


def _file_name(name: str) -> str:
    if not name.replace("_", "").replace("-", "").isalnum() or len(name) > 100:
        raise ValueError(f"'{name}' is not a name: use up to 100 letters, digits, '_' and '-'")
    return name


def suite_name(name: str) -> str:
    if not all(re.fullmatch(r"[\w-]+", word) for word in name.split(".")) or len(name) > 100:
        raise ValueError(f"'{name}' is not a name: use up to 100 letters, digits, '_' and '-', with dots between them")
    if name.endswith(".json"):
        raise ValueError(f"'{name}' is a file. Name the suite without '.json'")
    return name


Text = Annotated[str, StringConstraints(min_length=1)]
Names = Annotated[tuple[Text, ...], BeforeValidator(listed)]
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Zone = Annotated[str, AfterValidator(_zone)]
FileName = Annotated[str, AfterValidator(_file_name)]
SuiteName = Annotated[str, AfterValidator(suite_name)]
