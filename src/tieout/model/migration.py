"""The result of a migration: each table's record, and what became of each object of the schema."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from tieout.model.runs import Runs
from tieout.types.tolerance import SEVERITY, Status

Fate: TypeAlias = Literal["carried", "left behind", "only in the target", "failed"]
STATUS_OF: dict[Fate, Status] = {
    "carried": "pass",
    "left behind": "warn",
    "only in the target": "warn",
    "failed": "fail",
}


@dataclass(frozen=True)
class ObjectResult:
    table: str  # empty for an object that belongs to no table
    kind: str
    name: str
    fate: Fate
    reason: str = ""
    summary: str = ""  # the reason without any row's value, where it may quote one


@dataclass
class Migration(Runs):
    objects: list[ObjectResult] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of each table, as the target holds it
    sign_off: str | None = None  # the page's path

    @property
    def verdict(self) -> Status:
        return max([super().verdict, *(STATUS_OF[one.fate] for one in self.objects)], key=SEVERITY.__getitem__)

    @property
    def ties_out(self) -> bool:
        return super().ties_out and self.verdict in ("pass", "warn")

    @property
    def exceptions(self) -> list[ObjectResult]:
        """All that was not carried, worst first."""
        others = (one for one in self.objects if one.fate != "carried")
        return sorted(others, key=lambda one: (-SEVERITY[STATUS_OF[one.fate]], one.fate))

    def as_dict(self) -> dict[str, Any]:
        own = {"objects": list(map(asdict, self.objects)), "digests": self.digests, "sign_off": self.sign_off}
        return super().as_dict() | own
