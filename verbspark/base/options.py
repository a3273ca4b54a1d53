"""Settings as frozen dataclasses whose fields also describe command-line options and TOML keys."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

from verbspark.base.errors import UsageError

_TYPE_NAMES = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


def define_option(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    minimum: float | None = None,
    exclusive_minimum: float | None = None,
    maximum: float | None = None,
) -> Any:
    """Return the dataclass field of a setting with this `default`, `help` text and constraints.

    Its type is bool, int, float, str, a tuple of those or a dict, optionally `| None`.
    """
    bounds = {"minimum": minimum, "exclusive_minimum": exclusive_minimum, "maximum": maximum}
    metadata = {"help": help, "choices": choices, **bounds}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def format_flag(name: str) -> str:
    """Return the command-line flag of the setting `name`."""
    return "--" + name.replace("_", "-")


def get_value_type(field: dataclasses.Field[Any]) -> Any:
    """Return the type of `field` without `| None`."""
    if isinstance(field.type, types.UnionType):
        return typing.get_args(field.type)[0]
    return field.type


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Base class of every group of settings. Values are validated on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, validate_value(field, getattr(self, field.name)))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Construct from `values`, ignoring keys that are not fields of this class."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: values[name] for name in names if name in values})

    def to_dict(self) -> dict[str, Any]:
        """Return the values in JSON's types, with lists for tuples."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in dataclasses.asdict(self).items()
        }


def validate_value(field: dataclasses.Field[Any], value: Any) -> Any:
    """Convert `value` to the type of `field`. Raise `UsageError` if it violates a constraint."""
    if value is None and isinstance(field.type, types.UnionType):
        return None
    return _validate_as(field, get_value_type(field), value)


def _validate_as(field: dataclasses.Field[Any], value_type: Any, value: Any) -> Any:
    def reject_value(expected: str) -> typing.NoReturn:
        raise UsageError(f"{format_flag(field.name)} must be {expected}, not {value!r}")

    if typing.get_origin(value_type) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_validate_as(field, typing.get_args(value_type)[0], item) for item in items)
    if typing.get_origin(value_type) is dict:
        return dict(value) if isinstance(value, Mapping) else reject_value("a table")
    if value_type in (int, float) and not isinstance(value, bool) and hasattr(value, "__index__"):
        if abs(int(value)) >= 2**63:
            reject_value("a number that fits in 64 bits")
        value = value_type(value)
    if not isinstance(value, value_type) or (isinstance(value, bool) and value_type is not bool):
        reject_value(_TYPE_NAMES[value_type])
    constraints = field.metadata
    if value_type is float and not math.isfinite(value):
        reject_value("finite")
    if constraints["choices"] and value not in constraints["choices"]:
        reject_value("one of " + ", ".join(constraints["choices"]))
    if (bound := constraints["minimum"]) is not None and value < bound:
        reject_value(f"at least {bound}")
    if (bound := constraints["exclusive_minimum"]) is not None and value <= bound:
        reject_value(f"above {bound}")
    if (bound := constraints["maximum"]) is not None and value > bound:
        reject_value(f"at most {bound}")
    return value
