"""The table of another library's parameters, from which a front reads them and the manual lists them."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from boskage._errors import ParameterError

Status = Literal["same", "differs", "no effect", "missing"]
OWN_DRAWS = "The random draws are Boskage's own"
OWN_STEPS = "The loss is the same, and the steps are [Boskage's own](losses.md)"
_FLAGS = {"true": True, "1": True, "+": True, "false": False, "0": False, "-": False}


@dataclass(frozen=True)
class Parameter:
    """Its `default` also tells its type: a flag, a number, text, a list (`()`) or anything (`None`)."""

    name: str
    default: Any = None
    # The engine's parameter that takes its value as it is.
    engine: str | None = None
    # With spaces between.
    aliases: str = ""
    status: Status = "same"
    note: str = ""
    # For one that is missing, the values beside its default that ask for nothing.
    neutral: tuple[Any, ...] = ()

    def read(self, value: Any) -> Any:
        """Both libraries also take any value as text."""
        try:
            if isinstance(self.default, bool):
                return _FLAGS[str(value).lower()]
            if isinstance(self.default, int):
                return _whole(value)
            if isinstance(self.default, tuple):
                return _listed(value)
            return value if self.default is None else type(self.default)(value)
        except (KeyError, OverflowError, SyntaxError, TypeError, ValueError):
            kinds = {bool: "true or false", int: "a whole number", float: "a number", tuple: "a list"}
            raise ParameterError(
                f"{self.name} is {value!r}, but must be {kinds[type(self.default)]}"
            ) from None


def differing(name: str, default: Any, note: str, engine: str | None = None, aliases: str = "") -> Parameter:
    return Parameter(name, default, engine, aliases, "differs", note)


def missing(
    name: str, default: Any, note: str = "", aliases: str = "", neutral: tuple[Any, ...] = ()
) -> Parameter:
    return Parameter(name, default, None, aliases, "missing", note, neutral)


def without_effect(note: str, *spellings: str) -> Iterator[Parameter]:
    """Each of the `spellings` is a name, and then its aliases."""
    for spelling in spellings:
        name, _, aliases = spelling.partition(" ")
        yield Parameter(name, None, None, aliases, "no effect", note)


class Table:
    """All of a library's parameters, each of which is found by any of its spellings."""

    def __init__(self, *parameters: Parameter) -> None:
        self._parameters = parameters
        self._by_spelling = {name: it for it in parameters for name in (it.name, *it.aliases.split())}

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters)

    def __contains__(self, spelling: str) -> bool:
        return spelling in self._by_spelling

    def __getitem__(self, spelling: str) -> Parameter:
        return self._by_spelling[spelling]

    def own_name(self, spelling: str) -> str:
        """One that the library does not know stays as it is."""
        return self[spelling].name if spelling in self else spelling

    def read(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every parameter, from those `given` under their own names and the defaults."""
        return {it.name: it.default if given.get(it.name) is None else it.read(given[it.name]) for it in self}

    def for_engine(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the `values` that the engine takes as they are. One that it lacks is an error."""
        self.refuse_missing(values)
        return {it.engine: values[it.name] for it in self if it.engine}

    def default_penalties(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        """The engine's names for the penalties that are sums of hessians, and have their default `values`."""
        penalties = (it for it in self if it.engine in ("reg_lambda", "min_child_weight", "cat_l2"))
        return tuple(str(it.engine) for it in penalties if values[it.name] == it.default)

    def refuse_missing(self, given: Mapping[str, Any]) -> None:
        """Fails if one of those `given` asks for something that the engine lacks."""
        for name, value in given.items():
            it = self._by_spelling.get(name)
            if it and it.status == "missing" and it.read(value) not in (it.default, *it.neutral):
                advice = it.note or "Leave it out"
                raise ParameterError(f"{it.name} is {value!r}, which Boskage lacks. {advice}")


def choice(name: str, value: Any, choices: Mapping[Any, Any]) -> Any:
    """What `choices` has for the `value` of a parameter."""
    if value not in choices:
        raise ParameterError(f"{name} is {value!r}, but here it must be one of {', '.join(choices)}")
    return choices[value]


def _whole(value: Any) -> int:
    number = ast.literal_eval(value) if isinstance(value, str) else value
    if int(number) != number:
        raise ValueError
    return int(number)


def _listed(value: Any) -> Any:
    """Tuples of plain numbers or names, nested as they were. A mapping stays one."""
    if isinstance(value, str):
        value = ast.literal_eval(value or "()")
    if isinstance(value, Mapping):
        return dict(value)
    return _nested([value] if isinstance(value, Real) else value)


def _nested(items: Iterable[Any]) -> tuple[Any, ...]:
    plain = (item.tolist() if hasattr(item, "tolist") else item for item in items)
    return tuple(item if isinstance(item, str | Real) else _nested(item) for item in plain)
