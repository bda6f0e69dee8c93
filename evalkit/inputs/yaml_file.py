"""YAML files read into checked models, with errors that name the line."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.files import encoding_of

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000


def located(path: Path | str, folder: Path) -> Path:
    # Unlike `Path.expanduser`, this takes a name such as `~old.tsv` as it stands.
    return folder / os.path.expanduser(path)  # noqa: PTH111


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    return located(path, info.context or Path.cwd())


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def as_pairs(value: Any) -> Any:
    """A mapping as pairs, since settings must be hashable."""
    return list(value.items()) if isinstance(value, dict) else value


FilePath = Annotated[Path, AfterValidator(_beside_file)]
FilePaths = Annotated[tuple[FilePath, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Model(BaseModel):
    """A section of a file. A key that it does not know is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                cause = f"unknown key {quoted(key)}; {suggestion(key, cls.model_fields)}"
                raise PydanticCustomError("unknown_key", "{cause}", {"cause": cause, "key": key})
        return data


M = TypeVar("M", bound=BaseModel)


@lru_cache(maxsize=16)
def _composed(text: str) -> yaml.Node | None:
    """Every notebook opens the study and its panel again. libyaml is quicker, but crashes on deep nesting."""
    return yaml.compose(text, yaml.SafeLoader)


class YamlFile:
    """A file's keys and values. Every scalar stays text, so that `010` and `no` remain names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[tuple, int] = {}
        try:
            with path.open("rb") as stream:
                content = stream.read(MAX_YAML_BYTES + 1)
            if len(content) > MAX_YAML_BYTES:
                raise InputError(path, f"a YAML file may hold at most {MAX_YAML_BYTES:,} bytes")
            root = _composed(content.decode(encoding_of(content, path)))
            if not isinstance(root, yaml.MappingNode):
                raise InputError(path, "expected a YAML file with lines of `key: value`")
            self.data: dict[str, Any] = self._plain(root, ())
        except OSError as error:
            raise InputError(path, f"cannot be read: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            place = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(path, f"not valid YAML: {error.problem}", place) from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(path, "not valid YAML: it is not plain text, or nests without end") from None

    def _plain(self, node: yaml.Node, where: tuple) -> Any:
        self._lines.setdefault(where, node.start_mark.line + 1)
        if len(self._lines) > MAX_YAML_VALUES:
            raise InputError(self.path, f"a YAML file may hold at most {MAX_YAML_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*where, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value
        mapping = {}
        for key_node, value in node.value:
            key = (*where, str(key_node.value))
            if key in self._lines:
                raise InputError(self.path, f"{quoted(key[-1])} is given twice", f"line {key_node.start_mark.line + 1}")
            self._lines[key] = key_node.start_mark.line + 1
            if value.tag != "tag:yaml.org,2002:null":
                mapping[key[-1]] = self._plain(value, key)
            elif where in (("tiers",), ("callers",), ("holdouts",), ("genes",)):
                # An entry left empty must be reported, where an optional key left empty is just unset.
                mapping[key[-1]] = {}
        return mapping

    def error(self, where: tuple, cause: str) -> InputError:
        known = max((where[:end] for end in range(len(where) + 1) if where[:end] in self._lines), key=len)
        place = f"line {self._lines[known]} ({'.'.join(map(str, known))})" if known else ""
        return InputError(self.path, cause, place)

    def parse(self, model: type[M]) -> M:
        """Check the file against a model. Paths are taken relative to the file."""
        try:
            return model.model_validate(self.data, context=self.path.parent.resolve())
        except ValidationError as errors:
            first = errors.errors()[0]
        where, cause = first["loc"], first["msg"].removeprefix("Value error, ")
        if first["type"] == "unknown_key":
            where = (*where, first["ctx"]["key"])
        elif first["type"] == "missing":
            cause = f"the key {quoted(where[-1])} is required"
        elif first["type"] in ("model_type", "dict_type"):
            cause = "expected `key: value` pairs here"
        elif first["type"] != "value_error" and isinstance(first["input"], str):
            cause += f"; found {quoted(first['input'])}"
        raise self.error(where, cause)
