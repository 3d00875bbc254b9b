"""When and how Airflow runs a pipeline."""

from datetime import date, timedelta
from typing import Self

from pydantic import Field, field_validator, model_validator

from tieout.config.fields import Duration, FileName, Names, Settings, Text, Zone

ONCE = "@once"


class Scheduled(Settings):
    name: FileName
    description: str | None = None
    schedule: Text | None = None
    timezone: Zone = "UTC"
    start_date: date | None = None
    catchup: bool = False
    retries: int = Field(default=2, ge=0)
    retry_delay: Duration = timedelta(minutes=5)
    timeout: Duration | None = None
    pool: Text | None = None
    owner: Text | None = None
    tags: Names = ()

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        if schedule in (None, ONCE):
            return schedule
        from croniter import croniter

        if not croniter.is_valid(schedule):
            raise ValueError(f"'{schedule}' is not a cron line such as \"0 1 * * *\", nor @daily, @hourly or @once")
        return schedule

    @model_validator(mode="after")
    def _catches_up_from_a_day(self) -> Self:
        if self.catchup and not self.start_date:
            raise ValueError("'catchup' needs a 'start_date'")
        return self
