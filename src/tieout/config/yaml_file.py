"""Reading YAML into settings, with mistakes reported by file, line and key."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tieout.errors import ConfigError, suggestion

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 50_000  # counted after aliases are expanded

Model = TypeVar("Model", bound=BaseModel)
Place: TypeAlias = tuple[str | int, ...]


class _Counting(yaml.SafeLoader):
    """Stops at the limit, as parsing all of a large file takes many seconds."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += index is not None or not isinstance(parent, yaml.MappingNode)  # a key is no value
        if self.values > MAX_VALUES:
            raise OverflowError
        return super().compose_node(parent, index)


@dataclass
class Document:
    """Scalars stay text until a setting gives them a type, so `0.10` is exact and a column may be called `no`."""

    path: Path
    marks: dict[Place, yaml.Mark] = field(default_factory=dict)

    def read(self) -> Any:
        if self.path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{self.path}: larger than the limit of {MAX_BYTES:,} bytes.")
        try:
            root = yaml.compose(self.path.read_bytes(), _Counting)
        except yaml.MarkedYAMLError as error:
            self._refuse_hard_space()
            raise ConfigError(f"{self._at(error.problem_mark)}: not valid YAML: {_advice(error)}") from None
        except yaml.YAMLError:
            raise ConfigError(f"{self.path}: this is not UTF-8 text. Save the file as UTF-8.") from None
        except OverflowError:
            raise ConfigError(f"{self.path}: past the limit of {MAX_VALUES:,} values.") from None
        except RecursionError:
            raise ConfigError(f"{self.path}: nested deeper than the limit of {MAX_DEPTH} levels.") from None
        return root and self._value(root, (), root.start_mark)

    def where(self, place: Place) -> str:
        while place and place not in self.marks:
            place = place[:-1]
        return self._at(self.marks.get(place))

    def _refuse_hard_space(self) -> None:
        """It comes with text copied from a page, looks like a space, and trips the parser some lines later."""
        for number, line in enumerate(self.path.read_text(errors="replace").splitlines(), 1):
            if re.match(r"[\s-]*(\w+:)?\xa0", line):
                raise ConfigError(f"{self.path}:{number}: a no-break space. Type a plain space in its place.") from None

    def _at(self, mark: Any) -> str:
        return f"{self.path}:{mark.line + 1}:{mark.column + 1}" if mark else str(self.path)

    def _value(self, node: yaml.Node, place: Place, mark: Any) -> Any:
        self.marks[place] = mark
        if len(place) > MAX_DEPTH or len(self.marks) > MAX_VALUES:
            raise ConfigError(f"{self._at(mark)}: past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, index), item.start_mark) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        entries: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{self._at(key.start_mark)}: a key must be a name. Put text with braces in quotes.")
            if key.value in entries:
                raise ConfigError(f"{self._at(key.start_mark)}: '{key.value}' is given twice. Keep one.")
            entries[key.value] = self._value(value, (*place, key.value), key.start_mark)
        bases = entries["<<"] if isinstance(entries.get("<<"), list) else [entries.get("<<")]
        if all(isinstance(base, dict) for base in bases):
            del entries["<<"]
            entries = dict(ChainMap(entries, *bases))
        return {name: value for name, value in entries.items() if value is not None}


def _advice(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if r"'\t'" in problem:
        return "a tab. Indent with spaces."
    if "'`'" in problem:
        return "a backtick. Remove the ``` lines that came with a copied example, or put the value in quotes."
    if "cannot start any token" in problem or "alias" in (error.context or ""):
        return f"{problem}. Put a value that starts with @, * or % in quotes."
    return f"{problem}. Check the indentation, and put a value that holds ': ' in quotes."


def parse_inline(text: str, where: str) -> Any:
    """A list or a mapping written on one line, as a file would hold it."""
    try:
        root = yaml.compose(text, _Counting)
    except (yaml.YAMLError, OverflowError, RecursionError):
        raise ConfigError(f"{where}: not a list such as [a, b], nor pairs such as {{a: 1, b: 2}}.") from None
    return root and Document(Path(where))._value(root, (), None)


def load(path: Path, model: type[Model], **defaults: Any) -> Model:
    document = Document(path)
    data = document.read()
    if not isinstance(data, dict):
        raise ConfigError(f"{path}: expected settings such as 'source:' and 'target:', one to a line.")
    return validate(model, defaults | data, document)


def validate(model: type[Model], data: dict[str, Any], document: Document | None = None) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one look missing, so report it first.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        where = f"{document.where(first['loc'])}: " if document else ""
        raise ConfigError(where + _explain(model, first)) from None


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    place = problem["loc"]
    names = [part for part in place if isinstance(part, str)]
    inside = f" in '{'.'.join(names[:-1])}'" if names[:-1] else ""
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{names[-1]}'{inside}.{suggestion(names[-1], _keys(model, names[:-1]))}"
    if problem["type"] == "missing":
        return f"'{names[-1]}' is missing{inside}."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if problem["type"] == "model_type":
        message = f"expected the keys {', '.join(_keys(model, names))}"
    elif problem["type"].startswith("date_"):
        message = f"'{problem['input']}' is not a date. Write it as YYYY-MM-DD"
    elif problem["type"] in ("tuple_type", "dict_type", "string_type"):
        message = "expected " + {"t": "a list", "d": "'name: value' pairs", "s": "text"}[problem["type"][0]]
    return f"{'.'.join(names)}{': ' if names else ''}{message}{'' if message.endswith(('?', '.')) else '.'}"


def _keys(model: type[BaseModel], names: list[str]) -> list[str]:
    for name in names:
        if name in model.model_fields:  # or else it is the user's own, such as a column's
            model = next(_models_in(model.model_fields[name].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
