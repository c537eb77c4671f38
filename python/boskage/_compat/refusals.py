"""Errors in the types that scripts for another library expect, and the names that a front lacks."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar, cast

from boskage._errors import Error

_Function = TypeVar("_Function", bound=Callable[..., Any])


def raising(kind: type[Error]) -> Callable[[_Function], _Function]:
    """Has a function raise that `kind` in place of Boskage's own exceptions."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def translating(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except kind:
                raise
            except Error as error:
                raise kind(str(error)) from None

        return cast(_Function, translating)

    return decorate


def refuse_name(owner: str, name: str, lacking: Mapping[str, str]) -> NoReturn:
    """Fails for an attribute that is not there; with the way out, if the other library has it."""
    if name in lacking:
        raise AttributeError(f"Boskage lacks {owner}.{name}; {lacking[name]}")
    raise AttributeError(f"{owner} has no attribute {name!r}")


class Lacking:
    """A member of the other library's class. Reading it is an error that gives the way out."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner.__name__, name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        refuse_name(self._owner, self._name, {self._name: self._advice})
