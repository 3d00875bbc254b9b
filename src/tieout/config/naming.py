"""Rules that turn the source's names of tables and columns into the target's."""

import re
from typing import Literal

from pydantic import Field, field_validator

from tieout.config.fields import Settings, Text


class Naming(Settings):
    replace: dict[Text, str] = Field(default_factory=dict)
    case: Literal["keep", "lower", "upper", "snake"] = "keep"

    @field_validator("replace")
    @classmethod
    def _are_patterns(cls, rules: dict[str, str]) -> dict[str, str]:
        for pattern, replacement in rules.items():
            try:
                re.sub(pattern, replacement, "")
            except re.error as error:
                raise ValueError(f"'{pattern}' is not a regular expression with its replacement: {error}") from None
        return rules

    def applied(self, name: str) -> str:
        for pattern, replacement in self.replace.items():
            name = re.sub(pattern, replacement, name)
        if self.case == "snake":
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W+", "_", name)
        return name if self.case == "keep" else name.upper() if self.case == "upper" else name.lower()
