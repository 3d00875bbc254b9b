"""The JSON Schema of a pipeline's file. It comes from the settings, and is widened to what the loader takes."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from tieout.config.pipeline import Pipeline
from tieout.config.reconciliation import Tolerances

# The loader reads every scalar as text, so `table: 2024` and `retries: "2"` are both right.
_SCALAR = {"type": ["string", "number", "boolean"]}
_NOTHING = {"type": "null"}  # a key with no value counts as absent
_TRUTH = "^([Tt]([Rr][Uu][Ee])?|[Ff]([Aa][Ll][Ss][Ee])?|[Yy]([Ee][Ss])?|[Nn][Oo]?|[Oo][Nn]|[Oo][Ff][Ff]|[01])$"
_LIMIT = {"type": ["string", "number"], "examples": ["0.50", "0.1%", "5m"]}
_LEVELS = {
    "type": "object",
    "properties": {"warn": _LIMIT, "fail": _LIMIT},
    "required": ["fail"],
    "additionalProperties": False,
}
_TOLERANCE = {"anyOf": [_LIMIT, _LEVELS]}
_BY_COLUMN = {
    "type": "object",
    "propertyNames": {"not": {"enum": ["warn", "fail"]}},
    "additionalProperties": {"anyOf": [_TOLERANCE, _NOTHING]},
}


def pipeline_schema() -> dict[str, Any]:
    schema = Pipeline.model_json_schema(schema_generator=_AsLoaded)
    schema["required"].remove("name")  # the file's name serves
    return {"$schema": _AsLoaded.schema_dialect, **schema, "title": "Tieout pipeline"}


def _either(*choices: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": list(choices)}


class _AsLoaded(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | _SCALAR

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": r"^[+-]?[0-9][0-9_]*(\.0+)?$"}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return _either({"type": "boolean"}, {"type": "string", "pattern": _TRUTH}, {"enum": [0, 1]})

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return _either({"type": "string", "pattern": "^[0-9.]", "examples": ["90s", "5m", "2h", "1d"]}, {"const": 0})

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        values = self.generate_inner(schema["values_schema"])
        return {"type": "object", "additionalProperties": _either(values, _NOTHING)}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int) else {}
        return _either(self.generate_inner(schema["schema"]), _NOTHING) | shown

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        """A list can be given as its one item, and a list of names as `a, b`."""
        whole = super().function_before_schema(schema)
        if whole.get("type") != "array":
            return whole
        is_split = schema["function"]["function"].__name__ == "listed"
        return _either(whole, _SCALAR if is_split else whole["items"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """A section with one main setting can be given as that setting alone."""
        if schema["cls"] is Tolerances:
            checks = dict.fromkeys(Tolerances.model_fields, _either(_LIMIT, _LEVELS, _BY_COLUMN, _NOTHING))
            return {"type": "object", "properties": checks, "additionalProperties": False}
        section = super().model_schema(schema)
        return _either(section, _SCALAR) if hasattr(schema["cls"], "_from_a_name") else section
