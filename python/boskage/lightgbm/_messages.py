"""The exception that LightGBM's scripts catch, and where notes and warnings go."""

from collections.abc import Callable
from typing import Any

from boskage import _errors

_channels: dict[str, Callable[[str], Any]] = {"info": print, "warning": _errors.warn}


class LightGBMError(_errors.Error, ValueError):
    """A parameter, a table or a model cannot be used as it is."""

    __module__ = "boskage.lightgbm.basic"


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Sends notes and warnings to those methods of `logger`, instead of `print` and `warnings`."""
    info, warning = (getattr(logger, name, None) for name in (info_method_name, warning_method_name))
    if not (callable(info) and callable(warning)):
        raise TypeError(f"the logger needs the methods {info_method_name} and {warning_method_name}")
    _channels.update(info=info, warning=warning)


def inform(message: str) -> None:
    _channels["info"](message)


def warn(message: str) -> None:
    _channels["warning"](message)
