"""Reading a suite's JSON file, with mistakes reported by file and place."""

import json
import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Literal

from great_expectations import ExpectationSuite
from great_expectations.compatibility import pydantic
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation

from tieout.config.project import STARTER, Project
from tieout.errors import ConfigError, suggestion
from tieout.quality.catalog import expectation_class
from tieout.quality.expectations import ReconciliationExpectation
from tieout.report.gx_file import GxFile

BUILT_IN = "reconciliation"
_SUITE_KEYS = ("name", "expectations", "notes", "meta", "id", "suite_parameters")
_BUSINESS_DAY = re.compile(r"business_day(?:_minus_(\d{1,4}))?")
_BESIDE_KWARGS = ("description", "severity", "notes", "meta")
_EXPECTATION_KEYS = ("type", "kwargs", *_BESIDE_KWARGS, "id", "rendered_content")


def read(
    project: Project,
    settings: GxFile,
    name: str,
    kind: Literal["reconciliation", "content"] | None = None,
    day: date | None = None,
) -> ExpectationSuite:
    """The suite takes its file's name. Each expectation's `id` is its number in the file."""
    relative = f"{settings.suites}/{name}.json"
    nested = f"{settings.suites}/{name.replace('.', '/')}.json"  # where Great Expectations keeps a name with dots
    if not (project.root / relative).is_file() and (project.root / nested).is_file():
        relative = nested
    lacks_built_in = name == BUILT_IN and not (project.root / relative).is_file()
    path = STARTER / "expectations" / f"{BUILT_IN}.json" if lacks_built_in else project.file(relative)
    document = _document(path)
    resolve = partial(_resolved, document.get("suite_parameters") or {}, day or date.today())
    folders = [project.root / folder for folder in settings.class_folders]
    expectations = []
    for place, entry in enumerate(document["expectations"], 1):
        where = f"{path}: expectation {place}"
        expectation = _expectation(entry, resolve, folders, where)
        expectation.id = str(place)
        reconciles = isinstance(expectation, ReconciliationExpectation)
        kind = kind or ("reconciliation" if reconciles else "content")
        if reconciles != (kind == "reconciliation"):
            home = "the suite that 'reconcile.suite' names" if reconciles else "a suite listed under 'expectations'"
            raise ConfigError(f"{where}: {entry['type']} does not belong in a {kind} suite. Move it to {home}.")
        expectations.append(expectation)
    suite = ExpectationSuite(name=name, notes=document.get("notes"))
    suite.expectations = expectations  # the constructor refuses expectations that have an id
    return suite


def _document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_reject_duplicate_keys)
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}.") from None
    if isinstance(document, dict):
        _reject_unknown_keys(_SUITE_KEYS, document, str(path))
    if not isinstance(document, dict) or not isinstance(document.get("expectations"), list):
        raise ConfigError(f"{path}: expected an object with a list of 'expectations'.")
    if not isinstance(document.get("suite_parameters") or {}, dict):
        raise ConfigError(f"{path}: 'suite_parameters' must be an object of names and values.")
    return document


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"'{key}' is given twice in one object. Keep one")
        entries[key] = value
    return entries


def _reject_unknown_keys(known: tuple[str, ...], entries: dict[str, Any], where: str) -> None:
    for key in entries:
        if key not in known:
            raise ConfigError(f"{where}: unknown key '{key}'.{suggestion(key, known)}")


def _expectation(entry: Any, resolve: Callable[[Any, str], Any], folders: list[Path], where: str) -> Expectation:
    if isinstance(entry, dict):
        _reject_unknown_keys(_EXPECTATION_KEYS, entry, where)
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        raise ConfigError(f"{where}: expected an object with a 'type' and its 'kwargs'.")
    kind, where = expectation_class(entry["type"], folders, where), f"{where} ({entry['type']})"
    if not isinstance(kwargs := entry.get("kwargs", {}), dict):
        raise ConfigError(f"{where}: 'kwargs' must be an object of names and values.")
    _reject_unknown_keys(tuple(kind.__fields__), kwargs, where)
    arguments = {key: resolve(value, where) for key, value in kwargs.items()}
    arguments |= {key: entry[key] for key in _BESIDE_KWARGS if entry.get(key) is not None}
    try:
        expectation = kind(**arguments)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = "" if problem["loc"][0] == "__root__" else f"{problem['loc'][0]}: "
        raise ConfigError(f"{where}: {key}{problem['msg'].rstrip('.')}.") from None
    except (GreatExpectationsError, ValueError, TypeError) as error:
        raise ConfigError(f"{where}: {error}") from None
    if isinstance(expectation, ReconciliationExpectation) and not expectation.description:
        expectation.description = expectation.default_description()
    return expectation


def _resolved(parameters: dict[str, Any], day: date, value: Any, where: str) -> Any:
    if not isinstance(value, dict) or "$PARAMETER" not in value:
        return value
    if (name := str(value["$PARAMETER"])) not in parameters:
        if dated := _BUSINESS_DAY.fullmatch(name):
            return day - timedelta(days=int(dated[1] or 0))
        raise ConfigError(f"{where}: 'suite_parameters' has no '{name}'.{suggestion(name, parameters)}")
    return parameters[name]
