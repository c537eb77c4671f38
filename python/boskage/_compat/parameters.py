"""Tables of a library's parameters and objectives.

A layer reads the user's parameters through them, and `docs/migrating.md` is generated from them.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

from boskage._errors import ParameterError

Status = Literal["same", "differs", "no effect", "unsupported"]

# Notes for the manual that both libraries use.
SAMPLES_DIFFER = "The random samples differ"
OPTIMISATION_DIFFERS = "The loss is the same, but [the optimisation differs](losses.md)"

_BOOLEANS = {"true": True, "1": True, "+": True, "false": False, "0": False, "-": False}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", tuple: "a list"}
# The native parameters that are measured in sums of hessians.
_HESSIAN_PENALTIES = ("reg_lambda", "min_child_weight", "cat_l2")


@dataclass(frozen=True)
class Parameter:
    """One of the library's parameters."""

    name: str
    # It also tells the type: a boolean, a number or text; `()` for a list; or `None` for anything.
    default: Any = None
    # The native parameter that takes the value unchanged, if there is one.
    native: str | None = None
    # Separated by spaces.
    aliases: str = ""
    status: Status = "same"
    # For the manual: how it differs or, if it is unsupported, what to do instead.
    note: str = ""
    # If it is unsupported, the values other than the default that are accepted all the same.
    also_accepts: tuple[Any, ...] = ()

    def parse(self, value: Any) -> Any:
        """Converts `value` to this parameter's type. Both libraries also take any value as text."""
        try:
            if isinstance(self.default, bool):
                return _BOOLEANS[str(value).lower()]
            if isinstance(self.default, int):
                return _parse_integer(value)
            if isinstance(self.default, tuple):
                return _parse_list(value)
            return value if self.default is None else type(self.default)(value)
        except (KeyError, OverflowError, SyntaxError, TypeError, ValueError):
            expected = _TYPE_NAMES[type(self.default)]
            raise ParameterError(f"{self.name} is {value!r}, but must be {expected}") from None


def differing(name: str, default: Any, note: str, **others: Any) -> Parameter:
    return Parameter(name, default, status="differs", note=note, **others)


def unsupported(name: str, default: Any, advice: str = "", **others: Any) -> Parameter:
    return Parameter(name, default, status="unsupported", note=advice, **others)


def without_effect(note: str, *spellings: str) -> Iterator[Parameter]:
    """Each of the `spellings` is a parameter's name followed by its aliases."""
    for spelling in spellings:
        name, _, aliases = spelling.partition(" ")
        yield Parameter(name, aliases=aliases, status="no effect", note=note)


class ParameterTable:
    """All of a library's parameters. Each can be looked up by its name or by an alias."""

    def __init__(self, *parameters: Parameter) -> None:
        self._parameters = parameters
        self._by_spelling = {
            spelling: parameter
            for parameter in parameters
            for spelling in (parameter.name, *parameter.aliases.split())
        }

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters)

    def __contains__(self, spelling: str) -> bool:
        return spelling in self._by_spelling

    def __getitem__(self, spelling: str) -> Parameter:
        return self._by_spelling[spelling]

    def main_name(self, spelling: str) -> str:
        """The name that an alias stands for. An unknown name is returned unchanged."""
        return self[spelling].name if spelling in self else spelling

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A parsed value for every parameter. Those `given` must be under their main names."""
        values = {}
        for parameter in self:
            value = given.get(parameter.name)
            values[parameter.name] = parameter.default if value is None else parameter.parse(value)
        return values

    def to_native(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the `values` that only need another name."""
        self.reject_unsupported(values)
        return {parameter.native: values[parameter.name] for parameter in self if parameter.native}

    def default_penalties(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        """The native names of the penalties that are measured in hessians and are at their defaults."""
        return tuple(
            str(parameter.native)
            for parameter in self
            if parameter.native in _HESSIAN_PENALTIES and values[parameter.name] == parameter.default
        )

    def reject_unsupported(self, given: Mapping[str, Any]) -> None:
        """Fails if one of those `given` turns on a feature that Boskage does not have."""
        for name, value in given.items():
            parameter = self._by_spelling.get(name)
            if parameter is None or parameter.status != "unsupported":
                continue
            if parameter.parse(value) not in (parameter.default, *parameter.also_accepts):
                advice = parameter.note or "Leave it out"
                raise ParameterError(
                    f"{parameter.name} is {value!r}, which Boskage does not support. {advice}"
                )


@dataclass(frozen=True)
class ObjectiveInfo:
    """One of the library's objectives."""

    # The native objective that has the same loss.
    native: str
    # The link that the library predicts through, by its native name.
    link: str
    # The library's default metric.
    metric: str | None
    # From the library's names of the objective's parameters to the native names.
    settings: Mapping[str, str] = field(default_factory=dict)
    # Separated by spaces.
    aliases: str = ""
    # For the manual: how it differs, if it does.
    note: str = ""

    def to_native(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The native `objective` with its settings."""
        return {"objective": self.native} | {ours: values[theirs] for theirs, ours in self.settings.items()}


def choose(parameter: str, value: Any, choices: Mapping[Any, Any]) -> Any:
    """`choices[value]`, or an error that lists the values that the `parameter` may have."""
    if value not in choices:
        raise ParameterError(f"{parameter} is {value!r}, but here it must be one of {', '.join(choices)}")
    return choices[value]


def column_position(parameter: str, column: Any, names: Sequence[str] | None, num_columns: int) -> int:
    """The position of a `column` that a `parameter` gives by name or by position."""
    if isinstance(column, str) and names and column in names:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < num_columns:
        return int(column)
    raise ParameterError(f"{parameter} lists the column {column!r}, which the table does not have")


def interaction_groups(
    given: Any, names: Sequence[str] | None, num_columns: int
) -> tuple[list[list[int]], list[int]]:
    """The `interaction_constraints` by position and, if there are any, the columns that they leave out."""
    if not all(isinstance(group, tuple) for group in given):
        raise ParameterError(f"interaction_constraints is {given!r}, but must be a list of lists of columns")
    groups = [
        [column_position("interaction_constraints", column, names, num_columns) for column in group]
        for group in given
    ]
    return groups, sorted(set(range(num_columns)).difference(*groups)) if groups else []


def scalar_to_text(value: Any) -> str:
    """A value as both libraries write it in a file: `True` as `1`, and `2.0` as `2`."""
    return str(int(value) if isinstance(value, bool) else value).removesuffix(".0")


def _parse_integer(value: Any) -> int:
    number = ast.literal_eval(value) if isinstance(value, str) else value
    if int(number) != number:
        raise ValueError
    return int(number)


def _parse_list(value: Any) -> Any:
    """Nested tuples of numbers or names. A lone number is a list of one, and a mapping stays a mapping."""
    if isinstance(value, str):
        value = ast.literal_eval(value or "()")
    if isinstance(value, Mapping):
        return dict(value)
    return _to_tuples([value] if isinstance(value, Real) else value)


def _to_tuples(items: Iterable[Any]) -> tuple[Any, ...]:
    plain_items = (item.tolist() if hasattr(item, "tolist") else item for item in items)
    return tuple(item if isinstance(item, str | Real) else _to_tuples(item) for item in plain_items)
