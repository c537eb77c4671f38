"""Errors as the library's scripts expect them, and errors for the names that a layer does not support."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar, cast

from boskage._errors import Error

_Function = TypeVar("_Function", bound=Callable[..., Any])


def reraise_as(error_type: type[Error]) -> Callable[[_Function], _Function]:
    """A decorator that turns Boskage's own exceptions into the library's `error_type`."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except error_type:
                raise
            except Error as error:
                raise error_type(str(error)) from None

        return cast(_Function, wrapper)

    return decorate


@contextmanager
def attach_booster_to_errors(booster: object) -> Iterator[None]:
    """Gives any exception the attribute `booster`, so that the finished rounds are not lost."""
    try:
        yield
    except BaseException as error:
        vars(error)["booster"] = booster
        raise


def raise_attribute_error(owner: str, name: str, advice_by_name: Mapping[str, str]) -> NoReturn:
    """Fails for an absent attribute. If the library has it, the message says what to use instead."""
    if name in advice_by_name:
        raise AttributeError(f"Boskage does not support {owner}.{name}; {advice_by_name[name]}")
    raise AttributeError(f"{owner} has no attribute {name!r}")


class Unsupported:
    """Stands for a member of the library's class. Reading it is an error that gives the `advice`."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner.__name__, name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise_attribute_error(self._owner, self._name, {self._name: self._advice})
