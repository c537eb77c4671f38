"""Lets a layer's classes go by the library's module names, and still be pickled by their own.

Under `boskage.accel`, other packages recognise a model by its `__module__`. A pickle that held that name
would open as the library's own class in a process without `boskage.accel`.
"""

import copyreg
from abc import ABCMeta
from pkgutil import resolve_name
from typing import Any

# For each class that has been renamed, how `resolve_name` finds it.
_own_names: dict[type, str] = {}


class Renamable(ABCMeta):
    """The metaclass of those classes. Only a metaclass can change how `pickle` refers to a class."""


def rename(cls: Renamable, module: str) -> None:
    _own_names.setdefault(cls, f"{cls.__module__}:{cls.__qualname__}")
    cls.__module__ = module


def _reduce(cls: Renamable) -> Any:
    return (resolve_name, (_own_names[cls],)) if cls in _own_names else cls.__qualname__


copyreg.pickle(Renamable, _reduce)
